# SPDX-License-Identifier: MIT
"""Whose kernels can run beside a copy on the same card, and whose copies beside a kernel."""

from collections import Counter
from fractions import Fraction

from rtgpu_analysis.bounds.clusters import Cluster
from rtgpu_analysis.taskset import Costs, JobCost, Task


class Slowdowns:
    """A job does one thing at a time, so only another task can slow it."""

    def __init__(self, costs: Costs, cluster: Cluster) -> None:
        self._costs, self._cluster = costs, cluster
        # Tasks by the card that they are pinned to, or under None.
        self._copying = Counter(self._card(task) for task in cluster.tasks if self._copies(task))
        self._computing = Counter(self._card(task) for task in cluster.tasks if _computes(task))
        # A job fetches its state under another GPU's token.
        self._shares_cards = cluster.tokens_per_gpu * cluster.partitions > 1 or any(
            map(self._migrates, cluster.tasks)
        )

    def _card(self, task: Task) -> int | None:
        return (
            None
            if task.gpu is None or self._migrates(task)
            else task.gpu // self._cluster.partitions
        )

    def _migrates(self, task: Task) -> bool:
        can_move = task.may_migrate and len(self._cluster.gpus) > 1
        cost = task.cost or JobCost()
        return bool(cost.fetches) or (can_move and cost.state_bytes > 0)

    def _copies(self, task: Task) -> bool:
        cost = task.cost or JobCost()
        return bool(cost.input_bytes or cost.output_bytes) or self._migrates(task)

    def _meets(self, task: Task, tasks: Counter[int | None], *, is_one: bool) -> bool:
        card = self._card(task)
        near = tasks.total() if card is None else tasks[card] + tasks[None]
        return self._shares_cards and near > is_one

    def of(self, task: Task) -> tuple[Fraction | int, Fraction | int]:
        """The factors of its kernels, and of its transfers."""
        meets_copies = self._meets(task, self._copying, is_one=self._copies(task))
        meets_kernels = self._meets(task, self._computing, is_one=_computes(task))
        return (
            self._costs.kernel_slowdown if meets_copies else 1,
            self._costs.copy_slowdown if meets_kernels else 1,
        )


def _computes(task: Task) -> bool:
    return bool(task.cost and task.cost.kernels_ns)
