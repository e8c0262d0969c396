# SPDX-License-Identifier: MIT
"""The generators are held against their distributions. Seeds are fixed, so no test is flaky."""

import math
from dataclasses import replace
from random import Random

import numpy as np
import pytest

from rtgpu_analysis.errors import InputError
from rtgpu_analysis.sweep import Generator, Recipe, generate
from rtgpu_analysis.sweep.recipe import LastTask, Spread
from rtgpu_analysis.sweep.utilisations import (
    DISTRIBUTIONS,
    randfixedsum,
    uunifast_discard,
    uunifast_yield,
)
from rtgpu_analysis.taskset import Costs
from rtgpu_analysis.taskset.placement import utilisation

MS = 10**6
DRAWS = 4000


def distance(one, other):
    """Kolmogorov and Smirnov's. For equal distributions, 0.045 is passed once in 1,000 times."""
    both = np.concatenate([one, other])
    ranks = (np.searchsorted(np.sort(each), both, "right") / len(each) for each in (one, other))
    return np.abs(np.subtract(*ranks)).max()


def load(tasks):
    return float(sum(utilisation(task, Costs()) for task in tasks))


@pytest.mark.parametrize("divide", [randfixedsum, uunifast_discard])
@pytest.mark.parametrize(("count", "total"), [(2, 0.7), (3, 1.5), (4, 2.0), (5, 3.3)])
def test_fixed_sums_are_uniform_over_the_valid_vectors(divide, count, total):
    cube = np.random.default_rng(1).random((100_000, count - 1))
    reference = np.column_stack([cube, total - cube.sum(axis=1)])
    reference = reference[(reference[:, -1] >= 0) & (reference[:, -1] <= 1)][:DRAWS]
    draw = Random(1).random
    drawn = np.array([divide(count, total, draw) for _ in range(DRAWS)])
    assert np.allclose(drawn.sum(axis=1), total)
    for view in (lambda v: v[:, 0], lambda v: v[:, -1], lambda v: v.max(1), lambda v: v.min(1)):
        assert distance(view(drawn), view(reference)) < 0.045


@pytest.mark.parametrize(
    ("count", "total"), [(1, 0.3), (1, 1), (8, 8), (8, 7.999), (20, 1), (1024, 3), (300, 290.5)]
)
def test_randfixedsum_holds_at_the_extremes(count, total):
    shares = randfixedsum(count, total, Random(1).random)
    assert len(shares) == count
    assert sum(shares) == pytest.approx(total)
    assert 0 <= min(shares) <= max(shares) <= 1 + 1e-12


def test_the_yield_of_uunifast_is_known_beforehand():
    assert uunifast_yield(2, 1.5) == pytest.approx(1 / 3)
    assert uunifast_yield(3, 2) == pytest.approx(1 / 4)
    assert uunifast_yield(4, 4) == 0


@pytest.mark.parametrize(
    ("name", "least", "most", "mean"),
    [
        ("uniform-light", 0.001, 0.1, 0.0505),
        ("uniform-medium", 0.1, 0.4, 0.25),
        ("uniform-heavy", 0.5, 0.9, 0.7),
        ("bimodal-light", 0.001, 0.9, (8 * 0.2505 + 0.7) / 9),
        ("bimodal-medium", 0.001, 0.9, (6 * 0.2505 + 3 * 0.7) / 9),
        ("bimodal-heavy", 0.001, 0.9, (4 * 0.2505 + 5 * 0.7) / 9),
        ("exponential-light", 0, 1, 0.1),
        ("exponential-medium", 0, 1, 0.25 - 1 / math.expm1(4)),
        ("exponential-heavy", 0, 1, 0.5 - 1 / math.expm1(2)),
    ],
)
def test_the_distributions_of_the_litmus_papers(name, least, most, mean):
    draw = Random(1).random
    drawn = [DISTRIBUTIONS[Generator(name)](draw) for _ in range(5 * DRAWS)]
    assert least <= min(drawn) < max(drawn) <= most
    assert np.mean(drawn) == pytest.approx(mean, rel=0.02)


@pytest.mark.parametrize("generator", Generator)
def test_a_set_has_the_utilisation_that_was_asked_for_and_never_more(generator):
    recipe = Recipe(utilisation=3, generator=generator, last_task=LastTask.TRIM, kernels=(1, 7))
    for sample in range(10):
        assert 2.9999 < load(generate(recipe, 1, sample)) <= 3


def test_the_task_that_passes_the_cap_is_dropped_unless_it_is_the_first():
    recipe = Recipe(utilisation=1, generator=Generator.UNIFORM, task_utilisation=(0.3, 0.3))
    assert load(generate(recipe, 1, 0)) == pytest.approx(0.9, abs=1e-5)
    assert load(generate(replace(recipe, utilisation=0.2), 1, 0)) == pytest.approx(0.2, abs=1e-5)
    with pytest.raises(InputError, match="limit of 1024 tasks"):
        generate(replace(recipe, task_utilisation=(0, 0)), 1, 0)


def test_tasks_keep_to_the_recipe():
    recipe = Recipe(
        utilisation=40,
        count=200,
        task_utilisation=(0.1, 0.25),
        period_ns=(9_500_000, 12 * MS),
        period_step_ns=MS,
        deadline=(0.5, 0.8),
        gpu_tasks=0.25,
        gpu_share=(0.5, 0.5),
        copy_share=(0.2, 0.2),
        kernels=(2, 3),
        state_bytes=(5, 6),
    )
    tasks = generate(recipe, 1, 0)
    users = [task.cost for task in tasks if task.cost.uses_gpu]
    assert (len(tasks), len(users)) == (200, 50)
    assert {task.period_ns for task in tasks} == {10 * MS, 11 * MS, 12 * MS}
    assert all(0.5 <= task.deadline_ns / task.period_ns <= 0.8 for task in tasks)
    assert all(0.0999 < load([task]) <= 0.25 for task in tasks)
    assert {len(cost.kernels_ns) for cost in users} == {2, 3}
    assert {cost.state_bytes for cost in users} == {5, 6}
    for cost in users:
        assert sum(cost.kernels_ns) == pytest.approx(0.8 * cost.cpu_ns, rel=1e-4)
        assert cost.input_bytes / 10 == pytest.approx(0.1 * cost.cpu_ns, rel=1e-4)


def test_log_uniform_periods_fill_each_decade_alike():
    recipe = Recipe(
        utilisation=1, count=1000, period_ns=(MS, 100 * MS), period_spread=Spread.LOG_UNIFORM
    )
    assert 450 < sum(task.period_ns < 10 * MS for task in generate(recipe, 1, 0)) < 550


def test_a_set_depends_on_its_seed_and_number_alone():
    recipe = Recipe(utilisation=2)
    assert generate(recipe, 1, 23) == generate(recipe, 1, 23)
    assert len({generate(recipe, *key) for key in ((1, 23), (12, 3), (1, 24), (2, 23))}) == 4


def test_the_use_of_the_gpu_leaves_periods_and_utilisations_alone():
    none, every = (generate(Recipe(utilisation=2, gpu_tasks=share), 1, 0) for share in (0, 1))
    assert [(t.period_ns, load([t])) for t in none] == [(t.period_ns, load([t])) for t in every]
