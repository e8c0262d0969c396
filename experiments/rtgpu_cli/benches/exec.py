# SPDX-License-Identifier: MIT
"""Unmodified PyTorch programs under `rtgpu exec`, and the same programs under the plain driver.

All stay loaded and take turns, so that a drift in the host's speed reaches both sides of a ratio.
"""

import contextlib
import json
import math
import os
import select
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from collections.abc import Sequence
from importlib.util import find_spec
from itertools import cycle, pairwise
from operator import truediv
from pathlib import Path
from statistics import median, quantiles
from typing import IO, Any

import rtgpu
from rtgpu_analysis.errors import RunError
from rtgpu_cli.benches.result import BenchResult
from rtgpu_cli.installed import tied_to_this_process

_WORKLOAD = Path(__file__).with_name("exec_workload.py")
_PERIOD_NS = 10_000_000
_EAGER_ROUNDS, _EAGER_JOBS = 96, 7
_EAGER_PAIRS = 3  # two processes of one Python program differ in speed by a percent or two
_GRAPH_ROUNDS, _GRAPH_JOBS = 3, 200
_SETTLING_JOBS = 20  # of each turn, on both sides: clocks rise, and the shim finds the beat
_PATIENCE_S = 120


class Worker:
    def __init__(self, command: Sequence[str], errors: IO[str]) -> None:
        self._errors = errors
        self._child = subprocess.Popen(
            command,
            env=os.environ,  # and not the driver's settings that loading the library adds
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=errors,
            text=True,
            preexec_fn=tied_to_this_process(),
        )

    def answer(self) -> Any:
        output = self._child.stdout
        if (
            output
            and select.select([output], [], [], _PATIENCE_S)[0]
            and (line := output.readline())
        ):
            return json.loads(line)
        self._errors.seek(0)
        raise RunError(f"a program of the benchmark failed: {self._errors.read()[-2000:].strip()}")

    def ask(self, *order: object) -> Any:
        with contextlib.suppress(BrokenPipeError):
            print(json.dumps(order), file=self._child.stdin, flush=True)
        return self.answer()

    def ask_on(self, cpu: int, *order: object) -> Any:
        """Only its main thread is bound to the CPU, and only meanwhile."""
        before = os.sched_getaffinity(self._child.pid)
        os.sched_setaffinity(self._child.pid, {cpu})
        answer = self.ask(*order)
        os.sched_setaffinity(self._child.pid, before)
        return answer

    def dismiss(self) -> None:
        """It begins to exit, which takes a second."""
        if self._child.stdin:
            with contextlib.suppress(BrokenPipeError):
                self._child.stdin.close()

    def close(self) -> None:
        self.dismiss()
        with self._child:
            try:
                self._child.wait(timeout=20)
            except subprocess.TimeoutExpired:
                self._child.kill()


def _p99(times_ns: Sequence[float]) -> float:
    return sorted(times_ns)[math.ceil(0.99 * len(times_ns)) - 1]


def _replay(worker: Worker) -> list[float]:
    times_ns: list[float] = worker.ask("graph", _SETTLING_JOBS + _GRAPH_JOBS, _PERIOD_NS)
    return times_ns[_SETTLING_JOBS:]


def _replay_beside(worker: Worker, trainer: Worker) -> tuple[list[float], list[float]]:
    """The jobs' times, and those of the steps that ran wholly beside them."""
    trainer.ask("start")
    start_ns = time.monotonic_ns() + _SETTLING_JOBS * _PERIOD_NS
    times_ns = _replay(worker)
    end_ns = time.monotonic_ns()
    ends_ns = [end for end in trainer.ask("stop") if start_ns <= end <= end_ns]
    return times_ns, [later - earlier for earlier, later in pairwise(ends_ns)]


