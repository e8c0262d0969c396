# SPDX-License-Identifier: MIT
"""Quick lower bounds on the load of a large spreadsheet, and on the size of its task set.

The rows must be sound. What is spelt oddly counts for nothing.
"""

from collections import Counter
from collections.abc import Sequence
from functools import lru_cache

from rtgpu_analysis import units
from rtgpu_analysis.errors import InputError
from rtgpu_analysis.importers.cells import CellReader, Column, kernel_places
from rtgpu_analysis.taskset.sampling import TO_FORM

_ITEM_BYTES = len('"", ')
_AFTER_ROUNDING = 0.999  # to nanoseconds, which takes less than this leaves out


@lru_cache(maxsize=2**16)
def _written_bytes(form: bytes, unit: str) -> int:
    """Unless a time is rounded or has an exponent, that depends only on where its zeros are."""
    text = form.decode()
    try:
        time_ns = units.parse_time(text if text.endswith("s") else text + unit)
    except InputError:
        return 0
    is_exact = "e" not in text.lower() and str(time_ns).replace("0", "") == "1" * text.count("1")
    return time_ns and _ITEM_BYTES + len(units.format_time(time_ns) if is_exact else "1s")


def _total_ns(times: str, unit: str) -> float:
    with_unit = times.count("s")
    for spelling, exponent in units.EXPONENTS.items() if with_unit else ():
        times = times.replace(spelling, exponent)
    numbers = times.split()
    try:
        total = sum(map(float, numbers))
    except ValueError:
        return 0
    if with_unit:
        return total if with_unit == len(numbers) else 0
    return total * units.parse_time(f"1{unit}")


class Scales:
    def __init__(self, columns: Sequence[Column], reader: CellReader) -> None:
        self._reader = reader
        self._kernel_places = kernel_places(columns)
        self._commands = [place for place, column in enumerate(columns) if column.key == "command"]
        self.written_bytes = 0  # of the rows so far

    def weigh(self, cells: Sequence[str]) -> int:
        """The nanoseconds of a row's kernels. There must be a cell for each column."""
        total_ns = 0.0
        for own_unit, places in self._kernel_places.items():
            unit = own_unit or self._reader.time_unit or "ns"
            times = self._reader.spaced_kernels(map(cells.__getitem__, places))
            for spelling in units.EXPONENTS if "s" in times else ():
                times = times.replace(" " + spelling, spelling)
            if more_ns := _total_ns(times, unit):
                total_ns += more_ns
                forms = Counter(times.encode().translate(TO_FORM).split())
                self.written_bytes += sum(n * _written_bytes(f, unit) for f, n in forms.items())
        for words in map(cells.__getitem__, self._commands):
            if not any(mark in words for mark in "\"'\\"):
                split = words.encode().split()[1:]
                self.written_bytes += sum(map(len, split)) + _ITEM_BYTES * len(split)
        return int(min(total_ns * _AFTER_ROUNDING, units.LARGEST))
