# SPDX-License-Identifier: MIT
"""Shortens the rows of a large spreadsheet to what is likely to show their mistakes."""

import re
from collections import defaultdict
from collections.abc import Sequence

from rtgpu_analysis.importers.cells import Column
from rtgpu_analysis.taskset.model import MAX_KERNELS
from rtgpu_analysis.taskset.sampling import Sampler

_SURE_BREAKS = "+;|"
_BREAKS = (*_SURE_BREAKS, "\n", ", ")
_SPACE_BETWEEN = re.compile(r" (?=[0-9.])")
_LONG_CELL = 64


class Skimmer:
    def __init__(self, columns: Sequence[Column]) -> None:
        self.columns = columns
        self.least_written_bytes = 0  # that the kernels so far will take in a task set
        self._samplers: defaultdict[str, Sampler] = defaultdict(Sampler)
        self._kernel_places: defaultdict[str, list[int]] = defaultdict(list)  # by unit
        for place, column in enumerate(columns):
            if column.key == "kernels":
                self._kernel_places[column.unit].append(place)

    def shortened(self, cells: Sequence[str]) -> list[str]:
        result = [*cells]
        for unit, all_places in self._kernel_places.items():
            sampler = self._samplers[unit]
            places = [place for place in all_places if place < len(cells)]
            kept = {*sampler.unseen([cells[p] for p in places if len(cells[p]) < _LONG_CELL])}
            for place in places:
                if len(cells[place]) >= _LONG_CELL:
                    result[place] = self._kernels(cells[place], sampler)
                elif cells[place] not in kept:
                    result[place] = ""
        for place, (column, cell) in enumerate(zip(self.columns, cells, strict=False)):
            if column.key in ("command", "env") and len(cell) >= _LONG_CELL:
                result[place] = "A=1"  # will do as either; splitting words takes 0.6 s per MiB
        return result

    def _kernels(self, cell: str, sampler: Sampler) -> str:
        cell = cell.replace("e+", "e").replace("E+", "E")
        joint = next((each for each in _BREAKS if each in cell), " " if " " in cell else ",")
        times = _SPACE_BETWEEN.split(cell) if joint == " " else cell.split(joint)
        if len(times) > MAX_KERNELS:
            return cell
        samples = [times[0], *sampler.unseen(times)]
        if joint in _SURE_BREAKS and " " not in cell:
            self.least_written_bytes += len('"1s", ') * (len(times) - times.count(""))
        return joint.join(samples)
