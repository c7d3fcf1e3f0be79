"""The HTML around the charts. All text is escaped here, on its way in."""

from collections.abc import Mapping, Sequence
from html import escape
from importlib.resources import files
from pathlib import Path

from monitor import __version__
from monitor.core.files import short_name, write_atomically
from monitor.core.text import Table, columns_of_figures, shortened
from monitor.offline.report.charts import Chart

TABLE_ROWS = 20_000
TABLE_BYTES = 1_600_000
ROWS_AT_FIRST = 100
ROWS_TO_SEARCH = 10
LONGEST_TEXT = 240

_OFFLINE = (
    "default-src 'none'; script-src 'unsafe-inline'; style-src 'unsafe-inline'; img-src data: blob:"
)


class Document:
    def __init__(self, title: str, sources: Sequence[str], detector: str) -> None:
        self._title = title
        named = ["standard input" if name == "-" else short_name(name) for name in sources]
        more = f" and {len(named) - 3:,} more" if len(named) > 3 else ""
        about = f"{', '.join(named[:3])}{more} · detector {detector} · monitor {__version__}"
        self._parts = [f"<h1>{_text(title)}</h1>", _note(about)]

    def tiles(self, figures: Mapping[str, str]) -> None:
        cells = (f"<div><dt>{_text(k)}</dt><dd>{_text(v)}</dd></div>" for k, v in figures.items())
        self._parts.append(f'<dl class="tiles">{"".join(cells)}</dl>')

    def notice(self, text: str, good: bool = False) -> None:
        self._parts.append(f'<p class="notice{"" if good else " caution"}">{_text(text, 2000)}</p>')

    def section(self, title: str, note: str, *rows: Sequence[Chart], rank: int = -1) -> None:
        """Charts in a row share its width. A table's row links to the section of its `rank`."""
        anchor = f' id="series-{rank}"' if rank >= 0 else ""
        charts = (f'<div class="charts">{"".join(map(_figure, row))}</div>' for row in rows)
        self._parts.append(
            f"<section{anchor}><h2>{_text(title)}</h2>{_note(note)}{''.join(charts)}</section>"
        )

    def table(self, table: Table, linked: int = 0) -> None:
        """The first `linked` rows have sections of their own."""
        rows, room = [], TABLE_BYTES
        for rank, cells in enumerate(table.rows[:TABLE_ROWS]):
            texts = [_text(cell) for cell in cells]
            if rank < linked:
                texts[0] = f'<a href="#series-{rank}">{texts[0]}</a>'
            rows.append(f"<tr{' hidden' * (rank >= ROWS_AT_FIRST)}><td>{'<td>'.join(texts)}")
            if (room := room - len(rows[-1].encode())) < 0:
                break
        cut = f" The first {len(rows):,} of {len(table.rows):,} rows are listed."
        note = table.note + (cut if len(rows) < len(table.rows) else "")
        headings = "".join(
            f"<th{' class=figure' * figures}><button>{_text(title)}</button>"
            for title, figures in zip(table.header, columns_of_figures(table), strict=True)
        )
        search = '<input type="search" placeholder="Search" aria-label="Search this table">'
        self._parts.append(
            f'<section class="table"><h2>{_text(table.title)}</h2>{_note(note)}'
            f'{search if len(rows) > ROWS_TO_SEARCH else ""}<div class="scroll"><table>'
            f"<thead><tr>{headings}</thead><tbody>{''.join(rows)}</tbody></table></div>"
            '<p class="note"><span role="status"></span> <button hidden>Show more</button></p>'
            "</section>"
        )

    def write(self, path: Path) -> None:
        own = files(__package__)
        plotly = (files("plotly") / "package_data" / "plotly.min.js").read_text("utf-8")
        scripts = [
            plotly,
            *((own / name).read_text("utf-8") for name in ("tables.js", "charts.js")),
        ]
        code = "".join(f"<script>{script}</script>\n" for script in scripts)
        html = (
            '<!doctype html>\n<html lang="en"><head><meta charset="utf-8">'
            '<meta name="viewport" content="width=device-width, initial-scale=1">'
            f'<meta http-equiv="Content-Security-Policy" content="{_OFFLINE}">'
            f'<link rel="icon" href="data:,"><title>{_text(self._title)}</title>'
            f"<style>{(own / 'document.css').read_text('utf-8')}</style></head>\n"
            f"<body><main>{''.join(self._parts)}</main>\n{code}</body></html>\n"
        )
        write_atomically(path, html.encode())


def _figure(chart: Chart) -> str:
    caption = f"<figcaption>{_text(chart.title)}<span>{_text(chart.note)}</span></figcaption>"
    kind = "chart timeline" if chart.is_timeline else "chart"
    plot = f'<div class="{kind}" style="height:{chart.height}px"></div>'
    content = chart.encode().replace("<", "\\u003c")
    return (
        f"<figure>{caption if chart.title else ''}{plot}"
        f'<script type="application/json">{content}</script></figure>'
    )


def _note(text: str) -> str:
    return f'<p class="note">{_text(text, 2000)}</p>' if text else ""


def _text(text: str, limit: int = LONGEST_TEXT) -> str:
    return escape(shortened(text, limit))
