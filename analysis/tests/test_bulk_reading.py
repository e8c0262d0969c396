# SPDX-License-Identifier: MIT
"""Times and words are read, measured and written in bulk. That must give what one by one gives."""

import re
import shlex
import tomllib
from itertools import takewhile

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from rtgpu_analysis import bulk_times, units
from rtgpu_analysis.errors import InputError, RunError
from rtgpu_analysis.importers import ImportOptions, draft, import_text, words
from rtgpu_analysis.importers.cells import CellReader, Column
from rtgpu_analysis.importers.kernel_cells import KernelReader
from rtgpu_analysis.taskset import values
from rtgpu_analysis.taskset.writer import toml_value

SEEDED = settings(max_examples=300, derandomize=True, deadline=None, database=None)
NUMBERS = st.builds(
    "{}{}{}".format,
    st.integers(0, 2000) | st.integers(0, 3 * 10**9) | st.sampled_from(["00", "1_000", "-1", "+1"]),
    st.just("") | st.builds("{}{}".format, st.sampled_from(".,"), st.integers(0, 10**18)),
    st.sampled_from(["", "", "e3", "E-03", "e+1"]),
)
UNITS = st.sampled_from(["ns", "us", " µs", "MS", "\u00a0msec", " seconds", "minute", "h", "", "e"])
TIMES = st.builds("{}{}".format, NUMBERS, UNITS)
CELLS = st.sampled_from(
    [
        *(
            "",
            "-",
            "n/a",
            "0",
            "0 ms",
            "2",
            "0,5",
            "1.500",
            "1e+3",
            "-1",
            "1 500",
            "[\x1c]",
            '="2+3"',
            "'4",
        ),
        *("2 + 3", "1 ms 2 msec", "1ms,2ms", "[1, 2.5]", "2+3;4|5\n6", "1+0", "1.500.000+0.500"),
    ]
)


def or_none(read, *arguments):
    try:
        return [*read(*arguments)]
    except InputError:
        return None


@SEEDED
@given(st.lists(TIMES | st.sampled_from(["1s\n1s", "\ud800", "\uff15ms", "\t"]), max_size=4))
@example(["1000.5ns", "1001.5ns", "1.0005us", "1.00050000000000000001us", "0.9999999999999999h"])
@example(["999.5ns", "1s", "999.9999ns", ".05 SEC", "5.e2ns", "1e-999s", "0e999s", "1e999ns"])
@example(["0,500ms", "1,500ms", "1 500,5 ms", " " * 70 + "1ms", "\x011s"])
@example(["2305843009.213693952001s", "2305843009.213693952s", "2305843009.2136939516s"])
@example([f"{'9' * digits}e-55h" for digits in range(50, 70)])
def test_times_in_bulk_are_those_of_the_full_parser(texts):
    expected = [sum(or_none(map, units.parse_time, [text]) or ()) for text in texts]
    parser, sound = bulk_times.TimeParser(), [*takewhile(bool, expected)]
    assert [time for text in texts for time in parser.parse(text)] == expected
    found = parser.parse("\0".join(texts))
    assert [*takewhile(bool, found)] == sound
    assert all(time in (0, right) for time, right in zip(found, expected, strict=True))


def test_no_shape_after_a_wrong_one_is_read():
    asked = []
    parser = bulk_times.TimeParser(lambda shape: asked.append(shape) or shape)
    assert [*parser.parse("2s\0x\0y\0" + "3s")] == [2 * 10**9, 0, 0, 3 * 10**9]
    assert asked == ["1s", "x"]


@pytest.mark.parametrize("odd", [["1s\0" + "2s"], [" "], ["", "1s\0" + "2s"], ["0s"], [5]])
def test_one_wrong_kernel_among_many_is_named(odd):
    assert values.kernels(["1s"] * 50) == (10**9,) * 50
    with pytest.raises(InputError, match=re.escape(repr(odd[0]))):
        values.kernels(["1s"] * 50 + odd)


def test_many_kernels_without_the_library_give_the_cure(monkeypatch, tmp_path):
    monkeypatch.setenv("RTGPU_PREFIX", str(tmp_path))
    bulk_times._library.cache_clear()
    assert values.kernels(["1s", "2s"]) == (10**9, 2 * 10**9)
    with pytest.raises(RunError, match=r"librtgpu-times\.so.*run make"):
        values.kernels(["1s"] * 50)


@pytest.mark.parametrize(
    ("cell", "period_ns"), [("0.500", 1_500_000), ("'0.500", 1_500_000), ("0,500", 1_500_000_000)]
)
def test_a_leading_zero_proves_the_decimal_mark(cell, period_ns):
    text = f"name;period (ms);kernels (ms)\na;1.500;{cell}"
    assert import_text(text).taskset.tasks[0].period_ns == period_ns


