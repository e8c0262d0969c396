# SPDX-License-Identifier: GPL-2.0-only
"""The records of <litmus/events.h> and <linux/litmus_gpusync.h>."""

import struct
from enum import IntEnum, IntFlag
from pathlib import Path
from typing import NamedTuple

NONE = 0xFFFF  # no lock, GPU or cluster
NO_RANK = 0xFFFF_FFFF

RECORD = struct.Struct("<4Q2I4H")


class TraceError(Exception):
    """The trace breaks a rule, or is not whole."""


class Type(IntEnum):
    ADMIT = 1
    LEAVE = 2
    JOB = 3
    READY = 4
    UNREADY = 5
    LINK = 6
    SETTLED = 7
    SWITCH = 8
    INHERIT = 9
    FMLP_REQUEST = 16
    FMLP_ACQUIRE = 17
    FMLP_RELEASE = 18
    FMLP_ABORT = 19
    GPUSYNC_JOIN = 32
    GPUSYNC_LEAVE = 33
    TOKEN_REQUEST = 34
    TOKEN_GRANT = 35
    TOKEN_RELEASE = 36
    TOKEN_ABORT = 37
    ENGINE_REQUEST = 38
    ENGINE_GRANT = 39
    ENGINE_RELEASE = 40
    ENGINE_ABORT = 41
    GPUSYNC_DONATE = 42
    GPUSYNC_INHERIT = 43
    GPUSYNC_CONFIG = 44
    GPUSYNC_STEP_DONE = 45


class Flag(IntFlag):
    BOOSTED = 0x01
    INHERITED = 0x02
    PINNED = 0x04
    GUEST = 0x08
    NP = 0x10


class Unready(IntEnum):
    BLOCKED = 0
    UNRELEASED = 1
    GONE = 2


class Source(IntEnum):
    FMLP = 0
    GPUSYNC = 1
    LENDER = 2
    RT_MUTEX = 3


class Priority(NamedTuple):
    """Of two, the lesser is the higher."""

    unboosted: bool
    deadline_ns: int
    rank: int
    pid: int  # of the task that it stems from

    def __str__(self) -> str:
        return f"{'deadline' if self.unboosted else 'boost'} {self.deadline_ns} of {self.pid}"


class Event(NamedTuple):
    seq: int
    time_ns: int
    a: int
    b: int
    pid: int
    c: int
    type: Type
    cpu: int
    cluster: int
    flags: int

    @property
    def signed_a(self) -> int:
        return self.a - (self.a >> 63 << 64)

    @property
    def priority(self) -> Priority:
        return Priority(not self.flags & Flag.BOOSTED, self.signed_a, *divmod(self.b, 2**32))

    def __str__(self) -> str:
        return (
            f"#{self.seq} {self.time_ns} cpu {self.cpu} {self.type.name} pid={self.pid}"
            f" a={self.a} b={self.b:#x} c={self.c} cluster={self.cluster} flags={self.flags:#x}"
        )


def require(condition: object, rule: str) -> None:
    if not condition:
        raise TraceError(rule)


def read_events(path: Path) -> list[Event]:
    data = path.read_bytes()
    require(len(data) % RECORD.size == 0, f"{path} ends within a record")
    try:
        return [
            Event._make((*fields[:6], Type(fields[6]), *fields[7:]))
            for fields in RECORD.iter_unpack(data)
        ]
    except ValueError as error:
        raise TraceError(f"{path} is no recording of /dev/litmus/events: {error}") from None
