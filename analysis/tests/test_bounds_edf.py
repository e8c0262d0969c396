# SPDX-License-Identifier: MIT
"""Tardiness bounds and deadline tests, against known values and a plain global EDF schedule."""

import random
from collections import Counter
from fractions import Fraction
from math import ceil

import pytest

from rtgpu_analysis.bounds import DeadlineTest, deadlines
from rtgpu_analysis.bounds.load import Load
from rtgpu_analysis.bounds.responses import bound_responses
from rtgpu_analysis.bounds.tardiness import compliant_vector, devi_anderson


def load_of(cpus, tasks):
    return Load(cpus, *map(list, zip(*tasks, strict=True)))


def random_load(rng):
    while True:
        cpus, implicit = rng.randint(1, 4), rng.random() < 0.4
        tasks = []
        for _ in range(rng.randint(cpus, cpus + 3)):
            period = rng.choice([4, 6, 8, 12, 24, rng.randint(3, 24)])
            deadline = period if implicit else rng.randint(2, period + rng.choice([0, 0, 9]))
            tasks.append((rng.randint(1, rng.choice([2, period])), period, deadline))
        if (load := load_of(cpus, tasks)).fits:
            return load


def longest_responses(load, rng, gaps):
    """Tick by tick. An unfinished job counts with its age."""
    releases = [[rng.choice(gaps)] for _ in load.tasks]
    left, longest = list(load.demands_ns), [0] * len(load.tasks)
    for now in range(150):
        for queue, period in zip(releases, load.periods_ns, strict=True):
            if queue[-1] == now:
                queue.append(now + period + rng.choice(gaps))
        pending = [(q[0] + load.deadlines_ns[i], i) for i, q in enumerate(releases) if q[0] <= now]
        for rank, (_, i) in enumerate(sorted(pending)):
            longest[i] = max(longest[i], now + 1 - releases[i][0])
            left[i] -= rank < load.cpus
            if not left[i]:
                left[i] = load.demands_ns[i]
                del releases[i][0]
    return longest


@pytest.mark.parametrize(
    ("cpus", "tasks", "by_devi_anderson", "by_compliant_vector"),
    [
        (2, [(2, 3), (2, 3), (4, 6)], [3, 3, 5], [3, 3, 4]),
        (
            3,
            [(6, 10), (6, 10), (12, 20), (16, 20)],
            [16, 16, 22, 26],
            [Fraction(89, 6), Fraction(89, 6), Fraction(113, 6), Fraction(43, 2)],
        ),
    ],
)
@pytest.mark.parametrize("unit", [1, 10**6, 10**17])
def test_tardiness_is_exact_and_rounded_up(
    cpus, tasks, by_devi_anderson, by_compliant_vector, unit
):
    load = load_of(cpus, [(c * unit, t * unit, t * unit) for c, t in tasks])
    for bound, late in ((devi_anderson, by_devi_anderson), (compliant_vector, by_compliant_vector)):
        assert bound(load) == [ceil((t + x) * unit) for (_, t), x in zip(tasks, late, strict=True)]


def test_the_compliant_vector_agrees_with_a_search_in_fractions():
    rng = random.Random(1)
    for _ in range(150):
        load = random_load(rng)
        cpus, earliest = load.cpus, min(load.deadlines_ns)
        rows = [
            (c, Fraction(c, t), c * max(0, 1 - Fraction(d - earliest, t))) for c, t, d in load.tasks
        ]
        carriers = ceil(sum(u for _, u, _ in rows)) - 1
        s = 0
        while True:
            values = sorted(((s - c) * u / cpus + c - early for c, u, early in rows), reverse=True)
            if s >= sum(early for *_, early in rows) + sum(values[:carriers]):
                break
            s += 1
        expected = [ceil(d - earliest + Fraction(s - c, cpus) + c) for c, _, d in load.tasks]
        assert compliant_vector(load) == expected, load.tasks


def test_the_smaller_tardiness_bound_counts_for_each_task():
    load = load_of(3, [(22, 25, 25), (3, 4, 4), (16, 30, 30), (18, 29, 29)])
    both = list(zip(devi_anderson(load), compliant_vector(load), strict=True))
    assert {first < second for first, second in both} == {True, False}
    found = bound_responses(3, load.demands_ns, load.periods_ns, load.deadlines_ns)
    assert found.times_ns == [min(pair) for pair in both]


def test_one_nanosecond_of_overload_has_no_bound():
    period = 3 * 10**17
    periods = [period] * 3
    assert None not in bound_responses(2, [2 * 10**17] * 3, periods, periods).times_ns
    overloaded = bound_responses(2, [2 * 10**17] * 2 + [2 * 10**17 + 1], periods, periods)
    assert overloaded.times_ns == [None] * 3
    assert overloaded.utilisation == 2 + Fraction(1, period)


def test_no_schedule_exceeds_a_response_bound():
    rng = random.Random(2)
    passed, reached = Counter(), Counter()
    for _ in range(700):
        load = random_load(rng)
        found = bound_responses(load.cpus, load.demands_ns, load.periods_ns, load.deadlines_ns)
        passed[found.deadline_test] += 1
        for gaps in ([0], [0, 0, 1, 2]):
            rows = zip(longest_responses(load, rng, gaps), found.times_ns, load.tasks, strict=True)
            for seen, bound, (_, _, deadline) in rows:
                assert seen <= bound, (load.cpus, load.tasks)
                assert not found.deadline_test or bound <= deadline
                reached[found.deadline_test] += seen == bound
    for test in (None, *set(DeadlineTest) - {DeadlineTest.TARDINESS}):
        assert passed[test] >= 5, passed
        assert reached[test], reached


def test_on_one_cpu_the_demand_test_is_exact():
    rng = random.Random(3)
    verdicts = Counter()
    while verdicts.total() < 150:
        load = random_load(rng)
        if load.cpus == 1 and load.hyperperiod_ns <= 48:
            rows = zip(longest_responses(load, rng, [0]), load.deadlines_ns, strict=True)
            is_met = all(seen <= deadline for seen, deadline in rows)
            assert (deadlines.processor_demand(load) is not None) == is_met, load.tasks
            verdicts[is_met] += 1
    assert min(verdicts[True], verdicts[False]) >= 10