@SEEDED
@given(
    st.lists(st.builds(lambda n, zeros: n * 10**zeros, st.integers(0, 10**6), st.integers(0, 12)))
)
def test_the_length_of_times_is_known_without_spelling_them(times_ns):
    assert bulk_times.formatted_length(times_ns) == len("".join(map(units.format_time, times_ns)))


@SEEDED
@given(
    st.lists(st.tuples(st.sampled_from(["", "us", "ms"]), CELLS), max_size=4),
    st.builds(CellReader, st.sampled_from(",;"), st.sampled_from([None, ",", "."]), st.none()),
)
def test_a_row_in_bulk_has_the_kernels_of_its_cells_in_their_order(row, cells):
    columns = [Column("kernel", "kernels", unit) for unit, _ in row]
    reader, texts = KernelReader(columns, cells), [cell for _, cell in row]
    each, in_bulk = or_none(map, reader.read_cell, columns, texts), reader.read_row(texts)
    if each is None:
        assert in_bulk is None
    else:
        assert [*in_bulk] == [time for cell in each for time in cell]


def test_numbered_columns_give_their_kernels_in_the_order_of_the_numbers():
    text = "kernel 10 (ns),name,Kernel_2 (us),period,kernel 1 (ns),kernel 11\n5,a,3+4,1s,2"
    assert import_text(text).taskset.tasks[0].cost.kernels_ns == (2, 3000, 4000, 5)


@pytest.mark.parametrize("cell", ["0.25ms,0.5ms", "0.25, 0.5", "0.25ms\uff0c0.5ms"])
def test_the_first_of_kernels_with_commas_between_them_proves_the_mark(cell):
    (task,) = import_text(f"name;period (ms);kernels (ms)\na;1.500;{cell}").taskset.tasks
    assert (task.period_ns, task.cost.kernels_ns) == (1_500_000, (250_000, 500_000))


@pytest.mark.parametrize("unit", ["5ms", "e3ms", "kB"])
def test_a_unit_for_bare_times_may_not_change_their_numbers(unit):
    with pytest.raises(InputError, match="give ns, us, ms or s"):
        ImportOptions(time_unit=unit)
    with pytest.raises(InputError, match="is not a unit of time"):
        import_text(f"name,period,kernels ({unit})\na,1s,2")


@pytest.mark.parametrize("cell", ["1 500", "1 ,5", "1. 5"])
def test_a_space_that_may_be_inside_a_number_is_refused(cell):
    with pytest.raises(InputError, match="could be one time or two"):
        import_text(f"name;period;kernels (ms)\na;1s;{cell}", ImportOptions(decimal=","))


@settings(SEEDED, max_examples=1000)
@given(st.text("a \t\n\"'\\\u00a0", max_size=12))
def test_words_are_split_as_by_shlex(cell):
    try:
        expected = shlex.split(cell)
    except ValueError:
        expected = None
    assert or_none(words.split, cell) == expected


@SEEDED
@given(st.lists(st.text('a"\\\0\n\x7f\x85é')) | st.dictionaries(st.text("a=\0\t"), st.text('"\\u')))
def test_texts_in_bulk_read_back_equal(value):
    assert tomllib.loads(f"key = {toml_value(value)}")["key"] == value


def test_an_import_is_refused_for_its_size_exactly_when_it_would_pass_the_limit(monkeypatch):
    text = "name,period,cluster,command,env,kernels (us),remark\n"
    text += "é,1s,1,a 'b\tc' \\\\,A=é B=,1.2345 + 1e3 + 20 msec,x\nb,1s,,,,7,\nc,2s,,d,,,\n"
    size = len(import_text(text).text.encode())
    monkeypatch.setattr(draft, "MAX_FILE_BYTES", size)
    assert len(import_text(text).taskset.tasks) == 3
    monkeypatch.setattr(draft, "MAX_FILE_BYTES", size - 1)
    with pytest.raises(InputError, match="would pass 4 MiB"):
        import_text(text)


@pytest.mark.parametrize(("wrong", "line"), [("1.5", 3), ("22", 4), ("33", 7)])
def test_members_of_json_objects_that_are_taken_whole_keep_their_lines(wrong, line):
    text = '{"tasks": {"a": {"phases": {\n"p": {\n"run": 1.5,\n"sleep": 22\n},\n\n"q": {"run": 33}'
    with pytest.raises(InputError, match=f"text:{line}: .* is negative"):
        import_text(text.replace(wrong, f"-{wrong}") + "}}}}")
