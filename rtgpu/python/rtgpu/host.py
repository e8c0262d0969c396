# SPDX-License-Identifier: MIT
"""What this host offers."""

from ctypes import byref
from dataclasses import dataclass

from rtgpu import _structs
from rtgpu._library import decode, load


@dataclass(frozen=True, kw_only=True)
class CardInfo:
    name: str
    pci_address: str
    memory_bytes: int
    sm_count: int
    copy_engines: int
    max_partitions: int  # 1 where the driver has no green contexts
    numa_node: int | None


@dataclass(frozen=True, kw_only=True)
class HostInfo:
    cpus: int  # that the caller may run on
    can_enforce_cpu_priorities: bool
    why_unenforced: str
    has_litmus: bool  # the kernel has LITMUS^RT
    why_no_litmus: str  # empty if the caller may use the litmus backend
    cuda_version: tuple[int, int] | None  # the driver's
    why_no_cuda: str
    cards: tuple[CardInfo, ...]


def probe_host() -> HostInfo:
    host = _structs.HostInfo()
    load().lgpu_probe_host(byref(host))
    version = host.cuda_version
    return HostInfo(
        cpus=host.cpus,
        can_enforce_cpu_priorities=bool(host.can_enforce_cpu_priorities),
        why_unenforced=decode(host.why_unenforced),
        has_litmus=bool(host.has_litmus),
        why_no_litmus=decode(host.why_no_litmus),
        cuda_version=(version // 1000, version % 1000 // 10) if version else None,
        why_no_cuda=decode(host.why_no_cuda),
        cards=tuple(
            CardInfo(
                name=decode(card.name),
                pci_address=decode(card.pci_address),
                memory_bytes=card.memory_bytes,
                sm_count=card.sm_count,
                copy_engines=card.copy_engines,
                max_partitions=card.max_partitions,
                numa_node=card.numa_node if card.numa_node >= 0 else None,
            )
            for card in host.card[: host.cards]
        ),
    )
