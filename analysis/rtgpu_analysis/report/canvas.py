# SPDX-License-Identifier: MIT
"""What all pictures share. They are laid out by hand, in points from the top left corner, because
matplotlib's layout engines would take most of a report's time."""

import io
import math
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, Literal

import matplotlib.style
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.font_manager import FontProperties
from matplotlib.lines import Line2D
from matplotlib.patches import Rectangle
from matplotlib.textpath import text_to_path
from matplotlib.ticker import MaxNLocator
from matplotlib.transforms import Affine2D

from rtgpu_analysis.report import palette
from rtgpu_analysis.report.text import NOT_REAL, one_line

WIDTH = 1080
FONT_SIZE = 13
BITMAP_DPI = 144
LEGEND_LINE = 22
BELOW_AXES = 64  # for ticks, the axis' label and the origin

_STYLE = {
    "font.sans-serif": ["Helvetica", "Arial", "Liberation Sans", "DejaVu Sans"],
    "font.size": FONT_SIZE,
    "text.parse_math": False,  # a task's name may hold dollar signs
    "text.color": palette.INK,
    "svg.fonttype": "none",
    "axes.edgecolor": palette.RULE,
    "axes.labelcolor": palette.MUTED,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.axisbelow": True,
    "grid.color": palette.GRID,
    "grid.linewidth": 1,
    "hatch.linewidth": 0.8,
    "lines.solid_capstyle": "butt",
    **{f"{axis}tick.color": palette.RULE for axis in "xy"},
    **{f"{axis}tick.labelcolor": palette.MUTED for axis in "xy"},
    **{f"{axis}tick.labelsize": 12 for axis in "xy"},
}
_UNITS = (("s", 1e9), ("ms", 1e6), ("µs", 1e3), ("ns", 1.0))


@contextmanager
def drawing() -> Iterator[None]:
    """Pictures are made and saved inside this, untouched by the user's matplotlibrc."""
    with matplotlib.style.context(_STYLE, after_reset=True), warnings.catch_warnings():
        # Text stays text, so the viewer's fonts supply what matplotlib's lack.
        warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not support")
        yield


@lru_cache(maxsize=4096)
def text_width(text: str, size: float = FONT_SIZE) -> float:
    font = FontProperties(size=size)
    return float(text_to_path.get_text_width_height_descent(text, font, ismath=False)[0])


def fitted(text: str, width: float) -> str:
    longest = 60
    while longest > 6 and text_width(one_line(text, longest)) > width:
        longest -= 4
    return one_line(text, longest)


@dataclass(frozen=True)
class Key:
    """An entry of a legend: a box, or else a line with these properties."""

    label: str
    colour: str
    line: dict[str, Any] | None = None
    box: dict[str, Any] | None = None


class Canvas:
    """A picture: a legend, then `height` points of content, then where its figures come from."""

    def __init__(self, height: float, origin: str, keys: Sequence[Key] = ()) -> None:
        places = list(self._flow(keys))
        self._top = (places[-1][2] + LEGEND_LINE if places else 0) + 4
        total = self._top + height
        self.figure = Figure(figsize=(WIDTH / 72, total / 72))
        self._total = total
        to_figure = Affine2D().scale(1 / WIDTH, -1 / total).translate(0, 1 - self._top / total)
        self._points = to_figure + self.figure.transFigure
        for key, (label, x, y) in zip(keys, places, strict=True):
            self._key(key, label, x, y - self._top + 12)
        colour = "#9a5b00" if NOT_REAL in origin else palette.MUTED
        self.text(WIDTH - 4, height - 8, origin, ha="right", size=11, color=colour)

    @staticmethod
    def _flow(keys: Sequence[Key]) -> Iterator[tuple[str, float, float]]:
        x, y = 4.0, 0.0
        for key in keys:
            label = fitted(key.label, 260)
            width = 28 + text_width(label)
            if x + width > WIDTH:
                x, y = 4.0, y + LEGEND_LINE
            yield label, x, y
            x += width + 20

    def _key(self, key: Key, label: str, x: float, y: float) -> None:
        if key.line is not None:
            line = {"color": key.colour, "linewidth": 2.4, "markevery": [1], **key.line}
            self.figure.add_artist(
                Line2D([x, x + 11, x + 22], [y] * 3, transform=self._points, **line)
            )
        else:
            box = {"facecolor": key.colour, "linewidth": 0, "height": 12, **(key.box or {})}
            corner = (x + 2, y - box["height"] / 2)
            self.figure.add_artist(Rectangle(corner, 20, transform=self._points, **box))
        self.text(x + 28, y, label)

    def text(self, x: float, y: float, text: str, **style: Any) -> None:
        style = {"va": "center_baseline", **style}
        self.figure.text(x, y, one_line(text), transform=self._points, **style)

    def title(self, x: float, y: float, text: str) -> None:
        self.text(x, y, text, weight="bold", size=14)

    def axes(
        self, x: float, y: float, width: float, height: float, grid: Literal["x", "y", "both"]
    ) -> Axes:
        bottom = 1 - (self._top + y + height) / self._total
        axes = self.figure.add_axes((x / WIDTH, bottom, width / WIDTH, height / self._total))
        axes.grid(axis=grid)
        axes.set_autoscale_on(False)
        # Given places spare matplotlib a search through all tick labels.
        axes.set_title("", y=1)
        axes.xaxis.set_label_coords(0.5, -28 / height)
        axes.yaxis.set_label_coords(-50 / width, 0.5)
        return axes


