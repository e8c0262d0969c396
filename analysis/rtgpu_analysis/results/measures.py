# SPDX-License-Identifier: MIT
"""The definitions that every table and picture shares. `jobs` are one task's, in order."""

from fractions import Fraction

import numpy as np

from rtgpu_analysis.trace.model import (
    DISTANCES,
    NO_TIME,
    NONE,
    Ints,
    Mask,
    Outcome,
    Records,
)


def percentile(ascending: Ints, percent: int | Fraction) -> int | None:
    """By nearest rank: the smallest value that at least `percent` of the values do not exceed."""
    if not len(ascending):
        return None
    rank = -(-len(ascending) * percent // 100)
    return int(ascending[max(rank, 1) - 1])


def mean(values: Ints) -> int | None:
    return round(float(values.mean())) if len(values) else None


def is_finished(jobs: Records) -> Mask:
    return np.asarray(jobs["outcome"] == Outcome.FINISHED)


def is_miss(jobs: Records, end_ns: int) -> Mask:
    """Finished late, skipped, or unfinished though the recording lasted until its deadline."""
    deadline_ns, outcome = jobs["deadline_ns"], jobs["outcome"]
    overdue = (outcome == Outcome.SKIPPED) | (deadline_ns <= end_ns)
    missed = np.where(is_finished(jobs), jobs["finish_ns"] > deadline_ns, overdue)
    return np.asarray(missed & (deadline_ns != NO_TIME))


def eligible_ns(jobs: Records) -> Ints:
    """The later of each job's release and the previous job's finish."""
    previous_ns = np.maximum.accumulate(np.concatenate(([NO_TIME], jobs["finish_ns"])))[:-1]
    return np.asarray(np.maximum(jobs["release_ns"], previous_ns))


def has_migrated(jobs: Records) -> Mask:
    """Whether each job's last token was for another GPU than the token before it."""
    on_gpu = np.flatnonzero(is_finished(jobs) & (jobs["tokens"] > 0) & (jobs["gpu"] != NONE))
    gpu, distance = jobs["gpu"][on_gpu], jobs["distance"][on_gpu]
    moved = np.zeros(len(jobs), bool)
    moved[on_gpu] = (distance > 0) & (distance < DISTANCES)
    # A table of distances may put two GPUs at distance 0.
    moved[on_gpu[1:]] |= (gpu[1:] != gpu[:-1]) & (jobs["tokens"][on_gpu[1:]] == 1)
    return moved
