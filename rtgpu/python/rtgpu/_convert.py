# SPDX-License-Identifier: MIT
"""Between the records and the C structures."""

import ctypes
import operator
import os
from collections.abc import Mapping, Sequence
from typing import Any, SupportsIndex, TypeVar

from rtgpu import _structs, records
from rtgpu._library import decode

_S = TypeVar("_S", bound=ctypes.Structure)


def c_text(text: str | os.PathLike[str]) -> bytes:
    """Names are UTF-8 in every locale, as traces travel between hosts."""
    encoded = text.encode(errors="surrogateescape") if isinstance(text, str) else os.fsencode(text)
    if b"\0" in encoded:
        raise ValueError(f"{text!r} holds a NUL character")
    return encoded


def c_name(name: str | None) -> bytes | None:
    if name is not None and not isinstance(name, str):
        raise TypeError(f"a name is a str, and not {name!r}")
    return None if name is None else c_text(name)


def fitting(kind: Any, value: int, name: str) -> int:
    """ctypes would wrap a value that does not fit, and say nothing."""
    if kind(value).value != value:
        raise ValueError(f"{name} is out of range: {value}")
    return value


def _array(kind: Any, items: Sequence[int], name: str) -> Any:
    return (kind * len(items))(*(fitting(kind, item, name) for item in items))


def _pack(kind: type[_S], values: Mapping[str, object]) -> _S:
    packed, kinds = kind(), {field[0]: field[1] for field in kind._fields_}
    for name, value in values.items():
        if isinstance(value, str):
            value = c_text(value)
        elif isinstance(value, SupportsIndex):
            value = fitting(kinds[name], operator.index(value), name)
        setattr(packed, name, value)
    return packed


def pack_domain(params: records.DomainParams) -> _structs.DomainParams:
    values = dict(vars(params))
    if isinstance(params.cpus, tuple):
        if not params.cpus:
            raise ValueError("cpus is empty")
        values.update(cpus=_array(ctypes.c_uint32, params.cpus, "cpus"), cpu_count=len(params.cpus))
    else:
        values.update(cpus=None, cpu_count=params.cpus or 0)
    if params.distances is not None:
        gpus = (params.cards or 1) * (params.partitions or 1)
        if any(len(row) != gpus for row in (params.distances, *params.distances)):
            raise ValueError(f"distances must have {gpus} rows of {gpus}")
        flat = [distance for row in params.distances for distance in row]
        values["distances"] = _array(ctypes.c_uint8, flat, "distances")
    return _pack(_structs.DomainParams, values)


def _pin(index: int | None) -> int:
    return 0 if index is None else fitting(ctypes.c_uint32, index, "a pin") + 1


def pack_task(params: records.TaskParams) -> _structs.TaskParams:
    if not isinstance(params.budget, records.Budget):
        raise TypeError(f"budget is {params.budget!r}; give one such as Budget(cpu_ns=2_000_000)")
    pins = {"cluster": _pin(params.cluster), "gpu": _pin(params.gpu)}
    budget = _pack(_structs.Budget, vars(params.budget))
    return _pack(_structs.TaskParams, vars(params) | pins | {"budget": budget})


def _unpack_gpu(gpu: _structs.GpuInfo, count: int) -> records.GpuInfo:
    return records.GpuInfo(
        cluster=gpu.cluster,
        card=gpu.card,
        partition=gpu.partition,
        sm_count=gpu.sm_count,
        numa_node=gpu.numa_node if gpu.numa_node >= 0 else None,
        engines=tuple(gpu.engines),
        peers=frozenset(other for other in range(count) if gpu.peers >> other & 1),
        distances=tuple(gpu.distances[:count]),
    )


def unpack_domain(
    info: _structs.DomainInfo, gpus: Sequence[_structs.GpuInfo]
) -> records.DomainInfo:
    size = info.cpu_count // info.clusters
    return records.DomainInfo(
        name=decode(info.name),
        backend=records.Backend(info.backend),
        device=records.Device(info.device),
        hardware=decode(info.hardware),
        cpu_priorities_enforced=bool(info.cpu_priorities_enforced),
        why_unenforced=decode(info.why_unenforced),
        flags=records.DomainFlags(info.flags),
        max_tasks=info.max_tasks,
        clusters=tuple(tuple(info.cpus[i : i + size]) for i in range(0, info.cpu_count, size)),
        gpus=tuple(_unpack_gpu(gpu, len(gpus)) for gpu in gpus),
        partitions=info.partitions,
        copy_engines=info.copy_engines,
        arbitration=records.Arbitration(info.arbitration),
        tokens_per_gpu=info.tokens_per_gpu,
        engine_order=records.EngineOrder(info.engine_order),
        engine_depth=info.engine_depth,
        migration=records.Migration(info.migration),
        two_locks=records.TwoLocks(info.two_locks),
        chunk_bytes=info.chunk_bytes,
        spin_ns=info.spin_ns,
        copy_bytes_per_s=info.copy_bytes_per_s,
        copy_setup_ns=info.copy_setup_ns,
        launch_ns=info.launch_ns,
    )
