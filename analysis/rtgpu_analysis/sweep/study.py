# SPDX-License-Identifier: MIT
"""What a study's file says: a case for each point of each curve."""

from dataclasses import dataclass, field
from enum import StrEnum

from rtgpu_analysis.bounds import Bounds, passes
from rtgpu_analysis.sweep.recipe import Recipe, generate
from rtgpu_analysis.taskset import Costs, GpuSync, Platform, Task, TaskSet

MAX_SAMPLES = 10**7
MAX_SEED = 2**63 - 1


class Guarantee(StrEnum):
    SOFT = "soft"  # bounded tardiness
    HARD = "hard"  # no deadline is missed


@dataclass(frozen=True, kw_only=True)
class Case:
    """How to make task sets, and how to judge them."""

    recipe: Recipe
    platform: Platform
    gpusync: GpuSync = field(default_factory=GpuSync)
    costs: Costs = field(default_factory=Costs)
    bounds: Bounds = Bounds.SAFE
    guarantee: Guarantee = Guarantee.SOFT
    threads: bool = False

    def taskset(self, seed: int, sample: int) -> TaskSet:
        return self._around(generate(self.recipe, seed, sample))

    def accepts(self, tasks: tuple[Task, ...]) -> bool:
        hard = self.guarantee is Guarantee.HARD
        return passes(self._around(tasks), bounds=self.bounds, threads=self.threads, hard=hard)

    def _around(self, tasks: tuple[Task, ...]) -> TaskSet:
        return TaskSet(tasks=tasks, platform=self.platform, gpusync=self.gpusync, costs=self.costs)


@dataclass(frozen=True)
class Axis:
    key: str  # such as tasks.utilisation
    label: str
    values: tuple[float | str, ...]  # numbers, or else as the file writes them


@dataclass(frozen=True)
class Curve:
    label: str
    cases: tuple[Case, ...]  # one for each value of the axis


@dataclass(frozen=True, kw_only=True)
class Study:
    axis: Axis
    curves: tuple[Curve, ...]
    title: str = ""
    seed: int = 1
    samples: int = 1000  # task sets for each case
    confidence: float = 0.95
    text: str = ""  # of its file

    @property
    def cases(self) -> tuple[Case, ...]:
        """Each once, though curves may share some."""
        return tuple(dict.fromkeys(case for curve in self.curves for case in curve.cases))
