# SPDX-License-Identifier: MIT
"""Results folders: the statistics of a run, and the files that hold them."""

from rtgpu_analysis.results.files import REPORT_FILE, RESULT_FILES, TASKSET_FILE, TRACE_FILE
from rtgpu_analysis.results.folder import write_comparison, write_results, write_taskset
from rtgpu_analysis.results.run_info import RUN_INFO_FILE, write_run_info
from rtgpu_analysis.results.summary import GraphSummary, Summary, TaskSummary

__all__ = [
    "REPORT_FILE",
    "RESULT_FILES",
    "RUN_INFO_FILE",
    "TASKSET_FILE",
    "TRACE_FILE",
    "GraphSummary",
    "Summary",
    "TaskSummary",
    "write_comparison",
    "write_results",
    "write_run_info",
    "write_taskset",
]
