# SPDX-License-Identifier: MIT
"""Python bindings of liblitmus-gpu. The library is loaded at the first call that needs it."""

from rtgpu._data import Data
from rtgpu._library import LibraryError, LibraryMissingError, OverrunError, WaitTimeoutError, now_ns
from rtgpu._times import Time
from rtgpu.buffer import Buffer, Memory
from rtgpu.domain import Domain
from rtgpu.host import CardInfo, HostInfo, probe_host
from rtgpu.launch import Launch
from rtgpu.records import (
    CHUNK_OFF,
    FOREVER,
    SPIN_OFF,
    TOKENS_UNLIMITED,
    Arbitration,
    Backend,
    Budget,
    Device,
    DomainFlags,
    DomainInfo,
    DomainParams,
    Engine,
    EngineOrder,
    GpuInfo,
    Migration,
    OnLate,
    OnOverrun,
    Overrun,
    Release,
    Scheme,
    TaskFlags,
    TaskParams,
    TaskState,
    TaskStatus,
    TwoLocks,
)
from rtgpu.task import Job, Task

__all__ = [
    "CHUNK_OFF",
    "FOREVER",
    "SPIN_OFF",
    "TOKENS_UNLIMITED",
    "Arbitration",
    "Backend",
    "Budget",
    "Buffer",
    "CardInfo",
    "Data",
    "Device",
    "Domain",
    "DomainFlags",
    "DomainInfo",
    "DomainParams",
    "Engine",
    "EngineOrder",
    "GpuInfo",
    "HostInfo",
    "Job",
    "Launch",
    "LibraryError",
    "LibraryMissingError",
    "Memory",
    "Migration",
    "OnLate",
    "OnOverrun",
    "Overrun",
    "OverrunError",
    "Release",
    "Scheme",
    "Task",
    "TaskFlags",
    "TaskParams",
    "TaskState",
    "TaskStatus",
    "Time",
    "TwoLocks",
    "WaitTimeoutError",
    "now_ns",
    "probe_host",
]
