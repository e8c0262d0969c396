# SPDX-License-Identifier: MIT
"""The structures of liblitmus-gpu. test_abi.py holds them against the C compiler's."""

from collections.abc import Sequence
from ctypes import (
    POINTER,
    Structure,
    c_bool,
    c_char,
    c_char_p,
    c_int,
    c_int32,
    c_uint,
    c_uint8,
    c_uint32,
    c_uint64,
    c_void_p,
)
from typing import Any

MAX_GPUS = 64
MAX_CPUS = 256
NAME_SIZE = 128
TEXT_SIZE = 256


def _each(kind: Any, names: str) -> Sequence[tuple[str, Any]]:
    return [(name, kind) for name in names.split()]


class Budget(Structure):
    _fields_ = (
        *_each(c_uint64, "cpu_ns hold_ns"),
        *_each(c_uint32, "tokens kernels chunks"),
        ("on_overrun", c_uint),
    )


class TaskParams(Structure):
    _fields_ = (
        *_each(c_char_p, "name domain"),
        *_each(c_uint64, "period_ns deadline_ns phase_ns jitter_ns"),
        *_each(c_uint, "release on_late"),
        ("nice", c_int),
        *_each(c_uint, "cluster gpu flags"),
        ("budget", Budget),
        ("reserved", c_uint64 * 4),
    )


class TaskInfo(Structure):
    _fields_ = (
        *_each(c_char_p, "name hardware"),
        *_each(c_uint, "backend device"),
        ("cpu_priorities_enforced", c_bool),
        *_each(c_int, "id cluster gpu"),
        *_each(c_uint64, "job release_ns deadline_ns postponed_ns"),
        *_each(c_uint, "overruns on_overrun"),
        ("reserved", c_uint64 * 6),
    )


class Launch(Structure):
    _fields_ = (
        ("device", c_uint),
        ("gpu", c_int),
        ("sm_count", c_uint),
        *_each(c_void_p, "stream state"),
    )


class DomainParams(Structure):
    _fields_ = (
        *_each(c_char_p, "name group"),
        ("cpus", POINTER(c_uint32)),
        ("distances", POINTER(c_uint8)),
        *_each(c_uint32, "flags backend device max_tasks cpu_count cluster_size cards partitions"),
        *_each(c_uint32, "copy_engines arbitration tokens_per_gpu engine_order engine_depth"),
        *_each(c_uint32, "migration two_locks trace_events"),
        *_each(c_uint64, "chunk_bytes spin_ns copy_bytes_per_s copy_setup_ns launch_ns"),
        ("reserved", c_uint64 * 8),
    )


class DomainInfo(Structure):
    _fields_ = (
        *_each(c_uint32, "backend device cpu_priorities_enforced max_tasks cpu_count clusters"),
        *_each(c_uint32, "gpus partitions copy_engines arbitration tokens_per_gpu engine_order"),
        *_each(c_uint32, "engine_depth migration two_locks flags"),
        *_each(c_uint64, "chunk_bytes spin_ns copy_bytes_per_s copy_setup_ns launch_ns"),
        ("cpus", c_uint32 * MAX_CPUS),
        ("name", c_char * NAME_SIZE),
        *_each(c_char * TEXT_SIZE, "hardware why_unenforced"),
    )


class GpuInfo(Structure):
    _fields_ = (
        *_each(c_uint32, "cluster card partition sm_count"),
        ("numa_node", c_int32),
        ("engines", c_uint32 * 3),
        ("peers", c_uint64),
        ("distances", c_uint8 * MAX_GPUS),
    )


class TaskStatus(Structure):
    _fields_ = (
        ("state", c_uint32),
        ("tid", c_int32),
        *_each(c_uint64, "jobs skipped misses"),
        ("reserved", c_uint64 * 8),
    )


class CardInfo(Structure):
    _fields_ = (
        ("name", c_char * TEXT_SIZE),
        ("pci_address", c_char * 16),
        ("memory_bytes", c_uint64),
        *_each(c_uint32, "sm_count copy_engines max_partitions"),
        ("numa_node", c_int32),
    )


class HostInfo(Structure):
    _fields_ = (
        *_each(c_uint32, "cpus can_enforce_cpu_priorities cuda_version cards has_litmus"),
        *_each(c_char * TEXT_SIZE, "why_unenforced why_no_cuda why_no_litmus"),
        ("card", CardInfo * MAX_GPUS),
    )
