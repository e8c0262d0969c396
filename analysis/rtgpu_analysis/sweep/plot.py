# SPDX-License-Identifier: MIT
"""The curves as a figure for a paper. Markers and dashes keep them apart in greyscale."""

import math
import textwrap
from collections.abc import Sequence
from pathlib import Path

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import MaxNLocator, PercentFormatter

from rtgpu_analysis.atomic import replacing
from rtgpu_analysis.report import palette
from rtgpu_analysis.report.canvas import drawing, text_width
from rtgpu_analysis.report.plots import Plot, save_plot
from rtgpu_analysis.report.text import one_line
from rtgpu_analysis.results.tables import Cell
from rtgpu_analysis.sweep.curves import Point, value_text
from rtgpu_analysis.sweep.study import Study

_WIDTH_IN, _HEIGHT_IN, _LEGEND_ROW_IN = 7.2, 4.2, 0.25
_MARKERS = "osD^v<>PXh"
_DASHES = ("-", "--", "-.", ":")
_MOST_MARKERS = 24
_LEGEND_SIZE = 11
_COLUMNS = ("samples", "schedulable", "share", "low", "high", "confidence", "seed")


def _places(axes: Axes, values: Sequence[float | str]) -> list[float]:
    """Numbers stand on a scale. Values with units, and words, are evenly spaced."""
    numbers = [value for value in values if not isinstance(value, str)]
    if len(numbers) == len(values):
        is_whole = all(isinstance(number, int) for number in numbers)
        axes.xaxis.set_major_locator(MaxNLocator(10, integer=is_whole, steps=[1, 2, 5, 10]))
        return numbers
    labels = [one_line(value_text(value), 24) for value in values]
    widest = max(text_width(label, 12) for label in labels) + 10
    is_crowded = widest * len(labels) > (_WIDTH_IN - 1) * 72
    every = math.ceil(len(labels) / 16)
    axes.set_xticks(range(0, len(labels), every), labels[::every])
    if is_crowded:
        for label in axes.get_xticklabels():
            label.set(rotation=35, ha="right", rotation_mode="anchor")
    return [*range(len(values))]


def _draw_curve(axes: Axes, index: int, places: list[float], points: list[Point]) -> Line2D:
    rows = sorted((x, p.share, p.low, p.high) for x, p in zip(places, points, strict=True))
    x, share, low, high = zip(*rows, strict=True)
    colour = palette.series(index)
    if len(x) > 1:
        axes.fill_between(x, low, high, color=colour, alpha=0.2, linewidth=0)
    else:
        axes.vlines(x, low, high, color=colour)
    (line,) = axes.plot(
        x,
        share,
        color=colour,
        linewidth=1.6,
        linestyle=_DASHES[index % len(_DASHES)],
        marker=_MARKERS[index % len(_MARKERS)],
        markersize=5,
        markerfacecolor="none",
        markevery=math.ceil(len(x) / _MOST_MARKERS),
    )
    return line


def _figure(study: Study, points: Sequence[Point]) -> Figure:
    labels = [one_line(curve.label, 64) for curve in study.curves]
    widest = max(text_width(label, _LEGEND_SIZE) for label in labels) + 56
    rows = math.ceil(len(labels) / max(int(_WIDTH_IN * 72 / widest), 1))
    figure = Figure(figsize=(_WIDTH_IN, _HEIGHT_IN + rows * _LEGEND_ROW_IN), layout="constrained")
    axes = figure.add_subplot()
    places = _places(axes, study.axis.values)
    lines = [
        _draw_curve(axes, index, places, [point for point in points if point.curve == curve.label])
        for index, curve in enumerate(study.curves)
    ]
    axes.grid()
    axes.set_ylim(-0.03, 1.03)
    axes.yaxis.set_major_formatter(PercentFormatter(1))
    axes.set_xlabel(one_line(study.axis.label, 70), color=palette.INK)
    axes.set_ylabel("Sets shown schedulable", color=palette.INK)
    if study.title:
        title = textwrap.fill(one_line(study.title, 160), 56)
        axes.set_title(title, weight="bold", size=13, pad=22)
    axes.annotate(
        f"{study.samples:,} random sets per point, seed {study.seed}; "
        f"bands are {study.confidence * 100:g}% confidence intervals",
        xy=(0.5, 1),
        xycoords="axes fraction",
        xytext=(0, 6),
        textcoords="offset points",
        ha="center",
        size=10,
        color=palette.MUTED,
    )
    if len(labels) > 1:
        figure.legend(
            lines,
            labels,
            loc="outside lower center",
            ncols=math.ceil(len(labels) / rows),
            frameon=False,
            fontsize=_LEGEND_SIZE,
            handlelength=2.6,
            columnspacing=1.4,
        )
    return figure


def _row(study: Study, point: Point) -> list[Cell]:
    shares = (round(share, 8) for share in (point.share, point.low, point.high))
    counts = (point.samples, point.schedulable)
    return [point.curve, point.value, *counts, *shares, study.confidence, study.seed]


def save_curves(stem: Path, study: Study, points: Sequence[Point]) -> None:
    """Writes `stem`.pdf, .svg, .png and .csv."""
    with drawing():
        figure = _figure(study, points)
        with replacing(stem.with_name(f"{stem.name}.png")) as file:
            figure.savefig(file, format="png", dpi=200)
    columns = ("curve", study.axis.key, *_COLUMNS)
    save_plot(stem, Plot(figure, columns, [_row(study, point) for point in points]))
