"""Release 0.1.0 named every tag by its path as soon as two of a record's labels shared a name."""

import re
from collections import Counter
from collections.abc import Collection

from monitor.core.batch import Identity

_TEXT = r"(?:[^\\,={}]|\\.)*"
_NAME = re.compile(rf"({_TEXT})\{{({_TEXT}={_TEXT}(?:,{_TEXT}={_TEXT})*)\}}(.*)", re.DOTALL)
_PAIR = re.compile(rf"({_TEXT})=({_TEXT})", re.DOTALL)
_TAG = re.compile(r"(?:tags|labels)\.(.+)", re.DOTALL)
_MAY_LEAD = re.compile(
    r"(?i)(?:series|metric|measurement|sensor|signal|tag|channel|kpi|name)(?:[\W_]?(?:id|name))?"
)


def _leaf(label: str) -> str:
    tag = _TAG.fullmatch(label)
    return tag[1].replace("__name__", "name") if tag else label.rpartition(".")[2]


def _present_labels(labels: Collection[str]) -> dict[str, str]:
    counts = Counter(map(_leaf, labels))
    unique = {label for label in labels if counts[_leaf(label)] == 1 and _TAG.fullmatch(label)}
    collides = len(counts) < len(labels)
    return {label: _leaf(label) if collides and label in unique else label for label in labels}


def may_have_changed(name: str) -> bool:
    return "tags." in name or "labels." in name


def present_name(name: str, labels: Collection[str] = ()) -> str:
    """Without all its `labels`, the one that leads the name is guessed.

    >>> present_name("diskio{tags.host=h1,tags.name=sda}.reads")
    'diskio{host=h1,tags.name=sda}.reads'
    """
    if not may_have_changed(name) or not (found := _NAME.fullmatch(name)):
        return name
    head, pairs = found[1], dict(_PAIR.findall(found[2]))
    if not labels:
        leaves = [_leaf(label) for label in pairs if _TAG.fullmatch(label)]
        likely = ["name"] if "name" in leaves else list(filter(_MAY_LEAD.fullmatch, leaves))[:1]
        labels = [*pairs, *(likely if head else ())]
    present = _present_labels([*pairs, *(label for label in labels if _is_head(label, pairs))])
    ordered = sorted(pairs, key=lambda label: _unescaped(present[label]))
    inside = ",".join(f"{present[label]}={pairs[label]}" for label in ordered)
    return f"{head}{{{inside}}}{found[3]}"


def _is_head(label: str, pairs: Collection[str]) -> bool:
    return label not in pairs and label not in map(_unescaped, pairs)


def _unescaped(text: str) -> str:
    return re.sub(r"\\(.)", r"\1", text)


def present_identity(identity: Identity) -> Identity:
    labels, entity, channel = identity
    present = _present_labels(labels)
    renamed = {present[label]: text for label, text in labels.items()}
    return Identity(renamed, present_name(entity, labels), channel)
