# SPDX-License-Identifier: MIT
"""Each set here fails as given, and only one kind of change can mend it."""

from itertools import count

import pytest

from rtgpu_analysis.bounds import Bounds, analyze
from rtgpu_analysis.taskset import Migration, TwoLocks, format_taskset, parse_taskset
from rtgpu_analysis.tune import Change, search, tune

MIXED = """
platform = { cpus = 4, gpus = 2, cluster_size = 2 }
task = [
    { name = "short", count = 2, period = "5ms", kernels = ["1ms"] },
    { name = "long", count = 2, period = "100ms", kernels = ["20ms"] },
]
"""


def mended(text, *overrides, **options):
    given = parse_taskset(text, overrides)
    tuning = tune(given, **options)
    assert not tuning.before.schedulable
    assert tuning.analysis.schedulable
    written = parse_taskset(format_taskset(tuning.taskset))
    assert analyze(written, **options) == tuning.analysis
    assert [task.cost for task in written.tasks] == [task.cost for task in given.tasks]
    return tuning


def test_it_finds_the_tokens_per_gpu():
    tuning = mended("""
        platform = { cpus = 4 }
        gpusync = { tokens_per_gpu = 1 }
        task = [{ name = "a", count = 5, period = "7ms", kernels = ["1ms"] }]
    """)
    assert tuning.changes == (Change("gpusync.tokens_per_gpu", "1", "5"),)


def test_it_finds_a_chunk_size_between_blocking_and_overhead():
    tuning = mended("""
        platform = { cpus = 2 }
        gpusync = { chunk = "off" }
        costs = { copy_bandwidth = "1GB/s", copy_setup = "400us" }
        task = [
            { name = "small", period = "5ms", input = "1kB" },
            { name = "large", period = "100ms", input = "32MiB" },
        ]
    """)
    assert 2**19 <= tuning.taskset.gpusync.chunk_bytes <= 2**21


def test_it_keeps_the_fast_modes_and_finds_the_tokens_that_give_them_a_bound():
    tuned = mended("""
        platform = { cpus = 4 }
        gpusync = { tokens_per_gpu = 2, pipeline = true, overtake = true, lookahead = true }
        task = [
            { name = "control", period = "20ms", kernels = ["1ms"] },
            { name = "batch", count = 4, best_effort = true, kernels = ["1ms"] },
        ]
    """).taskset.gpusync
    assert tuned.modes == ("pipeline", "overtake", "lookahead")
    assert tuned.tokens_per_gpu >= 5


def test_it_finds_the_cluster_size():
    tuning = mended("""
        platform = { cpus = 2, cluster_size = 1 }
        task = [{ name = "a", count = 3, period = "10ms", cpu = "6ms" }]
    """)
    assert tuning.taskset.platform.cluster_size == 2


def test_it_finds_the_migration_method_and_pins_only_what_is_better_pinned():
    text = """
        platform = { cpus = 2, gpus = 4, copy_engines = 1 }
        gpusync = { two_locks = "nested", tokens_per_gpu = 1 }
        task = [{ name = "a", count = 5, period = "50ms", kernels = ["5ms"], state = "4MB" }]
    """
    tuned = mended(text).taskset
    gpusync = tuned.gpusync
    is_nested = (gpusync.migration, gpusync.two_locks) == (Migration.PEER, TwoLocks.NESTED)
    assert all(task.gpu is not None for task in tuned.tasks) or not is_nested


@pytest.mark.parametrize("bounds", [Bounds.SAFE, Bounds.FINE])
def test_it_keeps_long_kernels_away_from_short_periods(bounds):
    tasks = mended(MIXED, bounds=bounds).taskset.tasks
    sites = [(task.cluster, task.gpu) for task in tasks]
    assert not set(sites[:2]) & set(sites[2:])


def test_it_moves_single_tasks_where_worst_fit_fails():
    tuning = mended("""
        platform = { cpus = 2, cluster_size = 1 }
        task = [
            { name = "fixed", period = "100ms", cpu = "1ms", cluster = 0 },
            { name = "tight", count = 2, period = "100ms", deadline = "10ms", cpu = "8ms", max_tardiness = "0" },
            { name = "heavy", period = "100ms", cpu = "50ms" },
        ]
    """)  # noqa: E501
    fixed, first, second, _ = tuning.analysis.tasks
    assert fixed.cluster == 0
    assert first.cluster != second.cluster


def test_pins_stay():
    tuned = mended(MIXED, "task.long-0.gpu=0", "task.short-1.cluster=1").taskset
    assert (tuned.tasks[2].gpu, tuned.tasks[1].cluster, tuned.platform.cluster_size) == (0, 1, 2)


@pytest.mark.parametrize("keys", ['kernels = ["1ms"]', 'command = ["app"]', "best_effort = true"])
def test_a_set_that_cannot_gain_is_left_alone(keys):
    period = "" if "best_effort" in keys else 'period = "10ms"'
    given = parse_taskset(f'[platform]\ncpus = 4\n[[task]]\nname = "a"\n{period}\n{keys}')
    shares = []
    tuning = tune(given, on_progress=lambda share, _tried: shares.append(share))
    assert (tuning.taskset, tuning.changes) == (given, ())
    assert shares == sorted(shares)
    assert shares[-1] == 1
    assert len(shares) == tuning.tried
    assert tuning.complete


def test_at_its_time_limit_it_keeps_the_best_so_far(monkeypatch):
    given = parse_taskset(MIXED)
    tunings = []
    for tries in (1, 12):
        monkeypatch.setattr(search, "monotonic_ns", count().__next__)  # a nanosecond for each try
        tunings.append(tuning := tune(given, time_limit_ns=tries))
        assert (tuning.tried, tuning.complete) == (tries, False)
        assert analyze(tuning.taskset) == tuning.analysis
    at_once, later = tunings
    assert (at_once.taskset, at_once.analysis.schedulable) == (given, False)
    assert later.analysis.schedulable
