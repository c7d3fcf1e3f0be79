"""The group and the family of a series, as far as its name shows them.

A group's name masks only what tells one member from the next, so that `shop1` and `shop2` are two
groups. A family's name also masks what a release may change: other numbers, versions and colours.
"""

import re
from functools import lru_cache

from monitor.core.family_names import family_name

NUMBERED, DISPOSABLE, DEPLOYED, SCHEDULED = range(4)
"""What a member is: anything, a machine or container, or the pod of a Deployment or a CronJob."""
LONGEST_POD_NAME = 63


def _keys(words: str) -> re.Pattern[str]:
    """`node` also stands for `nodename` and `k8s_node_id`."""
    either = words.replace(" ", "|")
    return re.compile(rf"(?:.*[_.])?(?:{either})(?:[_.]?(?:name|id))?", re.IGNORECASE)


_OTHER, _SERVICE, _RELEASE, _ZONE, _DEVICE, _HOST, _NODE, _POD = range(8)
_ROLES = {
    _POD: _keys("pod container task alloc"),
    _NODE: _keys("node machine vm ip uid"),
    _HOST: _keys("host instance server"),
    _DEVICE: _keys("worker replica device sensor"),
    _ZONE: _keys("zone az rack pool nodepool"),
    _RELEASE: _keys("version revision release image commit sha hash build colou?r slot"),
    _SERVICE: _keys(
        "service app job deployment namespace cluster site region env environment dc datacenter"
    ),
}

_SAFE = "[0-9b-df-hj-np-tv-z]"  # Kubernetes generates no vowels.
_END = "(?![a-z0-9-])"
_DYNAMIC_PORT = r"(?::[2-6]\d{4})?"  # A lower one tells services apart.
_DEPLOYED = re.compile(
    rf"""-(?![a-z]{{2,6}}\d{{1,2}}-|\d+-\d+{_END})  # neither `-prd01-` nor a serial number
    (?: (?:{_SAFE}|[ae](?=[0-9a-f]*-)){{5,10}}-{_SAFE}{{5}}
      | (?=[a-z]*\d+[a-z]|{_SAFE}+-|[0-9a-f]+-)[a-z0-9]{{8,10}}-[a-z0-9]{{5}}
    ){_END}""",
    re.VERBOSE,
)
# Its time, in minutes since 1970: from 2019 on, and so unlike a date such as 20260104.
_SCHEDULED = re.compile(rf"-(?:2[6-9]|3\d)\d{{6}}-({_SAFE}{{5}}){_END}")
_CUT_SHORT = re.compile(rf"(?:-{_SAFE}{{0,10}})?{_SAFE}{{5}}$")
_IN_INSTANCE_GROUP = re.compile(rf"-(?!\d{{4}}|prd|stg|tst){_SAFE}{{4}}{_END}")
_MACHINE = re.compile(
    rf"""-(?: [0-9a-f]{{8}}-[a-z0-9]{{4}}{_END}  # GKE
            | \d{{8}}-vmss[a-z0-9]{{6}}          # AKS
            | (?<=\bi-)[0-9a-f]{{17}}            # EC2
    )""",
    re.VERBOSE,
)
_GENERATED = re.compile(
    rf"""(?<![a-z0-9])(?=[a-z0-9]{{5}}|\d+\.\w|\d+-\d|\w{{1,4}}:)(?:
        (?:pod)?[0-9a-f]{{8}}(?:[-_][0-9a-f]{{4}}){{3}}[-_][0-9a-f]{{12}}
      | \d{{1,3}}(?:[-.]\d{{1,3}}){{3}}{_DYNAMIC_PORT}  # an address
      | (?=[0-9a-f:]*::|(?:\w{{1,4}}:){{5}})[0-9a-f]{{1,4}}(?::[0-9a-f]{{0,4}}){{2,7}}
        \]?{_DYNAMIC_PORT}                         # an IPv6 or MAC address
      | (?:\d+\.)?[a-z0-9]{{25}}(?<![a-z]{{25}})    # a task of Swarm
      | (?=\d*[a-f])[0-9a-f]{{8,}}
      | [a-z]*\d+[a-z]+\d[a-z0-9]{{3,}}
      | (?<=-)(?!\d{{5}})(?:{_SAFE}{{5}}|(?=[a-z]*\d+[a-z])[a-z0-9]{{5}})(?!-)
    )(?![a-z0-9])""",
    re.VERBOSE | re.IGNORECASE,
)
_SUFFIX = re.compile(rf"-[a-z0-9]{{5}}{_END}")
_LAST_NUMBER = re.compile(r"\d+(?=[^\d.]*(?:\.|$))")
_NUMBER = re.compile(r"\d\d+")  # Made all alike, for the cache.
_NUMBER_IN_WORD = re.compile(r"(?<=[a-z0-9])\*|\*(?=[a-z0-9])", re.IGNORECASE)
_UNMASKED_LABEL = re.compile(r",([^,=]+)=[^,*]+(?=,)")
_COLOUR = re.compile(r"\b(?:blue|green)\b")
_MASKS = re.compile(r"[-:._]*\*(?:[-:._]*\*)*")

