# SPDX-License-Identifier: MIT
"""Lays a graph out in columns, left to right. A large one's ptasks are merged into few boxes."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import pairwise
from statistics import fmean

from rtgpu_analysis.topological import depths
from rtgpu_analysis.trace.model import Graph

_MOST_COLUMNS = 9
_MOST_ROWS = 14
_SWEEPS = 4


@dataclass(eq=False)
class Cell:
    """A box, or without ptasks a gap through which arrows cross its column."""

    column: int
    ptasks: list[int] = field(default_factory=list)
    row: float = 0  # from the middle


@dataclass(frozen=True)
class Arrow:
    cells: Sequence[Cell]
    channels: int


@dataclass(frozen=True)
class Layout:
    columns: Sequence[Sequence[Cell]]
    arrows: Sequence[Arrow]
    is_merged: bool


def _number_rows(column: Sequence[Cell]) -> None:
    for row, cell in enumerate(column):
        cell.row = row - (len(column) - 1) / 2


def _untangle(columns: Sequence[list[Cell]], arrows: Sequence[Arrow]) -> None:
    """Sorts each column by the mean row of its cells' neighbours, from one side, then the other."""
    sides: list[dict[Cell, list[Cell]]] = [defaultdict(list), defaultdict(list)]
    for left, right in (pair for arrow in arrows for pair in pairwise(arrow.cells)):
        sides[0][left].append(right)
        sides[1][right].append(left)
    for column in columns:
        _number_rows(column)
    for sweep in range(_SWEEPS):
        near = sides[sweep % 2]
        for column in columns if sweep % 2 else reversed(columns):
            rows = {cell: fmean(each.row for each in near[cell] or [cell]) for cell in column}
            column.sort(key=rows.__getitem__)
            _number_rows(column)


def _arranged(graph: Graph, keys: Sequence[tuple[int, int]], *, is_merged: bool) -> Layout:
    """Ptasks of one key share a box. A key begins with the column."""
    boxes = {key: Cell(key[0]) for key in keys}
    for ptask, key in enumerate(keys):
        boxes[key].ptasks.append(ptask)
    gaps: dict[tuple[Cell, int], Cell] = {}
    arrows = []
    joined = Counter((boxes[keys[source]], boxes[keys[to]]) for source, to in graph.channels)
    for (source, to), channels in joined.items():
        if source.column < to.column:
            crossed = range(source.column + 1, to.column)
            between = [gaps.setdefault((source, column), Cell(column)) for column in crossed]
            arrows.append(Arrow([source, *between, to], channels))
    columns: list[list[Cell]] = [[] for _ in range(max(keys)[0] + 1)]
    for cell in (*boxes.values(), *gaps.values()):
        columns[cell.column].append(cell)
    _untangle(columns, arrows)
    return Layout(columns, arrows, is_merged)


def lay_out(graph: Graph) -> Layout:
    levels = depths(len(graph.ptasks), graph.channels)
    count = max(levels) + 1
    if count <= _MOST_COLUMNS and max(Counter(levels).values()) <= _MOST_ROWS:
        whole = _arranged(graph, [(d, ptask) for ptask, d in enumerate(levels)], is_merged=False)
        if max(map(len, whole.columns)) <= _MOST_ROWS:
            return whole
    columns = min(count, _MOST_COLUMNS)
    keys = [(d * columns // count, int(gpu)) for d, gpu in zip(levels, graph.on_gpu, strict=True)]
    return _arranged(graph, keys, is_merged=True)
