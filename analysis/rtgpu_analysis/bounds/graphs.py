# SPDX-License-Identifier: MIT
"""A graph's end-to-end bound, from those of its ptasks. docs/ptask-real-time.md derives it."""

from collections.abc import Sequence

from rtgpu_analysis.bounds.model import GraphBounds
from rtgpu_analysis.bounds.verdict import show_bound
from rtgpu_analysis.taskset import Graph
from rtgpu_analysis.taskset.graph import channels_of
from rtgpu_analysis.topological import starts
from rtgpu_analysis.units import show_time


class _Schedule:
    """By when each ptask's job is released and finished, from the release of its frame."""

    def __init__(self, graph: Graph, responses_ns: Sequence[int]) -> None:
        self._graph, self._channels = graph, channels_of(graph)
        self._releases_ns = starts(len(graph.ptasks), self._channels, responses_ns)
        self.finishes_ns = [sum(pair) for pair in zip(self._releases_ns, responses_ns, strict=True)]

    def critical_path(self) -> tuple[str, ...]:
        latest = {
            to: source
            for source, to in self._channels
            if self.finishes_ns[source] == self._releases_ns[to]
        }
        path = [self.finishes_ns.index(max(self.finishes_ns))]
        while path[-1] in latest:
            path.append(latest[path[-1]])
        return tuple(self._graph.ptasks[place].name for place in reversed(path))

    def capacities(self) -> dict[tuple[int, int], int]:
        """A channel must have room for a datablock when its producer's next job is due."""
        period_ns, needed = self._graph.period_ns, {}
        for source, to in self._channels:
            room_ns = self._releases_ns[source] + period_ns
            needed[source, to] = max(-((room_ns - self.finishes_ns[to]) // period_ns), 1)
        return needed


def bound_graph(graph: Graph, responses_ns: Sequence[int | None]) -> GraphBounds:
    """`responses_ns` are its ptasks' bounds as sporadic tasks, in the graph's order."""
    response_ns = needed = reason = None
    path: tuple[str, ...] = ()
    if None in responses_ns:
        reason = f"its ptask {graph.ptasks[responses_ns.index(None)].name!r} has no bound"
    else:
        schedule = _Schedule(graph, [time_ns or 0 for time_ns in responses_ns])
        capacities = schedule.capacities()
        needed = max(capacities.values(), default=1)
        if needed > graph.capacity:
            source, to = (
                graph.ptasks[end].name for end in max(capacities, key=capacities.__getitem__)
            )
            reason = (
                f"the channel from {source!r} to {to!r} can fill up and hold frames back; set "
                f"capacity = {needed}"
            )
        else:
            response_ns, path = max(schedule.finishes_ns), schedule.critical_path()
            late_ns, allowed_ns = response_ns - graph.deadline_ns, graph.max_tardiness_ns
            if allowed_ns is not None and late_ns > allowed_ns:
                reason = (
                    f"a frame can be {show_bound(late_ns)} late, and its max_tardiness is "
                    f"{show_time(allowed_ns)}; shorten the path {' -> '.join(path)}"
                )
    return GraphBounds(
        name=graph.name,
        deadline_ns=graph.deadline_ns,
        response_ns=response_ns,
        critical_path=path,
        capacity=graph.capacity,
        needed_capacity=needed,
        reason=reason and f"graph {graph.name!r}: {reason}",
    )
