"""Which fields are quality flags, and of which values."""

import re

from monitor.formats.cells import quality
from monitor.formats.cells.conventions import Field
from monitor.formats.cells.values import (
    is_text,
)
from monitor.formats.records.judging.case import Case
from monitor.formats.records.vocabulary import (
    words,
)

_FLAG = re.compile(
    r"(?:(.*?) )??(?:is |opc |data )?"
    r"((?:data|opc)?quality|(?:data)?integrity|qual|q|qc|valid|validity|good|status|flag)"
    r"(?: (code|symbol|name|flag|detail|status))*"
)
_GENERAL = ("", "value", "tag", "data", "reading", "point", "sample", "measurement", "sensor")


def as_flag(case: Case, index: int) -> Field | None:
    columns = case.columns
    key = columns.keys[index]
    name = columns.leaves[index] if index in columns.measured else columns.names[index]
    if not (found := _FLAG.fullmatch(" ".join(words(name)))):
        return None
    stem, word = found[1] or "", found[2]
    repeated = key != columns.names[index]
    owners = tuple(columns.keys[index - 1 : index]) if repeated else owners_of(case, stem, index)
    if not (owners or stem in _GENERAL or _is_bare_flag(case, index)):
        return None
    cells = case.sample.filled(key)
    if quality.are_words(cells):
        return Field("flag", of=owners)
    is_code = word == "status" and found[3] == "code"
    vague = word in ("status", "flag", "q")
    if index in columns.measured or (not cells and vague and not is_code):
        return None
    if quality.are_truths(cells) and word not in ("status", "flag"):
        return Field("flag", of=owners)
    good = quality.good_code(cells)
    if word in ("valid", "good") and good != quality.OPC_GOOD and quality.are_counts(cells):
        return None
    if good == quality.OPC_GOOD or (good is not None and not vague):
        return Field("flag", good=1 if word in ("valid", "good") else good, of=owners)
    is_ua = quality.are_status_codes(cells) and (is_code or not vague)
    return Field("flag", of=owners) if is_ua else None


def _is_bare_flag(case: Case, index: int) -> bool:
    """`meta.quality` is, and `meta.link_quality` is not."""
    found = _FLAG.fullmatch(" ".join(words(case.columns.leaves[index])))
    return not found or (found[1] or "") in _GENERAL


def owners_of(case: Case, stem: str, own: int) -> tuple[str, ...]:
    """The fields that one called `stem` and something more belongs to."""
    if stem in _GENERAL:
        return ()
    spelt = {
        key: " ".join(words(name.removeprefix("fields."))) + " "
        for index, (key, name) in enumerate(zip(case.columns.keys, case.columns.names, strict=True))
        if index != own and not is_text(case.first.get(key))
    }
    exact = [key for key, name in spelt.items() if name in (f"{stem} ", f"{stem} value ")]
    return tuple(exact or (key for key, name in spelt.items() if name.startswith(f"{stem} ")))
