# SPDX-License-Identifier: MIT
"""The time from a command's start to its exit, when it refuses a file."""

import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Mapping
from pathlib import Path

from rtgpu_analysis.errors import InputError, RunError
from rtgpu_cli.benches.refusal_files import FILES, BadFile
from rtgpu_cli.benches.result import BenchResult, processor

_ROUNDS = 5


def _seconds(path: Path, file: BadFile) -> float:
    output = [] if file.command == "analyze" else ["-o", f"{path}.out"]
    command = [sys.executable, "-m", "rtgpu_cli", file.command, str(path), *output]
    start_s = time.perf_counter()
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    seconds = time.perf_counter() - start_s
    if done.returncode != InputError.exit_status or file.cause not in done.stderr:
        raise RunError(
            f"the benchmark's file {path.name} was not refused for its mistake: "
            f"status {done.returncode}, {done.stderr.strip()!r}"
        )
    return seconds


def run(files: Mapping[str, BadFile] = FILES, rounds: int = _ROUNDS) -> BenchResult:
    raw: dict[str, list[float]] = {f"{name}_s": [] for name in files}
    with tempfile.TemporaryDirectory(prefix="rtgpu-refusals-") as folder:
        for name, file in files.items():
            Path(folder, name).write_text(file.make(), "utf-8")
        for _ in range(rounds):  # in turns, so that a busy spell does not fall on one file
            for name, file in files.items():
                raw[f"{name}_s"].append(_seconds(Path(folder, name), file))
    medians = {name: statistics.median(times) for name, times in raw.items()}
    return BenchResult(
        bench="refusals",
        hardware=f"one core of {processor()}",
        figures={"slowest_s": max(medians.values()), **medians},
        raw=raw,
        notes=[
            f"Each figure is the median of {rounds} runs of `rtgpu analyze`, `sweep` or `import`, "
            "from its start to its exit. small_s is nearly all Python's start-up."
        ],
    )
