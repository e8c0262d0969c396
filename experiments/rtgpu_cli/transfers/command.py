# SPDX-License-Identifier: MIT
"""What `rtgpu experiment` does, and what it prints."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from matplotlib.figure import Figure

from rtgpu_analysis.atomic import make_folder
from rtgpu_analysis.errors import InputError
from rtgpu_analysis.report.canvas import drawing
from rtgpu_analysis.report.plots import Plot, save_plot
from rtgpu_analysis.results.files import check_plots_replaceable, plot_files
from rtgpu_cli.options import ExperimentName
from rtgpu_cli.terminal import say
from rtgpu_cli.transfers import figures
from rtgpu_cli.transfers.measure import Measurement, Settings
from rtgpu_cli.transfers.results import Results, columns_of, read_results

_MS = 10**6


@dataclass(frozen=True)
class Experiment:
    labels: Sequence[str]  # the columns that tell its points apart, beside the size
    point_ns: int
    draw: Callable[[Results], Figure]


EXPERIMENTS: Mapping[ExperimentName, Experiment] = {
    ExperimentName.METHODS: Experiment(("direction", "method"), 18 * _MS, figures.methods),
    ExperimentName.LOAD: Experiment(
        ("task", "load", "direction", "method"), 27 * _MS, figures.load
    ),
    ExperimentName.STREAMS: Experiment(("direction", "methods"), 9 * _MS, figures.streams),
    ExperimentName.MATRIX: Experiment(("operation", "phase", "scheme"), 9 * _MS, figures.matrix),
    ExperimentName.THROUGHPUT: Experiment(("direction", "scheme"), 9 * _MS, figures.throughput),
}


def _check_folder(folder: Path) -> None:
    if folder.exists() and not folder.is_dir():
        raise InputError(f"{folder}: it is not a folder; name another with -o")


def _save(folder: Path, name: ExperimentName, results: Results) -> None:
    experiment = EXPERIMENTS[name]
    with drawing():
        figure = experiment.draw(results)
    rows = [point.cells() for point in results.points]
    save_plot(folder / name, Plot(figure, columns_of(experiment.labels), rows, results.origin))
    say(f"{folder / name}.svg, .pdf and .csv: {results.origin}")


def run(names: Sequence[ExperimentName], folder: Path, settings: Settings, *, force: bool) -> None:
    """Refuses before any work, and saves each experiment as soon as it is done."""
    _check_folder(folder)
    make_folder(folder)
    check_plots_replaceable(folder, names)
    for name in names:
        if not force and any(path.exists() for path in plot_files(folder / name)):
            raise InputError(
                f"{folder}: it holds earlier results of '{name}'; name another folder with -o, "
                "replace them with --force, or draw them again with --redraw"
            )
    for name in names:
        experiment = EXPERIMENTS[name]
        _save(
            folder, name, Measurement(name, experiment.labels, experiment.point_ns, settings).run()
        )


def redraw(names: Sequence[ExperimentName], folder: Path) -> None:
    _check_folder(folder)
    for name in names:
        *pictures, data = plot_files(folder / name)
        results = read_results(data, EXPERIMENTS[name].labels)
        if any(path.exists() for path in pictures):
            check_plots_replaceable(folder, [name])
        _save(folder, name, results)
