# SPDX-License-Identifier: MIT
"""The trace file's records, as litmus_gpu_trace.h and litmus_gpu_domain.h declare them."""

import struct
from enum import IntEnum

import numpy as np

from rtgpu_analysis.trace.model import EVENT, INVOCATION, JOB

MAGIC = b"RTGPUTRC"
FORMAT = 1
HEADER = struct.Struct("<8sII")
BLOCK = struct.Struct("<IIQ")

MAX_TASKS = 1024
MAX_GPUS = 64
MAX_CPUS = 256
FOREVER = 2**64 - 1
TOKENS_UNLIMITED = 2**32 - 1
CHUNK_OFF = 2**64 - 1
BEST_EFFORT = 2

BACKENDS = {1: "posix", 2: "litmus", 3: "simulator"}
DEVICES = {1: "cuda", 2: "emulated", 3: "simulated"}
ARBITRATIONS = {0: "gpusync", 1: "tokens-only", 2: "driver"}
ENGINE_ORDERS = {0: "fifo", 1: "priority"}
MODES = {32: "pipeline", 64: "overtake", 128: "lookahead"}  # by their flags


class Kind(IntEnum):
    DOMAIN = 1
    GPUS = 2
    TASKS = 3
    EVENTS = 4
    JOBS = 5
    RUN = 6
    GRAPH = 7
    PTASKS = 8
    CHANNELS = 9
    INVOCATIONS = 10


def _each(code: str, names: str) -> list[tuple[str, str]]:
    return [(name, code) for name in names.split()]


DOMAIN = np.dtype(
    [
        *_each("<u4", "backend device cpu_priorities_enforced max_tasks cpu_count clusters gpus"),
        *_each("<u4", "partitions copy_engines arbitration tokens_per_gpu engine_order"),
        *_each("<u4", "engine_depth migration two_locks flags"),
        *_each("<u8", "chunk_bytes spin_ns copy_bytes_per_s copy_setup_ns launch_ns"),
        ("cpus", f"({MAX_CPUS},)<u4"),
        ("name", "S128"),
        *_each("S256", "hardware why_unenforced"),
    ]
)
GPU = np.dtype(
    [
        *_each("<u4", "cluster card partition sm_count"),
        ("numa_node", "<i4"),
        ("engines", "(3,)<u4"),
        ("peers", "<u8"),
        ("distances", f"({MAX_GPUS},)u1"),
    ]
)
TASK = np.dtype(
    [
        *_each("<u2", "task cluster gpu"),
        *_each("u1", "release on_late"),
        *_each("<u8", "period_ns deadline_ns phase_ns jitter_ns"),
        ("name", "S128"),
    ]
)
RUN = np.dtype(_each("<u8", "start_ns end_ns events_lost jobs_lost complete written_ns"))
GRAPH = np.dtype(
    [
        *_each("<u4", "first_label ptasks channels reserved"),
        *_each("<u8", "period_ns deadline_ns"),
        ("name", "S128"),
    ]
)
PTASK = np.dtype([*_each("<u4", "on_gpu reserved"), ("name", "S128")])
CHANNEL = np.dtype(_each("<u4", "from to"))

RECORDS: dict[int, np.dtype[np.void]] = {
    Kind.DOMAIN: DOMAIN,
    Kind.GPUS: GPU,
    Kind.TASKS: TASK,
    Kind.EVENTS: EVENT,
    Kind.JOBS: JOB,
    Kind.RUN: RUN,
    Kind.GRAPH: GRAPH,
    Kind.PTASKS: PTASK,
    Kind.CHANNELS: CHANNEL,
    Kind.INVOCATIONS: INVOCATION,
}
