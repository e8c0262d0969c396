# SPDX-License-Identifier: MIT
"""Schedulability studies (docs/sweeps.md)."""

from rtgpu_analysis.sweep.curves import Point
from rtgpu_analysis.sweep.folder import SweepFolder
from rtgpu_analysis.sweep.pools import Pool, dask_pool, local_pool
from rtgpu_analysis.sweep.reader import parse_study, read_study
from rtgpu_analysis.sweep.recipe import Recipe, generate
from rtgpu_analysis.sweep.runner import Tally, run_study
from rtgpu_analysis.sweep.study import Case, Study
from rtgpu_analysis.sweep.utilisations import Generator

__all__ = [
    "Case",
    "Generator",
    "Point",
    "Pool",
    "Recipe",
    "Study",
    "SweepFolder",
    "Tally",
    "dask_pool",
    "generate",
    "local_pool",
    "parse_study",
    "read_study",
    "run_study",
]