_NO_MEMBER, _IN_WORD, _IN_TEXT, _IN_LABEL, _IN_DEVICE, _IN_ID, _IN_POD = range(7)
"""Ranks: how surely a piece of a name is the one that tells members apart."""

_Piece = tuple[int, int, str, str, str]
"""A rank and a kind; then the text if it has the top rank, below another's, and beside a pod's."""


def group_name(name: str) -> tuple[str, int]:
    """A key for the group, which is empty if the name is like no other, and its kind of member.

    >>> group_name("cpu{env=prod2,node=alpha,pod=shop1-7d9f8b6c5-x2k4q}")
    ('cpu,env=prod2,node=*,pod=shop1-*,', 2)
    >>> group_name("cpu{host=web17,shard=2}")
    ('cpu,host=web*,shard=2,', 0)
    """
    if "{" not in name:
        rank, kind, masked = _mask(name, _OTHER)
        return masked if rank else "", kind
    pieces = list(map(_read, name.replace("{", ",").replace("}", ",").split(",")))
    top, kind, _, _, _ = max(pieces)
    if top == _IN_POD:
        return ",".join([each[4] for each in pieces]), kind
    group = ",".join([each[2] if each[0] == top else each[3] for each in pieces])
    return group if top else "", kind


def family_key(group: str) -> str:
    """
    >>> family_key("cpu,env=prod2,pod=shop-v1-blue-*,zone=west")
    'cpu,env=prod2,pod=shop*,zone=*'
    """
    return ",".join(map(_loosen, group.split(",")))


def is_placed(group: str) -> bool:
    """Whether it is only those of a service's members that a scheduler put in one place."""
    return any(_role(key) in (_ZONE, _HOST) for key in _UNMASKED_LABEL.findall(group))


@lru_cache(4096)
def _read(piece: str) -> _Piece:
    key, is_label, value = piece.partition("=")
    role, prefix, value = (_role(key), f"{key}=", value) if is_label else (_OTHER, "", piece)
    if role == _SERVICE:
        return _NO_MEMBER, NUMBERED, piece, piece, piece
    rank, kind, masked = _mask(value, role)
    masked, rank = prefix + masked, _IN_LABEL if is_label and rank == _IN_TEXT else rank
    below = masked if rank >= _IN_ID or (role >= _HOST and rank == _IN_DEVICE) else piece
    # A host with a domain may be a site that the pod serves.
    if role == _NODE or (role == _HOST and "host" in key and "." not in value):
        return rank, kind, masked, below, f"{prefix}*"
    if rank == _IN_DEVICE and role == _POD and "pod" in key:
        rank, kind = _IN_POD, DISPOSABLE
    return rank, kind, masked, below, masked if rank >= _IN_ID else piece


def _mask(text: str, role: int) -> tuple[int, int, str]:
    """The rank and kind of the likeliest member's id in the text, and the text without it."""
    if text.count("-") > 1 or text.startswith("i-"):
        job, is_cut = _SCHEDULED.search(text), len(text) == LONGEST_POD_NAME and role == _POD
        if job and job[1].isdigit() and role != _POD:
            job = None  # A serial number.
        if found := job or _DEPLOYED.search(text) or (is_cut and _CUT_SHORT.search(text)):
            before, after = text[: found.start()], text[found.end() :]
            masked = f"{before}-*{after and _GENERATED.sub('*', after)}"
            return _IN_POD, SCHEDULED if job else DEPLOYED, masked
        if (masked := _MACHINE.sub("-*", text)) != text:
            return _IN_ID, DISPOSABLE, masked
    masked = text if role == _RELEASE else _GENERATED.sub("*", text)
    if role == _POD and (masked := _SUFFIX.sub("-*", masked)) != text:
        return _IN_POD, DISPOSABLE, masked
    if masked == text and role in (_HOST, _NODE):
        masked = _IN_INSTANCE_GROUP.sub("-*", text)
    if masked != text:
        return _IN_ID, DISPOSABLE if role >= _HOST else NUMBERED, masked
    if (masked := _LAST_NUMBER.sub("*", text)) != text:
        return _IN_DEVICE if role >= _DEVICE else _IN_TEXT, NUMBERED, masked
    masked = _SUFFIX.sub("-*", text)
    return _NO_MEMBER if masked == text else _IN_WORD, NUMBERED, masked


def _loosen(piece: str) -> str:
    key, is_label, _ = piece.partition("=")
    role = _role(key) if is_label else _OTHER
    if role == _SERVICE:
        return piece
    return f"{key}=*" if role in (_RELEASE, _ZONE) else _mask_all(_NUMBER.sub("00", piece))


@lru_cache(4096)
def _mask_all(piece: str) -> str:
    return _MASKS.sub("*", _COLOUR.sub("*", family_name(_NUMBER_IN_WORD.sub("0", piece))))


@lru_cache(1024)
def _role(key: str) -> int:
    return next((role for role, keys in _ROLES.items() if keys.fullmatch(key)), _OTHER)
