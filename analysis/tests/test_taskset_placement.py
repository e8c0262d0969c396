# SPDX-License-Identifier: MIT
from fractions import Fraction

import pytest

from rtgpu_analysis.errors import InputError
from rtgpu_analysis.taskset import Costs, JobCost, Task, TaskSet, Topology, place
from rtgpu_analysis.taskset.placement import utilisation

TWO_CARDS = Topology(clusters=2, gpu_clusters=(0, 1))
ONE_CARD = Topology(clusters=2, gpu_clusters=(1,))


def cpu(percent, **fields):
    return Task(name="t", period_ns=100, cost=JobCost(cpu_ns=percent), **fields)


def gpu(percent, **fields):
    return Task(name="t", period_ns=100, cost=JobCost(kernels_ns=(percent,)), **fields)


def clusters(topology, *tasks):
    return [task.cluster for task in place(TaskSet(tasks=tasks), topology).tasks]


def test_utilisation_counts_cpu_time_copies_and_kernels():
    cost = JobCost(cpu_ns=1, input_bytes=20, kernels_ns=(3, 4), output_bytes=5)
    task = Task(name="t", period_ns=100, cost=cost)
    assert utilisation(task, Costs()) == Fraction(105, 1000)


def test_the_heaviest_task_goes_first_to_the_lightest_cluster():
    assert clusters(TWO_CARDS, cpu(20), gpu(30), cpu(60), gpu(15)) == [1, 1, 0, 1]


def test_gpu_tasks_go_only_where_there_is_a_card_and_the_others_even_that_out():
    assert clusters(ONE_CARD, cpu(30), cpu(20), gpu(20), gpu(20)) == [0, 0, 1, 1]


def test_a_command_of_unknown_cost_is_taken_to_need_a_gpu():
    assert clusters(ONE_CARD, Task(name="t", period_ns=1, command=("app",))) == [1]


def test_pinned_tasks_stay_and_count_as_load():
    assert clusters(TWO_CARDS, cpu(50), cpu(10, cluster=0), gpu(5, gpu=1)) == [1, 0, 1]


def test_tasks_without_a_utilisation_are_dealt_out_evenly():
    batch = Task(name="t", best_effort=True)
    unknown = Task(name="t", period_ns=1, command=("app",))
    assert clusters(TWO_CARDS, cpu(90), batch, unknown, batch, unknown) == [0, 1, 1, 0, 0]


@pytest.mark.parametrize(
    ("task", "cause"),
    [
        (gpu(1, cluster=0), "cluster 0 has no GPU"),
        (gpu(1, cluster=0, gpu=0), "GPU 0 is in cluster 1"),
        (cpu(1, cluster=2), "no cluster 2"),
    ],
)
def test_an_impossible_pin_is_refused(task, cause):
    with pytest.raises(InputError, match=cause):
        clusters(ONE_CARD, task)
