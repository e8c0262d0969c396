# SPDX-License-Identifier: MIT
"""What happened in a run: a model that any source can fill, and the reader of rtgpu's traces."""

from rtgpu_analysis.trace.model import Engine, Graph, Platform, Task, Trace
from rtgpu_analysis.trace.reader import read_trace

__all__ = ["Engine", "Graph", "Platform", "Task", "Trace", "read_trace"]