def _unit_for(time_ns: float) -> tuple[str, float]:
    return next((unit for unit in _UNITS if time_ns >= unit[1] * 0.999), _UNITS[-1])


def linear_time_ticks(low_ns: float, high_ns: float, most: int) -> tuple[list[float], list[str]]:
    every = MaxNLocator(most, steps=[1, 2, 5, 10]).tick_values(low_ns, high_ns)
    step_ns = every[1] - every[0]
    unit, factor = _unit_for(min(max(abs(low_ns), abs(high_ns)) / 2, step_ns * 100))
    decimals = max(math.ceil(-math.log10(step_ns / factor) - 1e-9), 0)
    ticks = [float(tick) for tick in every if low_ns <= tick <= high_ns]
    return ticks, [f"{tick / factor:,.{decimals}f} {unit}" if tick else "0" for tick in ticks]


def log_ticks(low: float, high: float, most: int) -> list[float]:
    decades = range(math.floor(math.log10(low)), math.ceil(math.log10(high)) + 1)
    for steps in ((1, 1.5, 2, 3, 5, 7), (1, 2, 5), (1, 3), (1,)):
        ticks = [tick for d in decades for step in steps if low <= (tick := step * 10.0**d) <= high]
        if len(ticks) <= most:
            break
    return ticks[:: math.ceil(len(ticks) / most) or 1]


def time_axis(axes: Axes, low_ns: float, high_ns: float, most: int, log: bool = False) -> None:
    """Sets the x axis, whose data are nanoseconds, with at most about `most` ticks."""
    high_ns = max(high_ns, low_ns + max(1, abs(low_ns) * 1e-9))
    if log:
        axes.set_xscale("log")
        axes.minorticks_off()
        ticks = log_ticks(low_ns, high_ns, most)
        labels = [f"{tick / _unit_for(tick)[1]:g} {_unit_for(tick)[0]}" for tick in ticks]
    else:
        ticks, labels = linear_time_ticks(low_ns, high_ns, most)
    axes.set_xlim(low_ns, high_ns)
    axes.set_xticks(ticks, labels)


def as_rows(axes: Axes, height: float) -> None:
    """Makes y count points down from the top of the axes, for rows that the caller labels."""
    axes.set_ylim(height, 0)
    axes.set_yticks([])
    axes.spines["left"].set_visible(False)


def svg_of(figure: Figure, name: str) -> str:
    """The ids within it derive from `name`, which must be unique in its page."""
    out = io.StringIO()
    metadata = dict.fromkeys(("Creator", "Date", "Format", "Type"))
    with matplotlib.rc_context({"svg.hashsalt": name}):
        figure.savefig(out, format="svg", dpi=BITMAP_DPI, metadata=metadata)
    svg = out.getvalue()
    return svg[svg.index("<svg") :].replace('<g id="', f'<g id="{name}-')
