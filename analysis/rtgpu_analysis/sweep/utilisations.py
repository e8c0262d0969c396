# SPDX-License-Identifier: MIT
"""The ways to share a total utilisation among tasks.

All chance comes from a Draw. Python promises a seed's sequence only for Random.random(), so no
other method of it is used.
"""

import math
from collections.abc import Callable, Mapping
from enum import StrEnum
from fractions import Fraction
from functools import lru_cache, partial

from rtgpu_analysis.errors import InputError
from rtgpu_analysis.taskset.model import MAX_TASKS

Draw = Callable[[], float]  # uniform in [0, 1)

_LATTICE, _STRIDE = 610, 377  # Fibonacci numbers


class Generator(StrEnum):
    UUNIFAST_DISCARD = "uunifast-discard"
    RANDFIXEDSUM = "randfixedsum"
    UNIFORM = "uniform"
    UNIFORM_LIGHT = "uniform-light"
    UNIFORM_MEDIUM = "uniform-medium"
    UNIFORM_HEAVY = "uniform-heavy"
    BIMODAL_LIGHT = "bimodal-light"
    BIMODAL_MEDIUM = "bimodal-medium"
    BIMODAL_HEAVY = "bimodal-heavy"
    EXPONENTIAL_LIGHT = "exponential-light"
    EXPONENTIAL_MEDIUM = "exponential-medium"
    EXPONENTIAL_HEAVY = "exponential-heavy"


def uunifast_discard(count: int, total: float, draw: Draw) -> list[float]:
    """Uniform over the vectors in [0, 1]^count that add up to `total`, by rejection."""
    while True:
        shares, rest = [], total
        for others in range(count - 1, 0, -1):
            left = rest * draw() ** (1 / others)
            shares.append(rest - left)
            rest = left
        shares.append(rest)
        if max(shares) <= 1:
            return shares


@lru_cache(maxsize=1024)
def uunifast_yield(count: int, total: float) -> float:
    """The share of its vectors that UUniFast-discard keeps, by inclusion and exclusion."""
    if total <= 1:
        return 1.0
    # The terms alternate and dwarf their sum, which rules out floats.
    top, bottom = Fraction(total).limit_denominator(10**6).as_integer_ratio()
    terms = (
        (-1) ** over * math.comb(count, over) * (top - over * bottom) ** (count - 1)
        for over in range(math.ceil(top / bottom))
    )
    return float(sum(terms) / top ** (count - 1))


def _log(value: float) -> float:
    return math.log(value) if value > 0 else -math.inf


@lru_cache(maxsize=64)
def _chances_of_one(count: int, total: float) -> list[list[float]]:
    """[n][j]: with n shares left that add up to s = j + frac(total), the chance of a facet x = 1.

    The slice of the n-cube at sum s is a union of cones from its centre to its facets, which are
    slices of the (n-1)-cube, at s where x = 0 and at s - 1 where x = 1. Hence, but for a factor,
        V(n, s) = s V(n-1, s) + (n - s) V(n-1, s - 1).
    Volumes are held as logarithms, since they span thousands of decades.
    """
    whole, fraction = int(total), total % 1
    volumes = [0.0] + [-math.inf] * whole
    chances: list[list[float]] = [[], []]
    for n in range(2, count + 1):
        row = [0.0] * (whole + 1)
        for j in range(min(whole, n - 1), -1, -1):
            zero = _log(j + fraction) + volumes[j]
            one = _log(n - j - fraction) + volumes[j - 1] if j else -math.inf
            volumes[j] = max(zero, one)
            if one > -math.inf:
                volumes[j] += math.log1p(math.exp(-abs(zero - one)))
                row[j] = math.exp(one - volumes[j])
        chances.append(row)
    return chances


