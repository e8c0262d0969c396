# SPDX-License-Identifier: MIT
"""Blocking bounds and verdicts, on sets small enough to work out on paper."""

from pathlib import Path

import pytest

from rtgpu_analysis.bounds import Blocking, Bounds, DeadlineTest, analyze
from rtgpu_analysis.errors import InputError
from rtgpu_analysis.taskset import parse_taskset, read_taskset

MS = 10**6
SHARED = Path(__file__).parents[3] / "shared" / "tasksets"


def task(name, period="10s", **keys):
    lines = [f'[[task]]\nname = "{name}"', *([f'period = "{period}"'] if period else [])]
    return "\n".join(lines + [f"{k} = {v!r}".replace("True", "true") for k, v in keys.items()])


def bound(tasks, *settings, **options):
    """A chunk of 2 MB takes 1 ms."""
    base = ["platform.cpus=2", "gpusync.chunk=2MB", "costs.copy_bandwidth=2GB/s"]
    return analyze(parse_taskset("\n".join(tasks), [*base, *settings]), **options)


def in_ms(*terms):
    return Blocking(*(term * MS for term in terms))


def apart(gpus):
    return f"platform.distances={[[2 * (a != b) for b in range(gpus)] for a in range(gpus)]}"


STREAMS = [task("s", count=20, input="0.5MB", kernels=["4ms"] * 3, output="0.5MB", state="6.5MB")]
FOUR_GPUS = ("platform.cpus=6", "platform.gpus=4", "gpusync.tokens_per_gpu=2", apart(4))


def test_the_safe_and_the_printed_form_of_the_manuals_example():
    assert bound(STREAMS, *FOUR_GPUS).tasks[0].blocking == in_ms(72, 12, 42)
    assert bound(STREAMS, *FOUR_GPUS, bounds=Bounds.PAPER).tasks[0].blocking == in_ms(40, 4, 28)


@pytest.mark.parametrize(
    ("settings", "safe", "printed"),
    [
        (["gpusync.migration=host"], 10 * 7, 4 * 1),
        (["gpusync.two_locks=nested"], 6 * (8 * 2 - 1), 4 * 21),
        (["gpusync.two_locks=nested", "platform.copy_engines=1"], 6 * (8**4 - 1), 4 * 21),
        (["task.s.state="], 2 * 1 / 4, 1 * 1 / 4),
        (["gpusync.chunk=off"], 3 * 7 * 3.25, 3 * 7 * 3.25),
        (["platform.distances="], 6 * 7 * 2, 4 * 7),
        (["platform.gpus=8", "platform.distances="], 10 * 15 * 2, 4 * 15),
        (["platform.gpus=1", "platform.partitions=4", "task.s.state="], 2 * 7 / 4, 1 * 1 / 4),
        (["gpusync.engine_depth=2"], 6 * (8 * 8 - 1), 4 * 7),
    ],
)
def test_copy_blocking_is_chunks_times_holds_ahead_times_their_length(settings, safe, printed):
    for bounds, expected in ((Bounds.SAFE, safe), (Bounds.PAPER, printed)):
        analysis = bound(STREAMS, *FOUR_GPUS, *settings, bounds=bounds)
        assert analysis.tasks[0].blocking.copy_ns == expected * MS


def test_an_uplink_is_shared_with_the_cards_of_other_clusters():
    tasks = [task("a", count=2, input="2MB")]
    settings = ("platform.cluster_size=1", "platform.gpus=2")
    assert bound(tasks, *settings).tasks[0].gpu_ns == 2 * MS
    assert bound(tasks, *settings, apart(2)).tasks[0].gpu_ns == 1 * MS


@pytest.mark.parametrize(
    ("count", "settings", "unpinned", "pinned"),
    [
        (9, [], 2 * 4 - 1, None),
        (8, [], 4 - 1, None),
        (3, [], 3 - 1, None),
        (3, ["gpusync.affinity=false"], 1, None),
        (1, [], 0, None),
        (9, ["task.a-0.gpu=1"], 8 + 4 - 1, 2 * 8 - 1),
        (8, ["task.a-0.gpu=1"], 4 - 1, 8 - 1),
        (2, ["task.a-0.gpu=1", "task.a-1.gpu=0"], 0, 0),
    ],
)
def test_token_blocking_in_holds(count, settings, unpinned, pinned):
    platform = ("platform.cpus=8", "platform.gpus=2", "gpusync.tokens_per_gpu=1")
    tasks = bound([task("a", count=count, kernels=["1ms"])], *platform, *settings).tasks
    assert tasks[-1].blocking == in_ms(unpinned)
    assert tasks[0].blocking == in_ms(unpinned if pinned is None else pinned)


