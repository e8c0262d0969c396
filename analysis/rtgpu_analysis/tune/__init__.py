# SPDX-License-Identifier: MIT
"""Searches for the settings and the placement that give a task set its best bounds."""

from rtgpu_analysis.tune.changes import Change
from rtgpu_analysis.tune.search import Tuning, tune

__all__ = ["Change", "Tuning", "tune"]
