# SPDX-License-Identifier: MIT
"""Simulated runs of a task set (docs/simulator.md)."""

from rtgpu_analysis.simulation.platform import resolve
from rtgpu_analysis.simulation.run import Simulation, simulate

__all__ = ["Simulation", "resolve", "simulate"]
