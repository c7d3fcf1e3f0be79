"""Plotly figures as plain dictionaries, in one style.

Plotly reads tags in its labels, so no text of a user's goes into a figure: the HTML holds it.
"""

import zlib
from base64 import b64encode
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import msgspec
import numpy as np
from numpy.typing import ArrayLike, NDArray

Spec = dict[str, Any]

# `charts.js` has a dark counterpart for each that needs one.
INK, GREY, GRID, PAPER = "#1d2733", "#8794a3", "#edf0f4", "#ffffff"
BLUE, RED, AMBER, GREEN, PURPLE = "#2b6cb8", "#d1342f", "#d98e04", "#2e8b57", "#8250df"

FINEST = 1e-11
"""A range that is a smaller share of its values is rounding error, and drawn as a constant."""

LEGEND = {"orientation": "h", "x": 0, "y": 1, "yanchor": "bottom"}
_AXIS = {"gridcolor": GRID, "linecolor": GREY, "zeroline": False, "automargin": True}


@dataclass
class Chart:
    title: str
    note: str
    traces: list[Spec]
    layout: Spec = field(default_factory=dict)
    height: int = 300
    is_timeline: bool = False
    """The timelines of a section line up, and zoom together."""

    def encode(self) -> str:
        """JSON for `charts.js`. An array is packed once, however many traces share it."""
        columns: dict[tuple[str, str], int] = {}

        def pack(item: Any) -> Any:
            if isinstance(item, np.generic):
                return item.item()
            return {"column": columns.setdefault(_packed(item), len(columns))}

        layout = {
            "height": self.height,
            "margin": {"l": 68 if self.is_timeline else 10, "r": 10, "t": 30, "b": 10},
            "font": {"family": "system-ui, sans-serif", "size": 12, "color": INK},
            "legend": LEGEND,
            "paper_bgcolor": PAPER,
            "plot_bgcolor": faded(PAPER, 0),
            "hovermode": "closest",
            **self.layout,
        }
        figure = msgspec.json.encode({"data": self.traces, "layout": layout}, enc_hook=pack)
        return msgspec.json.encode([list(columns), figure.decode()]).decode()


def _packed(column: NDArray[Any]) -> tuple[str, str]:
    if column.dtype.kind == "M":
        kind, numbers = "time", (column - np.datetime64(0, "ms")) / np.timedelta64(1, "ms")
    else:
        kind, numbers = "f4" if column.dtype == np.float32 else "f8", column
    packed = zlib.compress(numbers.astype("<f4" if kind == "f4" else "<f8").tobytes())
    return kind, b64encode(packed).decode()


def axis(title: str = "", **more: Any) -> Spec:
    return {
        **_AXIS,
        "exponentformat": "e",
        "minexponent": 6,
        "title": {"text": title, "standoff": 8},
        **more,
    }


def axes(x: str, y: str, xaxis: Mapping[str, Any] = {}, yaxis: Mapping[str, Any] = {}) -> Spec:
    return {"xaxis": axis(x, **xaxis), "yaxis": axis(y, **yaxis)}


def line(name: str, x: ArrayLike, y: ArrayLike, colour: str, **style: Any) -> Spec:
    """A line without a name has no place in the legend."""
    return {
        "name": name,
        "showlegend": bool(name),
        "mode": "lines",
        "x": x,
        "y": y,
        "line": {"color": colour, "width": 2, **style},
    }


def guide(name: str, x: ArrayLike, y: ArrayLike, colour: str = GREY) -> Spec:
    return line(name, x, y, colour, width=1.5, dash="dash") | {"hoverinfo": "skip"}


def area(name: str, x: ArrayLike, y: ArrayLike, colour: str, opacity: float, fill: str) -> Spec:
    shading = {"fill": fill, "fillcolor": faded(colour, opacity), "hoverinfo": "skip"}
    return line(name, x, y, colour, width=0) | shading


def points(name: str, x: ArrayLike, y: ArrayLike, colour: str, **style: Any) -> Spec:
    marker = {"color": colour, "size": 6, **style}
    return {"name": name, "mode": "markers", "x": x, "y": y, "marker": marker}


def bars(name: str, x: ArrayLike, y: ArrayLike, colour: str, opacity: float = 1) -> Spec:
    return {
        "type": "bar",
        "name": name,
        "x": x,
        "y": y,
        "marker": {"color": faded(colour, opacity)},
    }


def upright(x: float, colour: str, dash: str = "dash") -> Spec:
    """A shape that crosses the plot from top to bottom."""
    style = {"color": colour, "width": 1.5, "dash": dash}
    return {"type": "line", "x0": x, "x1": x, "yref": "paper", "y0": 0, "y1": 1, "line": style}


def faded(colour: str, opacity: float) -> str:
    """
    >>> faded("#ff0080", 0.5)
    'rgba(255,0,128,0.5)'
    """
    return "rgba({},{},{},{})".format(*bytes.fromhex(colour[1:]), opacity)
