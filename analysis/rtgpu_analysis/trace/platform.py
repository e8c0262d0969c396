# SPDX-License-Identifier: MIT
"""Turns a trace's domain and GPU records into the model's platform."""

from collections import defaultdict

import numpy as np

from rtgpu_analysis.trace import layout
from rtgpu_analysis.trace.model import NONE, Engine, Platform, Records

_ROLES = ("execute", "copy in", "copy out")


def text_of(field: bytes) -> str:
    return field.partition(b"\0")[0].decode(errors="replace")


def is_sound(domain: np.void, gpus: Records) -> bool:
    return bool(
        1 <= domain["clusters"] <= domain["cpu_count"] <= layout.MAX_CPUS
        and len(gpus) == domain["gpus"] <= layout.MAX_GPUS
        and (gpus["engines"] < NONE).all()
    )


def _engines(gpus: Records) -> tuple[Engine, ...]:
    users: dict[int, set[int]] = defaultdict(set)
    roles: dict[int, set[str]] = defaultdict(set)
    for gpu, numbers in enumerate(gpus["engines"].tolist()):
        for role, number in zip(_ROLES, numbers, strict=True):
            users[number].add(gpu)
            roles[number].add(role)

    engines = []
    for number, sharers in users.items():
        first, last = min(sharers), max(sharers)
        place = f"GPU {first}" if first == last else f"GPU {first}-{last}"
        role = min(roles[number]) if len(roles[number]) == 1 else "copy"
        cluster = int(gpus["cluster"][first])
        engines.append(Engine(number, f"{place} {role}", tuple(sorted(sharers)), cluster))
    # A card's shared copy engines follow the last of its partitions.
    return tuple(sorted(engines, key=lambda engine: (engine.gpus[-1], len(engine.gpus))))


def platform_of(domain: np.void, gpus: Records) -> Platform:
    def named(field: str, names: dict[int, str]) -> str:
        return names.get(int(domain[field]), f"unknown ({domain[field]})")

    def limit(field: str, unlimited: int) -> int | None:
        return None if int(domain[field]) == unlimited else int(domain[field])

    device = named("device", layout.DEVICES)
    cpus = domain["cpus"][: domain["cpu_count"]]
    return Platform(
        backend=named("backend", layout.BACKENDS),
        device=device,
        hardware=device if device == "simulated" else text_of(domain["hardware"]),
        arbitration=named("arbitration", layout.ARBITRATIONS),
        cpu_priorities_enforced=bool(domain["cpu_priorities_enforced"]),
        why_unenforced=text_of(domain["why_unenforced"]),
        clusters=tuple(tuple(c.tolist()) for c in np.array_split(cpus, int(domain["clusters"]))),
        gpus=len(gpus),
        partitions=int(domain["partitions"]),
        engines=_engines(gpus),
        tokens_per_gpu=limit("tokens_per_gpu", layout.TOKENS_UNLIMITED),
        engine_order=named("engine_order", layout.ENGINE_ORDERS),
        chunk_bytes=limit("chunk_bytes", layout.CHUNK_OFF),
        modes=tuple(mode for flag, mode in layout.MODES.items() if int(domain["flags"]) & flag),
    )
