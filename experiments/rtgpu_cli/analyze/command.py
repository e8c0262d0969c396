# SPDX-License-Identifier: MIT
"""Analyses or tunes a task set, and gives the result."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path

from rtgpu_analysis.atomic import replacing
from rtgpu_analysis.bounds import Analysis, Bounds, analyze
from rtgpu_analysis.errors import InputError
from rtgpu_analysis.taskset import TaskSet, format_taskset
from rtgpu_analysis.tune import DEFAULT_TIME_LIMIT_NS, Tuning, tune
from rtgpu_analysis.units import show_time
from rtgpu_cli import terminal
from rtgpu_cli.analyze import output
from rtgpu_cli.options import Statistic


@dataclass(frozen=True, kw_only=True)
class AnalyzeOptions:
    source: Path
    bounds: Bounds
    threads: bool
    overheads: Path | None
    statistic: Statistic | None
    tune: bool
    time_limit_ns: int | None
    output: Path | None
    force: bool
    as_json: bool

    def __post_init__(self) -> None:
        if self.output and not self.tune:
            raise InputError("-o names the file that --tune writes; add --tune, or leave -o out")
        if self.time_limit_ns and not self.tune:
            raise InputError("--time-limit ends the search of --tune; add --tune, or leave it out")
        if self.statistic and not self.overheads:
            raise InputError("--statistic picks a figure of a recorded run; add --overheads DIR")


@contextmanager
def _blaming(source: Path) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise InputError(f"{source}: {error}") from None


def _with_overheads(taskset: TaskSet, folder: Path, statistic: Statistic) -> tuple[TaskSet, str]:
    # Imported late, as it loads NumPy.
    from rtgpu_analysis.bounds.recorded import recorded_costs

    recorded = recorded_costs(taskset, folder, statistic.value)
    figures = ", ".join(
        f"{key} {show_time(getattr(recorded.costs, f'{key}_ns'))}" for key in recorded.measured
    )
    return replace(taskset, costs=recorded.costs), f"from {folder} ({statistic}): {figures}"


def _tuned_file(options: AnalyzeOptions) -> Path:
    path = options.output or Path(f"{options.source.stem}.tuned.toml")
    if not path.parent.is_dir() or (path.exists() and not path.is_file()):
        raise InputError(f"-o {path}: name a file in a folder that exists, such as tuned.toml")
    if path.exists() and path.samefile(options.source):
        raise InputError(
            f"-o {path}: that is the set itself, which would lose its comments; name another file"
        )
    if path.exists() and not options.force:
        raise InputError(f"{path}: it exists; give -o another name, or replace it with --force")
    return path


def _tune(taskset: TaskSet, path: Path, options: AnalyzeOptions) -> Tuning:
    from rtgpu_cli.run.progress import ProgressBar

    with _blaming(options.source), ProgressBar("tuning") as bar:
        tuning = tune(
            taskset,
            bounds=options.bounds,
            threads=options.threads,
            time_limit_ns=options.time_limit_ns or DEFAULT_TIME_LIMIT_NS,
            on_progress=lambda share, tried: bar.update(share, lambda: f"{tried:,} tried"),
        )
    flags = f"--bounds {options.bounds}{' --threads' * options.threads}"
    with replacing(path.resolve()) as file:
        file.write(f"# Tuned for rtgpu analyze {flags}\n{format_taskset(tuning.taskset)}".encode())
    return tuning


def analyze_and_show(taskset: TaskSet, options: AnalyzeOptions) -> Analysis:
    notes = []
    if options.overheads:
        statistic = options.statistic or Statistic.P99
        taskset, note = _with_overheads(taskset, options.overheads, statistic)
        notes.append(note)

    tuned = None
    if options.tune:
        path = _tuned_file(options)
        tuning = _tune(taskset, path, options)
        taskset, analysis, tuned = tuning.taskset, tuning.analysis, (tuning, path)
    else:
        with _blaming(options.source):
            analysis = analyze(taskset, bounds=options.bounds, threads=options.threads)
    analysis = replace(analysis, notes=(*notes, *analysis.notes))

    if options.as_json:
        document = output.analysis_json(taskset, analysis)
        print(
            terminal.as_json(document | ({"tuning": output.tuning_json(*tuned)} if tuned else {}))
        )
    else:
        output.show_analysis(taskset, analysis)
        if tuned:
            output.show_tuning(*tuned)
    return analysis
