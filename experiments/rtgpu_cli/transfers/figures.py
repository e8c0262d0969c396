# SPDX-License-Identifier: MIT
"""A picture for each experiment."""

import math
from collections.abc import Mapping, Sequence
from itertools import product

from matplotlib.axes import Axes
from matplotlib.figure import Figure

from rtgpu_analysis.report import palette
from rtgpu_analysis.report.canvas import Canvas, Key, time_axis
from rtgpu_analysis.units import show_bandwidth, show_time
from rtgpu_cli.transfers.panels import ABOVE, BELOW, Grid, Scale, Value, draw_table, line_keys
from rtgpu_cli.transfers.results import Point, Results

_METHODS = ("dma", "iorw", "memwnd", "block", "block4")
_SCHEMES = ("H+D", "Hpin", "Dmap", "DmapH")
_DIRECTIONS = ("in", "out")
_STATISTICS: Mapping[str, Value] = {
    "Mean": lambda point: point.mean_ns,
    "Worst": lambda point: point.max_ns,
}
_LOADS = {"none": "alone", "cpu": "under CPU load", "memory": "under memory pressure"}
_OPERATIONS = {"add": "Addition", "multiply": "Multiplication"}
_PHASES = {
    "in": Key("two matrices in", palette.RULE),
    "kernel": Key("kernel", palette.INK),
    "out": Key("result out", palette.series(4)),
}
_FOOT = 14  # for the origin
_ELEMENT_BYTES = 4


def _curves(
    results: Results, keys: Sequence[Key], label: str, **others: str
) -> list[tuple[Key, Sequence[Point]]]:
    return [(key, results.where(**others, **{label: key.label})) for key in keys]


def _grid(results: Results, rows: int, columns: int, height: int, keys: Sequence[Key]) -> Grid:
    canvas = Canvas(rows * (ABOVE + height + BELOW) + _FOOT, results.origin, keys)
    return Grid(canvas, columns, height)


def _time_scale(results: Results) -> Scale:
    return Scale([time_ns for p in results.points for time_ns in (p.mean_ns, p.max_ns)])


def methods(results: Results) -> Figure:
    keys = line_keys(results.values("method"), _METHODS)
    grid = _grid(results, 2, 2, 200, keys)
    for row, (statistic, value) in enumerate(_STATISTICS.items()):
        for column, direction in enumerate(_DIRECTIONS):
            axes = grid.panel(row, column, f"{statistic} time of a copy {direction}")
            curves = _curves(results, keys, "method", direction=direction)
            grid.draw_curves(axes, curves, value, _time_scale(results))
    return grid.canvas.figure


def load(results: Results) -> Figure:
    keys = line_keys(results.values("method"), _METHODS)
    conditions = [*product(results.values("task"), results.values("load"))]
    height = 130
    row_height = ABOVE + height + BELOW
    canvas = Canvas(len(conditions) * row_height + _FOOT, results.origin, keys)
    grid = Grid(canvas, 4, height, left=58)
    for row, (task, name) in enumerate(conditions):
        for column, (statistic, direction) in enumerate(product(_STATISTICS, _DIRECTIONS)):
            title = f"A {task} task {_LOADS.get(name, f'beside {name}')}"
            axes = grid.panel(row, column, "" if column else title)
            curves = _curves(results, keys, "method", task=task, load=name, direction=direction)
            grid.draw_curves(axes, curves, _STATISTICS[statistic], _time_scale(results))
            caption = f"{statistic}, {direction}"
            axes.text(0.98, 0.04, caption, transform=axes.transAxes, ha="right", size=12)
    return canvas.figure


def streams(results: Results) -> Figure:
    pairs = results.values("methods")
    height = 16 * len(pairs)
    key = Key("The fastest pair at that size", palette.series(0))
    canvas = Canvas(2 * (ABOVE + height + BELOW) + _FOOT, results.origin, [key])
    grid = Grid(canvas, 2, height, left=132)
    for row, (statistic, value) in enumerate(_STATISTICS.items()):
        for column, direction in enumerate(_DIRECTIONS):
            axes = grid.panel(
                row, column, f"{statistic} time until two copies {direction} are done"
            )
            rows = {pair: results.where(direction=direction, methods=pair) for pair in pairs}
            draw_table(axes, rows, results.sizes(), value)
    return canvas.figure


def _order_text(size_bytes: float) -> str:
    return f"{math.isqrt(int(size_bytes) // _ELEMENT_BYTES)}²"


def _draw_phases(axes: Axes, results: Results, operation: str) -> None:
    schemes, largest = results.values("scheme"), results.sizes()[-1]
    ends_ns = dict.fromkeys(schemes, 0)
    for (phase, key), scheme in product(_PHASES.items(), schemes):
        for point in results.where(operation=operation, phase=phase, scheme=scheme):
            if point.size_bytes == largest:
                axes.barh(
                    schemes.index(scheme),
                    point.mean_ns,
                    0.6,
                    left=ends_ns[scheme],
                    color=key.colour,
                )
                ends_ns[scheme] += point.mean_ns
    room_ns = max(ends_ns.values()) / 100
    for y, end_ns in enumerate(ends_ns.values()):
        axes.text(end_ns + room_ns, y, show_time(end_ns), va="center_baseline", size=12)
    time_axis(axes, 0, 115 * room_ns, most=6)
    axes.set_ylim(len(schemes) - 0.5, -0.5)
    axes.set_yticks(range(len(schemes)), schemes)
    axes.grid(visible=False)


def matrix(results: Results) -> Figure:
    keys = line_keys(results.values("scheme"), _SCHEMES)
    curves_height, bars_height = 200, 104
    height = curves_height + bars_height + 2 * (ABOVE + BELOW) + _FOOT
    canvas = Canvas(height, results.origin, [*keys, *_PHASES.values()])
    upper, lower = Grid(canvas, 2, curves_height), Grid(canvas, 2, bars_height)
    scale = Scale([point.mean_ns for point in results.where(phase="total") or results.points])
    for column, (operation, noun) in enumerate(_OPERATIONS.items()):
        axes = upper.panel(0, column, f"{noun}: mean time in all, by elements")
        curves = _curves(results, keys, "scheme", operation=operation, phase="total")
        upper.draw_curves(axes, curves, _STATISTICS["Mean"], scale, _order_text)
        title = f"{noun} of {_order_text(results.sizes()[-1])} elements, by phase"
        axes = lower.panel(0, column, title, top=ABOVE + curves_height + BELOW)
        _draw_phases(axes, results, operation)
    return canvas.figure


def _bytes_per_s(point: Point) -> float:
    return point.size_bytes * 1e9 / point.mean_ns


def throughput(results: Results) -> Figure:
    keys = line_keys(results.values("scheme"), _SCHEMES)
    grid = _grid(results, 1, 2, 220, keys)
    scale = Scale([*map(_bytes_per_s, results.points)], show_bandwidth)
    for column, (direction, verb) in enumerate(zip(_DIRECTIONS, ("write", "read"), strict=True)):
        axes = grid.panel(0, column, f"Host {verb} throughput")
        curves = _curves(results, keys, "scheme", direction=direction)
        grid.draw_curves(axes, curves, _bytes_per_s, scale)
    return grid.canvas.figure
