# SPDX-License-Identifier: MIT
"""Building a graph, and running it."""

from __future__ import annotations

import ctypes
import threading
from collections.abc import Callable
from ctypes import c_int, c_uint, c_uint32, c_void_p
from dataclasses import dataclass, field
from typing import Self

from rtgpu._convert import c_name, c_text, fitting
from rtgpu._library import decode
from rtgpu._owner import Shape, layout
from rtgpu._times import Time, positive_ns
from rtgpu.domain import Domain
from rtgpu.ptask import _native
from rtgpu.ptask._function import Function
from rtgpu.ptask._native import Policy, State
from rtgpu.ptask._session import Session
from rtgpu.ptask.channel import InputChannel, OutputChannel
from rtgpu.ptask.ports import Plan, Ports, plan
from rtgpu.ptask.template import Template, extent_of
from rtgpu.records import Device, DomainInfo


@dataclass(frozen=True, eq=False)
class Port:
    """From `ptask["name"]`."""

    name: str
    template: Template
    _session: Session = field(repr=False)
    _handle: c_void_p = field(repr=False)


class Ptask:
    def __init__(self, graph: Graph, name: str, handle: c_void_p, ports: dict[str, Port]) -> None:
        self.name = name
        self._session, self._building = graph._session, graph._building
        self._handle = handle
        self._ports = ports

    def __getitem__(self, port: str) -> Port:
        if port not in self._ports:
            raise KeyError(f"{self.name} has no port {port!r}, but {', '.join(self._ports)}")
        return self._ports[port]

    @property
    def state(self) -> State:
        return State(self._session.call(self._session.library.ptask_get_state, self._handle))

    def set_priority(self, priority: int, proxy_nice: int = 0) -> None:
        """At any time. A priority is 1 to 1000, and at first 5."""
        values = fitting(c_int, priority, "priority"), fitting(c_int, proxy_nice, "proxy_nice")
        self._session.call(self._session.library.ptask_set_ptask_prio, self._handle, *values)

    def set_geometry(self, grid: Shape, block: Shape, shared_bytes: int = 0) -> None:
        """As CUDA's <<<grid, block, shared_bytes>>>, with x first."""
        extents = [extent_of(layout(sizes, "B")[0], "a grid or block") for sizes in (grid, block)]
        shared_bytes = fitting(c_uint32, shared_bytes, "shared_bytes")
        with self._building:
            function = self._session.library.ptask_set_geometry
            self._session.call(function, self._handle, *extents, shared_bytes)


