# SPDX-License-Identifier: MIT
"""Schedules that are small enough to work out on paper. At 1 GB/s, a megabyte takes 1 ms."""

import json
from dataclasses import replace

import numpy as np
import pytest

from rtgpu_analysis.errors import InputError
from rtgpu_analysis.simulation import simulate
from rtgpu_analysis.taskset import parse_taskset
from rtgpu_analysis.trace.model import Outcome

MS = 10**6


def taskset(*tasks, cpus=4, settings=""):
    """Tasks are named t0, t1, ... and have one job in 100 ms unless they say otherwise."""
    text = f'[platform]\ncpus = {cpus}\n[costs]\ncopy_bandwidth = "1GB/s"\n'
    for index, task in enumerate(tasks):
        keys = {"name": f"t{index}"} | ({} if "best_effort" in task else {"period": "100ms"}) | task
        text += "[[task]]\n" + "".join(f"{k} = {json.dumps(v)}\n" for k, v in keys.items())
    return parse_taskset(text, settings.split())


def run(*tasks, cpus=4, settings="", duration_ms=100, **options):
    chosen = taskset(*tasks, cpus=cpus, settings=settings)
    return simulate(chosen, duration_ns=duration_ms * MS, **options)


def finishes_ms(*tasks, **options):
    return list(run(*tasks, **options).jobs["finish_ns"] / MS)


def test_an_earlier_deadline_preempts_the_latest_one():
    tasks = (
        {"cpu": "10ms", "deadline": "50ms"},
        {"cpu": "10ms", "deadline": "60ms"},
        {"cpu": "3ms", "deadline": "5ms", "phase": "2ms"},
    )
    assert finishes_ms(*tasks, cpus=2) == [10, 13, 5]


def test_of_equal_deadlines_the_earlier_task_wins():
    assert finishes_ms(*[{"cpu": "2ms"}] * 3, cpus=1) == [2, 4, 6]


def test_a_job_never_leaves_its_cluster():
    tasks = [{"cpu": "2ms", "cluster": 1}] * 2
    assert finishes_ms(*tasks, cpus=2, settings="platform.cluster_size=1") == [2, 4]


def test_a_job_that_sleeps_on_the_gpu_frees_its_cpu():
    assert finishes_ms({"cpu": "1ms", "kernels": ["5ms"]}, {"cpu": "3ms"}, cpus=1) == [6, 4]


def test_a_lone_job_pays_each_overhead_as_often_as_it_occurs():
    costs = "costs.release=1ns costs.lock=10ns costs.copy_setup=1us costs.launch=10us"
    costs += " costs.cold_copy=100ns"
    unused = "costs.wakeup=1s costs.process_switch=1s"
    task = {"cpu": "1ms", "input": "5MB", "kernels": ["2ms", "3ms"], "output": "1MB"}
    (job,) = run(task, settings=f"gpusync.chunk=2MB {costs} {unused}").jobs
    assert job["finish_ns"] == 12 * MS + 1 + 7 * 10 + 2 * 100 + 4 * 1000 + 2 * 10_000
    assert (job["copy_in_ns"], job["execute_ns"]) == (5 * MS + 3100, 5 * MS + 20_000)


@pytest.mark.parametrize(("threads", "second_ms"), [(True, 9), (False, 11)])
def test_a_hand_over_costs_a_wakeup_and_between_processes_a_switch(threads, second_ms):
    settings = "costs.wakeup=1ms costs.process_switch=2ms"
    tasks = [{"kernels": ["4ms"]}] * 2
    assert finishes_ms(*tasks, settings=settings, threads=threads) == [4, second_ms]


@pytest.mark.parametrize(
    ("spin", "cpus", "expected_ms"),
    [
        ("10ms", 2, [4, 8]),
        ("5ms", 2, [4, 8]),  # each wait counts from its own start
        ("4ms", 2, [6, 13]),
        ("off", 2, [6, 13]),
        ("10ms", 1, [6, 11]),  # once it is alone, the second job has a CPU to spin on
    ],
)
def test_only_a_job_that_slept_pays_for_waking(spin, cpus, expected_ms):
    settings = f"gpusync.spin={spin} costs.wakeup=1ms costs.interrupt=2ms"
    assert finishes_ms(*[{"kernels": ["4ms"]}] * 2, cpus=cpus, settings=settings) == expected_ms


def test_a_busy_wait_that_a_passing_job_ended_stays_a_sleep():
    tasks = {"kernels": ["4ms"]}, {"cpu": "1ms", "phase": "1ms"}
    assert finishes_ms(*tasks, cpus=1, settings="gpusync.spin=9ms costs.interrupt=2ms") == [6, 2]


@pytest.mark.parametrize(("inside", "expected_ms"), [(False, [3, 4]), (True, [3, 6])])
def test_cpu_time_under_a_token_keeps_the_next_job_waiting(inside, expected_ms):
    tasks = [{"cpu": "2ms", "kernels": ["1ms"]}] * 2
    settings = "gpusync.tokens_per_gpu=1"
    assert finishes_ms(*tasks, settings=settings, cpu_in_token=inside) == expected_ms


