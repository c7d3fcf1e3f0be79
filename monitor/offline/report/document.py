"""The HTML around the charts. All text is escaped here, on its way in."""

from collections.abc import Mapping, Sequence
from html import escape
from importlib.resources import files
from pathlib import Path

from monitor import __version__
from monitor.core.files import short_name, write_atomically
from monitor.core.text import Table, columns_of_figures, shortened
from monitor.offline.report.charts import Chart

TABLE_ROWS = 500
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
        kinds = [' class="figure"' if figures else "" for figures in columns_of_figures(table)]

        def row(tag: str, cells: Sequence[str], rank: int = -1) -> str:
            texts = [_text(cell) for cell in cells]
            if 0 <= rank < linked:
                texts[0] = f'<a href="#series-{rank}">{texts[0]}</a>'
            pairs = zip(kinds, texts, strict=True)
            return f"<tr>{''.join(f'<{tag}{kind}>{text}</{tag}>' for kind, text in pairs)}</tr>"

        body = "".join(row("td", cells, rank) for rank, cells in enumerate(table.rows[:TABLE_ROWS]))
        cut = f" The first {TABLE_ROWS} of {len(table.rows):,} rows are shown."
        note = table.note + (cut if len(table.rows) > TABLE_ROWS else "")
        self._parts.append(
            f'<section><h2>{_text(table.title)}</h2>{_note(note)}<div class="scroll"><table>'
            f"<thead>{row('th', table.header)}</thead><tbody>{body}</tbody></table></div></section>"
        )

    def write(self, path: Path) -> None:
        own = files(__package__)
        plotly = (files("plotly") / "package_data" / "plotly.min.js").read_text("utf-8")
        html = (
            '<!doctype html>\n<html lang="en"><head><meta charset="utf-8">'
            '<meta name="viewport" content="width=device-width, initial-scale=1">'
            f'<meta http-equiv="Content-Security-Policy" content="{_OFFLINE}">'
            f'<link rel="icon" href="data:,"><title>{_text(self._title)}</title>'
            f"<style>{(own / 'document.css').read_text('utf-8')}</style></head>\n"
            f"<body><main>{''.join(self._parts)}</main>\n<script>{plotly}</script>\n"
            f"<script>{(own / 'document.js').read_text('utf-8')}</script></body></html>\n"
        )
        write_atomically(path, html.encode())


def _figure(chart: Chart) -> str:
    caption = f"<figcaption>{_text(chart.title)}<span>{_text(chart.note)}</span></figcaption>"
    plot = f'<div class="chart" style="height:{chart.height}px"></div>'
    content = chart.encode().replace("<", "\\u003c")
    return (
        f"<figure>{caption if chart.title else ''}{plot}"
        f'<script type="application/json">{content}</script></figure>'
    )


def _note(text: str) -> str:
    return f'<p class="note">{_text(text, 2000)}</p>' if text else ""


def _text(text: str, limit: int = LONGEST_TEXT) -> str:
    return escape(shortened(text, limit))
