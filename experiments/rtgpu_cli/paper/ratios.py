# SPDX-License-Identifier: MIT
"""What one feature gains: a scenario's mean response without it, over that with it."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace

from rtgpu_cli.paper.measure import Result
from rtgpu_cli.paper.scenarios import PUBLISHED, SCENARIOS, Scenario


@dataclass(frozen=True)
class Ratio:
    scenario: Scenario
    without: Scenario
    value: float  # above 1, the feature helps
    margin: float

    @property
    def published(self) -> float | None:
        if {self.scenario.name, self.without.name} <= PUBLISHED.keys():
            return PUBLISHED[self.without.name] / PUBLISHED[self.scenario.name]
        return None


def _ratios(results: Mapping[str, Result], remove: Callable[[Scenario], Scenario]) -> list[Ratio]:
    ratios = []
    for scenario in SCENARIOS.values():
        without = remove(scenario)
        if without != scenario and {scenario.name, without.name} <= results.keys():
            on, off = results[scenario.name], results[without.name]
            value = off.mean / on.mean
            margin = value * math.hypot(on.margin / on.mean, off.margin / off.mean)
            ratios.append(Ratio(scenario, without, value, margin))
    return ratios


def of_affinity(results: Mapping[str, Result]) -> list[Ratio]:
    return _ratios(results, lambda scenario: replace(scenario, affinity=False))


def of_chunking(results: Mapping[str, Result]) -> list[Ratio]:
    return _ratios(results, lambda scenario: replace(scenario, chunk_mib=None))


def of_group_locks(results: Mapping[str, Result]) -> list[Ratio]:
    return _ratios(results, lambda scenario: replace(scenario, group_locks=False))
