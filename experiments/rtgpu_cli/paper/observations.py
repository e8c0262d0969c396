# SPDX-License-Identifier: MIT
"""The paper's six observations, each as a test of an evaluation's results."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from statistics import median
from typing import Literal, TypeAlias

from rtgpu_cli.paper import ratios
from rtgpu_cli.paper.measure import Result
from rtgpu_cli.paper.ratios import Ratio
from rtgpu_cli.paper.scenarios import SCENARIOS

Results: TypeAlias = Mapping[str, Result]

# The paper calls 3% "competitive" and "minor", and its usual gains begin at 1%.
_MINOR = 0.05
_LEAST_EFFECT = 0.01


@dataclass(frozen=True)
class Finding:
    holds: bool | None  # None: the results do not decide
    evidence: str

    @property
    def verdict(self) -> str:
        return {True: "holds", False: "differs", None: "unclear"}[self.holds]


def _threefold(results: Results) -> Finding | None:
    if not {"aedg,X", "AEdG,2MB"} <= results.keys():
        return None
    before, after = results["aedg,X"].mean, results["AEdG,2MB"].mean
    return Finding(
        before >= 3 * after, f"aedg,X {before:.1%}, AEdG,2MB {after:.1%}: {before / after:.2f}×"
    )


def _means(results: Results, *, driver: bool = False, locks: bool = False) -> dict[str, float]:
    return {
        name: result.mean
        for name, result in results.items()
        if (SCENARIOS[name].driver, SCENARIOS[name].engine_locks) == (driver, locks)
    }


def _engine_locks(results: Results) -> Finding | None:
    locked, unlocked = _means(results, locks=True).values(), _means(results).values()
    if not locked or not unlocked:
        return None
    return Finding(
        max(locked) < 1 <= min(unlocked),
        f"with them {min(locked):.1%} to {max(locked):.1%}, "
        f"without {min(unlocked):.1%} to {max(unlocked):.1%}",
    )


def _competitive(results: Results) -> Finding | None:
    gpusync, driver = _means(results, locks=True), _means(results, driver=True)
    if not gpusync or not driver:
        return None
    ours, theirs = (min(means, key=means.__getitem__) for means in (gpusync, driver))
    excess = gpusync[ours] / driver[theirs] - 1
    return Finding(
        excess <= _MINOR,
        f"{ours} {gpusync[ours]:.1%}, {theirs} {driver[theirs]:.1%}: {excess:+.1%}",
    )


def _usually(pairs: Sequence[Ratio], direction: Literal[1, -1]) -> Finding | None:
    """Whether the feature helps (1) or hurts (-1) in most pairs.

    An effect counts if it exceeds both its margin and the least of note. If the margins could hide
    enough more, the results do not decide.
    """
    if not pairs:
        return None

    def count(sign: int) -> int:
        return sum(sign * (p.value - 1) > max(p.margin, _LEAST_EFFECT) for p in pairs)

    possible = sum(direction * (p.value - 1) + p.margin > _LEAST_EFFECT for p in pairs)
    holds = 2 * count(direction) > len(pairs)
    values = [pair.value for pair in pairs]
    return Finding(
        None if not holds and 2 * possible > len(pairs) else holds,
        f"helps in {count(1)} of {len(pairs)} pairs, hurts in {count(-1)}; "
        f"ratios {min(values):.3f} to {max(values):.3f}, median {median(values):.3f}",
    )


def _affinity(results: Results) -> Finding | None:
    return _usually(ratios.of_affinity(results), 1)


def _chunking(results: Results) -> Finding | None:
    return _usually([p for p in ratios.of_chunking(results) if not p.scenario.driver], 1)


def _group_locks(results: Results) -> Finding | None:
    pairs = ratios.of_group_locks(results)
    finding = _usually(pairs, -1)
    if finding and finding.holds and median(pair.value for pair in pairs) < 1 - _MINOR:
        return Finding(False, finding.evidence)
    return finding


# A test gives None if the scenarios that it needs were not run.
OBSERVATIONS: Sequence[tuple[str, Callable[[Results], Finding | None]]] = (
    ("All features together respond three times sooner", _threefold),
    ("Schedulable with engine locks, and only so", _engine_locks),
    ("GPUSync is competitive with the driver", _competitive),
    ("Affinity usually helps", _affinity),
    ("Chunking usually helps", _chunking),
    ("Group locks cost a little", _group_locks),
)
