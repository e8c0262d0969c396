# SPDX-License-Identifier: MIT
"""Who is holding the others up. `rtgpu top` and a run's report go by the same rule."""

from rtgpu import DomainInfo
from rtgpu.snapshot import Place, TaskSnapshot

LONG_HOLD_NS = 10**9


def engine_kinds(info: DomainInfo) -> dict[int, str]:
    kinds: dict[int, str] = {}
    for execute, inbound, outbound in (gpu.engines for gpu in info.gpus):
        kinds |= {execute: "execute", inbound: "copy in", outbound: "copy out"}
        if inbound == outbound:
            kinds[inbound] = "copy"
    return kinds


def holds_too_long(task: TaskSnapshot) -> bool:
    """One that waits for an engine keeps its token as long, but is held up by that one's owner."""
    if task.place is not Place.HOLDER or task.awaits:
        return False
    return task.held_ns >= max(LONG_HOLD_NS, 2 * (task.predicted_ns or 0), task.deadline_ns)
