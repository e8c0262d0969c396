# SPDX-License-Identifier: MIT
"""The paper's figures 6 to 8. Diamonds mark the values that its text gives."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, fields
from pathlib import Path
from typing import Any

from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

from rtgpu_analysis.report import palette
from rtgpu_analysis.report.canvas import WIDTH, Canvas, Key, drawing
from rtgpu_analysis.report.plots import Plot, save_plot
from rtgpu_analysis.results.files import remove_plots
from rtgpu_cli.paper import ratios
from rtgpu_cli.paper.evaluation import Evaluation
from rtgpu_cli.paper.measure import Result
from rtgpu_cli.paper.ratios import Ratio
from rtgpu_cli.paper.scenarios import PUBLISHED, SCENARIOS, Scenario

FIGURES = ("figure-6", "figure-7", "figure-8")

_LOCKS = Key("Engine locks, ρ = 2 (E)", palette.series(0))
_NO_LOCKS = Key("One job per GPU, ρ = 1 (e)", palette.series(1))
_DRIVER = Key("The driver (T)", palette.series(2))
_DIAMOND: dict[str, Any] = {"marker": "D", "markersize": 6, "linestyle": "", "mec": "white"}
_PAPER = Key("The paper", palette.INK, line=_DIAMOND)
_MARGIN = Key("95% interval", palette.INK, line={"linewidth": 1})
_LEFT, _TOP, _HEIGHT, _BELOW = 72, 34, 230, 96
_MOST_BAR_WIDTH = 40


@dataclass(frozen=True)
class _Bar:
    scenario: Scenario
    value: float
    margin: float
    published: float | None

    @property
    def key(self) -> Key:
        if self.scenario.driver:
            return _DRIVER
        return _LOCKS if self.scenario.engine_locks else _NO_LOCKS


def _chart(bars: Sequence[_Bar], title: str, label: str, origin: str, *, is_ratio: bool) -> Figure:
    """Ratios grow from 1, and responses from 0. Either way a line marks 1."""
    marks = [(x, bar.published) for x, bar in enumerate(bars) if bar.published]
    keys = [key for key in (_LOCKS, _NO_LOCKS, _DRIVER) if any(bar.key is key for bar in bars)]
    canvas = Canvas(_TOP + _HEIGHT + _BELOW, origin, [*keys, _MARGIN, *[_PAPER] * bool(marks)])
    canvas.title(4, 12, title)
    width = WIDTH - _LEFT - 8
    axes = canvas.axes(_LEFT, _TOP, width, _HEIGHT, grid="y")

    base, places = float(is_ratio), range(len(bars))
    lows = [bar.value - bar.margin for bar in bars]
    highs = [bar.value + bar.margin for bar in bars]
    axes.bar(
        places,
        [bar.value - base for bar in bars],
        width=min(0.72, _MOST_BAR_WIDTH * len(bars) / width),
        bottom=base,
        color=[bar.key.colour for bar in bars],
    )
    axes.vlines(places, lows, highs, color=palette.INK, linewidth=1)
    axes.axhline(1, color=palette.MUTED, linewidth=1, linestyle="-" if is_ratio else "--")
    axes.plot([x for x, _ in marks], [y for _, y in marks], color=palette.INK, **_DIAMOND)

    shown = [0.99, 1.01, *lows, *highs, *(y for _, y in marks)]
    room = 0.06 * (max(shown) - min(shown))
    axes.set_ylim(min(shown) - room if is_ratio else 0, max(shown) + room)
    axes.set_xlim(-0.6, len(bars) - 0.4)
    names = [bar.scenario.name for bar in bars]
    axes.set_xticks(places, names, rotation=55, ha="right", va="center", rotation_mode="anchor")
    axes.set_ylabel(label)
    if not is_ratio:
        axes.yaxis.set_major_formatter(PercentFormatter(1))
    return canvas.figure


def _responses(evaluation: Evaluation) -> Plot:
    ranked = sorted(evaluation.results.items(), key=lambda item: item[1].mean)
    bars = [_Bar(SCENARIOS[name], r.mean, r.margin, PUBLISHED.get(name)) for name, r in ranked]
    title = "Figure 6. Mean response; the paper calls a scenario schedulable below 100%"
    return Plot(
        _chart(bars, title, "Share of the period", evaluation.origin, is_ratio=False),
        ["scenario", "paper_mean", *(column.name for column in fields(Result))],
        [[name, PUBLISHED.get(name), *asdict(result).values()] for name, result in ranked],
        evaluation.origin,
    )


def _gains(pairs: Sequence[Ratio], number: int, feature: str, origin: str) -> Plot | None:
    if not pairs:
        return None
    bars = [_Bar(pair.scenario, pair.value, pair.margin, pair.published) for pair in pairs]
    title = f"Figure {number}. The effect of {feature}; above 1 it helps"
    return Plot(
        _chart(bars, title, "Mean response: without ÷ with", origin, is_ratio=True),
        ["scenario", "without", "paper_ratio", "ratio", "margin"],
        [[p.scenario.name, p.without.name, p.published, p.value, p.margin] for p in pairs],
        origin,
    )


def save_figures(folder: Path, evaluation: Evaluation) -> list[str]:
    """Returns the names of those for which there are results."""
    results, origin = evaluation.results, evaluation.origin
    with drawing():
        plots = (
            _responses(evaluation),
            _gains(ratios.of_affinity(results), 7, "affinity", origin),
            _gains(ratios.of_chunking(results), 8, "chunking", origin),
        )
    drawn = {name: plot for name, plot in zip(FIGURES, plots, strict=True) if plot}
    remove_plots(folder, set(FIGURES) - drawn.keys())
    for name, plot in drawn.items():
        save_plot(folder / name, plot)
    return list(drawn)
