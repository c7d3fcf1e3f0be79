"""Labels: which rows a person marked as anomalous."""

from monitor.core.batch import UNKNOWN
from monitor.formats.cells.conventions import Conventions
from monitor.formats.cells.values import Cell, is_missing
from monitor.formats.limits import RecordError, quoted

_ANOMALOUS = (
    *("1", "true", "t", "yes", "y", "anomaly", "anomalous", "abnormal", "outlier"),
    *("ng", "nok", "bad", "fail", "failed", "failure", "fault", "faulty", "attack"),
)
_NORMAL = ("0", "false", "f", "no", "n", "normal", "nominal", "inlier", "ok", "good", "pass")
_USUAL = dict.fromkeys(_ANOMALOUS, 1) | dict.fromkeys(_NORMAL, 0)


def _word(cell: Cell) -> str:
    text = str(cell).strip().casefold()
    try:
        return f"{float(text.replace(',', '.')) + 0.0:.15g}"
    except ValueError:
        return text


class LabelParser:
    def __init__(self, anomaly_label: str | None, conventions: Conventions) -> None:
        self.anomalous = _word("1" if anomaly_label is None else anomaly_label)
        self.named = anomaly_label is not None
        self.conventions = conventions

    def parse(self, cell: Cell) -> int:
        word = _word(cell)
        if word == self.anomalous and cell is not None:
            return 1
        if is_missing(cell):
            return UNKNOWN
        side = _USUAL.get(self.anomalous)
        if side is not None and _USUAL.get(word) == side:
            return 1
        # Beside a class that the user named, such as M, the first other value is the normal one.
        if self.named and self.conventions.normal_label is None:
            self.conventions.settle(normal_label=word)
        if word == self.conventions.normal_label or _USUAL.get(word) == (
            0 if side is None else 1 - side
        ):
            return 0
        raise RecordError(
            "label",
            f"the label {quoted(cell)} is neither normal nor anomalous; "
            "name the anomalous one with --anomaly-label",
        )
