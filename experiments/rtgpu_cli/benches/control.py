# SPDX-License-Identifier: MIT
"""The plasma controller's cycle under each I/O scheme, beside a kernel that only echoes."""

from rtgpu_cli.benches.native import run_helper
from rtgpu_cli.benches.result import BenchResult


def run() -> BenchResult:
    return run_helper("bench-control")
