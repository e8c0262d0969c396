# SPDX-License-Identifier: MIT
"""Searches for the settings and the placement that give a task set its best bounds."""

from rtgpu_analysis.tune.changes import Change
from rtgpu_analysis.tune.search import DEFAULT_TIME_LIMIT_NS, Tuning, tune

__all__ = ["DEFAULT_TIME_LIMIT_NS", "Change", "Tuning", "tune"]
