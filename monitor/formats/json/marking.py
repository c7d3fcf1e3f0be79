"""A line of JSON with its scalars as holes."""

import re
from collections.abc import Iterator
from typing import Any

from monitor.formats.cells.holes import Escapes, Grammar, Hole, Kind, Place, Style, mark
from monitor.formats.json.text import load_json
from monitor.formats.limits import RecordError

_TOKEN = re.compile(r'"(?:[^"\\]++|\\.)*+"|[{}\[\]]|[^\s"{}\[\]:,]++')
_STRING = Style(Grammar.FREE, '"', "", Escapes.JSON)
_BARE = Style(Grammar.JSON, ",]} ")


class _Container:
    start = end = 0
    is_fixed = False


class _Object(_Container, dict[str, Any]):
    pass


class _Array(_Container, list[Any]):
    has_rows = False


def rows_in(array: list[Any]) -> list[Any]:
    """Note that the items are all read alike, so that their number and order do not matter."""
    if isinstance(array, _Array):
        array.has_rows = True
    return array


def fixed(content: Any) -> None:
    """Note that an object is expected to stay the same from record to record."""
    if isinstance(content, _Container):
        content.is_fixed = True


def with_holes(line: str, start: int) -> Any:
    """The content of valid JSON."""
    tokens = _TOKEN.finditer(line, start)

    def parse(token: re.Match[str]) -> Any:
        text = token[0]
        if text[0] == '"':
            return Hole(_string(text), (token.start() + 1, token.end() - 1), (), _STRING)
        if text not in "{[":
            return Hole(load_json(text.encode()), token.span(), (), _BARE)
        made = _Object() if text == "{" else _Array()
        made.start = token.start()
        while (token := next(tokens))[0] not in "}]":
            if isinstance(made, _Array):
                made.append(parse(token))
            elif (key := _string(token[0])) in made:
                raise RecordError("fields", "a key comes twice")
            else:
                made[key] = parse(next(tokens))
        made.end = token.end()
        return made

    return parse(next(tokens))


def _string(token: str) -> str:
    return load_json(token.encode()) if "\\" in token else token[1:-1]


def holes_of(content: Any, line: str, path: Place = (), is_row: bool = False) -> Iterator[Hole]:
    """In the line's order, once a reader has been through the content."""
    if isinstance(content, Hole):
        style = content.style
        content.place = (f"{style.grammar.name} {style.scale}", *path)
        yield content
    elif content.is_fixed or (content == {} and not is_row):
        yield mark(Kind.MARK, content.end, (line[content.start : content.end], *path))
    else:
        opening, closing = line[content.start], line[content.end - 1]
        yield mark(Kind.OPEN if is_row else Kind.MARK, content.start + 1, (opening, *path))
        has_rows = isinstance(content, _Array) and content.has_rows
        for key, item in content.items() if isinstance(content, dict) else enumerate(content):
            yield from holes_of(item, line, (*path, None if has_rows else key), has_rows)
        yield mark(Kind.CLOSE if is_row else Kind.BRANCH, content.end, (closing, *path))
