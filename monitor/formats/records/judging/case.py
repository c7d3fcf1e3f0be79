"""One record whose fields are being judged."""

from dataclasses import dataclass, field

from monitor.formats.cells.conventions import Field
from monitor.formats.records.judging.sample import AMPLE, Cells, Sample
from monitor.formats.records.roles import Columns


@dataclass
class Case:
    columns: Columns
    first: Cells
    sample: Sample
    known: dict[str, Field]
    """The fields judged so far, to which those of this record are added."""
    on_topic: bool
    has_own_name: bool
    """Whether its file names its series."""
    new: list[int] = field(init=False)
    doubted: set[str] = field(default_factory=set)
    """The fields whose roles rest on the sample."""
    enough: int = AMPLE
    """The rows that it takes to be sure of those."""

    def __post_init__(self) -> None:
        columns = self.columns
        exempt = columns.given | columns.tags
        self.new = [
            i for i, key in enumerate(columns.keys) if key not in self.known and i not in exempt
        ]

    def newly(self, *roles: str) -> list[int]:
        """The new fields that have one of these roles."""
        return [index for index in self.new if self.known[self.columns.keys[index]].role in roles]
