# SPDX-License-Identifier: MIT
"""Makes a case of its settings, and checks the rules that involve more than one key."""

import math
from collections.abc import Mapping
from functools import lru_cache
from typing import Any

from rtgpu_analysis.errors import InputError
from rtgpu_analysis.sweep import keys, utilisations
from rtgpu_analysis.sweep.recipe import Recipe
from rtgpu_analysis.sweep.study import Case
from rtgpu_analysis.sweep.utilisations import Generator
from rtgpu_analysis.taskset import (
    Costs,
    GpuSync,
    Platform,
    Task,
    TaskSet,
    format_taskset,
    parse_taskset,
)
from rtgpu_analysis.taskset.scheduler import Scheduler, scheduled_by

Settings = Mapping[str, object]  # values that have been read, by dotted name

_LEAST_YIELD = 0.001


def _fields(settings: Settings, table: str) -> dict[str, Any]:
    return {
        key.field: settings[f"{table}.{name}"]
        for name, key in keys.TABLES[table].items()
        if f"{table}.{name}" in settings
    }


def make_case(base: Settings, changes: Settings) -> Case:
    """Raises an InputError to which the caller adds the place."""
    settings = {**base, **changes}
    for name in ("platform.cpus", "tasks.utilisation"):
        if name not in settings:
            table, _, key = name.partition(".")
            raise InputError(f"{name}: missing; add {key} = 4, say, under [{table}]")
    # Sizes go by the base's bandwidth, so that a faster bus is tried on the same copies.
    bandwidth = Costs(**_fields(base, "costs")).copy_bandwidth_bytes_per_s
    recipe = Recipe(**_fields(settings, "tasks"), copy_bandwidth_bytes_per_s=bandwidth)
    _check_recipe(recipe)
    platform = _platform(**_fields(settings, "platform"))
    gpusync = GpuSync(**_fields(settings, "gpusync"))
    _check_tables(platform, gpusync)
    return Case(
        recipe=recipe,
        platform=platform,
        gpusync=gpusync,
        costs=Costs(**_fields(settings, "costs")),
        **_fields(settings, "analysis"),
    )


def _platform(scheduler: Scheduler | None = None, **fields: Any) -> Platform:
    try:
        return scheduled_by(scheduler, Platform(**fields))
    except InputError as error:
        raise InputError(f"platform.scheduler: {error}") from None


def takes(generator: Generator, name: str) -> bool:
    """Whether a setting means anything under a generator."""
    has_count = generator in utilisations.FIXED_COUNT
    return {
        "tasks.count": has_count,
        "tasks.last_task": not has_count,
        "tasks.task_utilisation": generator not in utilisations.DISTRIBUTIONS,
    }.get(name, True)


@lru_cache(maxsize=64)
def _check_tables(platform: Platform, gpusync: GpuSync) -> None:
    """The rules are the task-set reader's."""
    tasks = (Task(name="any", period_ns=1),)
    text = format_taskset(TaskSet(tasks=tasks, platform=platform, gpusync=gpusync))
    try:
        parse_taskset(text)
    except InputError as error:
        raise InputError(str(error).partition(": ")[2]) from None


def _check_recipe(recipe: Recipe) -> None:
    first, last = recipe.period_steps
    if first > last:
        raise InputError("tasks.period_step: no multiple of it is within tasks.period; lower it")
    if recipe.generator not in utilisations.FIXED_COUNT:
        return
    count, total = recipe.count, recipe.utilisation
    least, most = recipe.task_utilisation
    nearest = min(max(total, count * least), count * most)
    if not math.isclose(total, nearest):
        raise InputError(
            f"tasks.utilisation: {count} tasks of {least:g} to {most:g} each cannot add up to "
            f"{total:g}; change it, tasks.count or tasks.task_utilisation"
        )
    if recipe.generator is Generator.UUNIFAST_DISCARD and (
        recipe.unit_total > count
        or utilisations.uunifast_yield(count, recipe.unit_total) < _LEAST_YIELD
    ):
        raise InputError(
            f"tasks.generator: with {count} tasks, uunifast-discard would discard over "
            f'{1 - _LEAST_YIELD:.1%} of its draws; "randfixedsum" gives the same distribution'
        )
