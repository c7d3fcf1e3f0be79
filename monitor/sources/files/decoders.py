"""Making a decoder for a file, or for a stretch of it."""

from pathlib import Path

from monitor.config.reading import ReadSettings
from monitor.formats import StreamDecoder
from monitor.formats.files import text_settings
from monitor.formats.records.roles import ChoiceLog
from monitor.sources.files.records import Cursor, Span


class Decoders:
    def __init__(self, settings: ReadSettings) -> None:
        self._settings = settings
        self._choices = ChoiceLog()

    def resume(self, place: Cursor | Span) -> StreamDecoder:
        as_text = text_settings(Path(place.name), self._settings)
        return StreamDecoder(as_text, place.name, place.decoder, self._choices, place.series)
