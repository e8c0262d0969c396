# SPDX-License-Identifier: MIT
"""A graph's drawing, and periodic graphs' responses from end to end."""

import math
from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import Any

from matplotlib.axes import Axes
from matplotlib.patches import FancyArrowPatch, FancyBboxPatch
from matplotlib.path import Path

from rtgpu_analysis.report import palette, text
from rtgpu_analysis.report.canvas import WIDTH, Canvas, Key, fitted
from rtgpu_analysis.report.distributions import (
    Curve,
    Limit,
    Panels,
    bound_keys,
    deadline_key,
    draw_distributions,
)
from rtgpu_analysis.report.graph_layout import Arrow, Cell, Layout, lay_out
from rtgpu_analysis.report.plots import Plot
from rtgpu_analysis.results.files import GRAPHS_DRAWN
from rtgpu_analysis.results.graphs import GraphStatistics
from rtgpu_analysis.results.summary import PtaskSummary

_BOX_HEIGHT, _ROW_PITCH = 44, 60
_WIDEST_PITCH = 240
_BOX_SHARE = 0.72  # of a column's pitch
_COLOURS = {True: palette.series(0), False: palette.series(1)}  # by on_gpu


def where(ptasks: Sequence[PtaskSummary]) -> str:
    if not ptasks[0].on_gpu:
        return "CPU"
    gpus = sorted({gpu for ptask in ptasks for gpu in ptask.gpus})
    return f"{len(gpus)} GPUs" if gpus[4:] else f"GPU {', '.join(map(str, gpus))}".strip()


class _Drawing:
    def __init__(self, own: GraphStatistics, layout: Layout, origin: str) -> None:
        self._ptasks = own.summary.ptasks
        self._pitch = min(WIDTH / len(layout.columns), _WIDEST_PITCH)
        self._half_width = self._pitch * _BOX_SHARE / 2
        self._left = (WIDTH - self._pitch * (len(layout.columns) - 1)) / 2
        height = _ROW_PITCH * max(map(len, layout.columns))
        self._middle = height / 2
        keys = [
            Key(f"ptask on {'a GPU' if on_gpu else 'the CPU'}", palette.pale(colour))
            for on_gpu, colour in _COLOURS.items()
            if on_gpu in own.graph.on_gpu
        ]
        self.canvas = Canvas(height + 20, origin, keys)
        self._axes: Axes = self.canvas.axes(0, 0, WIDTH, height, "x")
        self._axes.set(xlim=(0, WIDTH), ylim=(height, 0))
        self._axes.set_axis_off()

    def _centre(self, cell: Cell) -> tuple[float, float]:
        return self._left + cell.column * self._pitch, self._middle + cell.row * _ROW_PITCH

    def box(self, cell: Cell) -> None:
        ptasks, (x, y) = [self._ptasks[place] for place in cell.ptasks], self._centre(cell)
        colour, width = _COLOURS[ptasks[0].on_gpu], 2 * self._half_width
        corner = (x - self._half_width, y - _BOX_HEIGHT / 2)
        style: dict[str, Any] = {"facecolor": palette.pale(colour), "edgecolor": colour}
        self._axes.add_artist(
            FancyBboxPatch(corner, width, _BOX_HEIGHT, "round,pad=0,rounding_size=6", **style)
        )
        name = text.counted(len(ptasks), "ptask") if ptasks[1:] else ptasks[0].name
        self.canvas.text(x, y - 8, fitted(name, width - 8), ha="center")
        self.canvas.text(x, y + 10, where(ptasks), ha="center", size=11, color=palette.MUTED)

    def arrow(self, arrow: Arrow) -> None:
        points: list[tuple[float, float]] = []
        for (x, y), (next_x, next_y) in pairwise(map(self._centre, arrow.cells)):
            start, end = x + self._half_width, next_x - self._half_width - 8
            bend = (start + end) / 2
            points += [(start, y), (bend, y), (bend, next_y), (end, next_y)]
        codes = [Path.LINETO, *[Path.CURVE4] * 3] * (len(points) // 4)
        path = Path(
            [*points, (points[-1][0] + 9, points[-1][1])], [Path.MOVETO, *codes[1:], Path.LINETO]
        )
        width = 1.2 + math.log10(arrow.channels)
        self._axes.add_artist(
            FancyArrowPatch(
                path=path, arrowstyle="-|>", mutation_scale=12, linewidth=width, color=palette.MUTED
            )
        )


def _draw_graph(own: GraphStatistics, origin: str) -> Plot:
    layout = lay_out(own.graph)
    if layout.is_merged:
        origin = f"A box stands for the ptasks of one kind and depth · {origin}"
    drawing = _Drawing(own, layout, origin)
    for arrow in layout.arrows:
        drawing.arrow(arrow)
    for cell in (cell for column in layout.columns for cell in column if cell.ptasks):
        drawing.box(cell)
    graph = own.graph
    rows = [(graph.name, graph.ptasks[source], graph.ptasks[to]) for source, to in graph.channels]
    return Plot(drawing.canvas.figure, ("graph", "from", "to"), rows)


def _draw_responses(graphs: Sequence[GraphStatistics], origin: str) -> Plot:
    curves, limits = [], []
    for number, own in enumerate(graphs):
        summary, colour = own.summary, palette.series(number)
        bound_ns = summary.response_bound_ns
        curves.append(Curve(colour, own.responses_ns, name=summary.name, bound_ns=bound_ns))
        limits.append(Limit(summary.deadline_ns or 1, colour, name=summary.name))
    keys = [*(Key(c.name, c.colour, line={}) for c in curves), deadline_key(), *bound_keys(curves)]
    return draw_distributions([Panels("", curves, limits, "frames")], keys, origin)


def graph_figures(graphs: Sequence[GraphStatistics], origin: str) -> Iterator[tuple[str, Plot]]:
    if timed := [own for own in graphs if len(own.responses_ns)]:
        yield "graph-responses", _draw_responses(timed[: palette.SERIES_COUNT], origin)
    for number, own in enumerate(graphs[:GRAPHS_DRAWN]):
        yield f"graph-{number}", _draw_graph(own, origin)
