# SPDX-License-Identifier: MIT
"""Every key of the file, once: the reader, the writer and the overrides all go by these tables."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

from rtgpu_analysis import units
from rtgpu_analysis.taskset import model, values
from rtgpu_analysis.taskset.model import MAX_CAPACITY, MAX_CPUS, MAX_GPUS, MAX_TASKS
from rtgpu_analysis.taskset.scheduler import Scheduler


@dataclass(frozen=True)
class Key:
    field: str  # of the model's class
    read: values.Reader[object]
    write: Callable[[Any], object] = lambda value: value


Keys = Mapping[str, Key]


def _time(field: str) -> Key:
    return Key(field, values.time, units.format_time)


def _positive_time(field: str) -> Key:
    return Key(field, values.positive(values.time), units.format_time)


def _size(field: str) -> Key:
    return Key(field, values.size, units.format_size)


def _bandwidth(field: str) -> Key:
    return Key(field, values.positive(values.bandwidth), units.format_bandwidth)


def _or_off(field: str, read: values.Reader[int], write: Callable[[int], str]) -> Key:
    return Key(
        field,
        values.or_word("off", values.positive(read)),
        lambda value: value if value == "off" else write(value),
    )


PLATFORM: Keys = {
    "cpus": Key("cpus", values.cpus),
    "cluster_size": Key("cluster_size", values.integer(1, MAX_CPUS)),
    "gpus": Key("cards", values.integer(1, MAX_GPUS)),
    "partitions": Key("partitions", values.integer(1, MAX_GPUS)),
    "copy_engines": Key("copy_engines", values.integer(1, 2)),
    "distances": Key("distances", values.distances),
}

GPUSYNC: Keys = {
    "arbitration": Key("arbitration", values.choice(model.Arbitration)),
    "tokens_per_gpu": Key(
        "tokens_per_gpu", values.or_word("unlimited", values.integer(1, MAX_TASKS))
    ),
    "engine_order": Key("engine_order", values.choice(model.EngineOrder)),
    "engine_depth": Key("engine_depth", values.integer(1, MAX_TASKS)),
    "chunk": _or_off("chunk_bytes", values.size, units.format_size),
    "spin": _or_off("spin_ns", values.time, units.format_time),
    "affinity": Key("affinity", values.boolean),
    "migration": Key("migration", values.choice(model.Migration)),
    "two_locks": Key("two_locks", values.choice(model.TwoLocks)),
    **{mode: Key(mode, values.boolean) for mode in model.FAST_MODES},
}

BANDWIDTHS = tuple(f"{kind}_bandwidth" for kind in ("copy", "copy_out", "duplex_in", "duplex_out"))
SLOWDOWNS = ("copy_slowdown", "kernel_slowdown")
OVERHEADS = (
    "copy_setup",
    "cold_copy",
    "launch",
    "lock",
    "wakeup",
    "interrupt",
    "release",
    "process_switch",
)

COSTS: Keys = {
    **{bandwidth: _bandwidth(f"{bandwidth}_bytes_per_s") for bandwidth in BANDWIDTHS},
    **{overhead: _time(f"{overhead}_ns") for overhead in OVERHEADS},
    "copy_out_setup": _time("copy_out_setup_ns"),
    **{slowdown: Key(slowdown, values.factor, float) for slowdown in SLOWDOWNS},
}

TASK: Keys = {
    "name": Key("name", values.name),
    "period": _positive_time("period_ns"),
    "deadline": _positive_time("deadline_ns"),
    "phase": _time("phase_ns"),
    "release": Key("release", values.choice(model.Release)),
    "jitter": _time("jitter_ns"),
    "on_late": Key("on_late", values.choice(model.OnLate)),
    "max_tardiness": _time("max_tardiness_ns"),
    "best_effort": Key("best_effort", values.boolean),
    "nice": Key("nice", values.integer(-20, 19)),
    "budget": _positive_time("budget_ns"),
    "hold_budget": _positive_time("hold_budget_ns"),
    "on_overrun": Key("on_overrun", values.choice(model.OnOverrun)),
    "overrun_cpu": Key("overrun_cpu", values.integer(1, model.MAX_OVERRUN)),
    "overrun_requests": Key("overrun_requests", values.integer(1, model.MAX_OVERRUN)),
    "cluster": Key("cluster", values.integer(0, MAX_CPUS - 1)),
    "gpu": Key("gpu", values.integer(0, MAX_GPUS - 1)),
    "command": Key("command", values.command),
    "env": Key("env", values.environment, dict),
    "cwd": Key("cwd", values.path, str),
    "shim": Key("shim", values.boolean),
    "started_by": Key("started_by", values.name),
}

JOB_COST: Keys = {
    "cpu": _time("cpu_ns"),
    "variation": Key("variation", values.share),
    "input": _size("input_bytes"),
    "kernels": Key("kernels_ns", values.kernels, lambda all_: [*map(units.format_time, all_)]),
    "output": _size("output_bytes"),
    "state": _size("state_bytes"),
}


def _some(known: Keys, names: str) -> Keys:
    return {name: known[name] for name in names.split()}


GRAPH: Keys = {
    **_some(TASK, "name period deadline phase max_tardiness"),
    "capacity": Key("capacity", values.integer(1, MAX_CAPACITY)),
    **_some(TASK, "gpu command env cwd"),
}

# A [[graph.ptask]] table is read into a Ptask, its JobCost, and the cluster of its Task.
PTASK: Keys = {"name": TASK["name"], "after": Key("after", values.names), "gpu": TASK["gpu"]}
PTASK_COST = _some(JOB_COST, "cpu variation input kernels output")
PTASK_PLACE = _some(TASK, "cluster")

# A scheduler only sets or checks the cluster size.
# A [[task]] table is read into a Task, its JobCost, and the number of copies to make.
TABLES: Mapping[str, Keys] = {
    "platform": {**PLATFORM, "scheduler": Key("scheduler", values.choice(Scheduler))},
    "gpusync": GPUSYNC,
    "costs": COSTS,
    "task": {**TASK, **JOB_COST, "count": Key("count", values.integer(1, MAX_TASKS))},
    "graph": GRAPH,
    "ptask": {**PTASK, **PTASK_COST, **PTASK_PLACE},
}

# The tables of which a file can have many, each with a name.
HEADERS = {"task": "[[task]]", "graph": "[[graph]]", "ptask": "[[graph.ptask]]"}
TOP_LEVEL = tuple(table for table in TABLES if table != "ptask")


def unknown_key(key: str, table: str | None) -> str:
    """The cause and the cure, for a key that a table (or, with None, the top level) lacks."""
    homes = [HEADERS.get(other, f"[{other}]") for other, known in TABLES.items() if key in known]
    if key == "format":
        cure = "it belongs above the first table"
    elif key == "ptask":
        cure = "each begins with [[graph.ptask]], after its [[graph]]"
    elif homes:
        cure = "it belongs under " + " or ".join(homes)
    else:
        cure = values.suggest(key, TABLES[table] if table else ["format", *TOP_LEVEL])
    return f"unknown key {values.shown(key)}; {cure}"
