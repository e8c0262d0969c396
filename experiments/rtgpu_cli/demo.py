# SPDX-License-Identifier: MIT
"""`make demo`: real footage tracked beside a batch load, under the driver and under GPUSync."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Annotated

import typer

from rtgpu import paths
from rtgpu_analysis.errors import InputError, RunError
from rtgpu_analysis.results import Summary, write_comparison
from rtgpu_analysis.results.files import check_page_replaceable
from rtgpu_analysis.taskset import (
    Arbitration,
    Costs,
    EngineOrder,
    GpuSync,
    JobCost,
    Task,
    TaskSet,
)
from rtgpu_analysis.units import show_time
from rtgpu_cli import footage
from rtgpu_cli.installed import require
from rtgpu_cli.main import guarded
from rtgpu_cli.options import DeviceName, time_ns
from rtgpu_cli.run.folder import COMPARISON_FILE
from rtgpu_cli.run.options import RunOptions
from rtgpu_cli.run.runner import run
from rtgpu_cli.tables import show_comparison
from rtgpu_cli.terminal import say

_MIB = 2**20
_MS = 10**6
_MOST_FRAMES = 200


@dataclass(frozen=True, kw_only=True)
class Load:
    streams: int
    period_ns: int
    features: int
    batch_tasks: int
    batch: JobCost
    costs: Costs


LOADS = {
    DeviceName.CUDA: Load(
        streams=4,
        period_ns=20 * _MS,
        features=1024,
        batch_tasks=6,
        batch=JobCost(input_bytes=128 * _MIB, kernels_ns=(450_000,), output_bytes=128 * _MIB),
        costs=Costs(),
    ),
    # Emulated engines compute on the CPUs, and the trackers' kernels must fit two cores with ease.
    DeviceName.EMULATED: Load(
        streams=3,
        period_ns=40 * _MS,
        features=256,
        batch_tasks=4,
        batch=JobCost(input_bytes=32 * _MIB, kernels_ns=(2 * _MS,), output_bytes=32 * _MIB),
        costs=Costs(copy_bandwidth_bytes_per_s=10**9),
    ),
}


def _stream(number: int, load: Load, sequence: Path, tracks: Path) -> Task:
    frames = min(footage.frame_count(sequence), _MOST_FRAMES)
    return Task(
        name=f"camera-{number}",
        period_ns=load.period_ns,
        phase_ns=number * load.period_ns // load.streams,
        command=(
            *("klt-tracker", str(sequence), "--tracks", "{task}.csv", "--overlay", "{task}.png"),
            *("--features", str(load.features), "--frames", str(frames), "--loop"),
        ),
        cwd=tracks,
    )


def demo_taskset(
    load: Load, sequences: Sequence[Path], tracks: Path, arbitration: Arbitration
) -> TaskSet:
    gpusync = GpuSync(tokens_per_gpu="unlimited", engine_order=EngineOrder.PRIORITY)
    if arbitration is Arbitration.DRIVER:
        gpusync = replace(gpusync, arbitration=arbitration, chunk_bytes="off")
    streams = [_stream(i, load, sequences[i % len(sequences)], tracks) for i in range(load.streams)]
    batch = [
        Task(name=f"batch-{i}", best_effort=True, cost=load.batch) for i in range(load.batch_tasks)
    ]
    return TaskSet(tasks=(*streams, *batch), gpusync=gpusync, costs=load.costs)


def _worst_p99(summary: Summary) -> str:
    times = [task.response_p99_ns for task in summary.tasks if not task.best_effort]
    return "no job finished" if None in times else show_time(max(filter(None, times)))


def demo(
    output: Annotated[
        Path, typer.Option("--output", "-o", metavar="DIR", help="The results folder.")
    ] = Path("results/demo"),
    duration: Annotated[str, typer.Option(metavar="TIME", help="Of each of the two runs.")] = "8s",
    device: Annotated[DeviceName, typer.Option(case_sensitive=False)] = DeviceName.AUTO,
    force: Annotated[bool, typer.Option("--force", help="Replace earlier results in DIR.")] = False,
) -> None:
    """Track real footage beside a batch load, once under the driver and once under GPUSync."""
    duration_ns = time_ns("--duration", duration)
    sequences = footage.sequences()
    if not sequences:
        raise RunError(f"there is no footage below {footage.root()}; {footage.CURE}")
    require(paths.command("klt-tracker"))
    device = footage.tracker_device(device)

    check_page_replaceable(output / COMPARISON_FILE)
    folders: list[Path] = []
    for arbitration in (Arbitration.DRIVER, Arbitration.GPUSYNC):
        tracks = output / f"{arbitration}-tracks"
        try:
            tracks.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise InputError(f"{tracks}: {error.strerror}; name another folder with -o") from None
        options = RunOptions(
            source="the demo",
            folder=output / arbitration,
            duration_ns=duration_ns,
            device=device,
            threads=device is DeviceName.CUDA,
            force=force,
        )
        say("Under the driver:" if arbitration is Arbitration.DRIVER else "Under GPUSync:")
        taskset = demo_taskset(LOADS[device], sequences, tracks.absolute(), arbitration)
        outcome = run(taskset, options, mention_priorities=not folders)
        if outcome.error:
            raise outcome.error
        folders.append(options.folder)

    driver, gpusync = write_comparison(folders, output / COMPARISON_FILE)
    show_comparison([driver, gpusync])
    say(
        f"\nThe slowest stream's p99 response: {_worst_p99(driver)} under the driver, "
        f"{_worst_p99(gpusync)} under GPUSync."
    )
    say(f"Tracks and pictures: {tracks}")
    say(f"Report: {output / COMPARISON_FILE}")


if __name__ == "__main__":
    app = typer.Typer(add_completion=False, rich_markup_mode=None, pretty_exceptions_enable=False)
    app.command()(demo)
    guarded(lambda: app(prog_name="python -m rtgpu_cli.demo"))
