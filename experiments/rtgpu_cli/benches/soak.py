# SPDX-License-Identifier: MIT
"""The memory of a long `rtgpu run`: its tasks', its own, and the domain's."""

import contextlib
import json
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from rtgpu import LibraryError, now_ns
from rtgpu.snapshot import Watch
from rtgpu_analysis.errors import InputError, RunError
from rtgpu_analysis.results.files import SUMMARY_FILE
from rtgpu_cli.benches.result import BenchResult
from rtgpu_cli.installed import describe_exit, tied_to_this_process

DURATION_NS = 30 * 60 * 10**9

_SHORTEST_NS = 10**9
_SAMPLES = 60
_SETTLING_SAMPLES = 2  # in which each stack and buffer is touched for the first time
_LAST_WORDS_S = 10  # a run that fails removes its domain first, and then gives the cause
_KIB = 1024
# More tasks than tokens, so that they queue, donate and migrate. Synthetic kernels use no CPU.
TASKSET = """
platform = { gpus = 2 }
gpusync = { tokens_per_gpu = 2, chunk = "16KiB" }

[[task]]
name = "periodic"
count = 4
period = "100ms"
variation = 0.5
input = "32KiB"
kernels = ["10ms", "5ms"]
output = "4KiB"
state = "16KiB"

[[task]]
name = "sporadic"
count = 2
period = "80ms"
deadline = "40ms"
release = "sporadic"
jitter = "60ms"
on_late = "skip"
kernels = ["8ms"]

[[task]]
name = "batch"
best_effort = true
kernels = ["30ms"]

[[graph]]
name = "graph"
period = "200ms"
ptask = [
    { name = "filter", input = "32KiB", kernels = ["2ms"], output = "4KiB" },
    { name = "decide", after = ["filter"], cpu = "20us", output = "64B" },
]
"""


def _own_kib(process: Path) -> int:
    """Heaps and stacks, wherever they are now. Pages of files come and go as the kernel likes."""
    rows = (line.split() for line in (process / "smaps_rollup").read_text().splitlines())
    return sum(int(row[1]) for row in rows if row[0] in ("Anonymous:", "Swap:"))


def _sample(runner: Path, tasks: list[Path], segment: Path) -> dict[str, float]:
    return {
        "tasks_kib": sum(map(_own_kib, tasks)),
        "runner_kib": _own_kib(runner),
        "segment_kib": segment.stat().st_blocks * 512 / _KIB,
        "descriptors": sum(len([*(each / "fd").iterdir()]) for each in (runner, *tasks)),
    }


def _process_of(tid: int) -> Path:
    status = Path(f"/proc/{tid}/status").read_text()
    return Path("/proc", status.partition("\nTgid:")[2].split()[0])


def _watch(runner: subprocess.Popen[bytes], duration_ns: int) -> list[dict[str, float]]:
    """Evenly spaced from the release on. It stops short if a process has gone."""
    samples: list[dict[str, float]] = []
    with contextlib.suppress(OSError, LibraryError):
        while not (files := [*Path("/dev/shm").glob(f"rtgpu.run-{runner.pid}-*")]):
            if runner.poll() is not None:
                return samples
            time.sleep(0.02)
        with Watch(files[0].name.removeprefix("rtgpu.")) as watch:
            while not (seen := watch.snapshot()).start_ns:
                time.sleep(0.02)
        tasks = sorted({_process_of(task.tid) for task in seen.tasks})
        for number in range(_SAMPLES):
            due_ns = seen.start_ns + duration_ns * number // _SAMPLES
            time.sleep(max(due_ns - now_ns(), 0) / 1e9)
            samples.append(_sample(Path(f"/proc/{runner.pid}"), tasks, files[0]))
    return samples


def _soak(folder: Path, duration_ns: int) -> list[dict[str, float]]:
    # The last sample must find every task still at work.
    run_ns = duration_ns + _SHORTEST_NS
    command = [sys.executable, "-m", "rtgpu_cli", "run", "set.toml", "-o", "out"]
    with (
        (folder / "errors").open("w+", errors="replace") as errors,
        subprocess.Popen(
            [*command, "--device", "emulated", "--duration", f"{run_ns}ns"],
            cwd=folder,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.DEVNULL,
            stderr=errors,
            preexec_fn=tied_to_this_process(),
        ) as runner,
    ):
        samples = []
        try:
            samples = _watch(runner, duration_ns)
            with contextlib.suppress(subprocess.TimeoutExpired):
                runner.wait(_LAST_WORDS_S)
        finally:
            if len(samples) < _SAMPLES:
                runner.terminate()
            status = runner.wait()
        if status or len(samples) < _SAMPLES:
            errors.seek(0)
            raise RunError(
                f"after {len(samples)} of {_SAMPLES} samples the soak's run "
                f"{describe_exit(status)}\n{errors.read()[-2000:]}".strip()
            )
    return samples


def run(duration_ns: int = DURATION_NS, taskset: str = TASKSET) -> BenchResult:
    if duration_ns < _SHORTEST_NS:
        raise InputError("--duration: a soak takes at least 1s; write 30min, say")
    with tempfile.TemporaryDirectory(prefix="rtgpu-soak-") as name:
        folder = Path(name)
        (folder / "set.toml").write_text(taskset, "utf-8")
        samples = _soak(folder, duration_ns)
        summary = json.loads((folder / "out" / SUMMARY_FILE).read_bytes())
    raw = {key: [sample[key] for sample in samples] for key in samples[0]}
    figures: dict[str, float] = {
        "minutes": duration_ns / 60e9,
        "jobs": sum(task["jobs"] for task in summary["tasks"]),
        "trace_records_lost": summary["trace_records_lost"],
    }
    for key, values in raw.items():
        settled = values[_SETTLING_SAMPLES:]
        what, separator, unit = key.partition("_")
        figures[key] = settled[0]
        figures[f"{what}_growth{separator}{unit}"] = max(settled) - settled[0]
    return BenchResult(
        bench="soak",
        hardware=summary["hardware"],
        figures=figures,
        raw=raw,
        notes=[
            f"One traced `rtgpu run` of {len(summary['tasks'])} tasks, sampled {_SAMPLES} times. "
            f"A growth is the highest sample less sample {_SETTLING_SAMPLES + 1}.",
            "A process counts with its anonymous memory, and the segment with its allocated pages.",
        ],
    )
