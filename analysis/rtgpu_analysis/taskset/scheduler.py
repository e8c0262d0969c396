# SPDX-License-Identifier: MIT
"""LITMUS^RT's plugin names, which stand for cluster sizes."""

from dataclasses import replace
from enum import StrEnum

from rtgpu_analysis.errors import InputError
from rtgpu_analysis.taskset.model import Platform


class Scheduler(StrEnum):
    GLOBAL = "gsn-edf"
    CLUSTERED = "c-edf"
    PARTITIONED = "psn-edf"


def scheduled_by(scheduler: Scheduler | None, platform: Platform) -> Platform:
    """With the cluster size that the name implies. The caller adds the place to an InputError."""
    size = platform.cluster_size
    if scheduler is Scheduler.GLOBAL and size not in (None, platform.cpu_count):
        clusters = "one cluster of all CPUs"
    elif scheduler is Scheduler.PARTITIONED and size not in (None, 1):
        clusters = "a cluster for each CPU"
    else:
        return replace(platform, cluster_size=1) if scheduler is Scheduler.PARTITIONED else platform
    raise InputError(
        f'{scheduler.upper()} has {clusters}; remove cluster_size = {size}, or write "C-EDF"'
    )
