# SPDX-License-Identifier: MIT
"""Python bindings of liblitmus-gpu. The library is loaded at the first call that needs it."""

from rtgpu._library import LibraryError, LibraryMissingError, now_ns
from rtgpu.domain import Domain
from rtgpu.host import CardInfo, HostInfo, probe_host
from rtgpu.records import (
    CHUNK_OFF,
    FOREVER,
    SPIN_OFF,
    TOKENS_UNLIMITED,
    Arbitration,
    Backend,
    Device,
    DomainFlags,
    DomainInfo,
    DomainParams,
    EngineOrder,
    GpuInfo,
    Migration,
    OnLate,
    Release,
    TaskFlags,
    TaskParams,
    TaskState,
    TaskStatus,
    TwoLocks,
)

__all__ = [
    "CHUNK_OFF",
    "FOREVER",
    "SPIN_OFF",
    "TOKENS_UNLIMITED",
    "Arbitration",
    "Backend",
    "CardInfo",
    "Device",
    "Domain",
    "DomainFlags",
    "DomainInfo",
    "DomainParams",
    "EngineOrder",
    "GpuInfo",
    "HostInfo",
    "LibraryError",
    "LibraryMissingError",
    "Migration",
    "OnLate",
    "Release",
    "TaskFlags",
    "TaskParams",
    "TaskState",
    "TaskStatus",
    "TwoLocks",
    "now_ns",
    "probe_host",
]
