# SPDX-License-Identifier: MIT
"""From a task set to a domain, and from what the library chose back to the task set."""

import errno
import os
import secrets
from dataclasses import replace
from pathlib import Path

import rtgpu
from rtgpu_analysis.errors import InputError, RunError
from rtgpu_analysis.taskset import Task, TaskSet, Topology, place
from rtgpu_analysis.taskset.budget import budget_of
from rtgpu_analysis.taskset.model import MAX_TASKS
from rtgpu_cli.options import BackendName, DeviceName
from rtgpu_cli.run.options import RunOptions

_BAD_INPUT = (errno.EINVAL, errno.ERANGE, errno.E2BIG)
_SPARE_PLACES = 32
_SPARE_PLACES_PER_GPU = 4
_LITMUS_FOLDER = Path("/proc/litmus")


def _number(value: int | str | None, for_the_word: int) -> int:
    return for_the_word if isinstance(value, str) else value or 0


def _places(taskset: TaskSet) -> int:
    """A program may start tasks that the set does not declare, as PTask's runtime does."""
    has_program = any(owner.command for owner in taskset.tasks) or bool(taskset.graphs)
    spare = _SPARE_PLACES + _SPARE_PLACES_PER_GPU * taskset.platform.gpus if has_program else 0
    return min(len(taskset.tasks) + spare, MAX_TASKS)


def domain_params(taskset: TaskSet, options: RunOptions) -> rtgpu.DomainParams:
    platform, gpusync, costs = taskset.platform, taskset.gpusync, taskset.costs
    flags = rtgpu.DomainFlags.STRICT if options.strict else rtgpu.DomainFlags.NONE
    if not gpusync.affinity:
        flags |= rtgpu.DomainFlags.NO_AFFINITY
    for mode in gpusync.modes:
        flags |= rtgpu.DomainFlags[mode.upper()]
    return rtgpu.DomainParams(
        name=f"run-{os.getpid()}-{secrets.token_hex(4)}",
        flags=flags,
        backend=rtgpu.Backend[options.backend.name],
        device=rtgpu.Device[options.device.name],
        max_tasks=_places(taskset),
        cpus=platform.cpus,
        cluster_size=platform.cluster_size or 0,
        cards=platform.cards,
        partitions=platform.partitions,
        copy_engines=platform.copy_engines or 0,
        distances=platform.distances,
        arbitration=rtgpu.Arbitration[gpusync.arbitration.name],
        tokens_per_gpu=_number(gpusync.tokens_per_gpu, rtgpu.TOKENS_UNLIMITED),
        engine_order=rtgpu.EngineOrder[gpusync.engine_order.name],
        engine_depth=gpusync.engine_depth,
        migration=rtgpu.Migration[gpusync.migration.name],
        two_locks=rtgpu.TwoLocks[gpusync.two_locks.name],
        chunk_bytes=_number(gpusync.chunk_bytes, rtgpu.CHUNK_OFF),
        spin_ns=_number(gpusync.spin_ns, rtgpu.SPIN_OFF),
        copy_bytes_per_s=costs.copy_bandwidth_bytes_per_s,
        copy_setup_ns=costs.copy_setup_ns,
        launch_ns=costs.launch_ns,
    )


def _check_cpus(taskset: TaskSet, options: RunOptions) -> None:
    """The library would refuse these too, but it does not know the file's keys."""
    platform, allowed = taskset.platform, os.sched_getaffinity(0)
    count = platform.cpu_count or len(allowed)
    if isinstance(platform.cpus, tuple):
        if missing := sorted(set(platform.cpus) - allowed):
            raise InputError(
                f"{options.source}: platform.cpus: CPU {missing[0]} is not available here; choose "
                f"among {sorted(allowed)}"
            )
    elif count > len(allowed):
        raise InputError(
            f"{options.source}: platform.cpus: it asks for {count} CPUs, and this host offers "
            f"{len(allowed)}; add --set platform.cpus={len(allowed)}"
            + (" --set platform.cluster_size=" if platform.cluster_size else "")
        )
    if count % (platform.cluster_size or count):
        raise InputError(
            f"{options.source}: platform.cluster_size: {platform.cluster_size} does not divide "
            f"this host's {count} CPUs; choose a divisor, or set platform.cpus"
        )


