"""Users' text and counts, made fit for one line of a log, a page or a table."""


def printable(text: str) -> str:
    r"""Escape what could end a line or command a terminal.

    >>> print(printable("pümp\n\x1b[2J"))
    pümp\n\x1b[2J
    """
    if text.isprintable():
        return text
    return "".join(each if each.isprintable() else repr(each)[1:-1] for each in text)


def quoted_if_escaped(text: str) -> str:
    r"""As `printable`, for a name among other words.

    >>> print(quoted_if_escaped("pump"), quoted_if_escaped("fan\n2"))
    pump 'fan\n2'
    """
    return text if text.isprintable() else repr(text)


def shortened(text: str, limit: int) -> str:
    """The text without its middle if it is too long, and with control characters spelled out."""
    shown, half = quoted_if_escaped(text), limit // 2
    return shown if len(shown) <= limit else f"{shown[: half - 3]}...{shown[-half:]}"


def counted(count: int, noun: str) -> str:
    """
    >>> counted(1, "file"), counted(2000, "file"), counted(2, "series")
    ('1 file', '2,000 files', '2 series')
    """
    return f"{count:,} {noun}{'' if count == 1 or noun.endswith('s') else 's'}"
