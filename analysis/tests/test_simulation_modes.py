# SPDX-License-Identifier: MIT
"""Schedules under the fast modes, worked out on paper. At 1 GB/s, a megabyte takes 1 ms."""

import pytest

from rtgpu_analysis.results.expectations import read_expectations
from rtgpu_analysis.taskset import format_taskset
from rtgpu_analysis.trace import read_trace

from .test_simulation import MS, finishes_ms, run

PIPELINE = "gpusync.pipeline=true gpusync.chunk=2MB"


@pytest.mark.parametrize("spin", ["9ms", "off"])
def test_a_pipeline_hides_the_set_up_of_a_chunk_that_is_queued_in_time(spin):
    settings = f"{PIPELINE} costs.copy_setup=1ms gpusync.spin={spin}"
    assert finishes_ms({"input": "8MB"}, settings=f"{settings} gpusync.pipeline=false") == [12]
    # A sleeper queues one chunk ahead, so the engine runs dry after every second.
    assert finishes_ms({"input": "8MB"}, settings=settings) == [10 if spin == "off" else 9]


def test_the_next_owner_sets_its_chunk_up_behind_the_last_of_the_former():
    settings = f"{PIPELINE} costs.copy_setup=1ms gpusync.spin=9ms"
    assert finishes_ms(*[{"input": "2MB"}] * 2, settings=settings) == [3, 5]


@pytest.mark.parametrize(
    ("phase", "spin", "expected_ms"), [("1ms", "9ms", 3), ("1995us", "9ms", 5), ("1ms", "off", 5)]
)
def test_an_urgent_copy_waits_for_a_second_chunk_only_if_that_is_queued(phase, spin, expected_ms):
    tasks = {"input": "10MB"}, {"input": "1MB", "phase": phase, "deadline": "9ms"}
    assert finishes_ms(*tasks, settings=f"{PIPELINE} gpusync.spin={spin}")[1] == expected_ms


@pytest.mark.parametrize(("order", "expected_ms"), [("fifo", [10, 8]), ("priority", [6, 10])])
def test_an_owner_keeps_its_lock_only_while_it_would_be_first_in_line(order, expected_ms):
    tasks = {"input": "6MB", "deadline": "50ms"}, {"input": "4MB"}
    settings = f"{PIPELINE} gpusync.spin=9ms gpusync.engine_order={order}"
    assert finishes_ms(*tasks, settings=settings) == expected_ms


@pytest.mark.parametrize(("overtake", "expected_ms"), [("false", 13), ("true", 5)])
def test_a_real_time_kernel_overtakes_those_that_have_not_begun(overtake, expected_ms):
    tasks = {"kernels": ["1ms"], "phase": "1ms"}, *[{"best_effort": True, "kernels": ["4ms"]}] * 3
    settings = f"gpusync.tokens_per_gpu=unlimited gpusync.overtake={overtake}"
    assert finishes_ms(*tasks, settings=settings)[0] == expected_ms


def test_the_results_say_that_lookahead_was_not_simulated(tmp_path):
    settings = f"{PIPELINE} gpusync.lookahead=true"
    simulation = run({"input": "1MB"}, settings=settings, trace=tmp_path / "trace.bin")
    (tmp_path / "taskset.toml").write_text(format_taskset(simulation.taskset))
    trace = read_trace(tmp_path / "trace.bin")
    (warning,) = read_expectations(tmp_path / "taskset.toml", trace, threads=True).warnings
    assert "leaves lookahead out" in warning
    assert (trace.platform.modes, trace.jobs["finish_ns"][0]) == (("pipeline",), MS)
