# SPDX-License-Identifier: MIT
"""Holds the pi-blocking and the response times of simulated jobs against the bounds.

RTGPU_SEEDS=20000 runs longer. A failure prints the task set.
"""

import os
import random
from collections import Counter
from dataclasses import replace

import pytest

from rtgpu_analysis.bounds import Bounds, analyze, passes
from rtgpu_analysis.bounds.clusters import topology_of
from rtgpu_analysis.simulation import simulate
from rtgpu_analysis.taskset import (
    Arbitration,
    Costs,
    EngineOrder,
    GpuSync,
    Graph,
    JobCost,
    Migration,
    OnLate,
    Platform,
    Ptask,
    Release,
    Task,
    TaskSet,
    TwoLocks,
    format_taskset,
    with_graph,
)
from rtgpu_analysis.taskset.keys import BANDWIDTHS, OVERHEADS
from rtgpu_analysis.taskset.model import FAST_MODES
from rtgpu_analysis.trace.model import Outcome

SEEDS = int(os.environ.get("RTGPU_SEEDS", "90"))
US = 1000
CHUNK_BYTES = 500_000  # 500 µs
PERIODS_SIMULATED = 25
SAFE_BOUNDS = (Bounds.SAFE, Bounds.FINE)

# What each family fixes. All the rest is drawn.
FAMILIES = {
    "one GPU": {"cards": 1, "partitions": 1},
    "group locks": {"cards": 4, "migration": Migration.PEER, "two_locks": TwoLocks.GROUP},
    "nested locks": {"cards": 2, "migration": Migration.PEER, "two_locks": TwoLocks.NESTED},
    "through the host": {"cards": 3, "migration": Migration.HOST},
    "across hubs": {"cards": 6, "clusters": 1, "partitions": 1},
    "partitions": {"partitions": 3},
    "pins": {"cards": 2, "pinned": 0.6},
    "priority order": {"engine_order": EngineOrder.PRIORITY},
    "priority order on one GPU": {"engine_order": EngineOrder.PRIORITY, "cards": 1},
    "depth": {"engine_depth": 2},
    "tokens only": {"arbitration": Arbitration.TOKENS_ONLY, "tokens_per_gpu": 1, "partitions": 1},
    "pipeline": {"pipeline": True, "engine_depth": 1},
    "pipeline by priority": {
        "pipeline": True,
        "engine_depth": 1,
        "engine_order": EngineOrder.PRIORITY,
    },
    "pipeline with two locks": {
        "pipeline": True,
        "engine_depth": 1,
        "cards": 2,
        "migration": Migration.PEER,
    },
    "overtake": {"overtake": True, "engine_depth": 1, "best_effort": 0.3},
    "all modes": {
        **dict.fromkeys(FAST_MODES, True),
        "engine_depth": 1,
        "tokens_per_gpu": "unlimited",
        "best_effort": 0.3,
    },
    "all modes by priority": {
        **dict.fromkeys(FAST_MODES, True),
        "engine_depth": 1,
        "engine_order": EngineOrder.PRIORITY,
        "tokens_per_gpu": "unlimited",
        "best_effort": 0.3,
    },
}


def random_cost(rng, alike):
    """Holds that are all alike come nearest to the bounds."""

    def size():
        return rng.choice([0, 1, 1, 3]) * CHUNK_BYTES if alike else rng.randrange(4 * CHUNK_BYTES)

    if rng.random() < 0.1:
        return JobCost(cpu_ns=rng.randrange(100, 5000) * US)
    kernels = [1000 if alike else rng.choice([50, 200, 1000, 3000]) for _ in range(3)]
    return JobCost(
        cpu_ns=rng.choice([0, 1, rng.randrange(2000)]) * US,
        variation=rng.choice([0, 0, 0.5]),
        input_bytes=size(),
        kernels_ns=tuple(us * US for us in kernels[: rng.randint(1, 3)]),
        output_bytes=size(),
        state_bytes=rng.choice([0, size()]),
    )


