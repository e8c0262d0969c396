# SPDX-License-Identifier: MIT
"""How near jobs came to their deadlines, and how many missed them, over the run."""

from collections.abc import Iterator, Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from rtgpu_analysis.report import palette
from rtgpu_analysis.report.boxes import Boxes, Paint
from rtgpu_analysis.report.canvas import BELOW_AXES, WIDTH, Canvas, Key, log_ticks, time_axis
from rtgpu_analysis.report.groups import Pool
from rtgpu_analysis.report.plots import Plot
from rtgpu_analysis.results.tables import Cell
from rtgpu_analysis.trace.model import Floats, Ints

_LEFT = 64
_PANEL_WIDTH = WIDTH - _LEFT - 24
_COLUMNS = ("series", "released_from_ns", "released_until_ns", "worst_share_of_deadline", "misses")


def _worst_shares(pool: Pool) -> Floats:
    return np.asarray(np.fmax.reduce([task.worst_share_in_bin for task in pool.tasks]))


def _misses(pool: Pool) -> Ints:
    return np.asarray(np.sum([task.misses_in_bin for task in pool.tasks], axis=0))


def _data(pools: Sequence[Pool], edges_ns: Floats) -> Iterator[tuple[Cell, ...]]:
    for pool in pools:
        for at, (share, misses) in enumerate(zip(_worst_shares(pool), _misses(pool), strict=True)):
            yield pool.name, round(edges_ns[at]), round(edges_ns[at + 1]), float(share), int(misses)


def _draw_shares(axes: Axes, pools: Sequence[Pool], edges_ns: Floats) -> None:
    middles_ns = (edges_ns[:-1] + edges_ns[1:]) / 2
    shares = np.array([_worst_shares(pool) for pool in pools])
    highest = float(np.fmax.reduce(shares, axis=None, initial=1))
    if highest > 4:
        lowest = max(float(np.fmin.reduce(shares, axis=None, initial=0.5)), 1e-3)
        axes.set_yscale("log")
        axes.minorticks_off()
        axes.set_ylim(lowest / 1.3, highest * 1.3)
        ticks = log_ticks(lowest / 1.3, highest * 1.3, 5)
    else:
        axes.set_ylim(0, highest * 1.1)
        ticks = [
            t for t in MaxNLocator(5, steps=[2.5, 5, 10]).tick_values(0, highest) if t <= highest
        ]
    axes.set_yticks(ticks, [f"{t:g}×" if highest > 4 else f"{t:.0%}" for t in ticks])
    axes.axhspan(1, axes.get_ylim()[1], color=palette.pale(palette.MISS, 0.06), lw=0, zorder=0)
    axes.axhline(1, color=palette.MISS, linestyle="dashed", linewidth=1.3)
    for pool, share in zip(pools, shares, strict=True):
        known = ~np.isnan(share)
        axes.plot(middles_ns[known], share[known], color=pool.colour, lw=1.6, marker="o", ms=3)


def _draw_misses(axes: Axes, pools: Sequence[Pool], edges_ns: Floats) -> None:
    below, boxes = np.zeros(len(edges_ns) - 1), Boxes()
    gap_ns = (edges_ns[-1] - edges_ns[0]) / _PANEL_WIDTH
    for pool in pools:
        above = below + _misses(pool)
        for at in np.flatnonzero(above > below):
            left_ns, right_ns = edges_ns[at] + gap_ns, edges_ns[at + 1] - gap_ns
            boxes.add(Paint(pool.colour), left_ns, right_ns, below[at], above[at] - below[at])
        below = above
    boxes.draw(axes)
    highest = max(below.max(), 1)
    axes.set_ylim(0, highest * 1.1)
    ticks = [t for t in MaxNLocator(3, integer=True).tick_values(0, highest) if t <= highest * 1.1]
    axes.set_yticks(ticks, [f"{tick:,.0f}" for tick in ticks])


def draw_timeline(pools: Sequence[Pool], edges_ns: Floats, origin: str) -> Plot:
    """`pools` are those with deadlines. Without misses, there is no panel for them."""
    missed = any(pool.total("misses") for pool in pools)
    keys = [Key(pool.name, pool.colour, line={}) for pool in pools]
    keys.append(Key("deadline", palette.MISS, line={"linestyle": "dashed", "linewidth": 1.3}))
    canvas = Canvas(34 + 180 + (160 if missed else 0) + BELOW_AXES, origin, keys)
    canvas.title(_LEFT, 20, "Worst response, as a share of the deadline")
    axes = canvas.axes(_LEFT, 34, _PANEL_WIDTH, 180, "both")
    time_axis(axes, edges_ns[0], edges_ns[-1], 10)
    _draw_shares(axes, pools, edges_ns)
    if missed:
        canvas.title(_LEFT, 260, "Misses")
        axes = canvas.axes(_LEFT, 274, _PANEL_WIDTH, 100, "both")
        time_axis(axes, edges_ns[0], edges_ns[-1], 10)
        _draw_misses(axes, pools, edges_ns)
    axes.set_xlabel("Time of release")
    return Plot(canvas.figure, _COLUMNS, list(_data(pools, edges_ns)), origin)
