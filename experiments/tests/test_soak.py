# SPDX-License-Identifier: MIT
"""`rtgpu bench soak`, briefly. That memory stays flat is for the benchmark itself to show."""

import gc
import json
import secrets
import sys

import pytest

import rtgpu
from rtgpu.snapshot import Watch
from rtgpu_analysis.errors import RunError
from rtgpu_analysis.taskset import parse_taskset
from rtgpu_cli.benches import soak

LEAKER = """
import rtgpu

kept = []
with rtgpu.Task() as task:
    for _ in task.jobs():
        kept += [b"x" * 65536, open("/dev/null")]
"""


def set_of(*command):
    return f'[[task]]\nname = "one"\nperiod = "50ms"\ncommand = {json.dumps(command)}'


def test_a_task_that_leaks_is_seen_to_grow():
    result = soak.run(2 * 10**9, set_of(sys.executable, "-c", LEAKER))
    assert result.figures["tasks_growth_kib"] > 64
    assert result.figures["descriptors_growth"] > 0
    assert result.figures["segment_kib"] > 0 == result.figures["segment_growth_kib"]
    assert result.figures["runner_kib"] > 0
    assert result.is_emulated


def test_the_runners_snapshots_leave_no_memory_behind():
    params = rtgpu.DomainParams(name=f"soak-{secrets.token_hex(4)}", device=rtgpu.Device.EMULATED)
    with rtgpu.Domain.create(params) as domain, Watch(params.name) as watch:
        domain.declare(rtgpu.TaskParams(name="one", period_ns=10**7))
        gc.collect()  # which empties the interpreter's free lists
        before = sys.getallocatedblocks()
        for _ in range(500):
            watch.snapshot()
        assert sys.getallocatedblocks() - before < 100


def test_a_run_that_fails_gives_its_cause_and_no_figures():
    with pytest.raises(RunError, match=r"(?s)0 of 60 samples.*status 7 before the release"):
        soak.run(10**9, set_of("sh", "-c", "exit 7"))


def test_the_set_has_every_kind_of_task():
    taskset = parse_taskset(soak.TASKSET)
    assert taskset.graphs
    assert any(task.best_effort for task in taskset.tasks)
    assert any(task.jitter_ns for task in taskset.tasks)


def test_a_duration_is_for_the_soak_alone(cli):
    assert "at least 1s" in cli("bench", "soak", "--duration", "5ms", status=2).stderr
    assert "benchmark soak" in cli("bench", "locks", "--duration", "5s", status=2).stderr
