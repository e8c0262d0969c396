# SPDX-License-Identifier: MIT
"""Puts a trace's graphs together from their blocks."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from rtgpu_analysis.topological import CycleError, depths
from rtgpu_analysis.trace import layout
from rtgpu_analysis.trace.model import Graph, Records, Task, join
from rtgpu_analysis.trace.platform import text_of


@dataclass
class Outline:
    record: np.void
    ptasks: list[Records] = field(default_factory=list)
    channels: list[Records] = field(default_factory=list)


def _is_sound(record: np.void, count: int, channels: Sequence[tuple[int, int]]) -> bool:
    if not count or (count, len(channels)) != (record["ptasks"], record["channels"]):
        return False
    if any(max(ends) >= count for ends in channels):
        return False
    try:
        depths(count, channels)
    except CycleError:
        return False
    return True


def graphs_of(outlines: Sequence[Outline], tasks: Sequence[Task]) -> Iterator[Graph]:
    """Leaves out those that are damaged. A name that recurs is numbered, as a task's is."""
    places = {task.name: place for place, task in enumerate(tasks)}
    seen = Counter[str]()
    for outline in outlines:
        record, ptasks = outline.record, join(outline.ptasks, layout.PTASK)
        channels = tuple(join(outline.channels, layout.CHANNEL).tolist())
        if not _is_sound(record, len(ptasks), channels):
            continue
        name, names = text_of(record["name"]), tuple(map(text_of, ptasks["name"]))
        seen[name] += 1
        number = f" ({seen[name]})" if seen[name] > 1 else ""
        found = [places.get(f"{name}/{ptask}{number}") for ptask in names]
        own = tuple(place for place in found if place is not None)
        is_periodic = bool(record["period_ns"]) and len(own) == len(names)
        yield Graph(
            name=name + number,
            first_label=int(record["first_label"]),
            ptasks=names,
            on_gpu=tuple((ptasks["on_gpu"] != 0).tolist()),
            channels=channels,
            tasks=own if is_periodic else (),
            deadline_ns=int(record["deadline_ns"] or record["period_ns"]) if is_periodic else None,
        )


def as_invoked(graphs: Sequence[Graph], invocations: Iterable[Records]) -> Iterator[Graph]:
    """Graphs of one name start their tasks in any order; only invocations tell them apart."""
    ran: dict[int, int] = {}
    for batch in invocations:
        ptasks, firsts = np.unique(batch["ptask"], return_index=True)
        ran.update(zip(ptasks.tolist(), batch["task"][firsts].tolist(), strict=True))
    first = 0
    for graph in graphs:
        tasks = tuple(ran.get(ptask, task) for ptask, task in enumerate(graph.tasks, first))
        yield replace(graph, tasks=tasks)
        first += len(graph.ptasks)