def test_each_overhead_is_charged_where_it_occurs():
    keys = ("copy_setup", "launch", "lock", "wakeup", "release", "process_switch")
    costs = [f"costs.{key}={10**power}ns" for power, key in enumerate(keys)]
    costs += ["costs.cold_copy=1ms", "gpusync.spin=off"]
    tasks = [task("a", cpu="1ms", input="5MB", kernels=["1ms", "1ms"])]
    own = bound(tasks, *costs).tasks[0]
    assert own.cpu_ns == MS + 10**4
    assert own.gpu_ns == 5.5 * MS + 3 * 1 + 2 * 10 + 6 * 100 + 11 * 1000 + 2 * 10**5
    assert bound(tasks, *costs, threads=True).tasks[0].gpu_ns == own.gpu_ns - 2 * 10**5
    assert bound(tasks, *costs).notes == ()
    assert "taken as 0: lock;" in bound(tasks, *costs, "costs.lock=0").notes[0]
    assert "taken as 0: release;" in bound([task("a", cpu="1ms")]).notes[0]
    # An interrupt replaces the second wake-up of each of the five holds, if it is longer.
    assert bound(tasks, *costs, "costs.interrupt=1ns").tasks[0].gpu_ns == own.gpu_ns
    assert bound(tasks, *costs, "costs.interrupt=1007ns").tasks[0].gpu_ns == own.gpu_ns + 5 * 7


@pytest.mark.parametrize(
    ("settings", "sleeps"),
    [
        ([], 1),
        (["gpusync.spin=2ms"], 0),
        (["gpusync.spin=off"], 3),
        (["costs.cold_copy=0.5ms"], 2),
        (["gpusync.engine_depth=2"], 3),
        (["platform.cpus=1"], 3),
    ],
)
def test_only_work_that_a_job_can_sleep_on_pays_for_an_interrupt(settings, sleeps):
    tasks = [task("a", count=2, input="1MB", kernels=["1ms", "999us"])]
    without, given = (bound(tasks, *settings, f"costs.interrupt={ns}ns") for ns in (0, 1))
    assert given.tasks[0].gpu_ns - without.tasks[0].gpu_ns == sleeps


def test_each_copy_goes_at_the_slowest_bandwidth_of_its_directions():
    tasks = [task("a", input="2MB", output="20MB", state="200MB")]
    costs = ("costs.duplex_in_bandwidth=1GB/s", "costs.copy_out_bandwidth=0.5GB/s")
    assert bound(tasks, *costs, "platform.gpus=2").tasks[0].gpu_ns == (2 + 40 + 400) * MS


def test_the_fine_bound_counts_each_rival_with_its_own_lengths():
    tasks = [task(name, kernels=[f"{ms}ms"]) for name, ms in zip("abcd", (1, 2, 4, 8), strict=True)]
    assert bound(tasks).tasks[3].blocking == in_ms(24, 16)
    settings = ("platform.cpus=4", "gpusync.tokens_per_gpu=2")
    assert bound(tasks, *settings).tasks[3].blocking == in_ms(16, 8)
    # By places: 4 + 8 for c's token hold, and 4 for its kernel. But the others' work is only 7.
    assert bound(tasks, *settings, bounds=Bounds.FINE).tasks[3].blocking == in_ms(0, 0, 0, 7)


def test_the_fine_bound_meets_a_rare_task_only_as_often_as_it_is_released():
    tasks = [
        task("own", kernels=["1ms"] * 10),
        task("rare", kernels=["20ms", "3ms"]),
        task("often", kernels=["2ms"] * 2),
        task("batch", None, best_effort=True, kernels=["1ms"]),
    ]
    settings = ("platform.cpus=4", "gpusync.tokens_per_gpu=4")
    assert bound(tasks, *settings).tasks[0].blocking == in_ms(0, 10 * 3 * 20)
    assert bound(tasks, *settings, bounds=Bounds.FINE).tasks[0].blocking == in_ms(0, 23 + 4 + 10)
    # At 45 ms, two of its jobs fit in the response times of 51 and 31 ms.
    shorter = bound(tasks, *settings, "task.often.period=45ms", bounds=Bounds.FINE)
    assert shorter.tasks[0].blocking == in_ms(0, 23 + 2 * 4 + 10)


def test_priority_order_shields_an_urgent_task_from_all_but_one_batch_kernel():
    tasks = [
        task("urgent", "20ms", kernels=["1ms"]),
        task("batch", None, count=7, best_effort=True, kernels=["5ms"]),
    ]
    settings = ("gpusync.tokens_per_gpu=unlimited", "gpusync.engine_order=priority")
    assert not bound(tasks, settings[0]).schedulable
    analysis = bound(tasks, *settings)
    assert (analysis.tasks[0].blocking, analysis.tasks[0].response_ns) == (in_ms(0, 5), 6 * MS)
    assert (analysis.tasks[1].blocking_ns, analysis.deadlines_met) == (None, True)

    lazy = bound([*tasks, task("lazy", "100ms", kernels=["1ms"])], *settings)
    assert lazy.tasks[0].blocking == in_ms(0, 5)
    assert lazy.tasks[-1].blocking == in_ms(0, 5, 0, 1)
    assert "paper has no bound" in bound(tasks, *settings, bounds=Bounds.PAPER).reasons[0]

    migrating = bound(tasks, *settings, "platform.gpus=2", "task.batch.state=1MB")
    assert migrating.tasks[0].response_ns is None
    assert "direct migrations meet best-effort" in migrating.reasons[0]


