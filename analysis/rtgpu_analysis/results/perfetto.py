# SPDX-License-Identifier: MIT
"""Writes a window of the schedule in Chrome's JSON trace format, gzipped, which Perfetto opens."""

import gzip
import json
from collections.abc import Iterator
from itertools import groupby, islice
from operator import itemgetter
from typing import BinaryIO

import numpy as np

from rtgpu_analysis.results.measures import is_miss
from rtgpu_analysis.trace.model import INVOCATION, NO_TIME, Records, Trace, Work, join, select
from rtgpu_analysis.trace.spans import SpanKind, lanes_of, of_kind
from rtgpu_analysis.trace.window import Window
from rtgpu_analysis.units import show_time

_WORK_NAMES: dict[int, str] = {
    Work.KERNEL: "kernel",
    Work.COPY_IN: "copy in",
    Work.COPY_OUT: "copy out",
    Work.MIGRATION: "migration",
}
_ENGINE_TRACKS = {SpanKind.WORK: "", SpanKind.ENGINE_HOLD: " lock", SpanKind.ENGINE_WAIT: " queue"}
_MOST_INVOCATIONS = 200_000
_CPUS, _ENGINES, _TASKS, _PTASKS = 1, 2, 3, 4  # the processes that Perfetto shows as groups


def _by(records: Records, column: str) -> dict[int, Records]:
    records = records.take(np.argsort(records[column], kind="stable"))
    keys, firsts = np.unique(records[column], return_index=True)
    return dict(zip(keys.tolist(), np.split(records, firsts)[1:], strict=True))


