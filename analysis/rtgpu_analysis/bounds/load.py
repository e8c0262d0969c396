# SPDX-License-Identifier: MIT
"""A cluster's real-time tasks as plain sporadic tasks under global EDF."""

from collections.abc import Sequence
from math import lcm


class Load:
    """Utilisations are whole multiples of 1 / hyperperiod: exact, and far faster than Fraction."""

    def __init__(
        self,
        cpus: int,
        demands_ns: Sequence[int],
        periods_ns: Sequence[int],
        deadlines_ns: Sequence[int],
    ) -> None:
        self.cpus = cpus
        self.demands_ns = demands_ns
        self.periods_ns = periods_ns
        self.deadlines_ns = deadlines_ns
        self.tasks = list(zip(demands_ns, periods_ns, deadlines_ns, strict=True))
        self.hyperperiod_ns = lcm(*periods_ns)
        self.shares = [c * (self.hyperperiod_ns // t) for c, t, _ in self.tasks]
        self.total_share = sum(self.shares)

    @property
    def fits(self) -> bool:
        """Whether tardiness is bounded: no task needs more than a CPU, nor all more than all."""
        whole = self.hyperperiod_ns
        return self.total_share <= self.cpus * whole and max(self.shares, default=0) <= whole

    @property
    def has_implicit_deadlines(self) -> bool:
        return self.periods_ns == self.deadlines_ns

    @property
    def has_constrained_deadlines(self) -> bool:
        return all(d <= t for _, t, d in self.tasks)
