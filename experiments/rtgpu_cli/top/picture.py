# SPDX-License-Identifier: MIT
"""A snapshot arranged by lock, with what is wrong in words. It is also the output of --json."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from enum import Enum

from rtgpu import Arbitration, DomainInfo, TaskState
from rtgpu.snapshot import Health, Locks, Place, Snapshot, TaskSnapshot
from rtgpu_analysis.units import show_time
from rtgpu_cli.holders import engine_kinds, holds_too_long


@dataclass(frozen=True, kw_only=True)
class Engine:
    kind: str
    use: float | None
    owners: list[int]  # this and all such lists have the tasks' ids
    waiters: list[int]  # the next one first


@dataclass(frozen=True, kw_only=True)
class Token:
    holder: int | None
    waiters: list[int]


@dataclass(frozen=True, kw_only=True)
class Gpu:
    cluster: int
    tokens: list[Token]  # those in use
    engines: list[Engine]


@dataclass(frozen=True, kw_only=True)
class Cluster:
    locks: str
    donors: list[int]
    waiters: list[int]


@dataclass(frozen=True, kw_only=True)
class Task:
    id: int
    name: str
    tid: int | None
    cluster: int
    period_ns: int | None
    nice: int | None
    jobs: int
    misses: int
    skipped: int
    now: str
    health: str
    gpu: int | None
    donee: int | None
    inherits: int | None
    overdue_ns: int
    held_ns: int | None
    predicted_ns: int | None
    execute_share: float | None
    copy_share: float | None
    throttled_share: float | None


@dataclass(frozen=True, kw_only=True)
class Alert:
    task: int | None
    text: str


@dataclass(frozen=True, kw_only=True)
class Picture:
    format: int = 1
    domain: str
    backend: str
    hardware: str
    arbitration: str
    cpu_priorities_enforced: bool
    tokens_per_gpu: int
    elapsed_ns: int | None
    duration_ns: int | None
    interval_ns: int
    samples: int
    alerts: list[Alert]
    notes: list[str]
    clusters: list[Cluster]
    gpus: list[Gpu]
    tasks: list[Task]


def _word(member: Enum) -> str:
    return member.name.lower().replace("_", "-")


def _in_turn(tasks: Iterable[TaskSnapshot], place: Place) -> list[int]:
    return [t.id for t in sorted((t for t in tasks if t.place is place), key=lambda t: t.turn)]


def _share(samples: int, seen: Snapshot) -> float | None:
    return round(samples / seen.samples, 3) if seen.samples else None


def _engine(number: int, kind: str, holders: list[TaskSnapshot], seen: Snapshot) -> Engine:
    turns = sorted((task.awaits[number], task.id) for task in holders if number in task.awaits)
    return Engine(
        kind=kind,
        use=_share(seen.busy_samples[number], seen),
        owners=[task.id for task in holders if number in task.owns],
        waiters=[task_id for _, task_id in turns],
    )


def _gpus(info: DomainInfo, seen: Snapshot, kinds: Mapping[int, str]) -> list[Gpu]:
    queues: dict[int, dict[int, list[TaskSnapshot]]] = {}
    for task in seen.tasks:
        if task.gpu is not None and task.token is not None:
            queues.setdefault(task.gpu, {}).setdefault(task.token, []).append(task)
    holders = [task for task in seen.tasks if task.owns or task.awaits]
    numbers = slice(None) if info.arbitration is Arbitration.GPUSYNC else slice(0)
    return [
        Gpu(
            cluster=gpu.cluster,
            tokens=[
                Token(
                    holder=next(iter(_in_turn(queue, Place.HOLDER)), None),
                    waiters=_in_turn(queue, Place.FQ),
                )
                for _, queue in sorted(queues.get(index, {}).items())
            ],
            engines=[
                _engine(n, kinds[n], holders, seen) for n in dict.fromkeys(gpu.engines[numbers])
            ],
        )
        for index, gpu in enumerate(info.gpus)
    ]


def _now(task: TaskSnapshot, seen: Snapshot, kinds: Mapping[int, str]) -> str:
    if task.health is not Health.GOOD:
        return _word(task.health)
    if task.awaits:
        return f"awaits {kinds.get(min(task.awaits), 'an engine')}"
    if task.owns:
        return f"owns {kinds.get(task.owns[0], 'an engine')}"
    if task.place is not Place.NONE:
        return {
            Place.THROTTLED: "throttled",
            Place.DONOR: "donates",
            Place.HOLDER: "holds a token",
        }.get(task.place, "awaits a token")
    if task.state is not TaskState.READY:
        return {TaskState.DECLARED: "not started", TaskState.STARTED: "starting"}.get(
            task.state, "finished"
        )
    return "in a job" if task.release_ns and task.release_ns <= seen.time_ns else "idle"


def _task(task: TaskSnapshot, seen: Snapshot, kinds: Mapping[int, str]) -> Task:
    is_real_time = task.period_ns > 0
    due_ns = task.release_ns + task.deadline_ns if is_real_time and task.release_ns else None
    throttled = min(1, task.throttled_ns / max(seen.interval_ns, 1))
    return Task(
        id=task.id,
        name=task.name,
        tid=task.tid or None,
        cluster=task.cluster,
        period_ns=task.period_ns or None,
        nice=None if is_real_time else task.nice,
        jobs=task.jobs,
        misses=task.misses,
        skipped=task.skipped,
        now=_now(task, seen, kinds),
        health=_word(task.health),
        gpu=task.gpu,
        donee=task.partner if task.place is Place.DONOR else None,
        inherits=task.inherits,
        overdue_ns=max(0, seen.time_ns - due_ns) if due_ns else 0,
        held_ns=task.held_ns if task.place is Place.HOLDER else None,
        predicted_ns=task.predicted_ns,
        execute_share=_share(task.samples[0], seen),
        copy_share=_share(sum(task.samples[1:]), seen),
        throttled_share=None if is_real_time else round(throttled, 3),
    )


def _cluster_alerts(seen: Snapshot) -> Iterator[Alert]:
    for index, cluster in enumerate(seen.clusters):
        if cluster.locks is Locks.DAMAGED:
            yield Alert(task=None, text=f"the lock state of cluster {index} is damaged")
        if cluster.mutex_health is Health.DEAD:
            yield Alert(task=None, text=f"a thread has died inside cluster {index}'s state mutex")
        elif cluster.mutex_health is Health.STOPPED:
            task = next((task for task in seen.tasks if task.tid == cluster.mutex_tid), None)
            who = f"thread {cluster.mutex_tid}" if task is None else f"{task.name} ({task.tid})"
            text = f"{who} is stopped inside cluster {index}'s state mutex"
            yield Alert(task=None if task is None else task.id, text=text)


def _holder_alerts(seen: Snapshot, kinds: Mapping[int, str]) -> Iterator[Alert]:
    for task in seen.tasks:
        if task.place is not Place.HOLDER:
            continue
        engines = "".join(f" and {kinds.get(engine, 'an engine')}" for engine in task.owns)
        who, what = f"{task.name} ({task.tid})", f"a token of GPU {task.gpu}{engines}"
        if task.health is not Health.GOOD:
            yield Alert(task=task.id, text=f"{who} is {_word(task.health)}, and holds {what}")
        elif holds_too_long(task):
            text = f"{who} has held {what} for {show_time(task.held_ns)} or more"
            yield Alert(task=task.id, text=text)


def _notes(info: DomainInfo, seen: Snapshot) -> Iterator[str]:
    verdicts = {cluster.locks for cluster in seen.clusters}
    if Locks.IN_KERNEL in verdicts:
        yield "This kernel shows holders, queues and predictions only with --kernel-locks."
    if Locks.TORN in verdicts:
        yield "The locks changed while they were read, so the rows may not agree."
    if info.arbitration is not Arbitration.GPUSYNC:
        yield f"Engine use is unknown: under {_word(info.arbitration)} the engines have no locks."
    elif seen.samples:
        over = show_time(seen.interval_ns)
        yield f"Use, Exec and Copy are sampled: {seen.samples:,} looks at the locks in {over}."


def picture_of(info: DomainInfo, seen: Snapshot) -> Picture:
    kinds = engine_kinds(info)
    members: list[list[TaskSnapshot]] = [[] for _ in seen.clusters]
    for task in seen.tasks:
        members[task.cluster].append(task)
    start_ns, end_ns = seen.start_ns, seen.end_ns
    return Picture(
        domain=info.name,
        backend=_word(info.backend),
        hardware=info.hardware,
        arbitration=_word(info.arbitration),
        cpu_priorities_enforced=info.cpu_priorities_enforced,
        tokens_per_gpu=info.tokens_per_gpu,
        elapsed_ns=max(0, seen.time_ns - start_ns) if start_ns else None,
        duration_ns=max(0, end_ns - start_ns) if start_ns and end_ns else None,
        interval_ns=seen.interval_ns,
        samples=seen.samples,
        alerts=[*_cluster_alerts(seen), *_holder_alerts(seen, kinds)],
        notes=[*_notes(info, seen)],
        clusters=[
            Cluster(
                locks=_word(cluster.locks),
                donors=_in_turn(tasks, Place.DONOR),
                waiters=_in_turn(tasks, Place.PQ),
            )
            for cluster, tasks in zip(seen.clusters, members, strict=True)
        ],
        gpus=_gpus(info, seen, kinds),
        tasks=[_task(task, seen, kinds) for task in seen.tasks],
    )
