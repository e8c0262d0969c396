# SPDX-License-Identifier: MIT
"""An experiment's results. Its CSV file holds all of them, so its plot can be drawn from that."""

import csv
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from rtgpu_analysis.errors import InputError

_NUMBERS = ("bytes", "samples", "mean_ns", "max_ns")
_MOST = 2**63


@dataclass(frozen=True)
class Point:
    labels: dict[str, str]  # by column
    size_bytes: int
    samples: int
    mean_ns: int
    max_ns: int

    @classmethod
    def parse(cls, labels: Sequence[str], cells: Sequence[str]) -> Self:
        """Raises ValueError."""
        numbers = [int(cell) for cell in cells[len(labels) :]]
        if len(numbers) != len(_NUMBERS) or not all(0 < number < _MOST for number in numbers):
            raise ValueError(cells)
        return cls(dict(zip(labels, cells, strict=False)), *numbers)

    def cells(self) -> list[str | int]:
        return [*self.labels.values(), self.size_bytes, self.samples, self.mean_ns, self.max_ns]


@dataclass(frozen=True)
class Results:
    points: Sequence[Point]
    origin: str

    def where(self, **labels: str) -> list[Point]:
        """In order of size."""
        found = (point for point in self.points if labels.items() <= point.labels.items())
        return sorted(found, key=lambda point: point.size_bytes)

    def values(self, label: str) -> list[str]:
        return [*dict.fromkeys(point.labels[label] for point in self.points)]

    def sizes(self) -> list[int]:
        return sorted({point.size_bytes for point in self.points})


def columns_of(labels: Sequence[str]) -> list[str]:
    return [*labels, *_NUMBERS]


def read_results(path: Path, labels: Sequence[str]) -> Results:
    if not path.is_file():
        raise InputError(f"{path}: there is no such file; run the experiment without --redraw")
    heading = [*columns_of(labels), "origin"]
    points, origin = [], ""
    with path.open(newline="", encoding="utf-8-sig", errors="replace") as file:
        reader = csv.reader(file)
        try:
            if next(reader, None) != heading:
                raise InputError(f"{path}:1: expected the columns {','.join(heading)}")
            for row in filter(None, reader):
                points.append(Point.parse(labels, row[:-1]))
                if not row[-1] or origin not in ("", row[-1]):
                    raise InputError(
                        f"{path}:{reader.line_num}: every row must name the same origin; run the "
                        "experiment again"
                    )
                if points[-1].labels.get("direction", "in") not in ("in", "out"):
                    raise InputError(
                        f"{path}:{reader.line_num}: the direction must be 'in' or 'out'"
                    )
                origin = row[-1]
        except (ValueError, csv.Error):
            raise InputError(
                f"{path}:{reader.line_num}: expected {len(heading)} cells, with whole and positive "
                f"{', '.join(_NUMBERS)}; run the experiment again"
            ) from None
    if not points:
        raise InputError(f"{path}: it holds no measurements; run the experiment again")
    return Results(points, origin)
