# SPDX-License-Identifier: MIT
"""Large files are read in bulk. That must give what reading them item by item gives."""

import contextlib
import sys
import tomllib
from unittest import mock

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from rtgpu_analysis import units
from rtgpu_analysis.errors import InputError
from rtgpu_analysis.importers import import_text
from rtgpu_analysis.importers.cells import CellReader, Column
from rtgpu_analysis.taskset import bulk, parse_taskset

SEEDED = settings(max_examples=300, derandomize=True, deadline=None, database=None)
TIMES = st.builds(
    "{}{}{}".format,
    st.integers(0, 2000) | st.integers(0, 2 * 10**9),
    st.just("") | st.integers(0, 2 * 10**6).map(".{}".format),
    st.sampled_from(["ns", "us", " µs", "ms", " s"]),
)
TOML_LINES = [
    *("", " \t", "# remark", "# \x01", "[[task]]", "[[graph.task]]", "[task.kernels]", "]"),
    *('kernels = ["1ms", "2 µs"]', 'kernels=[\n"1ms",\n\n"3s",\n]', "kernels = [,]"),
    *('kernels = ["1ms",,]', 'kernels = ["a\\/"]', "kernels = [null]", 'kernels = ["\x7f"]'),
    *('kernels = ["\t", "]"]', 'kernels = ["1ms", # why\n"2ms"]', '# kernels = ["1ms"]'),
    *('a = { kernels = ["1ms"] }', "b = 'kernels = [\"1ms\"]'", 'more_kernels = ["1ms"]'),
    *('c = """\n\n# kept\n"""', "d = '''\nkernels = [\"1ms\"]\n'''", "e = [", 'kernels = "x"'),
]


def outcome(read, *arguments):
    try:
        return read(*arguments)
    except (InputError, tomllib.TOMLDecodeError) as error:
        return str(error)


@SEEDED
@given(st.lists(st.sampled_from(TOML_LINES), max_size=5).map("\n".join))
def test_abridged_toml_gives_the_same_tables_or_the_same_error(text):
    with mock.patch.object(bulk, "_LARGE", 0):
        assert outcome(bulk.loads, text) == outcome(tomllib.loads, text)


@SEEDED
@given(st.lists(TIMES | st.sampled_from(["0s", "1.5ns", "1000.5ns", "1s\n1s", "1"]), max_size=3))
def test_times_in_bulk_are_exact_or_are_left_to_the_full_parser(texts):
    if (found := units.parse_plain_times(texts)) is not None:
        assert found == [*map(units.parse_time, texts)]
        assert all(found)


@SEEDED
@given(
    st.lists(st.sampled_from(["2", "0", "1.500", "1,500", "0,5", "2.5", "3ms", "1,5 us"])),
    st.sampled_from(["+", " + ", ";", "; ", "|", ", ", ",", " "]),
    st.builds(CellReader, st.sampled_from(",;"), st.sampled_from([None, ",", "."]), st.none()),
    st.sampled_from(["", "us"]),
)
def test_a_cell_in_bulk_gives_the_same_kernels(times, joint, reader, unit):
    arguments = Column("kernels", "kernels", unit), joint.join(times)
    found = outcome(reader.value, *arguments)
    with mock.patch.object(CellReader, "_plain_kernels", return_value=None):
        assert found == outcome(reader.value, *arguments)


@contextlib.contextmanager
def lines_of_python_under(limit):
    """Unlike a time, their count is the same on a busy machine."""
    count, before = 0, sys.gettrace()

    def trace(*_):
        nonlocal count
        count += 1
        return trace

    sys.settrace(trace)
    try:
        yield
    finally:
        sys.settrace(before)
    assert count < limit


def kernel_times(task):
    return [f"{task + 1}.{kernel:03}us" for kernel in range(1000)]


@pytest.mark.parametrize("last", ["0ms", "-1ms", "9999999999h"])
def test_a_mistake_at_the_end_is_found_without_a_step_for_each_kernel_or_empty_line(last):
    toml = "".join(
        f'[[task]]\nname = "t{n}"\nperiod = "1s"\nkernels = {kernel_times(n)}\n'.replace("'", '"')
        for n in range(100)
    )
    toml += "\n# idle\n" * 50_000 + f'[[task]]\nname = "z"\nkernels = ["1ms", "{last}"]\n'
    table = "".join(f"t{n},1s,{'+'.join(kernel_times(n))}\n" for n in range(100))
    table = "name,period,kernels\n" + table + ',"",\n\n' * 50_000 + f"z,1s,1ms+{last}\n"
    for read, text, line in ((parse_taskset, toml, 100_403), (import_text, table, 100_102)):
        with (
            lines_of_python_under(200_000),
            pytest.raises(InputError, match=f"in:{line}: .*{last}"),
        ):
            read(text, name="in")
