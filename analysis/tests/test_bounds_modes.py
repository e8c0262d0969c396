# SPDX-License-Identifier: MIT
"""The terms of the fast modes and of the slow-downs, on sets small enough to work out on paper."""

import pytest

from rtgpu_analysis.bounds import Bounds

from .test_bounds_blocking import MS, apart, bound, in_ms, task

PIPELINE, OVERTAKE = "gpusync.pipeline=true", "gpusync.overtake=true"
LOOKAHEAD = (PIPELINE, "gpusync.lookahead=true")
UNLIMITED, PRIORITY = "gpusync.tokens_per_gpu=unlimited", "gpusync.engine_order=priority"
SLOWED = ("costs.kernel_slowdown=1.5", "costs.copy_slowdown=2")
CONTROL = task("control", input="4MB", kernels=["1ms", "1ms"])
BATCH = task("batch", None, count=3, best_effort=True, input="20MB", kernels=["5ms"])


@pytest.mark.parametrize(("settings", "plain_holds"), [([], 3), ([PRIORITY], 1)])
def test_a_pipelined_chunk_waits_for_one_hold_more(settings, plain_holds):
    plain, fast = (
        bound([CONTROL, BATCH], UNLIMITED, *settings, *mode).tasks[0].blocking
        for mode in ([], [PIPELINE])
    )
    assert (plain.copy_ns, fast.copy_ns) == (2 * plain_holds * MS, 2 * (plain_holds + 1) * MS)
    assert plain.execution_ns == fast.execution_ns


def test_a_pipelined_chunk_without_a_rival_waits_for_nothing():
    assert bound([CONTROL], PIPELINE).tasks[0].blocking == in_ms()


def test_a_wait_that_includes_the_work_ahead_may_end_in_a_sleep():
    tasks = [task("a", input="1MB", kernels=["100us"])]
    gpu_ns = [
        bound(tasks, "costs.interrupt=7ns", *modes).tasks[0].gpu_ns - 600_000
        for modes in ([], [PIPELINE], [PIPELINE, OVERTAKE])
    ]
    assert gpu_ns == [0, 7, 14]


def test_an_overtaking_kernel_waits_for_one_best_effort_kernel_and_the_launches_of_all():
    def execution_ns(*settings):
        analysis = bound(
            [CONTROL, BATCH], UNLIMITED, "costs.launch=1ns", *settings, bounds=Bounds.FINE
        )
        return analysis.tasks[0].blocking.execution_ns

    assert execution_ns() == 2 * 3 * (5 * MS + 1)
    assert execution_ns(OVERTAKE) == 2 * (5 * MS + 1 + 3)


def test_a_best_effort_kernel_on_another_gpu_is_not_in_the_way():
    pins = ("platform.gpus=2", "task.control.gpu=0", "task.batch.gpu=1")
    analysis = bound([CONTROL, BATCH], UNLIMITED, OVERTAKE, *pins, bounds=Bounds.FINE)
    assert analysis.tasks[0].blocking == in_ms()


def test_lookahead_adds_nothing_to_pipeline():
    with_it, without = (bound([CONTROL, BATCH], UNLIMITED, *m) for m in (LOOKAHEAD, [PIPELINE]))
    assert with_it.schedulable
    assert with_it.tasks == without.tasks


@pytest.mark.parametrize(("settings", "mode"), [([OVERTAKE], "overtake"), (LOOKAHEAD, "lookahead")])
def test_a_wait_for_the_token_of_a_task_that_gives_way_has_no_bound(settings, mode):
    analysis = bound([CONTROL, BATCH], *settings)
    assert (analysis.tasks[0].blocking, analysis.tasks[0].response_ns) == (None, None)
    assert f"under {mode} there is no bound" in analysis.reasons[0]
    real_time = BATCH.replace("best_effort = true", 'period = "10s"')
    assert bound([CONTROL, real_time], *settings).schedulable


def test_the_paper_has_no_bound_for_a_fast_mode():
    (reason,) = bound([CONTROL], PIPELINE, bounds=Bounds.PAPER).reasons
    assert "the paper has no bound for pipeline" in reason


def test_a_single_inbound_byte_has_no_bound_beside_another_processs_kernels():
    one, two = ([task("a", input=size), task("b", kernels=["5ms"])] for size in ("1B", "2B"))
    assert "the one-byte input of task 'a'" in bound(one).reasons[0]
    assert bound(one, threads=True).schedulable
    assert bound(two).schedulable


def test_a_best_effort_command_may_keep_the_lock_behind_the_others_kernels():
    commands = BATCH + '\ncommand = ["true"]'
    analysis = bound([CONTROL, commands], UNLIMITED, OVERTAKE, bounds=Bounds.FINE)
    assert analysis.tasks[0].blocking.execution_ns == 2 * (5 + 3 * 15) * MS


@pytest.mark.parametrize(
    ("other", "settings", "gpu_ms"),
    [
        ({"cpu": "1ms"}, [], 2 + 2),
        ({"output": "1kB"}, [], 2 + 3),
        ({"kernels": ["1ms"]}, [], 4 + 2),
        ({"output": "1kB", "kernels": ["1ms"]}, [], 4 + 3),
        ({"output": "1kB", "kernels": ["1ms"]}, ["gpusync.tokens_per_gpu=1"], 2 + 2),
        ({"output": "1kB"}, ["gpusync.tokens_per_gpu=1", "platform.partitions=2"], 2 + 3),
        ({"output": "1kB", "gpu": 1}, ["platform.gpus=2", apart(2), "task.control.gpu=0"], 2 + 2),
        ({"state": "1kB"}, ["platform.gpus=2", apart(2), "gpusync.tokens_per_gpu=1"], 2 + 3),
    ],
)
def test_work_is_slowed_only_if_another_task_can_use_its_card_meanwhile(other, settings, gpu_ms):
    analysis = bound([CONTROL, task("other", **other)], *SLOWED, *settings)
    assert analysis.tasks[0].gpu_ns == gpu_ms * MS


def test_slowed_holds_block_for_longer():
    blocking = bound([CONTROL, BATCH], UNLIMITED, PRIORITY, *SLOWED).tasks[0].blocking
    assert blocking == in_ms(0, 2 * 7.5, 2 * 2)
