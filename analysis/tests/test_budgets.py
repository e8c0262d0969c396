# SPDX-License-Identifier: MIT
"""Budgets in the simulator and the analysis. RTGPU_SEEDS=2000 runs longer."""

import os
import random
from dataclasses import replace
from pathlib import Path

import pytest

from rtgpu import Overrun
from rtgpu_analysis.bounds import Bounds, analyze
from rtgpu_analysis.bounds.clusters import topology_of
from rtgpu_analysis.simulation import simulate
from rtgpu_analysis.taskset import OnOverrun, format_taskset, parse_taskset, read_taskset
from rtgpu_analysis.trace.model import Outcome

from .test_bounds_simulated import (
    FAMILIES,
    SAFE_BOUNDS,
    at_the_limit,
    random_set,
    worst_shares,
)

SEEDS = int(os.environ.get("RTGPU_SEEDS", "3"))
MS = 10**6
EXAMPLE = Path(__file__).parents[2] / "experiments/tasksets/overrun.toml"
ONE_CPU = "[platform]\ncpus = 1\n[gpusync]\ntokens_per_gpu = 1\n"


def task(name, period, **keys):
    lines = [f"{key} = {value!r}" for key, value in {"period": period, **keys}.items()]
    return "\n".join(["[[task]]", f"name = {name!r}", *lines, ""])


def simulated(text, duration_ms):
    return simulate(parse_taskset(ONE_CPU + text), duration_ns=duration_ms * MS)


def finishes_ms(run, index):
    jobs = run.jobs_of(index)
    return [ns / MS for ns in jobs["finish_ns"][jobs["outcome"] == Outcome.FINISHED]]


@pytest.mark.parametrize("excess", ["overrun_cpu", "overrun_requests"])
@pytest.mark.parametrize("on_overrun", OnOverrun)
def test_beside_a_tenfold_overrun_the_others_keep_their_bounds_only_if_it_is_enforced(
    excess, on_overrun
):
    changes = ["overrun_cpu=1", "overrun_requests=1", f"{excess}=10", f"on_overrun={on_overrun}"]
    taskset = read_taskset(EXAMPLE, [f"task.mapper.{change}" for change in changes])
    analysis = analyze(taskset)
    assert analysis.deadlines_met
    run = simulate(taskset, duration_ns=5000 * MS)
    assert run.jobs_of(0)["overruns"][:5].all()
    kept = [run.responses_ns(i).max() <= analysis.tasks[i].response_ns for i in (1, 2)]
    assert all(kept) == (on_overrun is not OnOverrun.REPORT)
    assert any("can break" in note for note in analysis.notes) == (on_overrun is OnOverrun.REPORT)


def with_offender(rng, taskset, on_overrun):
    """Its budgets are anywhere from a half to twice what it declares."""
    first, *others = taskset.tasks
    share = rng.choice([0.5, 1, 1.1, 2])
    gpu = first.gpu
    if gpu is None and on_overrun is OnOverrun.POSTPONE:
        gpu = rng.randrange(len(topology_of(taskset.platform).gpu_clusters))
    offender = replace(
        first,
        gpu=gpu,
        budget_ns=int(first.cost.cpu_ns * share) + rng.choice([1, MS]),
        hold_budget_ns=int(sum(first.cost.kernels_ns) * share) + rng.choice([1, 10 * MS]),
        on_overrun=on_overrun,
        overrun_cpu=rng.choice([1, 10, 10]),
        overrun_requests=rng.choice([1, 10, 10]),
    )
    return replace(taskset, tasks=(offender, *others))


def tight_for_the_others(taskset):
    """A signalled task has the demand of a postponed one, and always a bound of its own."""
    offender, *others = taskset.tasks
    signalled = replace(offender, on_overrun=OnOverrun.SIGNAL)
    tight = at_the_limit(replace(taskset, tasks=(signalled, *others)), False)
    offender = replace(tight.tasks[0], on_overrun=offender.on_overrun)
    return replace(tight, tasks=(offender, *tight.tasks[1:]))


