# SPDX-License-Identifier: MIT
"""Random tasks, as a study's [tasks] table describes them."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from enum import StrEnum
from functools import lru_cache, partial
from random import Random

from rtgpu_analysis.sweep import utilisations
from rtgpu_analysis.sweep.utilisations import Draw, Generator, uniform
from rtgpu_analysis.taskset import Costs, JobCost, Task

_MOST_TRIED = 1000  # sets near the limit of tasks, which take 0.2 s to draw
_MOST_RISK = 1e-3  # that one of a study's other sets passes it
_NO_RISK = 1e-6  # below this, no set is drawn

PERIODS_NS = {
    "short": (3_000_000, 33_000_000),
    "moderate": (10_000_000, 100_000_000),
    "long": (50_000_000, 250_000_000),
}


class Spread(StrEnum):
    UNIFORM = "uniform"
    LOG_UNIFORM = "log-uniform"


class LastTask(StrEnum):
    DROP = "drop"
    TRIM = "trim"


@dataclass(frozen=True, kw_only=True)
class Recipe:
    """A pair is a range, from which each task draws."""

    utilisation: float  # in all, with time on the GPU counted
    generator: Generator = Generator.RANDFIXEDSUM
    count: int = 20
    task_utilisation: tuple[float, float] = (0.0, 1.0)
    last_task: LastTask = LastTask.DROP
    period_ns: tuple[int, int] = PERIODS_NS["moderate"]
    period_spread: Spread = Spread.UNIFORM
    period_step_ns: int = 1
    deadline: tuple[float, float] = (1.0, 1.0)  # in periods
    gpu_tasks: float = 0.5  # the share of the tasks that use a GPU
    gpu_share: tuple[float, float] = (0.1, 0.3)  # of such a task's cost
    copy_share: tuple[float, float] = (0.2, 0.4)  # of its time on the GPU
    kernels: tuple[int, int] = (1, 1)
    state_bytes: tuple[int, int] = (0, 0)
    copy_bandwidth_bytes_per_s: int = Costs().copy_bandwidth_bytes_per_s  # turns times into sizes

    @property
    def unit_total(self) -> float:
        """The total, if the range of task_utilisation were stretched to [0, 1]."""
        least, most = self.task_utilisation
        return (self.utilisation - self.count * least) / (most - least) if most > least else 0.0

    @property
    def period_steps(self) -> tuple[int, int]:
        """The first and last multiple of the step within the range of periods."""
        least_ns, most_ns = self.period_ns
        return -(-least_ns // self.period_step_ns), most_ns // self.period_step_ns


def _distribution(generator: Generator, limits: tuple[float, float]) -> Callable[[Draw], float]:
    return utilisations.DISTRIBUTIONS.get(generator) or partial(uniform, *limits)


def _utilisations(recipe: Recipe, draw: Draw) -> list[float]:
    least, most = recipe.task_utilisation
    if divide := utilisations.FIXED_COUNT.get(recipe.generator):
        shares = divide(recipe.count, recipe.unit_total, draw)
        return [least + (most - least) * share for share in shares]
    one = _distribution(recipe.generator, recipe.task_utilisation)
    return utilisations.fill(one, recipe.utilisation, draw, trim=recipe.last_task is LastTask.TRIM)


def _integer(least: int, most: int, draw: Draw) -> int:
    return least + int((most - least + 1) * draw())


def _log_integer(least: int, most: int, draw: Draw) -> int:
    return min(int(least * ((most + 1) / least) ** draw()), most)


def _gpu_cost(recipe: Recipe, cost_ns: int, draw: Draw) -> JobCost:
    """Splits a job's cost among the CPU, two equal copies and equal kernels."""
    gpu_ns = max(int(cost_ns * uniform(*recipe.gpu_share, draw)), 1)
    copy_ns = int(gpu_ns * uniform(*recipe.copy_share, draw) / 2)
    kernels = min(_integer(*recipe.kernels, draw), gpu_ns - 2 * copy_ns)
    kernel_ns = (gpu_ns - 2 * copy_ns) // kernels if kernels else 0
    copy_bytes = copy_ns * recipe.copy_bandwidth_bytes_per_s // 10**9
    return JobCost(
        cpu_ns=cost_ns - 2 * copy_ns - kernels * kernel_ns,
        input_bytes=copy_bytes,
        kernels_ns=(kernel_ns,) * kernels,
        output_bytes=copy_bytes,
        state_bytes=_integer(*recipe.state_bytes, draw),
    )


def check_task_counts(recipes: Iterable[Recipe], seed: int, samples: int) -> None:
    """Raises an InputError if generate() would for an early sample, or might for a later one."""
    # The same draws fill every total, so the greatest takes the most tasks.
    greatest = {
        (recipe.generator, recipe.task_utilisation): recipe.utilisation
        for recipe in sorted(recipes, key=lambda recipe: recipe.utilisation)
        if recipe.generator not in utilisations.FIXED_COUNT
    }
    for (generator, limits), total in greatest.items():
        _check_task_count(generator, limits, total, seed, samples)


@lru_cache(maxsize=1024)
def _check_task_count(
    generator: Generator, limits: tuple[float, float], total: float, seed: int, samples: int
) -> None:
    one = _distribution(generator, limits)
    chance = utilisations.chance_of_too_many(one, total)
    if chance * (samples - _MOST_TRIED) > _MOST_RISK:
        raise utilisations.too_many_tasks(total, f"may, in one of {samples:,} sets, take")
    if chance * samples > _NO_RISK:
        for sample in range(min(samples, _MOST_TRIED)):
            utilisations.fill(one, total, _draw(seed, sample), trim=False)


def _draw(seed: int, sample: int) -> Draw:
    return Random(f"{seed}/{sample}").random


def generate(recipe: Recipe, seed: int, sample: int) -> tuple[Task, ...]:
    """The tasks depend on the arguments alone, so that a study may be split in any way."""
    draw = _draw(seed, sample)
    shares = _utilisations(recipe, draw)
    steps = _log_integer if recipe.period_spread is Spread.LOG_UNIFORM else _integer
    first, last = recipe.period_steps
    # Timing is drawn first, so that recipes which differ in their use of the GPU agree on it.
    timings = [
        (steps(first, last, draw) * recipe.period_step_ns, uniform(*recipe.deadline, draw))
        for _ in shares
    ]
    gpu_tasks = int(recipe.gpu_tasks * len(shares) + 0.5)
    tasks = []
    for index, (share, (period_ns, deadline)) in enumerate(zip(shares, timings, strict=True)):
        # Rounded down, lest a set that just fills the CPUs fail by a nanosecond.
        cost_ns = max(int(share * period_ns), 1)
        cost = _gpu_cost(recipe, cost_ns, draw) if index < gpu_tasks else JobCost(cpu_ns=cost_ns)
        tasks.append(
            Task(
                name=f"task{index + 1}",
                period_ns=period_ns,
                deadline_ns=max(round(deadline * period_ns), cost_ns),
                cost=cost,
            )
        )
    return tuple(tasks)
