# SPDX-License-Identifier: MIT
"""Every key of a study's file that the axis or a curve may set, and those of its top level."""

import re
from collections.abc import Mapping
from typing import TypeVar

from rtgpu_analysis.bounds import Bounds
from rtgpu_analysis.errors import InputError
from rtgpu_analysis.sweep.recipe import PERIODS_NS, LastTask, Spread
from rtgpu_analysis.sweep.study import MAX_SAMPLES, MAX_SEED, Guarantee
from rtgpu_analysis.sweep.utilisations import Generator
from rtgpu_analysis.taskset import keys, values
from rtgpu_analysis.taskset.keys import Key, Keys
from rtgpu_analysis.taskset.model import MAX_TASKS
from rtgpu_analysis.taskset.values import Reader, shown

N = TypeVar("N", int, float)

_MOST_KERNELS = 4096
_LONGEST_PERIOD_NS = 3600 * 10**9  # well within the integers that a float holds exactly
# 1,500 is left out, as it could be a decimal or thousands.
_DECIMAL = re.compile(r"(?![1-9][0-9]{0,2},[0-9]{3}$)[0-9]{1,18}([.,][0-9]{1,18})?")


def number(least: float, most: float) -> Reader[float]:
    def read(value: object) -> float:
        if isinstance(value, str) and _DECIMAL.fullmatch(value.strip()):
            value = float(value.replace(",", "."))
        if isinstance(value, bool) or not (
            isinstance(value, int | float) and least <= value <= most
        ):
            raise InputError(f"{shown(value)} must be a number from {least:g} to {most:g}")
        return float(value)

    return read


def _range(read_end: Reader[N]) -> Reader[tuple[N, N]]:
    def read(value: object) -> tuple[N, N]:
        ends = value if isinstance(value, list) else [value, value]
        if len(ends) != 2:
            raise InputError(f"{shown(value)} must be one value, or a range as [least, most]")
        least, most = map(read_end, ends)
        if least > most:
            raise InputError(f"{shown(value)} runs backwards; write [least, most]")
        return least, most

    return read


def _periods(value: object) -> tuple[int, int]:
    if isinstance(value, str) and (word := value.strip().lower()).isalpha():
        if word not in PERIODS_NS:
            raise InputError(f"{shown(value)} is no range; {values.suggest(word, PERIODS_NS)}")
        return PERIODS_NS[word]
    least_ns, most_ns = _range(values.positive(values.time))(value)
    if most_ns > _LONGEST_PERIOD_NS:
        raise InputError(f"{shown(value)} is too long; the limit is 1h")
    return least_ns, most_ns


TOP: Keys = {
    "title": Key("title", values.text),
    "seed": Key("seed", values.integer(0, MAX_SEED)),
    "samples": Key("samples", values.integer(1, MAX_SAMPLES)),
    "confidence": Key("confidence", number(0.5, 0.9999)),
}

TASKS: Keys = {
    "utilisation": Key("utilisation", number(0.001, MAX_TASKS)),
    "generator": Key("generator", values.choice(Generator)),
    "count": Key("count", values.integer(1, MAX_TASKS)),
    "task_utilisation": Key("task_utilisation", _range(values.share)),
    "last_task": Key("last_task", values.choice(LastTask)),
    "period": Key("period_ns", _periods),
    "period_spread": Key("period_spread", values.choice(Spread)),
    "period_step": Key("period_step_ns", values.positive(values.time)),
    "deadline": Key("deadline", _range(number(0.001, 1000))),
    "gpu_tasks": Key("gpu_tasks", values.share),
    "gpu_share": Key("gpu_share", _range(values.share)),
    "copy_share": Key("copy_share", _range(values.share)),
    "kernels": Key("kernels", _range(values.integer(1, _MOST_KERNELS))),
    "state": Key("state_bytes", _range(values.size)),
}

ANALYSIS: Keys = {
    "bounds": Key("bounds", values.choice(Bounds)),
    "guarantee": Key("guarantee", values.choice(Guarantee)),
    "threads": Key("threads", values.boolean),
}

TABLES: Mapping[str, Keys] = {
    "tasks": TASKS,
    "analysis": ANALYSIS,
    "platform": keys.TABLES["platform"],
    "gpusync": keys.GPUSYNC,
    "costs": keys.COSTS,
}

# By dotted name, such as gpusync.chunk.
SETTINGS: Keys = {
    f"{table}.{name}": key for table, known in TABLES.items() for name, key in known.items()
}


def cure_for(name: str) -> str:
    """For a name that is not among the SETTINGS."""
    table, _, key = name.rpartition(".")
    if key in TOP:
        return "it belongs above the first table"
    if homes := [f"{other}.{key}" for other, known in TABLES.items() if key in known]:
        return f"did you mean {homes[0]!r}?"
    return values.suggest(key, TABLES[table]) if table in TABLES else values.suggest(name, SETTINGS)