def _measure(workers: dict[str, Worker]) -> dict[str, list[float]]:
    raw: dict[str, list[float]] = defaultdict(list)
    # Eager PyTorch goes at its CPU's pace, which on a shared host differs by half between CPUs.
    for turn, cpu in zip(range(_EAGER_ROUNDS), cycle(os.sched_getaffinity(0))):
        for side in ("driver", "alone")[:: 1 if turn % 2 else -1]:
            worker = workers[f"{side}_{turn % _EAGER_PAIRS}"]
            raw[f"eager_{side}_ns"] += worker.ask_on(cpu, "eager", _EAGER_JOBS + 2, 0)[2:]
    for _ in range(_GRAPH_ROUNDS):
        raw["graph_alone_ns"] += _replay(workers["driver_0"])
        for side in ("driver", "shim"):
            times_ns, steps_ns = _replay_beside(workers[f"{side}_0"], workers[f"{side}_trainer"])
            raw[f"graph_{side}_ns"] += times_ns
            raw[f"step_{side}_ns"] += steps_ns
    return dict(raw)


def figures_of(raw: dict[str, list[float]]) -> dict[str, float]:
    def steps_per_s(side: str) -> float:
        steps_ns = raw[f"step_{side}_ns"]
        return 1e9 * len(steps_ns) / sum(steps_ns) if steps_ns else math.nan

    def eager_turns_ns(side: str) -> list[float]:
        times_ns = raw[f"eager_{side}_ns"]
        return [median(times_ns[i : i + _EAGER_JOBS]) for i in range(0, len(times_ns), _EAGER_JOBS)]

    low, overhead, high = quantiles(map(truediv, eager_turns_ns("alone"), eager_turns_ns("driver")))
    p99_ns = {side: _p99(raw[f"graph_{side}_ns"]) for side in ("alone", "driver", "shim")}
    return {
        "alone_overhead": overhead,
        "p99_vs_alone": p99_ns["shim"] / p99_ns["alone"],
        "batch_share": steps_per_s("shim") / steps_per_s("driver"),
        "driver_p99_vs_alone": p99_ns["driver"] / p99_ns["alone"],
        "alone_overhead_p25": low,
        "alone_overhead_p75": high,
        "eager_us": median(raw["eager_driver_ns"]) / 1e3,
        **{f"{side}_p99_us": time_ns / 1e3 for side, time_ns in p99_ns.items()},
        **{f"{side}_steps_per_s": steps_per_s(side) for side in ("driver", "shim")},
    }


def _check_counts(report: Path) -> None:
    """A shim that caught nothing would cost nothing."""
    counts = [json.loads(line) for line in report.read_text().splitlines()]
    if sum(bool(process["kernels"]) for process in counts) < _EAGER_PAIRS + 2:
        raise RunError("the shim did not see the kernels of all its programs")


def run() -> BenchResult:
    if why_not := rtgpu.probe_host().why_no_cuda:
        raise RunError(f"the benchmark exec needs a GPU: {why_not}")
    if find_spec("torch") is None:
        raise RunError("the benchmark exec needs PyTorch; pip install torch")
    with tempfile.TemporaryDirectory() as folder, Path(folder, "errors").open("a+") as errors:
        report = Path(folder, "counts")

        def under_shim(domain: str, *options: str) -> list[str]:
            place = ["--domain", f"bench-{domain}-{os.getpid()}", "--report", str(report)]
            return [sys.executable, "-m", "rtgpu_cli", "exec", "--quiet", *place, *options, "--"]

        # -P, or the neighbours of the script would hide modules that PyTorch imports.
        infer, train = ([sys.executable, "-P", str(_WORKLOAD), w] for w in ("infer", "train"))
        period = ("--period", f"{_PERIOD_NS}ns")
        commands = {
            **{f"driver_{i}": infer for i in range(_EAGER_PAIRS)},
            "driver_trainer": train,
            **{
                f"alone_{i}": [*under_shim(f"alone-{i}", *period), *infer]
                for i in range(_EAGER_PAIRS)
            },
            "shim_0": [*under_shim("shared", *period), *infer],
            "shim_trainer": [*under_shim("shared", "--best-effort"), *train],
        }
        with contextlib.ExitStack() as stack:
            workers = {
                name: stack.enter_context(contextlib.closing(Worker(command, errors)))
                for name, command in commands.items()
            }
            hardware, *_ = [worker.answer() for worker in workers.values()]
            raw = _measure(workers)
            for worker in workers.values():
                worker.dismiss()
        _check_counts(report)
        errors.seek(0)
        missed = [line.strip() for line in errors if line.startswith("rtgpu: task")]
    return BenchResult("exec", hardware, figures_of(raw), raw, missed)
