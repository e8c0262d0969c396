# SPDX-License-Identifier: MIT
"""`rtgpu calibrate`: this host's [costs] table."""

import json
import math
import tempfile
from dataclasses import replace
from fractions import Fraction
from pathlib import Path
from typing import Any

import numpy as np

from rtgpu.paths import INSTALL_CURE
from rtgpu_analysis.atomic import write_output
from rtgpu_analysis.errors import InputError, RunError
from rtgpu_analysis.taskset import Costs
from rtgpu_analysis.taskset.keys import BANDWIDTHS, COSTS, OVERHEADS, SLOWDOWNS
from rtgpu_analysis.taskset.versions import CALIBRATION_FORMAT, CALIBRATION_HEADING
from rtgpu_cli import reference_run, terminal
from rtgpu_cli.benches.native import run_helper
from rtgpu_cli.benches.recording import record
from rtgpu_cli.benches.result import BenchResult
from rtgpu_cli.options import CostStatistic, DeviceName

_JSON_HEADING = '{\n  "bench": "costs",'
_PERCENT = {CostStatistic.P50: 50, CostStatistic.P99: 99, CostStatistic.MAX: 100}


def _figure(result: BenchResult, key: str) -> float:
    value = result.figures.get(key, math.nan)
    if not 0 <= value < math.inf:
        raise RunError(f"bench-costs did not measure {key}; {INSTALL_CURE}")
    return value


def _three_digits(value: float, *, upwards: bool) -> int:
    whole = math.ceil(value) if upwards else math.floor(value)
    step: int = 10 ** max(len(str(whole)) - 3, 0)
    return (-(-whole // step) if upwards else whole // step) * step


def _bandwidths(result: BenchResult) -> Costs:
    """A card with one copy engine has no duplex."""
    keys = [f"{name}_bytes_per_s" for name in BANDWIDTHS]
    measured = [key for key in keys if key in result.figures or not key.startswith("duplex")]
    rates: dict[str, Any] = {
        key: _three_digits(_figure(result, key), upwards=False) for key in measured
    }
    return Costs(**rates)


def measure(device: DeviceName = DeviceName.AUTO) -> BenchResult:
    """The bandwidths and a lock from loops, and the other overheads from a reference run."""
    result = run_helper("bench-costs", *([] if device is DeviceName.AUTO else [device.value]))
    bandwidths = _bandwidths(result)
    with tempfile.TemporaryDirectory(prefix="rtgpu-calibrate-") as folder:
        trace = record(
            reference_run.reference_set(bandwidths),
            Path(folder),
            reference_run.DURATION_NS,
            threads=False,
            device=device,
        )
        samples_ns = reference_run.overheads_ns(trace, bandwidths)
    samples_ns["lock"] = np.array(result.raw["lock_ns"])
    for name, values_ns in samples_ns.items():
        result.raw[f"{name}_ns"] = values_ns.tolist()
        result.figures[f"{name}_mean_ns"] = reference_run.mean_of(values_ns)
        for statistic, percent in _PERCENT.items():
            value_ns = np.percentile(values_ns, percent, method="inverted_cdf")
            result.figures[f"{name}_{statistic}_ns"] = float(value_ns)
    return result


def costs_of(result: BenchResult, statistic: CostStatistic) -> Costs:
    """Rounded the safe way: overheads and slow-downs up, bandwidths down."""
    fields: dict[str, Any] = {
        f"{name}_ns": _three_digits(_figure(result, f"{name}_{statistic}_ns"), upwards=True)
        for name in (*OVERHEADS, "copy_out_setup")
    }
    for name in result.figures.keys() & SLOWDOWNS:
        fields[name] = Fraction(max(math.ceil(_figure(result, name) * 100), 100), 100)
    return replace(_bandwidths(result), **fields)


def cost_table(result: BenchResult, statistic: CostStatistic) -> dict[str, object]:
    costs = costs_of(result, statistic)
    values = {name: getattr(costs, key.field) for name, key in COSTS.items()}
    return {name: COSTS[name].write(value) for name, value in values.items() if value is not None}


def _as_toml(result: BenchResult, statistic: CostStatistic) -> str:
    comments = [f"Hardware: {result.hardware}. Overheads: {statistic}.", *result.notes]
    if result.is_emulated:
        comments.insert(1, "The device is emulated: these are not a GPU's costs.")
    lines = [f"{CALIBRATION_HEADING}{CALIBRATION_FORMAT}"]
    lines += [f"# {terminal.printable(line)}" for text in comments for line in text.splitlines()]
    lines += [
        "[costs]",
        *(f"{k} = {json.dumps(v)}" for k, v in cost_table(result, statistic).items()),
    ]
    return "\n".join(lines)


def _check_output(output: Path) -> None:
    if output.is_dir() or not output.parent.is_dir():
        raise InputError(f"-o {output}: name a file in a folder that exists, such as costs.toml")
    if output.is_file():
        text = output.read_text("utf-8", errors="replace")
        tables = [line for line in text.splitlines() if line.lstrip().startswith("[")]
        is_ours = text.startswith(CALIBRATION_HEADING) and tables == ["[costs]"]
        if text and not is_ours and not text.startswith(_JSON_HEADING):
            raise InputError(
                f"-o {output}: it holds more than an earlier calibration; name a new file, and "
                "paste the table from there"
            )


def calibrate(
    device: DeviceName, statistic: CostStatistic, output: Path | None, *, as_json: bool
) -> None:
    if output is not None:
        _check_output(output)
    result = measure(device)
    if as_json:
        extra = {
            "format": CALIBRATION_FORMAT,
            "statistic": statistic,
            "costs": cost_table(result, statistic),
        }
        text = terminal.as_json(result.for_json() | extra)
    else:
        text = _as_toml(result, statistic)
    print(text)
    if output is not None:
        write_output(output, f"{text}\n".encode())
