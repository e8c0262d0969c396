# SPDX-License-Identifier: MIT
"""Walks a directed graph whose vertices are numbered from 0."""

import graphlib
from collections.abc import Iterable, Sequence


class CycleError(Exception):
    def __init__(self, vertices: Sequence[int]) -> None:
        self.vertices = vertices  # along the edges, and the first again


def starts(count: int, edges: Iterable[tuple[int, int]], lengths: Sequence[int]) -> list[int]:
    """For each vertex, the longest path that leads up to it. Raises CycleError."""
    before: dict[int, list[int]] = {vertex: [] for vertex in range(count)}
    for source, to in edges:
        before[to].append(source)
    found = [0] * count
    try:
        for vertex in graphlib.TopologicalSorter(before).static_order():
            found[vertex] = max((found[each] + lengths[each] for each in before[vertex]), default=0)
    except graphlib.CycleError as error:
        raise CycleError(error.args[1]) from None
    return found


def depths(count: int, edges: Iterable[tuple[int, int]]) -> list[int]:
    """As starts(), in vertices."""
    return starts(count, edges, [1] * count)