@pytest.mark.parametrize(("chunk", "urgent_ms"), [("off", 11), ("2MB", 3)])
def test_an_urgent_copy_waits_for_one_chunk(chunk, urgent_ms):
    tasks = {"input": "10MB"}, {"input": "1MB", "phase": "1ms", "deadline": "5ms"}
    assert finishes_ms(*tasks, settings=f"gpusync.chunk={chunk}")[1] == urgent_ms


@pytest.mark.parametrize(
    ("settings", "expected_ms"),
    [
        ("gpusync.engine_order=fifo", [4, 8, 12]),
        ("gpusync.engine_order=priority", [4, 12, 8]),
        ("gpusync.engine_order=priority gpusync.arbitration=tokens-only", [4, 8, 12]),
        ("gpusync.engine_order=priority gpusync.engine_depth=3", [4, 8, 12]),
    ],
)
def test_only_an_engine_lock_can_put_the_urgent_kernel_first(settings, expected_ms):
    tasks = (
        {"kernels": ["4ms"]},
        {"kernels": ["4ms"], "phase": "1ms"},
        {"kernels": ["4ms"], "phase": "2ms", "deadline": "10ms"},
    )
    assert finishes_ms(*tasks, settings=settings) == expected_ms


@pytest.mark.parametrize(
    ("arbitration", "second_ms", "token_wait_ms"),
    [("gpusync", 8, 4), ("tokens-only", 8, 4), ("driver", 6, 0)],
)
def test_one_token_keeps_two_jobs_from_overlapping(arbitration, second_ms, token_wait_ms):
    settings = f"gpusync.tokens_per_gpu=1 gpusync.arbitration={arbitration}"
    job = run(*[{"input": "2MB", "kernels": ["2ms"]}] * 2, settings=settings).jobs[1]
    assert (job["finish_ns"], job["token_wait_ns"]) == (second_ms * MS, token_wait_ms * MS)


@pytest.mark.parametrize(
    ("arbitration", "expected_ms"), [("gpusync", [4, 5, 22]), ("driver", [24, 3, 22])]
)
def test_a_holder_inherits_its_way_past_a_cpu_hog(arbitration, expected_ms):
    holder = {"kernels": ["2ms", "2ms"]}
    urgent = {"kernels": ["1ms"], "phase": "1ms", "deadline": "10ms"}
    hog = {"cpu": "20.5ms", "phase": "1.5ms", "deadline": "50ms"}
    settings = f"gpusync.tokens_per_gpu=1 gpusync.arbitration={arbitration}"
    assert finishes_ms(holder, urgent, hog, cpus=1, settings=settings) == expected_ms


@pytest.mark.parametrize(("engines", "expected_ms"), [(1, [2, 4]), (2, [2, 2])])
def test_two_copy_engines_work_both_ways_at_once(engines, expected_ms):
    tasks = {"input": "2MB"}, {"output": "2MB"}
    assert finishes_ms(*tasks, settings=f"platform.copy_engines={engines}") == expected_ms


@pytest.mark.parametrize(
    ("settings", "expected_ms"),
    [
        ("costs.copy_out_bandwidth=2GB/s", [4, 2]),
        ("costs.copy_setup=1ms costs.copy_out_setup=0s", [5, 3]),
        ("costs.duplex_in_bandwidth=500MB/s", [5, 3]),  # slowed from 1 ms to 3 ms
        ("costs.duplex_out_bandwidth=500MB/s", [4, 4.5]),  # slowed until 4 ms
    ],
)
def test_each_direction_has_a_speed_alone_and_one_against_the_other(settings, expected_ms):
    tasks = {"input": "4MB"}, {"output": "2MB", "phase": "1ms"}
    assert finishes_ms(*tasks, settings=f"gpusync.chunk=off {settings}") == expected_ms


@pytest.mark.parametrize(
    ("second", "expected_ms"),
    [
        ({"gpu": 1, "input": "1MB"}, [3, 2]),  # half the speed, until the shorter one ends
        ({"gpu": 1, "output": "1MB"}, [2, 1]),
        ({"gpu": 2, "input": "1MB"}, [2, 1]),
    ],
)
def test_cards_of_one_switch_share_each_direction_of_its_uplink(second, expected_ms):
    tasks = {"gpu": 0, "input": "2MB"}, second
    assert finishes_ms(*tasks, settings="platform.gpus=4") == expected_ms


def test_partitions_share_copy_engines_but_not_execution():
    tasks = [{"gpu": gpu, "input": "2MB", "kernels": ["10ms"]} for gpu in (0, 1)]
    assert finishes_ms(*tasks, settings="platform.partitions=2") == [12, 14]


