# SPDX-License-Identifier: MIT
"""Chooses [platform]: by --cpus, else by the file's pins, else by the load."""

import math
from collections import defaultdict
from collections.abc import Iterable
from fractions import Fraction

from rtgpu_analysis.errors import InputError
from rtgpu_analysis.importers.draft import Draft
from rtgpu_analysis.taskset import Task, TaskSet
from rtgpu_analysis.taskset.model import MAX_CPUS, MAX_GPUS
from rtgpu_analysis.taskset.placement import utilisation

_CURE = "--cpus N chooses another number"


def loosened(draft: Draft) -> dict[str, object]:
    """A platform on which any pin is valid, for reading the tasks before there is a real one."""
    is_pinned = any("cluster" in entry.values for entry in draft.entries)
    return {"gpus": MAX_GPUS} | ({"cluster_size": 1} if is_pinned else {})


def choose_platform(draft: Draft, taskset: TaskSet) -> dict[str, object]:
    """The [platform] table. May pin the draft's tasks to clusters."""
    clusters = 1 + max((task.cluster or 0) for task in taskset.tasks)
    if any(entry.affinity for entry in draft.entries):
        platform = _by_affinity(draft, taskset)
    elif clusters > 1 or draft.cluster_size:
        platform = _by_clusters(draft, taskset, clusters)
    else:
        platform = {"cpus": draft.options.cpus or _by_load(draft, taskset)}
    if gpus := _gpus(draft, taskset):
        platform["gpus"] = gpus
        draft.assumed.add(f"gpus = {gpus}, the fewest that the tasks' gpu and cluster pins allow")
    return platform


def _gpus(draft: Draft, taskset: TaskSet) -> int | None:
    """None where the default, one card in the first cluster, will do."""
    gpus = 1 + max((task.gpu or 0) for task in taskset.tasks)
    if any(task.cluster and task.may_use_gpu for task in taskset.tasks):
        clusters = 1 + max((task.cluster or 0) for task in taskset.tasks)
        gpus = math.ceil(gpus / clusters) * clusters
        if gpus > MAX_GPUS:
            last = next(e for e in draft.entries if e.values.get("cluster") == clusters - 1)
            raise draft.error(
                last.line,
                f"{clusters} clusters need {gpus} GPUs, and the limit is {MAX_GPUS}; check the "
                "tasks' cluster and gpu numbers",
            )
    return gpus if gpus > 1 else None


def _load(tasks: Iterable[Task], taskset: TaskSet) -> Fraction:
    return sum((utilisation(task, taskset.costs) or Fraction(0) for task in tasks), Fraction(0))


def _by_load(draft: Draft, taskset: TaskSet, least: int = 1) -> int:
    load = _load(taskset.tasks, taskset)
    cpus = max(math.ceil(load), least)
    if cpus > MAX_CPUS:
        raise InputError(
            f"{draft.name}: the tasks need at least {cpus} CPUs, and the limit is {MAX_CPUS}; "
            "check the units of their times, or give --cpus"
        )
    reason = (
        "enough for the highest CPU number in the file"
        if cpus > max(math.ceil(load), 1)
        else f"the fewest that hold the total utilisation of {float(load):.3g}"
    )
    draft.assumed.add(f"cpus = {cpus}, {reason}; {_CURE}")
    return cpus


def _by_affinity(draft: Draft, taskset: TaskSet) -> dict[str, object]:
    """Affinities are clusters if every task has one, and they are disjoint and equal in size."""
    masks = sorted({entry.affinity for entry in draft.entries if entry.affinity}, key=sorted)
    numbers = [cpu for mask in masks for cpu in sorted(mask)]
    size, wanted = len(masks[0]), draft.options.cpus
    if not all(entry.affinity for entry in draft.entries):
        obstacle = "other threads may run on any CPU"
    elif len(set(numbers)) < len(numbers) or any(len(mask) != size for mask in masks):
        obstacle = "the lists overlap or differ in size, and clusters do not"
    elif wanted not in (None, len(numbers)):
        obstacle = f"the lists name {len(numbers)} in all, not the {wanted} of --cpus"
    elif len(numbers) > MAX_CPUS:
        raise InputError(
            f"{draft.name}: the threads' lists name {len(numbers)} CPUs, and the limit is "
            f"{MAX_CPUS}; shorten them, or give --cpus"
        )
    else:
        cpus = len(numbers) if numbers == [*range(len(numbers))] else numbers
        if len(masks) == 1:
            return {"cpus": cpus}
        for entry in draft.entries:
            entry.values["cluster"] = masks.index(entry.affinity or frozenset())
        return {"cpus": cpus, "cluster_size": size}
    for entry in draft.entries:
        if entry.affinity:
            draft.dropped.add(f"the list of CPUs, as {obstacle}", repr(entry.values["name"]))
    return {"cpus": wanted or _by_load(draft, taskset, min(max(numbers) + 1, MAX_CPUS))}


def _by_clusters(draft: Draft, taskset: TaskSet, clusters: int) -> dict[str, object]:
    size, cpus = draft.cluster_size, draft.options.cpus
    if size is None:
        members = defaultdict(list)
        for task in taskset.tasks:
            members[task.cluster].append(task)
        loads = [_load(tasks, taskset) for pin, tasks in members.items() if pin is not None]
        size = max(1, *map(math.ceil, (*loads, _load(taskset.tasks, taskset) / clusters)))
        reason = "the fewest CPUs that hold each cluster's utilisation"
        if cpus and cpus % clusters == 0:
            size, reason = cpus // clusters, f"--cpus shared among the file's {clusters} clusters"
        draft.assumed.add(f"cluster_size = {size}, {reason}")
    least = clusters * size
    if cpus and (cpus < least or cpus % size):
        raise InputError(
            f"{draft.name}: --cpus {cpus} does not suit the file's {clusters} clusters or "
            f"partitions; give a multiple of {least}"
        )
    if not cpus:
        if least > MAX_CPUS:
            raise InputError(
                f"{draft.name}: {clusters} clusters of {size} pass the limit of {MAX_CPUS} CPUs; "
                "check the clusters' numbers and the units of the times"
            )
        draft.assumed.add(f"cpus = {least}, enough for the highest cluster in the file; {_CURE}")
    return {"cpus": cpus or least, "cluster_size": size}
