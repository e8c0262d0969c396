# SPDX-License-Identifier: MIT
"""Shares of one GPU: among graphs by priority, and among programs by nice value."""

from rtgpu.paths import helper
from rtgpu_cli.benches.native import run_helper
from rtgpu_cli.benches.result import BenchResult

_NO_CRYPTFS = "cryptfs was left out of the build, for it needs libfuse 3 and OpenSSL."


def run() -> BenchResult:
    graphs = run_helper("bench-priorities")
    if helper("bench-cryptfs").exists():
        files = run_helper("bench-cryptfs")
    else:
        files = BenchResult("cryptfs", graphs.hardware, {}, notes=[_NO_CRYPTFS])
    return BenchResult(
        bench="fairness",
        # Both, if they differ: one emulated part keeps the whole from passing for a GPU's.
        hardware=" and ".join(dict.fromkeys([graphs.hardware, files.hardware])),
        figures=graphs.figures | files.figures,
        raw=graphs.raw | files.raw,
        notes=[*dict.fromkeys(graphs.notes + files.notes)],
    )