def random_task(rng, name, cost, gpu, implicit, best_effort):
    if rng.random() < best_effort:
        return Task(name=name, best_effort=True, cost=cost, gpu=gpu)
    period_ns = rng.choice([10_000, 10_000, 20_000, rng.randrange(8000, 60_000)]) * US
    jitter_ns = rng.choice([0, 0, period_ns // 20])
    return Task(
        name=name,
        period_ns=period_ns,
        deadline_ns=period_ns if implicit else period_ns * rng.randint(3, 15) // 10,
        phase_ns=rng.choice([0, rng.randrange(1000) * US]),
        release=Release.SPORADIC if jitter_ns else Release.PERIODIC,
        jitter_ns=jitter_ns,
        on_late=rng.choice([OnLate.RUN] * 5 + [OnLate.SKIP]),
        gpu=gpu,
        cost=cost,
    )


def random_set(rng, fixed):
    def pick(key, *choices):
        return fixed.get(key, rng.choice(choices))

    size = rng.choice([1, 2, 2, 3, 4, 6])
    platform = Platform(
        cpus=size * pick("clusters", 1, 1, 2),
        cluster_size=size,
        cards=pick("cards", 1, 2, 4),
        partitions=pick("partitions", 1, 1, 1, 2),
        copy_engines=rng.randint(1, 2),
    )
    gpusync = GpuSync(
        arbitration=pick("arbitration", Arbitration.GPUSYNC),
        tokens_per_gpu=pick("tokens_per_gpu", 1, 1, 2, 3, None, "unlimited"),
        engine_order=pick("engine_order", EngineOrder.FIFO),
        engine_depth=pick("engine_depth", 1, 1, 1, 1, 2, 3),
        chunk_bytes=rng.choice([CHUNK_BYTES, CHUNK_BYTES, "off"]),
        spin_ns=rng.choice(["off", None, None, 600 * US]),
        affinity=rng.random() < 0.5,
        migration=pick("migration", *Migration),
        two_locks=pick("two_locks", *TwoLocks),
        **{mode: fixed.get(mode, False) for mode in FAST_MODES},
    )
    most_ns = rng.choice([0, 20 * US, 400 * US])
    overheads = {f"{key}_ns": rng.choice([0, most_ns]) for key in OVERHEADS}
    rates = {f"{key}_bytes_per_s": rng.choice([10, 10, 10, 6, 15]) * 10**8 for key in BANDWIDTHS}

    alike, implicit = rng.random() < 0.5, rng.random() < 0.6
    pinned = pick("pinned", 0, 0, 0.3)
    tasks = []
    for number in range(rng.randint(2, 12)):
        gpu = rng.randrange(platform.gpus) if rng.random() < pinned else None
        cost = random_cost(rng, alike)
        tasks.append(
            random_task(rng, f"t{number}", cost, gpu, implicit, fixed.get("best_effort", 0.08))
        )
    costs = Costs(**rates, **overheads, copy_out_setup_ns=rng.choice([None, 0, most_ns]))
    return TaskSet(tasks=tuple(tasks), platform=platform, gpusync=gpusync, costs=costs)


def stretched(taskset, percent):
    def times(task):
        keys = () if task.best_effort else ("period_ns", "deadline_ns", "jitter_ns")
        return {key: getattr(task, key) * percent // 100 for key in keys}

    return replace(taskset, tasks=tuple(replace(task, **times(task)) for task in taskset.tasks))


def at_the_limit(taskset, threads):
    """With nearly the shortest periods that the fine bounds accept."""
    low, high = 10, 2560
    while high * 100 > low * 115:
        middle = int((low * high) ** 0.5) + 1
        if passes(stretched(taskset, middle), bounds=Bounds.FINE, threads=threads):
            high = middle
        else:
            low = middle
    return stretched(taskset, high)


def worst_shares(taskset, seed, threads, kinds, first=0):
    """The largest share of each bound that a job used, by (bounds, figure), from task `first`."""
    longest_ns = max(task.period_ns or 10_000 * US for task in taskset.tasks)
    duration_ns = min(PERIODS_SIMULATED * longest_ns, 3 * 10**9)
    run = simulate(
        taskset, duration_ns=duration_ns, seed=seed, threads=threads, measure_blocking=True
    )
    shares = {}
    for bounds in kinds:
        tasks = analyze(taskset, bounds=bounds, threads=threads).tasks
        for index, task in enumerate(tasks[first:], first):
            assert task.cluster == run.taskset.tasks[index].cluster
            jobs = run.jobs_of(index)
            waiting_since_ns = jobs["release_ns"][jobs["outcome"] == Outcome.UNFINISHED]
            seen_ns = {
                "blocking": run.blocking_of(index).max(initial=0),
                "response": max(
                    run.responses_ns(index).max(initial=0),
                    (duration_ns - waiting_since_ns).max(initial=0),
                ),
            }
            for figure, time_ns in seen_ns.items():
                if (bound_ns := getattr(task, f"{figure}_ns")) is not None:
                    share = int(time_ns) / bound_ns if bound_ns else 2 * bool(time_ns)
                    shares[bounds, figure] = max(shares.get((bounds, figure), 0), share)
    return shares


@pytest.mark.timeout(60 + SEEDS)
@pytest.mark.parametrize("family", FAMILIES)
def test_no_simulated_job_exceeds_a_bound(family):
    near = Counter()
    for seed in range(SEEDS):
        rng = random.Random(f"{family} {seed}")
        taskset, threads = random_set(rng, FAMILIES[family]), rng.random() < 0.5
        # Overload gives the most blocking, and the bounds on that hold all the same.
        if seed % 3:
            taskset = at_the_limit(taskset, threads)
        for key, share in worst_shares(taskset, seed, threads, SAFE_BOUNDS).items():
            assert share <= 1, f"{key}, {seed=}, {threads=}:\n{format_taskset(taskset)}"
            near[key] += share > 0.2
    # The check means something only if jobs get within sight of each kind of bound.
    assert all(near[b, figure] for b in SAFE_BOUNDS for figure in ("blocking", "response")), near


def random_ptasks(rng, gpus):
    ptasks = []
    for number in range(rng.randint(2, 7)):
        cost = random_cost(rng, rng.random() < 0.5)
        kernels_ns = cost.kernels_ns[: rng.random() < 0.7]
        ptasks.append(
            Ptask(
                name=str(number),
                after=tuple(p.name for p in ptasks if rng.random() < 0.5),
                gpu=rng.choice(gpus) if kernels_ns else None,
                cost=replace(cost, kernels_ns=kernels_ns, state_bytes=0),
            )
        )
    return tuple(rng.sample(ptasks, len(ptasks)))


def graph_at_the_limit(rng):
    """With nearly the shortest period, and the least capacity, that the fine bounds accept."""
    others = random_set(rng, FAMILIES[rng.choice(list(FAMILIES))])
    others = stretched(replace(others, tasks=others.tasks[: rng.choice([0, 0, 1, 3])]), 1000)
    homes = topology_of(others.platform).gpu_clusters
    ptasks = random_ptasks(rng, [gpu for gpu, home in enumerate(homes) if home == 0])
    periods = rng.choice([1, 1, 4])

    def chosen(period_ns, capacity=1024):
        timing = {"period_ns": period_ns, "deadline_ns": periods * period_ns}
        return with_graph(others, Graph(name="g", **timing, ptasks=ptasks, capacity=capacity))

    low, high = 100 * US, 10**9
    while high * 100 > low * 115:
        middle = int((low * high) ** 0.5)
        low, high = (low, middle) if passes(chosen(middle), bounds=Bounds.FINE) else (middle, high)
    return chosen(high, analyze(chosen(high), bounds=Bounds.FINE).graphs[0].needed_capacity or 1)


@pytest.mark.timeout(60 + SEEDS)
def test_no_simulated_frame_exceeds_its_graphs_bound():
    shares, capacities = [], set()
    for seed in range(2 * SEEDS):
        taskset = graph_at_the_limit(random.Random(f"graph {seed}"))
        (graph,), about = taskset.graphs, f"{seed=}:\n{format_taskset(taskset)}"
        assert max(worst_shares(taskset, seed, False, SAFE_BOUNDS).values(), default=0) <= 1, about
        bound_ns = analyze(taskset, bounds=Bounds.FINE).graphs[0].response_ns
        if bound_ns:
            frames, period_ns = PERIODS_SIMULATED, graph.period_ns
            run = simulate(taskset, duration_ns=frames * period_ns + bound_ns, seed=seed)
            # From j periods, and not from a release that a full channel could have put off.
            worst_ns = max(
                run.jobs_of(task)["finish_ns"][j] - j * period_ns
                for task in taskset.ptasks_of(graph)
                for j in range(frames)
            )
            assert 0 <= worst_ns <= bound_ns, about
            shares.append(worst_ns / bound_ns)
            capacities.add(graph.capacity)
    assert len(shares) > SEEDS
    assert max(shares) > 0.9
    assert capacities >= {1, 2, 3}


def test_the_quick_verdicts_are_those_of_the_whole_analysis():
    seen = set()
    for seed in range(300):
        rng = random.Random(seed)
        taskset = stretched(random_set(rng, {}), rng.choice([100, 300, 1000]))
        first, *others = taskset.tasks
        if first.period_ns and seed % 2:
            taskset = replace(taskset, tasks=(replace(first, max_tardiness_ns=0), *others))
        for bounds in Bounds:
            analysis = analyze(taskset, bounds=bounds)
            quick = tuple(passes(taskset, bounds=bounds, hard=hard) for hard in (False, True))
            assert quick == (analysis.schedulable, analysis.deadlines_met), seed
            assert not any(reason.endswith("None") for reason in analysis.reasons)
            seen.add(quick)
        fine, safe = (analyze(taskset, bounds=b).tasks for b in (Bounds.FINE, Bounds.SAFE))
        for own, coarse in zip(fine, safe, strict=True):
            assert (own.blocking_ns or 0) <= (coarse.blocking_ns or 0), seed
    assert seen == {(False, False), (True, False), (True, True)}


def alike(count, period_us, cost, stagger_us=0, **keys):
    return [
        Task(
            name=f"{period_us}-{keys}-{i}",
            period_ns=period_us * US,
            phase_ns=i * stagger_us * US,
            cost=cost,
            **keys,
        )
        for i in range(count)
    ]


def kernels(*times_us, **keys):
    return JobCost(kernels_ns=tuple(us * US for us in times_us), **keys)


# Sets built so that one term of the bounds decides: without it, a job would exceed them.
HARD_CASES = {
    "cards share an uplink": (
        Platform(cpus=2, cards=2),
        GpuSync(tokens_per_gpu=1),
        alike(2, 50_000, JobCost(input_bytes=10**7)),
    ),
    "partitions share a copy engine": (
        Platform(cpus=4, partitions=4),
        GpuSync(tokens_per_gpu=1),
        alike(4, 50_000, JobCost(input_bytes=2**23)),
    ),
    "a donor waits for a whole queue": (
        Platform(cpus=2),
        GpuSync(tokens_per_gpu=1),
        alike(3, 90_000, kernels(1000)) + alike(2, 30_000, kernels(1000), 1, deadline_ns=10**7),
    ),
    "pins crowd one GPU": (
        Platform(cpus=4, cards=4),
        GpuSync(tokens_per_gpu=1),
        alike(5, 90_000, kernels(1000), gpu=0),
    ),
    "urgent jobs overtake": (
        Platform(cpus=4),
        GpuSync(engine_order=EngineOrder.PRIORITY),
        alike(2, 20_000, kernels(*[500] * 6)) + alike(1, 90_000, kernels(500)),
    ),
    "a pipelining owner has two chunks in flight": (
        Platform(cpus=2),
        GpuSync(pipeline=True, spin_ns="off", chunk_bytes=10**7),
        alike(1, 50_000, JobCost(input_bytes=10**8))
        + alike(1, 50_000, JobCost(cpu_ns=US, input_bytes=2), gpu=0),
    ),
    "an urgent owner keeps its lock": (
        Platform(cpus=2),
        GpuSync(pipeline=True, engine_order=EngineOrder.PRIORITY, chunk_bytes=10**6),
        alike(1, 50_000, JobCost(input_bytes=10**8)) + alike(1, 200_000, JobCost(input_bytes=2)),
    ),
    "each overtaking kernel finds a best-effort one": (
        Platform(cpus=4),
        GpuSync(overtake=True, tokens_per_gpu="unlimited"),
        alike(1, 50_000, kernels(*[10] * 4))
        + [Task(name=name, best_effort=True, cost=kernels(3000)) for name in "ab"],
    ),
    "a long job meets many short ones": (
        Platform(cpus=2),
        GpuSync(),
        alike(1, 3000, kernels(1000)) + alike(1, 90_000, kernels(*[1000] * 20)),
    ),
}


@pytest.mark.parametrize("case", HARD_CASES)
def test_a_set_built_to_strain_one_term_comes_near_the_bounds_and_keeps_them(case):
    platform, gpusync, tasks = HARD_CASES[case]
    taskset = TaskSet(tasks=tuple(tasks), platform=platform, gpusync=gpusync)
    shares = worst_shares(taskset, 0, False, SAFE_BOUNDS)
    assert 0.5 <= max(shares.values()) <= 1, shares


def test_the_same_check_finds_that_the_printed_bounds_are_unsafe():
    tasks = tuple(alike(3, 50_000, kernels(*[1000] * 8)))
    taskset = TaskSet(tasks=tasks, platform=Platform(cpus=3))
    shares = worst_shares(taskset, 0, False, Bounds)
    assert shares[Bounds.PAPER, "blocking"] > 3
    assert shares[Bounds.PAPER, "response"] > 1.5
    assert shares[Bounds.SAFE, "blocking"] == shares[Bounds.FINE, "response"] == 1
