# SPDX-License-Identifier: MIT
"""The patched kernel beside SCHED_DEADLINE and an unpatched kernel, in QEMU's counted time."""

import statistics
import subprocess
import sys
from collections import defaultdict
from collections.abc import Mapping, Sequence
from pathlib import Path

from rtgpu_analysis.errors import RunError
from rtgpu_cli.benches.result import BenchResult
from rtgpu_cli.installed import describe_exit, tied_to_this_process

BOOTS = 3  # of each kernel
CPU_STATES = ("idle", "busy")

_CHECKOUT = Path(__file__).resolve().parents[3]


def _call(*command: str) -> str:
    done = subprocess.run(
        command,
        cwd=_CHECKOUT,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        text=True,
        preexec_fn=tied_to_this_process(),
        check=False,
    )
    if done.returncode:
        sys.stderr.write(done.stdout[-2000:])
        raise RunError(f"`{' '.join(command)}` {describe_exit(done.returncode)}, as shown above")
    return done.stdout


def _boot(kernel: str, command: str) -> dict[str, list[float]]:
    """Each line of the command's output is a name and its times."""
    output = _call("scripts/vm.sh", "--kernel", kernel, "--icount", command)
    return {name: [*map(float, times)] for name, *times in map(str.split, output.splitlines())}


def compare(times: Mapping[str, Sequence[float]]) -> dict[str, float]:
    """Each target is the worse of the two ratios behind it."""
    means = {name: statistics.fmean(values) for name, values in times.items()}
    ratios = {
        "release_vs_deadline": [
            (f"release_litmus_{state}_ns", f"release_deadline_{state}_ns") for state in CPU_STATES
        ],
        "cyclictest_vs_unpatched": [
            (f"cyclictest_patched_{state}_ns", f"cyclictest_unpatched_{state}_ns")
            for state in CPU_STATES
        ],
        "schedule_cost_growth": [
            (f"{cost}_500_tasks_ns", f"{cost}_10_tasks_ns") for cost in ("decision", "job")
        ],
    }
    return {
        figure: max(means[ours] / means[baseline] for ours, baseline in pairs)
        for figure, pairs in ratios.items()
    } | means


def run() -> BenchResult:
    if not (_CHECKOUT / "scripts/vm.sh").exists():
        raise RunError("this benchmark builds kernels: run it from a checkout, after make")
    _call("make", "-s", "kernel", "VARIANT=unpatched")
    _call("make", "-s", "kernel", "kernel-tests", "VARIANT=release")

    times: dict[str, list[float]] = defaultdict(list)
    cyclictest = "kernel-patches/tests/load/cyclictest.sh"
    for _ in range(BOOTS):
        for kernel, command in (
            ("unpatched", f"{cyclictest} unpatched"),
            ("release", f"{cyclictest} patched && build/kernel/tests/bench"),
        ):
            for name, values in _boot(kernel, command).items():
                times[name] += values
    version = (_CHECKOUT / "build/kernel/release/out/include/config/kernel.release").read_text()
    return BenchResult(
        "kernel",
        f"one emulated x86-64 CPU in QEMU, an instruction a nanosecond; Linux {version.strip()}",
        compare(times),
        raw=dict(times),
        notes=[
            f"Means over {BOOTS} boots of each kernel, built with PREEMPT and without checks. Each"
            " target is the worse of two ratios. Counted time knows nothing of caches or buses.",
            "release: from a job's due time to its first instruction, on an idle and on a busy"
            " CPU. The SCHED_DEADLINE task sleeps until that time, with no plugin active.",
            "decision: from entering the scheduler to having chosen a task. job: all that the"
            " kernel does for an empty job, with all tasks released at once.",
        ],
    )
