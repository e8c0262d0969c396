# SPDX-License-Identifier: MIT
"""A study's result: the schedulable share at each point, with its confidence interval."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from statistics import NormalDist

from rtgpu_analysis.sweep.study import Case, Study


@dataclass(frozen=True)
class Point:
    curve: str
    value: float | str  # on the axis
    samples: int
    schedulable: int
    low: float
    high: float

    @property
    def share(self) -> float:
        return self.schedulable / self.samples


def wilson_interval(hits: int, samples: int, confidence: float) -> tuple[float, float]:
    """Unlike the normal approximation it keeps a width at 0 and 1, where curves begin and end."""
    z = NormalDist().inv_cdf((1 + confidence) / 2)
    centre = (hits + z * z / 2) / (samples + z * z)
    reach = z * math.sqrt(hits * (samples - hits) / samples + z * z / 4) / (samples + z * z)
    return centre - reach if hits else 0.0, centre + reach if hits < samples else 1.0


def points_of(study: Study, accepted: Mapping[Case, int]) -> list[Point]:
    return [
        Point(
            curve.label,
            value,
            study.samples,
            accepted[case],
            *wilson_interval(accepted[case], study.samples, study.confidence),
        )
        for curve in study.curves
        for value, case in zip(study.axis.values, curve.cases, strict=True)
    ]


def value_text(value: float | str) -> str:
    return value if isinstance(value, str) else f"{value:.12g}"
