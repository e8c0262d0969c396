# SPDX-License-Identifier: MIT
"""Response times as a CDF beside a view of its tail."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
from matplotlib.axes import Axes

from rtgpu_analysis.report import palette
from rtgpu_analysis.report.canvas import BELOW_AXES, Canvas, Key, fitted, time_axis
from rtgpu_analysis.report.plots import Plot
from rtgpu_analysis.results.tables import Cell
from rtgpu_analysis.trace.model import Ints

_PANEL_WIDTH = 456
_LEFT, _RIGHT = 70, 600
_TITLE = 34
_POINTS = 200
_LINES: dict[str, dict[str, Any]] = {
    "deadline": {"linestyle": "dashed", "linewidth": 1.3},
    "bound": {"linewidth": 1.3, "marker": "D", "markersize": 6, "markevery": [1], "clip_on": False},
}
_OVER_BOUND: dict[str, Any] = {"linestyle": "none", "marker": "x", "markersize": 7, "mew": 1.5}
_COLUMNS = ("panel", "series", "kind", "time_ns", "share_finished", "share_this_long_or_longer")


@dataclass(frozen=True)
class Curve:
    colour: str
    ascending_ns: Ints
    width: float = 2.2
    dashes: str = "solid"
    name: str = ""
    kind: str = "response"
    bound_ns: int | None = None


@dataclass(frozen=True)
class Limit:
    """A vertical line that responses should stay to the left of, such as a deadline."""

    time_ns: int
    colour: str
    kind: Literal["deadline", "bound"] = "deadline"
    name: str = ""


@dataclass(frozen=True)
class Panels:
    title: str
    curves: Sequence[Curve]  # none is empty
    deadlines: Sequence[Limit]
    counted: str = "jobs"

    @property
    def limits(self) -> list[Limit]:
        bounds = (Limit(c.bound_ns, c.colour, "bound", c.name) for c in self.curves if c.bound_ns)
        return [*self.deadlines, *bounds]


def thinned_ranks(count: int) -> Ints:
    """Indices that keep a curve's shape in both views, its first and last points among them."""
    even = np.linspace(0, count - 1, min(count, _POINTS))
    tail = count - np.geomspace(1, count, _POINTS)
    return np.unique(np.rint(np.concatenate((even, tail))).astype(np.int64))