@pytest.mark.timeout(60 + 2 * SEEDS)
@pytest.mark.parametrize("on_overrun", [OnOverrun.SIGNAL, OnOverrun.POSTPONE])
def test_in_random_sets_no_other_job_exceeds_a_bound(on_overrun):
    unenforced = 0
    for family, seed in ((family, seed) for family in FAMILIES for seed in range(SEEDS)):
        rng = random.Random(f"{family} {seed}")
        taskset = with_offender(rng, random_set(rng, FAMILIES[family]), on_overrun)
        taskset = tight_for_the_others(taskset) if seed % 3 else taskset
        for key, share in worst_shares(taskset, seed, False, SAFE_BOUNDS, first=1).items():
            assert share <= 1, f"{key}, {family}, {seed=}:\n{format_taskset(taskset)}"
        if unenforced < 3:
            reported = replace(taskset.tasks[0], on_overrun=OnOverrun.REPORT)
            taskset = replace(taskset, tasks=(reported, *taskset.tasks[1:]))
            shares = worst_shares(taskset, seed, False, SAFE_BOUNDS, first=1)
            unenforced += max(shares.values(), default=0) > 1
    assert unenforced == 3


def test_a_postponed_job_goes_on_behind_those_that_its_new_deadline_lets_pass():
    late = task("late", "10ms", cpu="1ms", budget="2ms", on_overrun="postpone", overrun_cpu=5)
    run = simulated(late + task("other", "15ms", cpu="3ms"), 10)
    # The first look finds the budget just spent, and the next, an eighth of it later, exceeded.
    assert (finishes_ms(run, 1), finishes_ms(run, 0)) == ([5.25], [8])
    assert run.jobs_of(0)[["overruns", "postponements"]].tolist() == [(Overrun.CPU, 2)]


def test_a_postponed_holder_gives_up_its_token_between_two_kernels():
    late = task(
        "late", "10ms", kernels=["1ms"], hold_budget="5ms", on_overrun="postpone",
        overrun_requests=3,
    )  # fmt: skip
    run = simulated(late + task("other", "15ms", kernels=["2ms"]), 10)
    assert (finishes_ms(run, 1), finishes_ms(run, 0)) == ([3], [5])
    assert run.jobs_of(0)[["overruns", "tokens"]].tolist() == [(Overrun.KERNELS, 3)]


def test_a_signalled_job_ends_and_its_running_kernel_is_not_cut_short():
    late = task("late", "10ms", kernels=["3ms", "3ms"], hold_budget="2ms", on_overrun="signal")
    run = simulated(late, 20)
    assert finishes_ms(run, 0) == [3, 13]
    assert run.jobs_of(0)["overruns"].tolist() == [Overrun.HOLD] * 2


@pytest.mark.parametrize(("other_cpu", "second_finish_ms"), [("4ms", 13), ("11ms", 17)])
def test_a_debt_lasts_until_the_cluster_has_been_idle(other_cpu, second_finish_ms):
    late = task("late", "10ms", cpu="3ms", budget="2ms", on_overrun="postpone")
    other = task("other", "100ms", deadline="25ms", cpu=other_cpu)
    assert finishes_ms(simulated(late + other, 20), 0)[1] == second_finish_ms


def test_the_analysis_takes_an_enforced_task_at_all_that_its_budgets_allow():
    keys = {"cpu": "1ms", "kernels": ["1ms", "3ms"], "budget": "8ms", "hold_budget": "7ms"}

    def own(on_overrun):
        text = ONE_CPU + task("a", "50ms", **keys, on_overrun=on_overrun)
        bounds = analyze(parse_taskset(text)).tasks[0]
        return bounds.cpu_ns, bounds.gpu_ns

    assert own("report") == (1 * MS, 4 * MS)
    assert own("postpone") == own("signal") == (9 * MS, 6 * MS)


@pytest.mark.parametrize("key", ["budget", "hold_budget"])
@pytest.mark.parametrize("bounds", [Bounds.SAFE, Bounds.FINE])
def test_a_task_that_declares_more_than_its_budget_has_no_bound_but_the_others_do(key, bounds):
    late = task("late", "50ms", cpu="4ms", kernels=["4ms"], on_overrun="postpone", **{key: "1ms"})
    analysis = analyze(parse_taskset(ONE_CPU + late + task("b", "50ms", cpu="1ms")), bounds=bounds)
    assert [own.response_ns is None for own in analysis.tasks] == [True, False]
    assert not analysis.deadlines_met
    assert analysis.reasons[0].endswith(f"raise {key}")


def test_a_task_that_can_change_its_gpu_keeps_its_token_and_the_analysis_says_so():
    late = task(
        "late", "10ms", kernels=["1ms"], hold_budget="5ms", on_overrun="postpone",
        overrun_requests=3,
    )  # fmt: skip
    taskset = parse_taskset("[platform]\ncpus = 1\ngpus = 2\n" + late)
    assert "unless it is pinned" in analyze(taskset).notes[-1]
    jobs = simulate(taskset, duration_ns=10 * MS).jobs_of(0)
    assert jobs[["tokens", "postponements"]].tolist() == [(1, 2)]
