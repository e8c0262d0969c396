# SPDX-License-Identifier: MIT
"""The task set: its model, its file (docs/task-sets.md), and the placement of its tasks."""

from rtgpu_analysis.taskset.graph import with_graph
from rtgpu_analysis.taskset.model import (
    Arbitration,
    Costs,
    EngineOrder,
    GpuSync,
    Graph,
    JobCost,
    Migration,
    OnLate,
    OnOverrun,
    Platform,
    Ptask,
    Release,
    Task,
    TaskSet,
    TwoLocks,
)
from rtgpu_analysis.taskset.placement import Topology, place
from rtgpu_analysis.taskset.reader import parse_taskset, read_taskset
from rtgpu_analysis.taskset.writer import format_taskset

__all__ = [
    "Arbitration",
    "Costs",
    "EngineOrder",
    "GpuSync",
    "Graph",
    "JobCost",
    "Migration",
    "OnLate",
    "OnOverrun",
    "Platform",
    "Ptask",
    "Release",
    "Task",
    "TaskSet",
    "Topology",
    "TwoLocks",
    "format_taskset",
    "parse_taskset",
    "place",
    "read_taskset",
    "with_graph",
]