class _Export:
    """Each method yields JSON objects as text."""

    def __init__(self, trace: Trace, window: Window) -> None:
        self._trace, self._window = trace, window
        self._names = [json.dumps(task.name) for task in trace.tasks]
        self._engines = {engine.number: engine.name for engine in trace.platform.engines}
        self._last_track = _PTASKS  # a thread that had a process's number would be its main thread

    def _name_of(self, task: int) -> str:
        return self._names[task] if task < len(self._names) else "null"

    def _track(self, group: int, name: str) -> tuple[str, str]:
        """The keys that put an event on a new track, and the event that names it."""
        self._last_track += 1
        place = f'"pid":{group},"tid":{self._last_track}'
        return (
            place,
            f'{{"ph":"M",{place},"name":"thread_name","args":{json.dumps({"name": name})}}}',
        )

    def _label(self, kind: int, job: int, gpu: int, engine: int, work: int) -> str:
        """What a span is called on its task's track. None of it is users' text."""
        if kind == SpanKind.JOB:
            return f"job {job}"
        if kind == SpanKind.TOKEN_WAIT:
            return "token wait"
        if kind == SpanKind.TOKEN_HOLD:
            return f"token of GPU {gpu}"
        if kind == SpanKind.ENGINE_WAIT:
            return f"wait for {self._engines.get(engine, 'an engine')}"
        return _WORK_NAMES.get(work, "work")

    def _slices(self, place: str, spans: Records, by_task: bool) -> Iterator[str]:
        spans = spans.take(np.lexsort((spans["kind"], -spans["end_ns"], spans["start_ns"])))
        names = ("start_ns", "end_ns", "kind", "task", "job", "gpu", "engine", "work", "value")
        for start_ns, end_ns, kind, task, job, gpu, engine, work, value in zip(
            *(spans[name].tolist() for name in names), strict=True
        ):
            name = (
                self._names[task] if by_task else f'"{self._label(kind, job, gpu, engine, work)}"'
            )
            args = f'"job":{job}'
            if kind == SpanKind.WORK:
                args += f',"work":"{_WORK_NAMES.get(work, "work")}","gpu":{gpu},"bytes":{value}'
            start_ns = max(start_ns, 0)  # Perfetto drops what lies before time 0
            if end_ns > start_ns:
                times = f'"ts":{start_ns / 1e3:.3f},"dur":{(end_ns - start_ns) / 1e3:.3f}'
                yield f'{{"ph":"X",{place},{times},"name":{name},"args":{{{args}}}}}'

    def _lanes(self, group: int, name: str, spans: Records, by_task: bool) -> Iterator[str]:
        """Perfetto wants the slices of a track to nest, so those that overlap get a track each."""
        lanes = lanes_of(spans)
        for lane in range(int(lanes.max(initial=-1)) + 1):
            place, naming = self._track(group, f"{name} ({lane + 1})" if lane else name)
            yield naming
            yield from self._slices(place, select(spans, lanes == lane), by_task)

    def _instants(self, place: str, spans: Records, jobs: Records) -> Iterator[str]:
        def instant(time_ns: int, name: str, args: str) -> str:
            when = f'"ts":{max(time_ns, 0) / 1e3:.3f}'
            return f'{{"ph":"i","s":"t",{place},{when},"name":"{name}","args":{{{args}}}}}'

        for time_ns, kind, other, value in spans[["start_ns", "kind", "other", "value"]].tolist():
            if kind == SpanKind.PRIORITY:
                args = f'"task":{self._name_of(other)},"runs_as":{self._name_of(value)}'
                yield instant(time_ns, "priority", args)
            elif kind == SpanKind.DONATE:
                yield instant(time_ns, "donation", f'"donee":{self._name_of(other)}')
            else:
                yield instant(time_ns, "death", "")
        start_ns, end_ns = self._window.start_ns, self._window.end_ns
        missed = is_miss(jobs, self._trace.end_ns).tolist()
        times = jobs[["job", "release_ns", "deadline_ns"]].tolist()
        for (job, release_ns, deadline_ns), miss in zip(times, missed, strict=True):
            if deadline_ns != NO_TIME and release_ns >= start_ns:
                yield instant(release_ns, "release", f'"job":{job},"deadline_ns":{deadline_ns}')
            if miss and start_ns <= deadline_ns <= end_ns:
                yield instant(deadline_ns, "deadline missed", f'"job":{job}')

    def _cpus(self) -> Iterator[str]:
        for cpu, spans in _by(of_kind(self._window.spans, SpanKind.CPU), "cpu").items():
            yield from self._lanes(_CPUS, f"CPU {cpu}", spans, by_task=True)

    def _engine_tracks(self) -> Iterator[str]:
        by_engine = _by(of_kind(self._window.spans, *_ENGINE_TRACKS), "engine")
        for number, name in self._engines.items():
            for kind, suffix in _ENGINE_TRACKS.items() if number in by_engine else ():
                spans = of_kind(by_engine[number], kind)
                yield from self._lanes(_ENGINES, name + suffix, spans, by_task=True)

    def _tasks(self) -> Iterator[str]:
        spans_by_task, jobs_by_task = (
            _by(self._window.spans, "task"),
            _by(self._window.jobs, "task"),
        )
        for index, task in enumerate(self._trace.tasks):
            spans = spans_by_task.get(index, self._window.spans[:0])
            jobs = jobs_by_task.get(index, self._window.jobs[:0])
            place, naming = self._track(_TASKS, task.name)
            yield naming
            instants = of_kind(spans, SpanKind.PRIORITY, SpanKind.DONATE, SpanKind.DEATH)
            yield from self._instants(place, instants, jobs)
            nested = of_kind(spans, SpanKind.JOB, SpanKind.TOKEN_WAIT, SpanKind.TOKEN_HOLD)
            yield from self._slices(place, nested, by_task=False)
            on_engines = of_kind(spans, SpanKind.ENGINE_WAIT, SpanKind.WORK)
            yield from self._lanes(_TASKS, f"{task.name}: engines", on_engines, by_task=False)

    def _invocations(self) -> Records:
        """Those in the window, up to a limit, sorted by task and time."""
        window, parts, room = self._window, [], _MOST_INVOCATIONS
        for batch in self._trace.invocations():
            shown = (batch["finish_ns"] >= window.start_ns) & (batch["start_ns"] <= window.end_ns)
            parts.append(select(batch, shown & (batch["start_ns"] >= 0))[:room])
            if not (room := room - len(parts[-1])):
                break
        found = join(parts, INVOCATION)
        return found.take(np.lexsort((found["finish_ns"], found["start_ns"], found["task"])))

    def _ptasks(self) -> Iterator[str]:
        """Invocations that shared an engine's hold are one slice."""
        names = [f"{graph.name}/{name}" for graph in self._trace.graphs for name in graph.ptasks]
        for task, own in _by(self._invocations(), "task").items():
            place, naming = self._track(_PTASKS, self._trace.tasks[task].name)
            yield naming
            rows = own[["start_ns", "finish_ns", "ptask", "number"]].tolist()
            for (start_ns, finish_ns), hold in groupby(rows, key=itemgetter(0, 1)):
                shared = [(names[ptask], number) for _, _, ptask, number in hold]
                name = shared[0][0] + (f" and {len(shared) - 1} more" if shared[1:] else "")
                args = json.dumps({"invocations": ", ".join(f"{n} {i}" for n, i in shared)})
                times = f'"ts":{start_ns / 1e3:.3f},"dur":{(finish_ns - start_ns) / 1e3:.3f}'
                yield f'{{"ph":"X",{place},{times},"name":{json.dumps(name)},"args":{args}}}'

    def events(self) -> Iterator[str]:
        platform, window = self._trace.platform, self._window
        part = ""
        if window.narrowed:
            part = f", only {show_time(window.start_ns)} to {show_time(window.end_ns)}"
        groups = {
            _CPUS: "CPUs" if platform.sees_context_switches else "CPUs (inferred)",
            _ENGINES: f"Engines ({platform.hardware})",
            _TASKS: f"Tasks ({platform.backend}, {platform.arbitration}{part})",
        }
        if self._trace.graphs:
            groups[_PTASKS] = "Ptasks, by the task that ran them"
        for group, name in groups.items():
            yield json.dumps(
                {"ph": "M", "pid": group, "name": "process_name", "args": {"name": name}}
            )
        yield from self._cpus()
        yield from self._engine_tracks()
        yield from self._tasks()
        yield from self._ptasks()


def write_perfetto(file: BinaryIO, trace: Trace, window: Window) -> None:
    about = {
        "backend": trace.platform.backend,
        "device": trace.platform.device,
        "hardware": trace.platform.hardware,
        "whole_run": not window.narrowed,
        "start_ns": window.start_ns,
        "end_ns": window.end_ns,
    }
    events = _Export(trace, window).events()
    with gzip.GzipFile("", "wb", compresslevel=3, fileobj=file, mtime=0) as packed:
        packed.write(b'{"traceEvents":[\n' + next(events).encode())
        while batch := list(islice(events, 8192)):
            packed.write(",\n".join(["", *batch]).encode())
        packed.write(f'\n],"displayTimeUnit":"ns","metadata":{json.dumps(about)}}}\n'.encode())
