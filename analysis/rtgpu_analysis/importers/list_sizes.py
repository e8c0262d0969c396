# SPDX-License-Identifier: MIT
"""The bytes that lists will take in a task-set file. To spell out its kernels may take a second."""

from collections.abc import Mapping, Sequence

from rtgpu_analysis import units
from rtgpu_analysis.bulk_times import formatted_length
from rtgpu_analysis.taskset.writer import toml_value


class ListSizes:
    def __init__(self) -> None:
        self.estimate = 0
        self._known = 0
        self._unmeasured: list[Sequence[int]] = []

    def add(self, kernels_ns: Sequence[int], others: Mapping[str, object]) -> None:
        size = sum(len(f"{key} = {toml_value(value)}\n".encode()) for key, value in others.items())
        if kernels_ns:
            size += len("kernels = \n") + len('"", ') * len(kernels_ns)
            self.estimate += len(units.format_time(kernels_ns[-1])) * len(kernels_ns)
            self._unmeasured.append(kernels_ns)
        self._known += size
        self.estimate += size

    def exact(self) -> int:
        self._known += sum(map(formatted_length, self._unmeasured))
        self._unmeasured.clear()
        self.estimate = self._known
        return self._known
