# SPDX-License-Identifier: MIT
"""Reads a trace that liblitmus-gpu recorded into the model."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import BinaryIO, TypeAlias

import numpy as np
from numpy.typing import NDArray

from rtgpu_analysis.errors import InputError
from rtgpu_analysis.trace import layout
from rtgpu_analysis.trace.blocks import Batch, BlockWalk
from rtgpu_analysis.trace.graphs import Outline, as_invoked, graphs_of
from rtgpu_analysis.trace.layout import Kind
from rtgpu_analysis.trace.model import (
    JOB,
    MEASURED_PARTS,
    NO_TIME,
    NONE,
    EventType,
    Graph,
    Ints,
    Mask,
    Outcome,
    Records,
    Task,
    Trace,
    join,
    select,
    sorted_by_task,
)
from rtgpu_analysis.trace.platform import is_sound, platform_of, text_of

# No clock reads this much, and the difference of two smaller times fits in 64 bits.
_TIME_LIMIT_NS = 2**62
_JOB_TIMES = ("release_ns", "deadline_ns", "start_ns", "finish_ns")

# A task's index in the model, by its id in the file. The last entry, NONE, serves all higher ids.
_Ids: TypeAlias = NDArray[np.uint16]
_Batches: TypeAlias = list[tuple[Batch, _Ids]]


@dataclass
class _Index:
    """The small records of a file, and where its jobs and events are."""

    domain: np.void | None = None
    gpus: Records = field(default_factory=lambda: np.empty(0, layout.GPU))
    run: np.void = field(default_factory=lambda: np.zeros(1, layout.RUN)[0])
    tasks: list[Task] = field(default_factory=list)
    jobs: _Batches = field(default_factory=list)
    events: _Batches = field(default_factory=list)
    outlines: list[Outline] = field(default_factory=list)
    invocations: _Batches = field(default_factory=list)
    _ids: _Ids = field(default_factory=lambda: np.full(layout.MAX_TASKS + 1, NONE, np.uint16))
    _names: dict[str, int] = field(default_factory=dict)

    def add(self, file: BinaryIO, batch: Batch) -> None:
        match batch.kind:
            case Kind.DOMAIN:
                self.domain = batch.read(file)[0]
            case Kind.GPUS:
                self.gpus = batch.read(file)
            case Kind.TASKS:
                for record in batch.read(file):
                    self._add_task(record)
            case Kind.EVENTS:
                self.events.append((batch, self._ids))
            case Kind.JOBS:
                self.jobs.append((batch, self._ids))
            case Kind.RUN:
                self.run = batch.read(file)[-1]
            case Kind.GRAPH:
                self.outlines += map(Outline, batch.read(file))
            case Kind.PTASKS if self.outlines:
                self.outlines[-1].ptasks.append(batch.read(file))
            case Kind.CHANNELS if self.outlines:
                self.outlines[-1].channels.append(batch.read(file))
            case Kind.INVOCATIONS:
                self.invocations.append((batch, self._ids))

    def _add_task(self, record: np.void) -> None:
        task_id = int(record["task"])
        if task_id >= layout.MAX_TASKS or len(self.tasks) == NONE:
            return
        if self._ids[task_id] != NONE:
            self._ids = self._ids.copy()  # earlier batches keep the id's earlier meaning
        self._ids[task_id] = len(self.tasks)
        name = self._unique(text_of(record["name"]) or f"task {task_id}")
        period_ns, cluster = int(record["period_ns"]), int(record["cluster"])
        if record["release"] == layout.BEST_EFFORT:
            self.tasks.append(Task(name, None, None, cluster))
        else:
            deadline_ns = int(record["deadline_ns"]) or period_ns
            self.tasks.append(Task(name, period_ns, max(deadline_ns, 1), cluster))

    def _unique(self, name: str) -> str:
        unique = name
        while unique in self._names:
            self._names[name] += 1
            unique = f"{name} ({self._names[name]})"
        self._names[unique] = 1
        return unique


def _is_time(values: Ints) -> Mask:
    return (values >= 0) & (values < _TIME_LIMIT_NS)


def _index_of(ids: _Ids, task_ids: NDArray[np.generic]) -> _Ids:
    return ids.take(task_ids.astype(np.intp), mode="clip")


def _sound_jobs(jobs: Records, ids: _Ids) -> Records:
    jobs["task"] = _index_of(ids, jobs["task"])
    sound = (jobs["task"] != NONE) & (jobs["outcome"] <= Outcome.UNFINISHED)
    for column in (*_JOB_TIMES, *MEASURED_PARTS, "predicted_hold_ns", "actual_hold_ns"):
        sound &= _is_time(jobs[column])
    in_order = jobs["finish_ns"] >= np.maximum(jobs["release_ns"], jobs["start_ns"])
    sound &= in_order | (jobs["outcome"] != Outcome.FINISHED)
    return jobs if sound.all() else select(jobs, sound)


def _sound_events(events: Records, ids: _Ids) -> Records:
    events["task"] = _index_of(ids, events["task"])
    sound = (events["task"] != NONE) & _is_time(events["time_ns"]) & _is_time(events["value"])
    return events if sound.all() else select(events, sound)


def _rebase_jobs(jobs: Records, tasks: list[Task], zero_ns: int) -> None:
    for column in _JOB_TIMES:
        jobs[column] -= zero_ns
    best_effort = np.array([task.best_effort for task in tasks], bool)
    jobs["deadline_ns"][best_effort[jobs["task"]]] = NO_TIME
    unfinished = jobs["outcome"] != Outcome.FINISHED
    jobs["start_ns"][unfinished] = jobs["finish_ns"][unfinished] = NO_TIME


def _rebase_events(events: Records, ids: _Ids, zero_ns: int) -> None:
    kind, value = events["type"].copy(), events["value"]
    events["time_ns"] -= zero_ns
    events["other"] = _index_of(ids, events["other"])
    grant = (kind == EventType.TOKEN_GRANT) | (kind == EventType.ENGINE_GRANT)
    without_wait = grant & (value == 0)
    np.subtract(value, zero_ns, out=value, where=grant | (kind == EventType.JOB_START))
    value[without_wait] = NO_TIME
    lent = kind == EventType.PRIORITY
    value[lent] = _index_of(ids, value[lent])


@contextmanager
def _opened(path: Path) -> Iterator[BinaryIO]:
    try:
        with path.open("rb") as file:
            yield file
    except OSError as error:
        raise InputError(
            f"{path}: {error.strerror}; give a folder that `rtgpu run` wrote, with its trace"
        ) from error


def _walk_events(path: Path, batches: _Batches, zero_ns: int) -> Iterator[Records]:
    with _opened(path) as file:
        for batch, ids in batches:
            events = _sound_events(batch.read(file), ids)
            _rebase_events(events, ids, zero_ns)
            yield events


def _walk_invocations(
    path: Path, batches: _Batches, graphs: Sequence[Graph], zero_ns: int
) -> Iterator[Records]:
    """Those that are sound, and whose graph is known."""
    if not graphs:
        return
    labels = np.concatenate([g.first_label + np.arange(len(g.ptasks)) for g in graphs])
    by_label = np.argsort(labels)
    with _opened(path) as file:
        for batch, ids in batches:
            own = batch.read(file)
            places = by_label.take(np.searchsorted(labels[by_label], own["ptask"]), mode="clip")
            own["task"] = _index_of(ids, own["task"])
            sound = (labels[places] == own["ptask"]) & (own["task"] != NONE)
            sound &= own["finish_ns"] >= own["start_ns"]
            own["ptask"] = places
            for column in ("queued_ns", "start_ns", "finish_ns"):
                sound &= _is_time(own[column])
                own[column] -= zero_ns
            yield own if sound.all() else select(own, sound)


@dataclass
class _Survey:
    """What only a look at every job and event can tell."""

    first_ns: int = _TIME_LIMIT_NS
    last_ns: int = 0
    damaged_jobs: int = 0
    damaged_events: int = 0
    died: set[int] = field(default_factory=set)

    def read_jobs(self, file: BinaryIO, batches: _Batches) -> Iterator[Records]:
        for batch, ids in batches:
            read = batch.read(file)
            jobs = _sound_jobs(read, ids)
            self.damaged_jobs += len(read) - len(jobs)
            self._saw(jobs["release_ns"])
            self._saw(jobs["finish_ns"][jobs["outcome"] == Outcome.FINISHED])
            yield jobs

    def read_events(self, file: BinaryIO, batches: _Batches) -> None:
        for batch, ids in batches:
            read = batch.read(file)
            events = _sound_events(read, ids)
            self.damaged_events += len(read) - len(events)
            self._saw(events["time_ns"])
            self.died.update(events["task"][events["type"] == EventType.DEATH].tolist())

    def _saw(self, times_ns: Ints) -> None:
        self.first_ns = int(times_ns.min(initial=self.first_ns))
        self.last_ns = int(times_ns.max(initial=self.last_ns))


def _warnings(fault: str | None, complete: bool, released: bool, damaged: int) -> Iterator[str]:
    if not complete:
        yield (
            f"The trace {fault or 'was never completed'}. It was read up to there; later jobs, "
            "and jobs that were still under way, are not counted."
        )
    if damaged:
        yield f"Damaged records in the trace, which count as lost: {damaged:,}."
    if not released:
        yield "The trace has no common release, so time 0 is its first record."


def read_trace(path: Path) -> Trace:
    """Reads as much as is sound. The file must stay as it is while the trace's events are used."""
    index, survey = _Index(), _Survey()
    with _opened(path) as file:
        walk = BlockWalk(file)
        for batch in walk:
            index.add(file, batch)
        if index.domain is None or not is_sound(index.domain, index.gpus):
            raise InputError(
                f"{path}: the trace {walk.fault or 'is damaged'}, and does not describe its CPUs "
                "and GPUs; record the run again"
            )
        jobs = sorted_by_task(join(survey.read_jobs(file, index.jobs), JOB))
        survey.read_events(file, index.events)

    start_ns, stop_ns, events_lost, jobs_lost, completed, written_ns = map(int, index.run.item())
    complete = bool(completed) and not walk.fault
    released = 0 < start_ns < _TIME_LIMIT_NS
    zero_ns = start_ns if released else min(survey.first_ns, survey.last_ns)
    end_ns = max(zero_ns, survey.last_ns, written_ns if written_ns < _TIME_LIMIT_NS else 0)
    stop_ns = min(stop_ns, end_ns) if released else end_ns
    _rebase_jobs(jobs, index.tasks, zero_ns)
    graphs = tuple(graphs_of(index.outlines, index.tasks))
    invocations = partial(_walk_invocations, path, index.invocations, graphs, zero_ns)
    if sum(bool(graph.tasks) for graph in graphs) > 1:
        graphs = tuple(as_invoked(graphs, invocations()))
    damaged_events = survey.damaged_events + len(index.outlines) - len(graphs)
    return Trace(
        platform=platform_of(index.domain, index.gpus),
        tasks=tuple(index.tasks),
        jobs=jobs,
        events=partial(_walk_events, path, index.events, zero_ns),
        duration_ns=max(stop_ns - zero_ns, 0),
        end_ns=end_ns - zero_ns,
        complete=complete,
        events_lost=events_lost + damaged_events,
        jobs_lost=jobs_lost + survey.damaged_jobs,
        died=frozenset(survey.died),
        warnings=tuple(
            _warnings(walk.fault, complete, released, survey.damaged_jobs + damaged_events)
        ),
        graphs=graphs,
        invocations=invocations,
    )
