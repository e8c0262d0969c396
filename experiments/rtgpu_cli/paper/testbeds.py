# SPDX-License-Identifier: MIT
"""Where a scenario runs: in the simulator, or as real trackers on the partitions of one GPU."""

import tempfile
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import ClassVar, Protocol

from rtgpu_analysis.errors import InputError, RunError
from rtgpu_analysis.report.text import NOT_REAL
from rtgpu_analysis.simulation import simulate
from rtgpu_analysis.taskset import Task, TaskSet, read_taskset
from rtgpu_analysis.taskset.overrides import parse_override
from rtgpu_cli import footage
from rtgpu_cli.benches.recording import record
from rtgpu_cli.options import DeviceName
from rtgpu_cli.paper.measure import Result, Window, measure
from rtgpu_cli.paper.scenarios import PAPER_SET, VARIED_KEYS

# The emulated device computes on the CPUs, where a card's load would take minutes.
_EMULATED_ARGUMENTS = ("--features", "64", "--frames", "8")


class Testbed(Protocol):
    tolerance: ClassVar[float]  # how closely, as a share, a scale can be made to meet its target

    def scaled(self, scale: float) -> TaskSet:
        """The set under `scale` times the load."""

    def run(self, taskset: TaskSet, window: Window) -> tuple[Result, str]:
        """The figures, and what they come from."""


def _read(path: Path, overrides: Sequence[str]) -> TaskSet:
    for override in map(parse_override, overrides):
        if override.table == "gpusync" and override.key in VARIED_KEYS:
            raise InputError(
                f"--set {override.text}: each scenario sets this key; choose among them with --only"
            )
    taskset = read_taskset(path, overrides)
    for task in taskset.tasks:
        if task.best_effort or task.deadline_ns != task.period_ns:
            raise InputError(
                f"--set: task {task.name!r} has no deadline equal to its period, on which the "
                "paper's measure rests; leave out best_effort and deadline"
            )
    return taskset


@dataclass(frozen=True)
class Simulated:
    """The paper gives the periods, so the load scales the times that it omits."""

    taskset: TaskSet
    seed: int = 0
    cpu_in_token: bool = False
    tolerance: ClassVar[float] = 0.002

    def scaled(self, scale: float) -> TaskSet:
        def slower(task: Task) -> Task:
            if task.cost is None:
                return task
            kernels_ns = tuple(round(time_ns * scale) for time_ns in task.cost.kernels_ns)
            cpu_ns = round(task.cost.cpu_ns * scale)
            return replace(task, cost=replace(task.cost, cpu_ns=cpu_ns, kernels_ns=kernels_ns))

        return replace(self.taskset, tasks=tuple(map(slower, self.taskset.tasks)))

    def run(self, taskset: TaskSet, window: Window) -> tuple[Result, str]:
        simulation = simulate(
            taskset, duration_ns=window.end_ns, seed=self.seed, cpu_in_token=self.cpu_in_token
        )
        jobs = [simulation.jobs_of(task) for task in range(len(taskset.tasks))]
        where = "inside" if self.cpu_in_token else "outside"
        origin = f"SIMULATED CPUs and GPUs, {NOT_REAL} · CPU time {where} the token"
        return measure(jobs, window), origin


@dataclass(frozen=True)
class Trackers:
    """A frame takes what it takes, so the load scales the frame rates."""

    taskset: TaskSet
    device: DeviceName
    tolerance: ClassVar[float] = 0.03

    def scaled(self, scale: float) -> TaskSet:
        def faster(task: Task) -> Task:
            period_ns = round((task.period_ns or 0) / scale)
            return replace(task, period_ns=period_ns, deadline_ns=period_ns)

        return replace(self.taskset, tasks=tuple(map(faster, self.taskset.tasks)))

    def run(self, taskset: TaskSet, window: Window) -> tuple[Result, str]:
        with tempfile.TemporaryDirectory(prefix="rtgpu-paper-") as folder:
            trace = record(taskset, Path(folder), window.end_ns, threads=True, device=self.device)
            result = measure([trace.jobs_of(task) for task in range(len(trace.tasks))], window)
        host = trace.platform
        card = f"EMULATED GPU, {NOT_REAL}" if host.device == "emulated" else host.hardware
        cpus = f"{sum(map(len, host.clusters))} CPUs"
        cpus += "" if host.cpu_priorities_enforced else ", priorities not enforced"
        return result, f"KLT trackers · {card} · {host.partitions} partitions · {cpus}"


def simulated(overrides: Sequence[str], seed: int, *, cpu_in_token: bool = False) -> Simulated:
    return Simulated(_read(PAPER_SET, overrides), seed, cpu_in_token)


def trackers(overrides: Sequence[str], device: DeviceName) -> Trackers:
    taskset = _read(PAPER_SET.with_name("trackers.toml"), overrides)
    sequences = footage.sequences()
    if not sequences:
        raise RunError(f"there is no footage below {footage.root()}; {footage.CURE}")
    device = footage.tracker_device(device)
    extra = _EMULATED_ARGUMENTS if device is DeviceName.EMULATED else ()
    tasks = tuple(
        replace(task, cwd=sequences[0], command=task.command and (*task.command, *extra))
        for task in taskset.tasks
    )
    return Trackers(replace(taskset, tasks=tasks), device)
