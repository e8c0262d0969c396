# SPDX-License-Identifier: MIT
"""Bounds on blocking, tardiness and response times. docs/analysis.md has the formulas."""

from rtgpu_analysis.bounds.analysis import analyze, passes
from rtgpu_analysis.bounds.model import (
    Analysis,
    Blocking,
    Bounds,
    ClusterBounds,
    DeadlineTest,
    GraphBounds,
    TaskBounds,
)

__all__ = [
    "Analysis",
    "Blocking",
    "Bounds",
    "ClusterBounds",
    "DeadlineTest",
    "GraphBounds",
    "TaskBounds",
    "analyze",
    "passes",
]
