# SPDX-License-Identifier: MIT
"""PTask graphs. docs/python.md is the manual, and docs/ptask.md explains the model."""

from rtgpu.ptask._native import Policy, State
from rtgpu.ptask.channel import Block, InputChannel, OutputChannel
from rtgpu.ptask.graph import Graph, Port, Ptask
from rtgpu.ptask.peer import open_input, open_output
from rtgpu.ptask.ports import Count, InOut, Input, Meta, Output, Size, Sticky
from rtgpu.ptask.template import Template, array, opaque, records, stream

__all__ = [
    "Block",
    "Count",
    "Graph",
    "InOut",
    "Input",
    "InputChannel",
    "Meta",
    "Output",
    "OutputChannel",
    "Policy",
    "Port",
    "Ptask",
    "Size",
    "State",
    "Sticky",
    "Template",
    "array",
    "opaque",
    "open_input",
    "open_output",
    "records",
    "stream",
]
