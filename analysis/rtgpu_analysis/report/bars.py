# SPDX-License-Identifier: MIT
"""Bar charts: where the time went, predicted beside actual holds, and runs side by side."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import product

import numpy as np

from rtgpu_analysis.report import palette, text
from rtgpu_analysis.report.boxes import Boxes, Paint
from rtgpu_analysis.report.canvas import (
    BELOW_AXES,
    WIDTH,
    Canvas,
    Key,
    as_rows,
    fitted,
    text_width,
    time_axis,
)
from rtgpu_analysis.report.groups import Pool
from rtgpu_analysis.report.plots import Plot
from rtgpu_analysis.results.statistics import PARTS, Parts
from rtgpu_analysis.results.tables import Cell
from rtgpu_analysis.trace.model import DISTANCES, Floats

# Work is cool and comes first, so that it lines up from bar to bar; waiting is warm or grey.
_PART_KEYS = {
    "cpu_ns": Key("CPU", "#1a9c77"),
    "copy_in_ns": Key("copy in", "#8cc7ea"),
    "execute_ns": Key("execute", "#1f6fb5"),
    "copy_out_ns": Key("copy out", "#173f66"),
    "migration_ns": Key("migration", "#8d7fd6"),
    "engine_wait_ns": Key("engine wait", "#f6c34a"),
    "token_wait_ns": Key("token wait", "#e8850c"),
    "preempted_ns": Key("preempted", "#8795a1"),
    "start_delay_ns": Key("waiting to start", "#cbd2d9"),
    "backlog_ns": Key("backlog", "#c2453d"),
}
_DISTANCE_NAMES = ("same GPU", "same switch", "same hub", "across hubs")
_TOP = 34


@dataclass(frozen=True)
class _Rows:
    """Labelled rows down the left edge, and panels of equal width beside them."""

    canvas: Canvas
    pitch: int
    height: int
    lefts: list[float]
    panel_width: float


def _lay_out(
    labels: Sequence[str], pitch: int, panels: int, keys: Sequence[Key], origin: str
) -> _Rows:
    labels = [fitted(label, 240) for label in labels]
    left = max(64, max(map(text_width, labels)) + 16)
    height = pitch * len(labels) + 6
    canvas = Canvas(_TOP + height + BELOW_AXES - 16, origin, keys)
    for row, label in enumerate(labels):
        canvas.text(left - 10, _TOP + (row + 0.5) * pitch, label, ha="right")
    step = (WIDTH + 16 - left) / panels
    return _Rows(canvas, pitch, height, [left + step * i for i in range(panels)], step - 40)


def _mean_ns(parts: Sequence[Parts]) -> Floats:
    total_ns = sum((part.total_ns for part in parts), np.zeros(len(PARTS)))
    return total_ns / max(sum(part.jobs for part in parts), 1)


def _draw_part_bars(rows: _Rows, left: float, means_ns: Floats, backlogs_ns: Floats) -> None:
    """A backlog in `backlogs_ns` is written beside its bar."""
    axes = rows.canvas.axes(left, _TOP, rows.panel_width, rows.height, "x")
    ends_ns = means_ns.sum(axis=1)
    labels = [
        text.time(end_ns) + (f" + {text.time(backlog_ns)} backlog" if backlog_ns else "")
        for end_ns, backlog_ns in zip(ends_ns, backlogs_ns, strict=True)
    ]
    room = [1 - (text_width(label, 12) + 8) / rows.panel_width for label in labels]
    high_ns = float((ends_ns / room).max())
    time_axis(axes, 0, high_ns, 6)
    as_rows(axes, rows.height)
    boxes = Boxes()
    for row, (mean_ns, label) in enumerate(zip(means_ns, labels, strict=True)):
        end_ns, middle = 0.0, (row + 0.5) * rows.pitch
        for part, key in _PART_KEYS.items():
            start_ns, end_ns = end_ns, end_ns + mean_ns[PARTS.index(part)]
            top = middle - 0.35 * rows.pitch
            boxes.add(Paint(key.colour), start_ns, end_ns, top, 0.7 * rows.pitch)
        axes.text(end_ns + high_ns * 0.012, middle, label, va="center_baseline", size=12)
    boxes.draw(axes)


def draw_parts(pools: Sequence[Pool], origin: str) -> Plot:
    """A row for each pool, all of which have finished jobs."""
    means_ns = np.array(
        [
            [_mean_ns([task.parts for task in pool.tasks]) for pool in pools],
            [_mean_ns([task.tail_parts for task in pool.tasks]) for pool in pools],
        ]
    )
    data = [
        (pool.name, jobs, *map(round, mean_ns.tolist()))
        for jobs, panel in zip(("all", "slowest 1%"), means_ns, strict=True)
        for pool, mean_ns in zip(pools, panel, strict=True)
    ]
    # Under overload the backlog grows without bound, and would squeeze its causes out of sight.
    backlog = means_ns[..., PARTS.index("backlog_ns")]
    written_ns = backlog * (backlog.max() > (means_ns.sum(axis=2) - backlog).max())
    backlog -= written_ns

    seen = means_ns.sum(axis=(0, 1))
    keys = [key for part, key in _PART_KEYS.items() if seen[PARTS.index(part)]]
    rows = _lay_out([pool.name for pool in pools], 34 if len(pools) < 9 else 22, 2, keys, origin)
    for panel, title in enumerate(("The mean job", "The slowest 1% of jobs")):
        rows.canvas.title(rows.lefts[panel], _TOP - 14, title)
        _draw_part_bars(rows, rows.lefts[panel], means_ns[panel], written_ns[panel])
    return Plot(rows.canvas.figure, ("series", "jobs", *PARTS), data, origin)


def _holds_ns(pool: Pool, distance: int) -> tuple[Floats, Floats]:
    """Predicted and actual."""
    at = [(task.holds, task.holds.distance == distance) for task in pool.tasks]
    return (
        np.concatenate([holds.predicted_ns[here] for holds, here in at], dtype=float),
        np.concatenate([holds.actual_ns[here] for holds, here in at], dtype=float),
    )


def draw_costs(pools: Sequence[Pool], origin: str) -> Plot:
    """A panel for each distance that occurred. Every pool has a predicted hold."""
    # By distance, then by row and by side (predicted, actual): the 5th, 50th and 95th percentile.
    holds: dict[int, dict[tuple[int, int], Floats]] = {}
    for distance, (row, pool) in product(range(DISTANCES), enumerate(pools)):
        for side, values_ns in enumerate(_holds_ns(pool, distance)):
            if len(values_ns):
                spread_ns = np.percentile(values_ns, (5, 50, 95), method="inverted_cdf")
                holds.setdefault(distance, {})[row, side] = spread_ns
    longest_ns = max(spread_ns[-1] for bars in holds.values() for spread_ns in bars.values())
    keys = [
        Key("predicted hold, median", "#c5daee"),
        Key("actual hold, median", "#74acdb"),
        Key("5th to 95th percentile", palette.INK, line={"linewidth": 1.2}),
    ]
    rows = _lay_out([pool.name for pool in pools], 42, len(holds), keys, origin)
    high_ns = longest_ns / (1 - 56 / rows.panel_width)
    for left, (distance, bars) in zip(rows.lefts, holds.items(), strict=True):
        rows.canvas.title(left, _TOP - 14, f"Distance {distance}: {_DISTANCE_NAMES[distance]}")
        axes = rows.canvas.axes(left, _TOP, rows.panel_width, rows.height, "x")
        time_axis(axes, 0, high_ns, int(rows.panel_width // 75) + 1)
        as_rows(axes, rows.height)
        boxes = Boxes()
        for (row, side), (low_ns, median_ns, top_ns) in bars.items():
            y = row * rows.pitch + 13 + 15 * side
            boxes.add(Paint(keys[side].colour), 0, median_ns, y - 7, 14)
            boxes.add(Paint(palette.INK, layer=1), low_ns, top_ns, y - 0.6, 1.2)
            # The figure is the median, so it stands in the bar, not at the line's end, if it can.
            point_ns = high_ns / rows.panel_width
            x = 5 * point_ns + (0 if low_ns > 56 * point_ns else top_ns)
            axes.text(x, y, text.time(median_ns), va="center_baseline", size=11)
        boxes.draw(axes)
    data = [
        (pools[row].name, distance, ("predicted", "actual")[side], *map(round, spread_ns.tolist()))
        for distance, bars in holds.items()
        for (row, side), spread_ns in bars.items()
    ]
    columns = ("series", "distance", "hold", "p5_ns", "p50_ns", "p95_ns")
    return Plot(rows.canvas.figure, columns, data, origin)


def draw_ranges(rows_of_pools: Sequence[Sequence[Pool]], runs: Sequence[Key], origin: str) -> Plot:
    """For each group a bar per run, from the median to the 99th percentile, on to the maximum."""
    keys = [
        *runs,
        Key("median", palette.MUTED, line={"ls": "none", "marker": "o", "mfc": "white", "ms": 8}),
        Key("to the 99th percentile", palette.MUTED, box={"height": 9}),
        Key("to the maximum", palette.MUTED, line={"linewidth": 1.3}),
        Key("deadline", palette.MISS, line={"linestyle": "dashed", "linewidth": 1.3}),
    ]
    labels = [pools[0].name for pools in rows_of_pools]
    rows = _lay_out(labels, 20 * len(runs) + 20, 1, keys, origin)
    rows.canvas.title(rows.lefts[0], _TOP - 14, "Response time (log scale)")
    axes = rows.canvas.axes(rows.lefts[0], _TOP, rows.panel_width, rows.height, "x")
    as_rows(axes, rows.height)
    times_ns: list[int] = []
    data: list[tuple[Cell, ...]] = []
    for row, pools in enumerate(rows_of_pools):
        if row % 2:
            axes.axhspan(row * rows.pitch, (row + 1) * rows.pitch, color=palette.BAND, zorder=0)
        for index, (run, pool) in enumerate(zip(runs, pools, strict=True)):
            y = row * rows.pitch + 20 + 20 * index
            deadline_ns = min(pool.deadlines_ns, default=None)
            data.append((pool.name, run.label, *map(pool.response.at, (50, 99, 100)), deadline_ns))
            for due_ns in pool.deadlines_ns[:1]:
                axes.plot([due_ns] * 2, [y - 10, y + 10], color=palette.MISS, ls="dashed", lw=1.3)
                times_ns.append(due_ns)
            if pool.total("jobs"):
                p50_ns, p99_ns, max_ns = (pool.response.at(p) or 1 for p in (50, 99, 100))
                axes.plot([p99_ns, max_ns], [y, y], color=run.colour, lw=1.3, marker="|", ms=7)
                bar = {"marker": "o", "markevery": [0], "ms": 10, "mfc": "white", "mew": 2}
                axes.plot([p50_ns, p99_ns], [y, y], color=run.colour, lw=10, **bar)  # type: ignore[arg-type]
                axes.annotate(
                    f"p99 {text.time(p99_ns)}",
                    (max_ns, y),
                    (10, 0),
                    textcoords="offset points",
                    va="center_baseline",
                    size=12,
                    bbox={"facecolor": palette.BAND if row % 2 else "white", "lw": 0, "pad": 1},
                )
                times_ns += (p50_ns, max_ns)
    low_ns, high_ns = min(times_ns) / 1.3, max(times_ns) * 1.1
    time_axis(axes, low_ns, high_ns * (high_ns / low_ns) ** 0.12, 12, log=True)
    columns = ("series", "run", "p50_ns", "p99_ns", "max_ns", "deadline_ns")
    return Plot(rows.canvas.figure, columns, data, origin)
