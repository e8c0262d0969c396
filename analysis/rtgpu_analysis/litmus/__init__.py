# SPDX-License-Identifier: MIT
"""Reads what LITMUS^RT's tools record: schedule traces and overhead traces."""

from rtgpu_analysis.litmus.overheads import read_overheads
from rtgpu_analysis.litmus.recording import Recording, find_recording
from rtgpu_analysis.litmus.schedule import read_schedule

__all__ = ["Recording", "find_recording", "read_overheads", "read_schedule"]