class Graph:
    """With a period each ptask is a real-time task, and the deadline is end to end."""

    def __init__(
        self,
        name: str = "graph",
        *,
        period: Time | None = None,
        deadline: Time | None = None,
        policy: Policy = Policy.DATA_AWARE,
        proxy_from_push: bool = False,
        domain: str | None = None,
    ) -> None:
        params = _native.GraphParams(
            name=c_name(name),
            domain=c_name(domain),
            policy=Policy(policy),
            proxy_from_push=proxy_from_push,
            period_ns=positive_ns(period, "period"),
            deadline_ns=positive_ns(deadline, "deadline"),
        )
        self.name = name
        self._building = threading.RLock()  # the library lets one thread build
        with Domain.join(domain) as joined:
            self.domain: DomainInfo = joined.info
            self._session = Session(f"graph {name}", params)
        self._library = self._session.library

    def run(self) -> None:
        """Checks the graph, compiles its kernels, makes its pools, and starts it."""
        with self._building:
            self._session.call(self._library.ptask_run_graph, self._session.handle)

    def close(self) -> None:
        """Wakes every waiter, and waits for the invocations that are running."""
        self._session.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def dot(self) -> str:
        """For Graphviz."""
        with self._building:
            text = self._session.open(self._library.ptask_draw_graph)
        try:
            return decode(ctypes.string_at(text))
        finally:
            ctypes.CDLL(None).free(text)

    def cpu_task(self, name: str, ports: Ports, function: Callable[..., object]) -> Ptask:
        """`function` may return the counts of its variable outputs: one, or a dict by name."""
        return self._add(name, ports, function, _native.Params(on_cpu=True))

    def gpu_task(
        self,
        name: str,
        ports: Ports,
        *,
        source: str | None = None,
        image: bytes | None = None,
        entry: str | None = None,
        emulated: Callable[..., object] | None = None,
    ) -> Ptask:
        """A kernel in CUDA source, or in a cubin, a fatbin or PTX. `entry` defaults to `name`."""
        if source is not None and image is not None:
            raise ValueError(f"ptask {name} has both source and image; give one")
        if self.domain.device is Device.EMULATED and emulated is None:
            raise ValueError(f"the device is emulated, so ptask {name} needs emulated=FUNCTION")
        if self.domain.device is Device.CUDA and not source and not image:
            raise ValueError(f"the device is a card, so ptask {name} needs source= or image=")
        params = _native.Params(
            image=image,
            image_bytes=len(image or b""),
            source=source and c_text(source),
            entry=c_name(entry or name),
        )
        return self._add(name, ports, emulated, params)

    def _add(
        self, name: str, ports: Ports, body: Callable[..., object] | None, params: _native.Params
    ) -> Ptask:
        session, plans = self._session, plan(name, ports)
        handles: dict[str, c_void_p] = {}
        if body is not None:
            function = Function(session, body, plans, params.on_cpu)
            params.function = function.pointer
            session.functions.append(function)
        with self._building:
            for port, planned in plans.items():
                handles[port] = self._open_port(port, planned, handles)
            params.name, params.port_count = c_name(name), len(handles)
            params.ports = (c_void_p * len(handles))(*handles.values())
            handle = session.open(self._library.ptask_open_ptask, params)
        made = {
            port: Port(f"{name}.{port}", planned.template, session, handles[port])
            for port, planned in plans.items()
            if planned.template
        }
        return Ptask(self, name, handle, made)

    def _open_port(self, name: str, planned: Plan, earlier: dict[str, c_void_p]) -> c_void_p:
        value = b"" if planned.value is None else planned.value.tobytes()
        params = _native.PortParams(
            name=c_name(name),
            kind=planned.kind,
            by_value=planned.by_value,
            shape=planned.template and self._session.open_template(planned.template),
            partner=None if planned.partner is None else earlier[planned.partner],
            value=value,
            value_bytes=len(value),
        )
        return self._session.open(self._library.ptask_open_port, params)

    def connect(self, source: Port, to: Port, *, capacity: int = 1) -> None:
        """An output may have many channels, and any other port has one."""
        ends = self._handle_of(source), self._handle_of(to)
        if source.template.dtype != to.template.dtype:
            raise TypeError(
                f"{source.name} gives {source.template.dtype}, and {to.name} takes "
                f"{to.template.dtype}"
            )
        self._open_channel(*ends, capacity)

    def input(
        self, to: Port, *, capacity: int = 2, held: int = 1, name: str | None = None
    ) -> InputChannel:
        """`held`: the Blocks that the program keeps at a time. A `name` is for open_input()."""
        handle = self._open_channel(None, self._handle_of(to), capacity, held, name)
        return InputChannel(self._session, handle, to.template)

    def output(
        self,
        source: Port,
        *,
        capacity: int = 2,
        held: int = 1,
        name: str | None = None,
        in_place: bool = False,
    ) -> OutputChannel:
        """With `in_place`, data leaves the GPU only if the program reads it."""
        handle = self._open_channel(self._handle_of(source), None, capacity, held, name, in_place)
        return OutputChannel(self._session, handle, source.template)

    def _handle_of(self, port: Port) -> c_void_p:
        if not isinstance(port, Port):
            raise TypeError(f'{port!r} is no port; write ptask["name"]')
        if port._session is not self._session:
            raise ValueError(f"{port.name} is of {port._session.title}, and not of this one")
        return port._handle

    def _open_channel(
        self,
        source: c_void_p | None,
        to: c_void_p | None,
        capacity: int,
        held: int = 1,
        name: str | None = None,
        in_place: bool = False,
    ) -> c_void_p:
        if min(capacity, held) < 1:
            raise ValueError("capacity and held are 1 or more")
        params = _native.ChannelParams(
            capacity=fitting(c_uint, capacity, "capacity"),
            held=fitting(c_uint, held, "held"),
            in_place=in_place,
            name=c_name(name),
        )
        with self._building:
            return self._session.open(self._library.ptask_open_channel, source, to, params)
