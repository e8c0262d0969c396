# SPDX-License-Identifier: MIT
"""How best-effort tasks share a simulated GPU. At 1 GB/s, a megabyte takes 1 ms."""

import numpy as np
import pytest

from rtgpu_analysis.trace import read_trace
from rtgpu_analysis.trace.spans import SpanKind, walk_spans

from .test_simulation import MS, run

UNLIMITED = "gpusync.tokens_per_gpu=unlimited"
FAST = f"{UNLIMITED} gpusync.engine_order=priority gpusync.pipeline=true gpusync.overtake=true"


def loop(kernel=None, nice=0, **keys):
    return {"best_effort": True, "nice": nice} | ({"kernels": [kernel]} if kernel else {}) | keys


def totals(*tasks, of="execute_ns", **options):
    jobs = run(*tasks, **{"cpus": 8, "duration_ms": 5000} | options).jobs
    return np.bincount(jobs["task"], jobs[of] if of else None)


@pytest.mark.parametrize(
    "settings", ["", "gpusync.tokens_per_gpu=1", f"{UNLIMITED} gpusync.engine_order=priority"]
)
def test_they_share_what_a_real_time_task_leaves_by_weight(settings):
    camera = {"period": "20ms", "kernels": ["8ms"]}
    tasks = camera, loop("200us", -20), loop("1ms", 0), loop("5ms", 10)
    shares = totals(*tasks, settings=settings) / (5000 * MS)
    assert shares == pytest.approx([0.4, *(0.6 * weight / 70 for weight in (40, 20, 10))], rel=0.03)


def test_a_light_task_with_short_kernels_gets_its_share_too():
    assert totals(loop("19ms", 0), loop("100us", 10)) / MS == pytest.approx([3333, 1667], rel=0.03)


@pytest.mark.parametrize("kernel", ["3ms", "40ms"])
def test_equals_get_equal_time_and_not_equal_turns(kernel):
    assert totals(loop(kernel), loop("100us")) / MS == pytest.approx([2500, 2500], rel=0.03)


def test_a_hold_of_many_kernels_is_charged_as_it_goes():
    many = {"best_effort": True, "kernels": ["2ms"] * 200}
    assert totals(many, loop("2ms", 15)) / MS == pytest.approx([4000, 1000], rel=0.1)


@pytest.mark.parametrize("arbitration", ["driver", "tokens-only"])
def test_the_baselines_take_turns(arbitration):
    tasks, settings = (loop("1ms", -20), loop("9ms", 19)), f"gpusync.arbitration={arbitration}"
    assert totals(*tasks, of=None, settings=settings) == pytest.approx([500, 500], abs=1)


@pytest.mark.parametrize("settings", ["", "gpusync.tokens_per_gpu=1", FAST])
def test_a_server_keeps_its_pace_beside_hogs_which_still_advance(settings):
    server = loop("40us", -20, cpu="300us", input="30kB", output="30kB")
    (alone,) = totals(server, of=None, settings=settings)
    shared, *hogs = totals(server, *[loop("19ms", 19)] * 2, of=None, settings=settings)
    assert shared / alone > 0.93
    assert min(hogs) >= 5


def test_a_task_is_not_throttled_for_one_on_another_gpu():
    tasks = loop("1ms", -20, gpu=0), loop("1ms", 19, gpu=1)
    assert list(totals(*tasks, of=None, settings="platform.gpus=2")) == [5000, 5000]


@pytest.mark.parametrize("settings", [UNLIMITED, FAST])
@pytest.mark.parametrize(
    "tasks",
    [
        [loop("450us", input="3MB", output="3MB", variation=0.3)] * 6,
        [loop(input="1MB"), loop("7ms"), loop(output="2MB")],
    ],
    ids=["batch", "workers"],
)
def test_equals_that_are_alike_or_use_other_engines_never_wait_for_a_share(tasks, settings):
    urgent = {"period": "3ms", "input": "1MB", "kernels": ["60us"], "output": "1MB"}
    assert not totals(urgent, *tasks, of="token_wait_ns", settings=settings).any()


def test_a_throttled_task_does_not_delay_a_real_time_one():
    # The hog's first kernel is over by then, and it is throttled for the rest of the run.
    urgent = {"period": "5ms", "phase": "30ms", "kernels": ["100us"]}
    tasks = urgent, loop("100us", -20), loop("19ms", 19)
    jobs = run(*tasks, settings="gpusync.tokens_per_gpu=2", duration_ms=500).jobs
    own = jobs[(jobs["task"] == 0) & (jobs["release_ns"] > 50 * MS)]
    assert not own["token_wait_ns"].any()
    assert own["engine_wait_ns"].max() <= 100_000


def test_the_wait_is_in_the_trace_and_ends_with_the_run(tmp_path):
    result = run(loop("1ms", -20), loop("19ms", 19), trace=tmp_path / "trace")
    waits = result.jobs[result.jobs["task"] == 1]["token_wait_ns"]
    spans = np.concatenate([*walk_spans(read_trace(tmp_path / "trace"))])
    (span,) = spans[spans["kind"] == SpanKind.TOKEN_WAIT]
    assert (span["task"], span["start_ns"], span["end_ns"]) == (1, 20 * MS, 100 * MS)
    assert list(waits) == [0, 80 * MS]
