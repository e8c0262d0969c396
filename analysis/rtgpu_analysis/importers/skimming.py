# SPDX-License-Identifier: MIT
"""Shortens the rows of a large spreadsheet to what is likely to show their mistakes."""

import re
from collections import defaultdict
from collections.abc import Sequence

from rtgpu_analysis.importers.cells import Column, kernel_places
from rtgpu_analysis.taskset.model import MAX_KERNELS
from rtgpu_analysis.taskset.sampling import Sampler

_BREAKS = ("+", ";", "|", "\n", ", ")
_SPACE_BETWEEN = re.compile(r" (?=[0-9.])")
_SEVERAL = re.compile(r"[+;|\n]| [0-9.]|s,")
_LONG_CELL = 64


class Skimmer:
    def __init__(self, columns: Sequence[Column]) -> None:
        # Apart, because a cell may be zero and an item of a list may not.
        self._cells: defaultdict[str, Sampler] = defaultdict(Sampler)
        self._items: defaultdict[str, Sampler] = defaultdict(Sampler)
        self._kernel_places = kernel_places(columns)
        self._word_places = [p for p, c in enumerate(columns) if c.key in ("command", "env")]

    def shortened(self, cells: Sequence[str]) -> list[str]:
        """There must be a cell for each column."""
        result = [*cells]
        for unit, places in self._kernel_places.items():
            given = [*map(result.__getitem__, places)]
            if _SEVERAL.search("\0".join(given)):
                lists = "+".join(filter(_SEVERAL.search, given))
                given = [cell for cell in given if not _SEVERAL.search(cell)]
                kept = [self._kernels(lists, self._items[unit])]
            else:
                kept = []
            kept += self._cells[unit].samples(given)
            for place, cell in zip(places, kept + [""] * len(places), strict=False):
                result[place] = cell
        for place in self._word_places:
            if len(result[place]) >= _LONG_CELL:
                result[place] = "A=1"  # will do as either; splitting words takes 0.6 s per MiB
        return result

    def _kernels(self, cell: str, sampler: Sampler) -> str:
        cell = cell.replace("e+", "e").replace("E+", "E")
        joint = next((each for each in _BREAKS if each in cell), " " if " " in cell else ",")
        has_units = joint == " " and cell.lower() != cell.upper()
        times = _SPACE_BETWEEN.split(cell) if has_units else cell.split(joint)
        if len(times) > MAX_KERNELS:
            return cell
        return joint.join([times[0], *sampler.samples(times)])
