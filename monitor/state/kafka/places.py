"""How far a shard has come in each partition, as it is stored."""

from msgspec.structs import replace

from monitor.sources.kafka.feed import Feed, Place


class Places:
    """The feed's own move on with every commit. These wait for a checkpoint to be in force."""

    def __init__(self, feed: Feed) -> None:
        self._feed = feed
        self.stored = [replace(each.place, cuts=list(each.place.cuts)) for each in feed.buffers]
        self._cuts_ahead = len(self.stored[0].cuts)
        """Those that are yet to be replayed."""
        self._begun: tuple[list[int], int] = ([], 0)

    @property
    def have_moved(self) -> bool:
        """Since the checkpoint in force."""
        return any(own.position != now.position for own, now in self._pairs())

    def advance(self) -> None:
        """Move the marks over all that was read."""
        for own, now in self._pairs():
            own.cuts += now.cuts[self._cuts_ahead :]
        self._feed.advance(checkpoint=True)
        for own, now in self._pairs():
            own.mark, self._cuts_ahead = now.mark, len(now.cuts)

    def begin_checkpoint(self) -> None:
        positions = [now.position for _, now in self._pairs()]
        self._begun = positions, len(self.stored[0].cuts) - self._cuts_ahead

    def finish_checkpoint(self) -> None:
        positions, cuts = self._begun
        for own, position in zip(self.stored, positions, strict=True):
            own.position = position
            del own.cuts[:cuts]

    def _pairs(self) -> list[tuple[Place, Place]]:
        return list(zip(self.stored, (each.place for each in self._feed.buffers), strict=True))
