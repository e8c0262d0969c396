# SPDX-License-Identifier: MIT
"""What `rtgpu run` prints."""

from rtgpu_analysis.results import REPORT_FILE
from rtgpu_analysis.taskset import TaskSet
from rtgpu_cli.run.options import RunOptions
from rtgpu_cli.run.runner import run
from rtgpu_cli.tables import show_run
from rtgpu_cli.terminal import say


def run_and_show(taskset: TaskSet, options: RunOptions) -> None:
    outcome = run(taskset, options)
    show_run(outcome.summary)
    say(f"Report: {options.folder / REPORT_FILE}")
    if outcome.error:
        raise outcome.error