def _scale_x(axes: Axes, panels: Panels, high_ns: float) -> None:
    low_ns = max(min(curve.ascending_ns[0] for curve in panels.curves), 1)
    low_ns = min([low_ns, *(limit.time_ns for limit in panels.limits)])
    typical_ns = min(curve.ascending_ns[len(curve.ascending_ns) // 2] for curve in panels.curves)
    if high_ns > 12 * max(typical_ns, 1):
        time_axis(axes, low_ns / 1.25, high_ns * 1.25, 7, log=True)
    else:
        time_axis(axes, 0, high_ns * 1.04, 7)
    axes.set_xlabel("Response time" + (" (log scale)" if axes.get_xscale() == "log" else ""))
    colours: dict[tuple[int, str], str] = {}
    for limit in panels.limits:
        line = (limit.time_ns, limit.kind)
        colours[line] = palette.MUTED if line in colours else limit.colour  # shared: nobody's
    for (time_ns, kind), colour in colours.items():
        if time_ns <= high_ns:
            axes.axvline(time_ns, color=colour, **_LINES[kind])


def _draw_cdf(axes: Axes, panels: Panels) -> None:
    """Leaves out a far deadline, which would squeeze the curves. The tail view has them all."""
    longest_ns = max(int(curve.ascending_ns[-1]) for curve in panels.curves)
    near_ns = [
        limit.time_ns
        for limit in panels.limits
        if limit.kind == "bound" or limit.time_ns <= 1.6 * longest_ns
    ]
    _scale_x(axes, panels, max([longest_ns, *near_ns]))
    axes.set_ylim(0, 1.02)
    axes.set_yticks([0, 0.25, 0.5, 0.75, 1], ["0", "25%", "50%", "75%", "100%"])
    axes.set_ylabel(f"{panels.counted.capitalize()} finished by then")
    for curve in panels.curves:
        ranks = thinned_ranks(len(curve.ascending_ns))
        x = np.maximum(curve.ascending_ns[np.concatenate(([0], ranks))], 1)
        y = np.concatenate(([0], (ranks + 1) / len(curve.ascending_ns)))
        axes.step(x, y, where="post", color=curve.colour, lw=curve.width, ls=curve.dashes)


def _draw_tail(axes: Axes, panels: Panels) -> None:
    ends_ns = [int(curve.ascending_ns[-1]) for curve in panels.curves]
    _scale_x(axes, panels, max(ends_ns + [limit.time_ns for limit in panels.limits]))
    most = max(10, *(len(curve.ascending_ns) for curve in panels.curves))
    axes.set_yscale("log")
    axes.minorticks_off()
    axes.set_ylim(0.6 / most, 1.15)
    decades = range(math.floor(math.log10(most / 0.6)) + 1)
    labels = [f"{10.0 ** (2 - d):.{max(d - 2, 0)}f}%" for d in decades]
    axes.set_yticks([10.0**-d for d in decades], labels)
    axes.set_ylabel(f"{panels.counted.capitalize()} that took this long or longer")
    axes.yaxis.set_label_coords(-(26 + 6 * max(map(len, labels))) / _PANEL_WIDTH, 0.5)
    for curve in panels.curves:
        ranks = thinned_ranks(len(curve.ascending_ns))
        x, y = np.maximum(curve.ascending_ns[ranks], 1), 1 - ranks / len(curve.ascending_ns)
        axes.step(
            x,
            y,
            where="pre",
            color=curve.colour,
            lw=curve.width,
            ls=curve.dashes,
            marker="o",
            markevery=[-1],
            markersize=2.4 * curve.width,
        )
        if curve.bound_ns and (over := x > curve.bound_ns).any():
            axes.plot(x[over], y[over], color=palette.MISS, zorder=3, **_OVER_BOUND)


def deadline_key(label: str = "deadline") -> Key:
    return Key(label, palette.MUTED, line=_LINES["deadline"])


def bound_keys(curves: Sequence[Curve], label: str = "bound") -> Iterator[Key]:
    bounded = [(curve.bound_ns, curve.ascending_ns[-1]) for curve in curves if curve.bound_ns]
    if bounded:
        yield Key(label, palette.MUTED, line=_LINES["bound"])
    if any(longest_ns > bound_ns for bound_ns, longest_ns in bounded):
        yield Key("over the bound", palette.MISS, line=_OVER_BOUND)


def _data(panels: Panels) -> Iterator[tuple[Cell, ...]]:
    for curve in panels.curves:
        count = len(curve.ascending_ns)
        ranks = thinned_ranks(count)
        for rank, time_ns in zip(ranks.tolist(), curve.ascending_ns[ranks].tolist(), strict=True):
            shares = ((rank + 1) / count, (count - rank) / count)
            yield panels.title, curve.name, curve.kind, time_ns, *shares
    for limit in panels.limits:
        yield panels.title, limit.name, limit.kind, limit.time_ns, None, None


def draw_distributions(rows: Sequence[Panels], keys: Sequence[Key], origin: str) -> Plot:
    height = 290 if len(rows) == 1 else 200
    pitch = _TITLE + height + 52
    canvas = Canvas(pitch * len(rows) - 52 + BELOW_AXES, origin, keys)
    for index, panels in enumerate(rows):
        top = index * pitch + _TITLE
        name = fitted(panels.title, 300) + ": " if panels.title else ""
        canvas.title(_LEFT, top - 14, f"{name}{'all' if name else 'All'} {panels.counted}")
        canvas.title(_RIGHT, top - 14, f"{name}the tail" if name else "The tail")
        _draw_cdf(canvas.axes(_LEFT, top, _PANEL_WIDTH - 22, height, "both"), panels)
        _draw_tail(canvas.axes(_RIGHT, top, _PANEL_WIDTH, height, "both"), panels)
    return Plot(canvas.figure, _COLUMNS, [row for panels in rows for row in _data(panels)], origin)