@pytest.mark.parametrize(
    ("distance", "settings", "migration_ms"),
    [
        (1, "", 4),
        (2, "gpusync.two_locks=nested", 4),
        (3, "", 8),
        (1, "costs.cold_copy=1ms", 5),
        (3, "costs.cold_copy=1ms", 10),
        (1, "gpusync.migration=host", 8),
    ],
)
def test_state_follows_a_task_directly_or_through_the_host(distance, settings, migration_ms):
    mover = {"period": "50ms", "kernels": ["1ms"], "state": "4MB"}
    squatter = {"gpu": 0, "kernels": ["30ms"], "phase": "40ms"}
    platform = f"platform.gpus=2 platform.distances=[[0,{distance}],[{distance},0]]"
    simulation = run(mover, squatter, settings=f"{platform} gpusync.affinity=false {settings}")
    jobs = simulation.jobs_of(0)
    assert list(jobs["gpu"]) == [0, 1]
    assert (jobs[1]["distance"], jobs[1]["migration_ns"]) == (distance, migration_ms * MS)


def test_affinity_saves_migrations():
    tasks = [{"period": f"{n}ms", "kernels": ["3ms"], "state": "4MB"} for n in range(17, 25)]

    def migrations(affinity):
        settings = f"platform.gpus=4 gpusync.affinity={affinity}"
        jobs = run(*tasks, cpus=8, settings=settings, duration_ms=2000).jobs
        return np.count_nonzero(jobs["migration_ns"])

    assert migrations("true") < migrations("false") / 2


def test_a_job_is_pi_blocked_only_while_among_the_m_highest():
    tasks = (
        {"kernels": ["10ms"], "deadline": "90ms"},
        {"kernels": ["1ms"], "phase": "1ms", "deadline": "50ms"},
        {"kernels": ["1ms"], "phase": "4ms", "deadline": "20ms"},
    )
    simulation = run(*tasks, cpus=1, settings="gpusync.tokens_per_gpu=1", measure_blocking=True)
    # t1 donates until t2 displaces it at 4 ms; t2 then waits for the holder, and goes first.
    assert list(simulation.jobs["finish_ns"] / MS) == [10, 12, 11]
    assert [list(simulation.blocking_of(task) / MS) for task in range(3)] == [[0], [3], [6]]


@pytest.mark.parametrize(("on_late", "outcomes"), [("run", "FFUUU"), ("skip", "FSFUU")])
def test_an_overloaded_task_leaves_its_backlog_at_the_end(on_late, outcomes):
    jobs = run({"period": "10ms", "cpu": "25ms", "on_late": on_late}, duration_ms=50).jobs
    assert "".join(Outcome(outcome).name[0] for outcome in jobs["outcome"]) == outcomes


def test_a_best_effort_task_loops_in_the_time_that_is_left():
    simulation = run({"best_effort": True, "cpu": "10ms"}, {"cpu": "60ms"}, cpus=1)
    assert list(simulation.jobs["finish_ns"] / MS) == [70, 80, 90, 100, 60]


VARYING = {"period": "10ms", "release": "sporadic", "jitter": "5ms", "variation": 0.5}


def test_draws_cover_their_ranges_and_follow_the_seed():
    def jobs(seed):
        return run(VARYING | {"cpu": "2ms", "kernels": ["4ms"]}, duration_ms=9000, seed=seed).jobs

    first = jobs(1)
    for values, least, most in ((np.diff(first["release_ns"]), 10, 15), (first["cpu_ns"], 1, 2)):
        assert least <= values.min() / MS < least + 0.1
        assert most - 0.1 < values.max() / MS <= most
    assert np.allclose(first["execute_ns"], 2 * first["cpu_ns"], atol=2)
    assert first.tobytes() == jobs(1).tobytes() != jobs(2).tobytes()


def test_every_protocol_gets_the_same_jobs():
    tasks = [VARYING | {"cpu": "1ms", "kernels": ["2ms"]}] * 3
    ours, theirs = (
        run(*tasks, settings=f"gpusync.arbitration={name}").jobs for name in ("gpusync", "driver")
    )
    assert ours[["release_ns", "cpu_ns"]].tolist() == theirs[["release_ns", "cpu_ns"]].tolist()


@pytest.mark.parametrize(
    ("task", "settings", "message"),
    [
        ({}, "platform.cpus=", "platform.cpus: .*--set platform.cpus=4"),
        ({"command": ["camera"]}, "", "task 't0', command: .*without its costs"),
        ({"best_effort": True, "state": "1MB"}, "", "task 't0', best_effort: .*no time"),
        ({"kernels": ["20000h"]}, "", "too long to simulate"),
    ],
)
def test_what_cannot_be_simulated_is_refused_with_its_cure(task, settings, message):
    with pytest.raises(InputError, match=message):
        run(task, settings=settings)


def test_a_set_that_was_built_in_python_is_checked_too():
    given = taskset({"cpu": "1ms"})
    broken = replace(given, tasks=(replace(given.tasks[0], deadline_ns=0),))
    with pytest.raises(InputError, match="breaks a rule"):
        simulate(broken, duration_ns=MS)
