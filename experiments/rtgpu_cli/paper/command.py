# SPDX-License-Identifier: MIT
"""What `rtgpu paper` does, and what it prints."""

from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from rtgpu_analysis.atomic import make_folder, remove, together
from rtgpu_analysis.errors import InputError
from rtgpu_analysis.results import TASKSET_FILE, write_taskset
from rtgpu_analysis.results.files import check_plots_replaceable, remove_plots
from rtgpu_analysis.taskset import TaskSet
from rtgpu_cli.paper import anchor
from rtgpu_cli.paper.evaluation import RESULTS_FILE, Evaluation, load, save
from rtgpu_cli.paper.figures import FIGURES, save_figures
from rtgpu_cli.paper.measure import Result, Window
from rtgpu_cli.paper.observations import OBSERVATIONS
from rtgpu_cli.paper.scenarios import PUBLISHED, Scenario
from rtgpu_cli.paper.testbeds import Testbed
from rtgpu_cli.run.folder import STAGE
from rtgpu_cli.terminal import plain_table, say, show


def _claim(folder: Path, *, force: bool) -> None:
    """Before any work, so that none is done in vain."""
    if folder.exists() and not folder.is_dir():
        raise InputError(f"{folder}: it is not a folder; name another with -o")
    if (folder / RESULTS_FILE).exists():
        load(folder)
        if not force:
            raise InputError(
                f"{folder}: it holds earlier results; name another folder with -o, replace them "
                "with --force, or draw them again with --redraw"
            )
    elif (folder / TASKSET_FILE).exists():
        raise InputError(
            f"{folder}: its {TASKSET_FILE} is not from `rtgpu paper`, and is never replaced; name "
            "another folder with -o"
        )
    make_folder(folder)
    check_plots_replaceable(folder, FIGURES)


def _find_scale(testbed: Testbed, window: Window) -> float:
    say(f"Scaling the load until {anchor.ANCHOR.name} takes {anchor.TARGET:.1%} of the period")

    def mean_at(scale: float) -> float:
        result, _ = testbed.run(anchor.ANCHOR.applied_to(testbed.scaled(scale)), window)
        say(f"  scale {scale:g}: {result.mean:.1%}")
        return result.mean

    return anchor.find_scale(mean_at, testbed.tolerance)


def _line(name: str, result: Result) -> str:
    published = f"{PUBLISHED[name]:.1%}" if name in PUBLISHED else ""
    return (
        f"{name:<9}{result.mean:>8.1%} ±{result.margin:>6.1%}{result.p99:>9.1%}"
        f"{result.missed:>8.1%}{result.migrated:>10.1%}{published:>8}"
    ).rstrip()


@together()
def _save(folder: Path, evaluation: Evaluation, taskset: TaskSet) -> None:
    make_folder(folder)
    save(folder, evaluation)
    remove_plots(folder, FIGURES)
    write_taskset(folder, taskset)


def evaluate(
    testbed: Testbed,
    scenarios: Sequence[Scenario],
    folder: Path,
    *,
    window: Window,
    scale: float | None,
    seed: int | None,
    force: bool,
) -> None:
    """Saves after each scenario, so that a failure or Ctrl-C costs only the one under way.

    Earlier results stay until the last scenario is done.
    """
    _claim(folder, force=force)
    work = folder / STAGE if (folder / RESULTS_FILE).exists() else folder
    scale = scale or _find_scale(testbed, window)
    taskset = testbed.scaled(scale)
    say(f"\n{'Scenario':<9}{'Mean':>8}{'p99':>17}{'Missed':>8}{'Migrated':>10}{'Paper':>8}")
    results: dict[str, Result] = {}
    for scenario in scenarios:
        results[scenario.name], origin = testbed.run(scenario.applied_to(taskset), window)
        evaluation = Evaluation(
            origin=origin, scale=scale, duration_ns=window.length_ns, seed=seed, results=results
        )
        _save(work, evaluation, taskset)
        say(_line(scenario.name, results[scenario.name]))
    if results and work != folder:
        _save(folder, evaluation, taskset)
        for name in (RESULTS_FILE, TASKSET_FILE):
            remove(work / name)
        with suppress(OSError):
            work.rmdir()
    say("")


def draw_and_show(folder: Path) -> None:
    evaluation = load(folder)
    check_plots_replaceable(folder, FIGURES)
    drawn = save_figures(folder, evaluation)
    table = plain_table()
    for heading in ("", "The paper's observation", "Here", "Evidence"):
        table.add_column(heading)
    for number, (claim, test) in enumerate(OBSERVATIONS, 1):
        finding = test(evaluation.results)
        cells = (finding.verdict, finding.evidence) if finding else ("not run",)
        table.add_row(str(number), claim, *cells)
    show(table)
    say(f"\n{evaluation.origin} · scale {evaluation.scale:g}")
    say(f"In {folder}, as PDF, SVG and CSV: {', '.join(drawn)}")
