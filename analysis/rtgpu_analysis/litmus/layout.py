# SPDX-License-Identifier: MIT
"""The records of sched_trace and of Feather-Trace. Their files have no header and no framing."""

from enum import IntEnum

import numpy as np

SCHED_RECORD = np.dtype(
    [
        ("type", "u1"),
        ("cpu", "u1"),
        ("pid", "<u2"),
        ("job", "<u4"),
        ("time_ns", "<i8"),  # of a RELEASE: the release, which may lie ahead
        ("value", "<i8"),  # the deadline; the start time; the job's CPU time and the forced bit
    ]
)
NAME_RECORD = np.dtype([("header", "V8"), ("name", "S16")])
PARAM_RECORD = np.dtype([("header", "V8"), ("cost_ns", "<u4"), ("period_ns", "<u4"), ("_", "V8")])


class Sched(IntEnum):
    NAME = 1
    PARAM = 2
    RELEASE = 3
    ASSIGNED = 4
    SWITCH_TO = 5
    SWITCH_AWAY = 6
    COMPLETION = 7
    BLOCK = 8
    RESUME = 9
    ACTION = 10  # SYS_RELEASE in older kernels; it is the only record without a pid
    SYS_RELEASE = 11


LAST_SCHED_TYPE = 47  # those past SYS_RELEASE are plugins' own

STAMP_RECORD = np.dtype(
    [
        ("stamp_and_pid", "<u8"),
        ("sequence", "<u4"),
        ("cpu", "u1"),
        ("event", "u1"),
        ("flags", "u1"),
        ("_", "u1"),
    ]
)
STAMP_BITS = 48
TASK_TYPE_MASK, REAL_TIME, INTERRUPTED = 0b11, 1, 0b100

# The event that starts each span; the next number ends it. A thread may move within the first kind.
THREAD_SPANS = {
    10: "SYSCALL_IN",
    20: "SYSCALL_OUT",
    30: "LOCK",
    32: "READ_LOCK",
    40: "UNLOCK",
    42: "READ_UNLOCK",
}
MESSAGE_SPANS = {190: "SEND_RESCHED", 192: "SEND_XCALL"}
CPU_SPANS = {
    100: "SCHED",
    102: "SCHED2",
    104: "CXS",
    106: "RELEASE",
    108: "XCALL",
    110: "TICK",
    112: "QUANTUM_BOUNDARY",
    114: "SCHED_TIMER",
    120: "PLUGIN_SCHED",
    130: "PLUGIN_TICK",
    **MESSAGE_SPANS,
}
LOCK_SUSPEND, LOCK_RESUME = 38, 39
LATENCIES = {208: "RELEASE_LATENCY", 209: "TIMER_LATENCY"}  # single records, in nanoseconds

THREAD_EVENTS = (*THREAD_SPANS, *(start + 1 for start in THREAD_SPANS), LOCK_SUSPEND, LOCK_RESUME)
STAMP_EVENTS = (*THREAD_EVENTS, *CPU_SPANS, *(start + 1 for start in CPU_SPANS), *LATENCIES)
