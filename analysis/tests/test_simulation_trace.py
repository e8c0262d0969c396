# SPDX-License-Identifier: MIT
"""Rules that hold in every simulated trace, over seeded random platforms and sets."""

import random
from collections import Counter

import pytest

from rtgpu_analysis.simulation import simulate
from rtgpu_analysis.taskset import Arbitration, parse_taskset
from rtgpu_analysis.taskset.keys import OVERHEADS
from rtgpu_analysis.trace import read_trace
from rtgpu_analysis.trace.model import MEASURED_PARTS, EventType, Outcome

MS = 10**6
FAST = ("gpusync.engine_depth=1", "gpusync.pipeline=true", "gpusync.overtake=true")


def random_set(seed, settings=()):
    rng = random.Random(seed)
    pick, number = rng.choice, rng.randint
    clusters, size = number(1, 2), number(1, 4)
    text = f"""
        [platform]
        cpus = {clusters * size}
        cluster_size = {size}
        gpus = {number(1, 8)}
        partitions = {number(1, 2)}
        copy_engines = {number(1, 2)}
        [gpusync]
        arbitration = "{pick(["gpusync", "gpusync", "tokens-only", "driver"])}"
        tokens_per_gpu = {pick([1, 2, 3, '"unlimited"'])}
        engine_order = "{pick(["fifo", "priority"])}"
        engine_depth = {pick([1, 1, 2])}
        chunk = "{pick(["off", "1MB", "3MB"])}"
        affinity = {pick(["true", "false"])}
        migration = "{pick(["peer", "host"])}"
        two_locks = "{pick(["group", "nested"])}"
        spin = "{pick(["off", "1ms"])}"
        [costs]
        duplex_in_bandwidth = "{pick([3, 10])}GB/s"
    """
    for cost in OVERHEADS:
        text += f'{cost} = "{pick([0, 20])}us"\n'
    for index in range(number(2, 16)):
        timing = f'period = "{number(3, 30)}ms"\non_late = "{pick(["run", "skip"])}"'
        text += f"""
            [[task]]
            name = "t{index}"
            {timing if number(0, 7) else "best_effort = true"}
            cpu = "{number(1, 2000)}us"
            variation = {pick([0, 0.5, 1])}
        """
        if number(0, 4):
            text += "".join(f'{key} = "{number(0, 7)}MB"\n' for key in ("input", "output", "state"))
            text += f"kernels = {[f'{number(1, 3)}ms' for _ in range(number(1, 3))]}\n"
    return parse_taskset(text, settings)


def check_capacities(trace, taskset):
    """Events are written in the order in which they happen, so one walk sees every state."""
    gpusync = taskset.gpusync
    tokens = gpusync.tokens_per_gpu
    if tokens == "unlimited" or gpusync.arbitration is Arbitration.DRIVER:
        tokens = len(taskset.tasks)
    resources = {
        "cpu": (1, "JOB_START RESUME", "JOB_FINISH SUSPEND"),
        "gpu": (tokens, "TOKEN_GRANT", "TOKEN_RELEASE"),
        "engine": (gpusync.engine_depth, "ENGINE_GRANT", "ENGINE_RELEASE"),
    }
    events = [event for batch in trace.events() for event in batch[["type", *resources]].tolist()]
    for column, (limit, *kinds) in enumerate(resources.values(), start=1):
        steps = {
            EventType[name]: step
            for names, step in zip(kinds, (1, -1), strict=True)
            for name in names.split()
        }
        users = Counter()
        for event in events:
            users[event[column]] += steps.get(event[0], 0)
            assert 0 <= users[event[column]] <= limit
        assert not users.total()


@pytest.mark.parametrize("settings", [(), FAST], ids=["plain", "fast"])
@pytest.mark.parametrize("seed", range(40))
def test_a_trace_is_sound_and_tracing_changes_nothing(seed, settings, tmp_path):
    def run(**options):
        return simulate(random_set(seed, settings), duration_ns=150 * MS, seed=seed, **options)

    simulation = run(measure_blocking=True)
    run(trace=tmp_path / "trace.bin", keep_jobs=False)
    trace = read_trace(tmp_path / "trace.bin")
    assert (trace.complete, trace.warnings, trace.platform.device) == (True, (), "simulated")
    assert trace.jobs.tobytes() == simulation.jobs.tobytes()
    assert trace.platform.modes == simulation.taskset.gpusync.modes
    check_capacities(trace, simulation.taskset)

    finished = trace.jobs["outcome"] == Outcome.FINISHED
    jobs = trace.jobs[finished]
    assert len(jobs)
    assert all(sum(jobs[part] for part in MEASURED_PARTS) <= jobs["finish_ns"] - jobs["start_ns"])
    assert all(simulation.blocking_ns[finished] <= jobs["finish_ns"] - jobs["release_ns"])


def test_an_interrupted_simulation_leaves_no_trace(tmp_path):
    def interrupt(_share):
        raise TimeoutError

    with pytest.raises(TimeoutError):
        simulate(random_set(0), duration_ns=10**12, trace=tmp_path / "t", on_progress=interrupt)
    assert not list(tmp_path.iterdir())
