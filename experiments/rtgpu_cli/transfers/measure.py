# SPDX-License-Identifier: MIT
"""Runs an experiment's native part: once, or for each kind of task under each load."""

import shutil
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial

import rtgpu
from rtgpu.paths import INSTALL_CURE
from rtgpu_analysis.errors import RunError
from rtgpu_analysis.report.text import NOT_REAL
from rtgpu_cli.options import DeviceName, ExperimentName, Load
from rtgpu_cli.run.progress import ProgressBar
from rtgpu_cli.terminal import say, warn
from rtgpu_cli.transfers import loads
from rtgpu_cli.transfers.helper import Helper, started
from rtgpu_cli.transfers.results import Point, Results


@dataclass(frozen=True)
class Settings:
    device: DeviceName
    point_ns: int | None  # None: each experiment's own
    largest_bytes: int
    loads: Sequence[Load]


class Measurement:
    def __init__(
        self, name: ExperimentName, labels: Sequence[str], point_ns: int, settings: Settings
    ) -> None:
        self._name, self._labels, self._settings = name, labels, settings
        self._point_ns = settings.point_ns or point_ns
        self._hardware = ""
        self._notes: set[str] = set()
        self._lacks: list[str] = []
        self._points: list[Point] = []

    def run(self) -> Results:
        if self._name is ExperimentName.LOAD:
            self._under_loads()
        else:
            with self._task("normal") as helper:
                self._pass(helper, self._name)
        is_emulated = self._hardware == "emulated"
        source = f"EMULATED GPU, {NOT_REAL}" if is_emulated else self._hardware
        return Results(self._points, " · ".join([source, *self._lacks]))

    def _lack(self, short: str, explained: str) -> None:
        """It is said once, and stays with the results."""
        if explained not in self._notes:
            self._notes.add(explained)
            self._lacks.append(short)
            warn(explained)

    def _under_loads(self) -> None:
        tasks, chosen = ["normal"], [*self._settings.loads]
        host = rtgpu.probe_host()
        if host.can_enforce_cpu_priorities:
            tasks.append("real-time")
        else:
            why = f"the real-time task is left out: {host.why_unenforced}"
            self._lack("no real-time task: SCHED_FIFO was refused", why)
        if Load.HACKBENCH in chosen and not shutil.which("hackbench"):
            chosen.remove(Load.HACKBENCH)
            why = f"hackbench is left out, as it is not on PATH: {loads.HACKBENCH_CURE}"
            self._lack("hackbench was not installed", why)
        for task in tasks:
            with self._task(task) as helper:
                for load in chosen:
                    with loads.applied(load):
                        self._pass(helper, f"load: {task} task, {load}", task, load.value)

    @contextmanager
    def _task(self, kind: str) -> Iterator[Helper]:
        settings = self._settings
        arguments = (self._name, settings.device, kind, self._point_ns, settings.largest_bytes)
        with started("transfer-experiment", *arguments) as helper:
            for word, value in helper.lines(until="ready"):
                if word == "hardware":
                    self._hardware = value
                elif word == "note":
                    self._lack(value.partition(":")[0], value)
            yield helper

    def _pass(self, helper: Helper, title: str, *first_cells: str) -> None:
        start_s, before = time.monotonic(), len(self._points)
        with ProgressBar(title) as bar:
            helper.ask()
            for word, value in helper.lines(until="ready"):
                try:
                    if word == "progress":
                        bar.update(int(value) / 100, partial("{}%".format, value))
                    elif word == "row":
                        cells = [*first_cells, *value.split(",")]
                        self._points.append(Point.parse(self._labels, cells))
                except ValueError:
                    raise RunError(f"transfer-experiment said {value!r}; {INSTALL_CURE}") from None
        say(f"{title}: {len(self._points) - before} points in {time.monotonic() - start_s:.1f} s")
