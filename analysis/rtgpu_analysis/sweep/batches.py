# SPDX-License-Identifier: MIT
"""A study's work, in pieces that any process or host may do."""

import hashlib
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from rtgpu_analysis.errors import RunError
from rtgpu_analysis.sweep.recipe import generate
from rtgpu_analysis.sweep.study import Case

_DECIDING_FILES = (
    "bounds/**/*.py",
    "taskset/model.py",
    "taskset/placement.py",
    "sweep/recipe.py",
    "sweep/study.py",
    "sweep/utilisations.py",
)


@cache
def code_digest() -> str:
    """Of the code that decides a verdict. Counts from different code are never added up."""
    package = Path(__file__).parents[1]
    files = (file for pattern in _DECIDING_FILES for file in sorted(package.glob(pattern)))
    return hashlib.sha256(b"".join(file.read_bytes() for file in files)).hexdigest()[:16]


@dataclass(frozen=True)
class Batch:
    cases: tuple[Case, ...]  # which share a recipe, and so their sets
    seed: int
    samples: range
    code: str


def count_accepted(batch: Batch) -> list[int]:
    """For each case, how many of the batch's sets it shows schedulable."""
    if batch.code != code_digest():
        raise RunError("a worker has another version of rtgpu; install the same one everywhere")
    counts = [0] * len(batch.cases)
    for sample in batch.samples:
        tasks = generate(batch.cases[0].recipe, batch.seed, sample)
        for index, case in enumerate(batch.cases):
            counts[index] += case.accepts(tasks)
    return counts
