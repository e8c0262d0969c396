# SPDX-License-Identifier: MIT
import contextlib

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from rtgpu_analysis import units
from rtgpu_analysis.errors import InputError


@pytest.mark.parametrize(
    "text",
    [
        *("50ms", "50 ms", " 50\u00a0ms ", "0.05s", "0,05 s", ".05sec", "5e-2s", "50 MS"),
        *("50000us", "50000\u00b5s", "50000 \u03bcs", "50_000us", "50 000 000 ns", "+50ms"),
    ],
)
def test_a_time_may_be_spelt_in_many_ways(text):
    assert units.parse_time(text) == 50_000_000


@pytest.mark.parametrize(
    ("text", "size"),
    [("2MB", 2 * 10**6), ("2 MiB", 2**21), ("6.5mib", 13 * 2**19), ("1KB", 1000), ("0", 0)],
)
def test_decimal_and_binary_sizes_differ(text, size):
    assert units.parse_size(text) == size


def test_no_digit_is_lost_to_floating_point():
    assert units.parse_time("9007199.254740993s") == 2**53 + 1


def test_a_fraction_of_a_nanosecond_is_rounded_only_where_it_cannot_matter():
    assert units.parse_time("16.6666666667ms") == 16_666_667
    with pytest.raises(InputError, match="whole number"):
        units.parse_time("1.5ns")


@pytest.mark.parametrize(
    ("parse", "text", "cause"),
    [
        (units.parse_time, "50", 'no unit; write "50ms"'),
        (units.parse_time, "1,500ms", "write 1500ms or 1.500ms"),
        (units.parse_time, "5m", "ambiguous unit"),
        (units.parse_time, "2MiB", "unit"),
        (units.parse_time, "-1ms", "negative"),
        (units.parse_time, "1e999s", "too large"),
        (units.parse_time, "9" * 5000 + "s", "too long"),
        (units.parse_time, "inf", "not a time"),
        (units.parse_size, "2M", "ambiguous unit"),
        (units.parse_size, "2Mb", "ambiguous unit"),
        (units.parse_bandwidth, "10Gb/s", "ambiguous unit"),
        (units.parse_bandwidth, "10GB", "GB/s"),
    ],
)
def test_what_is_ambiguous_or_out_of_range_is_refused(parse, text, cause):
    with pytest.raises(InputError, match=cause):
        parse(text)


@settings(derandomize=True, deadline=None)
@given(st.integers(0, units.LARGEST) | st.builds(pow, st.sampled_from([2, 10]), st.integers(0, 18)))
def test_a_formatted_value_reads_back_equal(value):
    assert units.parse_time(units.format_time(value)) == value
    assert units.parse_size(units.format_size(value)) == value
    assert units.parse_bandwidth(units.format_bandwidth(value)) == value


@settings(derandomize=True, deadline=None, max_examples=1000)
@given(st.text("0123456789.,_ eE+-msuiBKMG/µ²") | st.text())
def test_any_text_gives_a_value_in_range_or_an_input_error(text):
    for parse in (units.parse_time, units.parse_size, units.parse_bandwidth):
        with contextlib.suppress(InputError):
            assert 0 <= parse(text) <= units.LARGEST


def test_values_are_written_in_their_natural_unit():
    assert units.format_time(33_500_000) == "33.5ms"
    assert units.format_size(2**21) == "2MiB"
    assert units.format_size(2 * 10**6) == "2MB"
    assert units.format_bandwidth(10**10) == "10GB/s"
    shown = [units.show_time(t) for t in (12, 1234, 148_400, 999_700)]
    assert shown == ["12 ns", "1.23 µs", "148 µs", "1.00 ms"]
