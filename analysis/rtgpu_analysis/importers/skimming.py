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
        self._word_places = [p for p, c in enumerate(columns) if c.key in ("command", "env")]

    def shortened(self, cells: Sequence[str]) -> list[str]:
        result = [*cells, *[""] * (len(self.columns) - len(cells))]
        for unit, places in self._kernel_places.items():
            sampler, given = self._samplers[unit], [*map(result.__getitem__, places)]
            short = [cell for cell in given if len(cell) < _LONG_CELL]
            kept = {cell: cell for cell in sampler.extremes(short)}
            if len(short) < len(given):
                kept |= {c: self._kernels(c, sampler) for c in given if len(c) >= _LONG_CELL}
            for place, cell in zip(places, given, strict=True):
                result[place] = kept.pop(cell, "")
        for place in self._word_places:
            if len(result[place]) >= _LONG_CELL:
                result[place] = "A=1"  # will do as either; splitting words takes 0.6 s per MiB
        return result

    def _kernels(self, cell: str, sampler: Sampler) -> str:
        cell = cell.replace("e+", "e").replace("E+", "E")
        joint = next((each for each in _BREAKS if each in cell), " " if " " in cell else ",")
        times = _SPACE_BETWEEN.split(cell) if joint == " " else cell.split(joint)
        if len(times) > MAX_KERNELS:
            return cell
        samples = [times[0], *sampler.extremes(times)]
        if joint in _SURE_BREAKS and " " not in cell:
            self.least_written_bytes += len('"1s", ') * (len(times) - times.count(""))
        return joint.join(samples)
