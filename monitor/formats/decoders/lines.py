"""Cutting a stream of bytes into whole lines of UTF-8."""

import codecs
import json

import msgspec

from monitor.formats.limits import MAX_RECORD_BYTES


class Cut(msgspec.Struct):
    """What a `LineCutter` holds between two pieces of the stream."""

    encoding: str | None = None
    undecoded: bytes = b""
    decoder_flags: int | None = None
    started: bool = False
    after_return: bool = False
    held: bytearray = msgspec.field(default_factory=bytearray)
    skipping: bool = False


def _keep_invalid(error: UnicodeError) -> tuple[str, int]:
    # A lone surrogate stays invalid as UTF-8, so that its record is rejected, not altered.
    return "\udc80", error.end  # type: ignore[attr-defined]


codecs.register_error("monitor.keep-invalid", _keep_invalid)


class LineCutter:
    def __init__(self, cut: Cut) -> None:
        self.cut = cut

    def transcode(self, data: bytes, final: bool) -> bytes:
        """The same text in UTF-8, without a byte-order mark."""
        cut = self.cut
        if not cut.started:
            data, cut.undecoded = cut.undecoded + data, b""
            marked = data[:1] in (b"", b"\xef", b"\xfe", b"\xff")
            if marked and len(data) < 4 and not final:
                cut.undecoded = data
                return b""
            cut.started = True
            named = cut.encoding or (json.detect_encoding(data) if marked else "utf-8")
            cut.encoding = codecs.lookup(named).name.removesuffix("-sig")
            data = data.removeprefix(codecs.BOM_UTF8)
        if cut.encoding in (None, "utf-8"):
            return data
        decoder = codecs.getincrementaldecoder(str(cut.encoding))("monitor.keep-invalid")
        if cut.decoder_flags is not None:
            decoder.setstate((cut.undecoded, cut.decoder_flags))
        text = decoder.decode(data, final)
        cut.undecoded, cut.decoder_flags = decoder.getstate()
        return text.encode(errors="surrogatepass")

    def whole_lines(self, text: bytes, final: bool) -> bytes:
        """The lines that are now complete, each with its end. Too long a line comes cut short."""
        cut = self.cut
        if text:
            if cut.after_return:
                text = text.removeprefix(b"\n")
            cut.after_return = text.endswith(b"\r")
        if cut.skipping:
            text = text[self._end_of_first_line(text) :]
        end = text.rfind(b"\n") + 1
        end = max(end, text.rfind(b"\r", end) + 1)
        lines = b""
        if end:
            lines = b"".join((cut.held, memoryview(text)[:end])) if cut.held else text[:end]
            cut.held.clear()
        cut.held += memoryview(text)[end:]
        if len(cut.held) > MAX_RECORD_BYTES or (final and cut.held):
            cut.skipping = not final
            lines += cut.held[: MAX_RECORD_BYTES + 1] + b"\n"
            cut.held.clear()
        return lines

    def _end_of_first_line(self, text: bytes) -> int:
        ends = [place for mark in (b"\r", b"\n") if (place := text.find(mark)) >= 0]
        if not ends:
            return len(text)
        self.cut.skipping = False
        return min(ends) + (2 if text.startswith(b"\r\n", min(ends)) else 1)