def randfixedsum(count: int, total: float, draw: Draw) -> list[float]:
    """The same distribution as uunifast_discard, without rejection (Stafford's method)."""
    if not 0 < total < count:
        return [float(total > 0)] * count
    chances = _chances_of_one(count, total)
    shares = []
    whole, fraction = int(total), total % 1
    offset, scale = 0.0, 1.0
    for n in range(count, 1, -1):
        facet = draw() < chances[n][whole]
        reach = draw() ** (1 / (n - 1))  # how far along the cone, from the centre to the facet
        offset += scale * (1 - reach) * (whole + fraction) / n
        scale *= reach
        shares.append(offset + scale * facet)
        whole -= facet
    shares.append(offset + scale * (whole + fraction))
    # By symmetry the cone was always that of the first share left; a shuffle restores the others.
    return sorted(shares, key=lambda _: draw())


def uniform(least: float, most: float, draw: Draw) -> float:
    return least + (most - least) * draw()


def _bimodal(light_share: float, draw: Draw) -> float:
    return uniform(0.001, 0.5, draw) if draw() < light_share else uniform(0.5, 0.9, draw)


def _exponential(mean: float, draw: Draw) -> float:
    """Cut off at 1, as if larger values were drawn again."""
    return -mean * math.log1p(draw() * math.expm1(-1 / mean))


# These divide a total among a given number of tasks.
FIXED_COUNT: Mapping[Generator, Callable[[int, float, Draw], list[float]]] = {
    Generator.UUNIFAST_DISCARD: uunifast_discard,
    Generator.RANDFIXEDSUM: randfixedsum,
}

# These, of the LITMUS^RT papers, give one task's utilisation.
DISTRIBUTIONS: Mapping[Generator, Callable[[Draw], float]] = {
    Generator.UNIFORM_LIGHT: partial(uniform, 0.001, 0.1),
    Generator.UNIFORM_MEDIUM: partial(uniform, 0.1, 0.4),
    Generator.UNIFORM_HEAVY: partial(uniform, 0.5, 0.9),
    Generator.BIMODAL_LIGHT: partial(_bimodal, 8 / 9),
    Generator.BIMODAL_MEDIUM: partial(_bimodal, 6 / 9),
    Generator.BIMODAL_HEAVY: partial(_bimodal, 4 / 9),
    Generator.EXPONENTIAL_LIGHT: partial(_exponential, 0.1),
    Generator.EXPONENTIAL_MEDIUM: partial(_exponential, 0.25),
    Generator.EXPONENTIAL_HEAVY: partial(_exponential, 0.5),
}


def fill(one: Callable[[Draw], float], total: float, draw: Draw, *, trim: bool) -> list[float]:
    """Adds tasks until one would pass `total`. That one is dropped, or trimmed to fit.

    A first task is always trimmed, since an empty set would pass any test.
    """
    shares: list[float] = []
    rest = total
    while len(shares) < MAX_TASKS:
        share = one(draw)
        if share >= rest:
            return [*shares, rest] if trim or not shares else shares
        shares.append(share)
        rest -= share
    raise too_many_tasks(total, "takes")


def too_many_tasks(total: float, verb: str) -> InputError:
    return InputError(
        f"a utilisation of {total:g} {verb} more than the limit of {MAX_TASKS} tasks; lower it, or "
        "choose a heavier generator"
    )


def chance_of_too_many(one: Callable[[Draw], float], total: float) -> float:
    """That fill() fails, by the normal approximation."""
    # A task takes two draws at most. A lattice covers their square more evenly than chance would.
    points = (
        ((n + 0.5) / _LATTICE, (n * _STRIDE % _LATTICE + 0.5) / _LATTICE) for n in range(_LATTICE)
    )
    shares = [one(iter(point).__next__) for point in points]
    mean = math.fsum(shares) / _LATTICE
    variance = math.fsum((share - mean) ** 2 for share in shares) / _LATTICE
    spread = math.sqrt(2 * MAX_TASKS * variance) or math.ulp(total)
    return math.erfc((MAX_TASKS * mean - total) / spread) / 2
