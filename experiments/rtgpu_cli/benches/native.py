# SPDX-License-Identifier: MIT
"""Runs a native benchmark, which prints its result as one JSON object."""

import json
import math
import subprocess

from rtgpu.paths import INSTALL_CURE, helper
from rtgpu_analysis.errors import RunError
from rtgpu_cli.benches.result import BenchResult
from rtgpu_cli.installed import describe_exit, require, tied_to_this_process


def _number(value: object) -> float:
    if value is None:  # JSON has no other way to write a NaN
        return math.nan
    if not isinstance(value, int | float):
        raise TypeError(f"{value!r} is not a number")
    return value


def run_helper(name: str, *arguments: str, cure_if_missing: str = INSTALL_CURE) -> BenchResult:
    done = subprocess.run(
        [require(helper(name), cure_if_missing), *arguments],
        stdin=subprocess.DEVNULL,
        capture_output=True,
        errors="replace",
        preexec_fn=tied_to_this_process(),
        check=False,
    )
    if done.returncode:
        cause = done.stderr.strip()[-2000:]
        if done.returncode == RunError.exit_status and cause:
            raise RunError(cause)
        raise RunError(f"{name} {describe_exit(done.returncode)}{': ' if cause else ''}{cause}")
    try:
        result = json.loads(done.stdout)
        return BenchResult(
            bench=str(result["bench"]),
            hardware=str(result["hardware"]),
            figures={key: _number(value) for key, value in result["figures"].items()},
            raw={key: [*map(_number, values)] for key, values in result.get("raw", {}).items()},
            notes=[str(note) for note in result.get("notes", ())],
        )
    except (ValueError, KeyError, TypeError, AttributeError) as error:
        raise RunError(f"{name} printed no valid result ({error!r}); {INSTALL_CURE}") from None
