# SPDX-License-Identifier: MIT
"""`rtgpu calibrate`: this host's [costs] table."""

import math
from pathlib import Path

from rtgpu.paths import INSTALL_CURE
from rtgpu_analysis.errors import InputError, RunError
from rtgpu_analysis.taskset import Costs
from rtgpu_analysis.taskset.keys import BANDWIDTHS, COSTS, OVERHEADS
from rtgpu_cli import terminal
from rtgpu_cli.benches.native import run_helper
from rtgpu_cli.benches.result import BenchResult
from rtgpu_cli.options import DeviceName, Statistic

FORMAT = 1
# The version is in a comment because a key could not be pasted into the middle of a task set.
_HEADING = "# rtgpu calibrate, format "
_JSON_HEADING = '{\n  "bench": "costs",'


def _figure(result: BenchResult, key: str) -> float:
    value = result.figures.get(key, math.nan)
    if not 0 <= value < math.inf:
        raise RunError(f"bench-costs did not measure {key}; {INSTALL_CURE}")
    return value


def _three_digits(value: float, *, upwards: bool) -> int:
    whole = math.ceil(value) if upwards else math.floor(value)
    step: int = 10 ** max(len(str(whole)) - 3, 0)
    return (-(-whole // step) if upwards else whole // step) * step


def costs_of(result: BenchResult, statistic: Statistic) -> Costs:
    """Rounded the safe way: overheads up, bandwidths down. One copy engine has no duplex."""
    rates = [f"{name}_bytes_per_s" for name in BANDWIDTHS]
    measured = [key for key in rates if key in result.figures or not key.startswith("duplex")]
    return Costs(
        **{key: _three_digits(_figure(result, key), upwards=False) for key in measured},
        **{
            f"{name}_ns": _three_digits(_figure(result, f"{name}_{statistic}_ns"), upwards=True)
            for name in OVERHEADS
        },
    )


def cost_table(result: BenchResult, statistic: Statistic) -> dict[str, object]:
    costs = costs_of(result, statistic)
    values = {name: getattr(costs, key.field) for name, key in COSTS.items()}
    return {name: COSTS[name].write(value) for name, value in values.items() if value is not None}


def _as_toml(result: BenchResult, statistic: Statistic) -> str:
    comments = [f"Hardware: {result.hardware}. Overheads: {statistic}.", *result.notes]
    if result.is_emulated:
        comments.insert(1, "The device is emulated: these are not a GPU's costs.")
    lines = [f"{_HEADING}{FORMAT}"]
    lines += [f"# {terminal.printable(line)}" for text in comments for line in text.splitlines()]
    lines += ["[costs]", *(f'{k} = "{v}"' for k, v in cost_table(result, statistic).items())]
    return "\n".join(lines)


def _check_output(output: Path) -> None:
    if output.is_dir() or not output.parent.is_dir():
        raise InputError(f"-o {output}: name a file in a folder that exists, such as costs.toml")
    if output.is_file():
        text = output.read_text("utf-8", errors="replace")
        tables = [line for line in text.splitlines() if line.lstrip().startswith("[")]
        is_ours = text.startswith(_HEADING) and tables == ["[costs]"]
        if text and not is_ours and not text.startswith(_JSON_HEADING):
            raise InputError(
                f"-o {output}: it holds more than an earlier calibration; name a new file, and "
                "paste the table from there"
            )


def calibrate(
    device: DeviceName, statistic: Statistic, output: Path | None, *, as_json: bool
) -> None:
    if output is not None:
        _check_output(output)
    result = run_helper("bench-costs", *([] if device is DeviceName.AUTO else [device.value]))
    if as_json:
        extra = {"format": FORMAT, "statistic": statistic, "costs": cost_table(result, statistic)}
        text = terminal.as_json(result.for_json() | extra)
    else:
        text = _as_toml(result, statistic)
    print(text)
    if output is not None:
        output.write_text(text + "\n", "utf-8")
