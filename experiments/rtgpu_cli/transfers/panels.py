# SPDX-License-Identifier: MIT
"""The parts of the experiments' pictures: curves over size, and tables of times."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from matplotlib.axes import Axes

from rtgpu_analysis.report import palette
from rtgpu_analysis.report.canvas import WIDTH, Canvas, Key, log_ticks
from rtgpu_analysis.units import show_size, show_time
from rtgpu_cli.transfers.results import Point

ABOVE, BELOW = 30, 34  # a panel's title, and its ticks
_LEFT = 70
_MARKERS = "os^vD"
_AUTO = Key("auto", palette.INK, line={"linewidth": 1.2, "linestyle": "--"})

Value = Callable[[Point], float]


def plain(shown: str) -> str:
    """Turns "4.00 KiB" into "4 KiB"."""
    number, _, unit = shown.partition(" ")
    return f"{number.rstrip('0').rstrip('.') if '.' in number else number} {unit}"


def size_text(size_bytes: float) -> str:
    return plain(show_size(size_bytes))


def line_keys(shown: Sequence[str], known: Sequence[str]) -> list[Key]:
    """A name keeps its colour and marker, whichever others a host lacks."""
    names = [*dict.fromkeys([*known, *shown])]
    line: dict[str, Any] = {"linewidth": 1.6, "markersize": 5, "markerfacecolor": "none"}
    return [
        _AUTO
        if name == _AUTO.label
        else Key(name, palette.series(i), line=line | {"marker": _MARKERS[i % len(_MARKERS)]})
        for i, name in enumerate(names)
        if name in shown
    ]


@dataclass(frozen=True)
class Scale:
    """A logarithmic y axis, which panels share so that they can be compared."""

    values: Sequence[float]
    show: Callable[[float], str] = show_time

    def apply(self, axes: Axes, most_ticks: int) -> None:
        low, high = min(self.values) / 1.5, max(self.values) * 1.5
        ticks = log_ticks(low, high, most_ticks)
        axes.set_yscale("log")
        axes.set_ylim(low, high)
        axes.set_yticks(ticks, [plain(self.show(tick)) for tick in ticks])


@dataclass(frozen=True)
class Grid:
    canvas: Canvas
    columns: int
    height: float  # of each panel's axes
    left: float = _LEFT  # for the labels of each panel's y axis

    @property
    def width(self) -> float:
        return WIDTH / self.columns - self.left - 22

    def panel(self, row: int, column: int, title: str, top: float = 0) -> Axes:
        x, y = column * WIDTH / self.columns, top + row * (ABOVE + self.height + BELOW)
        self.canvas.title(x + 4, y + 14, title)
        return self.canvas.axes(x + self.left, y + ABOVE, self.width, self.height, grid="y")

    def draw_curves(
        self,
        axes: Axes,
        curves: Sequence[tuple[Key, Sequence[Point]]],
        value: Value,
        scale: Scale,
        show_x: Callable[[float], str] = size_text,
    ) -> None:
        for key, points in curves:
            x, y = [point.size_bytes for point in points], [*map(value, points)]
            axes.plot(x, y, color=key.colour, **(key.line or {}))
        sizes = sorted({point.size_bytes for _, points in curves for point in points}) or [1]
        ticks = sizes[:: -math.ceil(len(sizes) / (self.width // 58))]
        axes.set_xscale("log")
        axes.set_xlim(sizes[0] / 1.5, sizes[-1] * 1.5)
        axes.set_xticks(ticks, [*map(show_x, ticks)])
        scale.apply(axes, most_ticks=int(self.height // 16))
        axes.minorticks_off()


def draw_table(
    axes: Axes, rows: Mapping[str, Sequence[Point]], sizes: Sequence[int], value: Value
) -> None:
    """A cell is the darker, the nearer it is to its column's best; ten times that is white."""
    for x, size in enumerate(sizes):
        column = {
            y: value(point)
            for y, points in enumerate(rows.values())
            for point in points
            if point.size_bytes == size
        }
        for y, time_ns in column.items():
            nearness = max(1 - math.log10(time_ns / min(column.values())), 0)
            colour = palette.pale(palette.series(0), nearness**2)
            axes.barh(y, 1, 1, left=x - 0.5, color=colour, linewidth=0)
            style: dict[str, Any] = {"ha": "center", "va": "center_baseline", "size": 11}
            axes.text(x, y, show_time(time_ns), color=palette.ink_on(colour), **style)
    axes.set_xlim(-0.5, len(sizes) - 0.5)
    axes.set_ylim(len(rows) - 0.5, -0.5)
    axes.set_xticks(range(len(sizes)), [*map(size_text, sizes)])
    axes.set_yticks(range(len(rows)), [*rows])
    axes.tick_params(length=0)
    axes.grid(visible=False)