def _check_sole_process(taskset: TaskSet, options: RunOptions) -> None:
    if taskset.platform.partitions > 1 and not options.threads:
        raise InputError(
            f"{options.source}: platform.partitions: a card's partitions run side by side only "
            "within one process; add --threads"
        )
    if "overtake" in taskset.gpusync.modes and not options.threads:
        raise InputError(
            f"{options.source}: gpusync.overtake: on a card, kernels overtake only within one "
            "process; add --threads"
        )


def create(taskset: TaskSet, options: RunOptions) -> rtgpu.Domain:
    _check_cpus(taskset, options)
    if options.device is DeviceName.CUDA:
        _check_sole_process(taskset, options)
    try:
        domain = rtgpu.Domain.create(domain_params(taskset, options))
    except rtgpu.LibraryError as error:
        if error.code == errno.EPERM and options.strict:
            raise RunError(f"--strict: {error}; `rtgpu doctor` says how to get the right") from None
        if error.code in _BAD_INPUT:
            raise InputError(f"{options.source}: {error}") from None
        raise RunError(f"{error}; `rtgpu doctor` says what this host offers") from None
    try:
        if domain.info.device is rtgpu.Device.CUDA:
            _check_sole_process(taskset, options)
    except InputError:
        domain.close()
        raise
    return domain


def fell_back_to_posix(info: rtgpu.DomainInfo, options: RunOptions) -> bool:
    """Whether the library, left to choose, has passed over this kernel's LITMUS^RT."""
    was_free = options.backend is BackendName.AUTO and os.environ.get("LGPU_BACKEND") != "posix"
    return was_free and info.backend is rtgpu.Backend.POSIX and _LITMUS_FOLDER.is_dir()


def resolve(taskset: TaskSet, info: rtgpu.DomainInfo, options: RunOptions) -> TaskSet:
    """The set as it will run, with nothing left to the host or to placement."""
    platform = replace(
        taskset.platform,
        cpus=tuple(cpu for cluster in info.clusters for cpu in cluster),
        cluster_size=len(info.clusters[0]),
        copy_engines=info.copy_engines,
        distances=tuple(gpu.distances for gpu in info.gpus) if info.gpus[1:] else None,
    )
    gpusync = replace(
        taskset.gpusync,
        tokens_per_gpu=taskset.gpusync.tokens_per_gpu or info.tokens_per_gpu,
        spin_ns="off" if info.spin_ns in (0, rtgpu.SPIN_OFF) else info.spin_ns,
    )
    topology = Topology(len(info.clusters), tuple(gpu.cluster for gpu in info.gpus))
    try:
        return place(replace(taskset, platform=platform, gpusync=gpusync), topology)
    except InputError as error:
        raise InputError(f"{options.source}: {error}") from None


def task_params(task: Task, info: rtgpu.DomainInfo) -> rtgpu.TaskParams:
    # A command's cost keys only describe it, so it gets a GPU wherever there is one.
    has_gpu = any(gpu.cluster == task.cluster for gpu in info.gpus)
    uses_gpu = has_gpu and (task.may_use_gpu or task.command is not None)
    return rtgpu.TaskParams(
        name=task.name,
        period_ns=task.period_ns or 0,
        deadline_ns=task.deadline_ns or 0,
        phase_ns=task.phase_ns,
        jitter_ns=task.jitter_ns,
        release=rtgpu.Release.BEST_EFFORT if task.best_effort else rtgpu.Release[task.release.name],
        on_late=rtgpu.OnLate[task.on_late.name],
        nice=task.nice,
        cluster=task.cluster,
        gpu=task.gpu,
        flags=rtgpu.TaskFlags.NONE if uses_gpu else rtgpu.TaskFlags.NO_GPU,
        budget=budget_of(task, info.chunk_bytes),
    )


def declare(domain: rtgpu.Domain, taskset: TaskSet, options: RunOptions) -> None:
    """In file order, so that a task's id is its index."""
    for task in taskset.tasks:
        try:
            domain.declare(task_params(task, domain.info))
        except rtgpu.LibraryError as error:
            raise InputError(f"{options.source}: {error}") from None