def test_a_command_without_costs_leaves_its_own_cluster_without_bounds():
    tasks = [
        task("app", command=["app"], cluster=0),
        task("beside", kernels=["1ms"], cluster=0),
        task("away", kernels=["1ms"], cluster=1),
    ]
    analysis = bound(tasks, "platform.gpus=2", "platform.cpus=4", "platform.cluster_size=2")
    assert [t.response_ns for t in analysis.tasks] == [None, None, MS]
    assert [t.blocking_ns for t in analysis.tasks] == [None, None, 0]
    assert (analysis.schedulable, analysis.deadlines_met) == (False, False)
    assert "'app' is a command without cost keys" in analysis.reasons[0]


def test_a_best_effort_command_without_costs_matters_only_to_gpu_tasks():
    tasks = [task("app", None, command=["app"], best_effort=True), task("a", count=3, cpu="1ms")]
    assert bound(tasks).deadlines_met
    assert "'app'" in bound(tasks, "task.a-1.input=1B").reasons[0]


@pytest.mark.parametrize(
    ("settings", "is_bounded"),
    [
        (["gpusync.arbitration=driver"], False),
        (["gpusync.arbitration=driver", "task.a-0.gpu=0", "task.a-1.gpu=1"], True),
        (["gpusync.arbitration=tokens-only"], False),
        (["gpusync.arbitration=tokens-only", "gpusync.tokens_per_gpu=1"], True),
        (["gpusync.arbitration=tokens-only", "gpusync.tokens_per_gpu=1", "task.a.state=1B"], False),
    ],
)
def test_a_baseline_has_a_bound_only_if_no_engine_is_shared(settings, is_bounded):
    analysis = bound([task("a", count=2, kernels=["1ms"])], "platform.gpus=2", *settings)
    assert analysis.schedulable == (analysis.tasks[0].response_ns is not None) == is_bounded
    assert is_bounded or "promises no order" in analysis.reasons[0]


@pytest.mark.parametrize(
    ("keys", "settings", "words"),
    [
        ({"cpu": "7ms"}, [], ["2.10 CPUs", "only 2", "CPU time"]),
        ({"kernels": ["11ms"]}, ["task.a.count=1"], ["'a-0'", "its period", "own GPU time"]),
        ({"kernels": ["4ms"]}, [], ["12.0 ms", "execution engine, 8.00 ms"]),
        ({"input": "8MB"}, [], ["copy engines, 8.00 ms"]),
        ({"kernels": ["2ms"]}, ["gpusync.tokens_per_gpu=1"], ["token blocking, 1.80 CPUs"]),
        ({"kernels": ["4ms"]}, ["gpusync.engine_order=priority"], ["other jobs' GPU work"]),
        ({"cpu": "6ms", "max_tardiness": "1ms"}, [], ["4.57 ms late", "1.00 ms", "CPU time"]),
    ],
)
def test_a_failed_verdict_names_the_largest_term(keys, settings, words):
    analysis = bound([task("a", "10ms", count=3, **keys)], *settings)
    assert not analysis.schedulable
    assert [word for word in words if word not in analysis.reasons[0]] == []


def test_max_tardiness_decides_at_the_nanosecond():
    tasks = [task("a", "10ms", count=3, cpu="6ms")]  # s = 162/7 ms, so tardiness is 32/7 ms
    analysis = bound(tasks, "task.a.max_tardiness=4571429ns")
    assert (analysis.schedulable, analysis.deadlines_met) == (True, False)
    assert not bound(tasks, "task.a.max_tardiness=4571428ns").schedulable
    hard = bound(tasks, "task.a.max_tardiness=0", "task.a.cpu=5ms")
    assert (hard.schedulable, hard.clusters[0].deadline_test) == (True, DeadlineTest.DENSITY)


def test_the_cpus_must_be_given_and_pins_must_be_possible():
    with pytest.raises(InputError, match=r"platform\.cpus"):
        bound([task("a")], "platform.cpus=")
    with pytest.raises(InputError, match="has no GPU"):
        bound([task("a", cluster=1, input="1B")], "platform.cluster_size=1")


@pytest.mark.parametrize("bounds", Bounds)
@pytest.mark.parametrize("name", ["minimal", "twenty-streams", "gpusync-paper"])
def test_the_verdicts_on_the_sample_sets(name, bounds):
    if not SHARED.is_dir():
        pytest.skip("there are no samples beside the checkout")
    analysis = analyze(read_taskset(SHARED / f"{name}.toml"), bounds=bounds)
    assert analysis.schedulable == (name != "gpusync-paper")
