# SPDX-License-Identifier: MIT
"""Decides which CPUs, GPUs and tasks a picture of the schedule has rows for."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from rtgpu_analysis.results.statistics import RunStatistics, WorstJob
from rtgpu_analysis.trace.model import Records, select
from rtgpu_analysis.trace.spans import SpanKind, of_kind
from rtgpu_analysis.trace.window import Window, left_at_ns

_MOST_CPUS = 12
_MOST_GPUS = 4
_MOST_TASKS = 20


@dataclass(frozen=True)
class Shown:
    cpus: Sequence[int]
    gpus: Sequence[int]
    tasks: Sequence[int]


def _first(preferred: Iterable[int], among: Sequence[int], most: int) -> list[int]:
    """Up to `most` of `among`, in their own order."""
    allowed = set(among)
    chosen = set([n for n in dict.fromkeys((*preferred, *among)) if n in allowed][:most])
    return [n for n in among if n in chosen]


def _busiest(spans: Records, column: str) -> list[int]:
    busy_ns = np.bincount(spans[column], spans["end_ns"].astype(float) - spans["start_ns"] + 1)
    return [int(n) for n in np.argsort(-busy_ns, kind="stable")[: np.count_nonzero(busy_ns)]]


def all_resources(run: RunStatistics) -> Shown:
    cpus = dict.fromkeys(cpu for cluster in run.platform.clusters for cpu in cluster)
    return Shown(list(cpus), range(run.platform.gpus), ())


def nearest(run: RunStatistics, window: Window, focus: WorstJob | None) -> Shown:
    """All, if there are few. Else those that the job in focus used, then the busiest."""
    spans = window.spans
    own = select(spans, spans["task"] == (focus.task if focus else -1))
    everything = all_resources(run)

    def most_used(kind: SpanKind, column: str) -> list[int]:
        return [*_busiest(of_kind(own, kind), column), *_busiest(of_kind(spans, kind), column)]

    cpus = _first(most_used(SpanKind.CPU, "cpu"), everything.cpus, _MOST_CPUS)
    gpus = _first(most_used(SpanKind.WORK, "gpu"), everything.gpus, _MOST_GPUS)
    work = of_kind(spans, SpanKind.WORK)
    preferred = [focus.task] if focus else []
    for places in (of_kind(own, SpanKind.WORK)["gpu"], gpus):
        preferred += _busiest(select(work, np.isin(work["gpu"], places)), "task")
    waiting = window.jobs["task"][left_at_ns(window.jobs, window.run_end_ns) >= window.start_ns]
    pending = np.unique(np.concatenate((waiting, spans["task"]))).tolist()
    return Shown(cpus, gpus, _first(preferred, pending, _MOST_TASKS))
