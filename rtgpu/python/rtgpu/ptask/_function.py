# SPDX-License-Identifier: MIT
"""A Python function as a CPU ptask, or as a kernel of the emulated device."""

import operator
from collections.abc import Callable, Mapping
from typing import Any

from rtgpu._owner import numpy
from rtgpu.ptask import _native
from rtgpu.ptask._native import PortKind
from rtgpu.ptask._session import Session
from rtgpu.ptask.ports import Plan


class Function:
    """Passes it the kernel's arguments, with an array for each pointer."""

    def __init__(
        self, session: Session, body: Callable[..., object], plans: Mapping[str, Plan], on_cpu: bool
    ) -> None:
        if not callable(body):
            raise TypeError(f"{body!r} is no function")
        self._session = session
        self._body = body
        ports = [name for name, plan in plans.items() if plan.template]
        changed = {
            plan.partner: name for name, plan in plans.items() if plan.kind is PortKind.IN_OUT
        }
        self._arguments = [
            self._getter(plan, ports, name, changed.get(name))
            for name, plan in plans.items()
            if plan.kind not in (PortKind.SIZE, PortKind.IN_OUT)
        ]
        self._variable = {
            name: ports.index(name)
            for name, plan in plans.items()
            if on_cpu
            and plan.kind in (PortKind.OUTPUT, PortKind.IN_OUT)
            and plan.template
            and plan.template.is_variable
        }
        self.pointer = _native.Function(self._invoke)

    def _getter(
        self, plan: Plan, ports: list[str], name: str, changed_as: str | None
    ) -> Callable[[Any], object]:
        template, session, uint32 = plan.template, self._session, numpy().uint32
        if template is None and plan.partner is None:
            return lambda _: plan.value
        if template is None:
            counted = ports.index(plan.partner or "")
            return lambda views: uint32(views[counted].count)
        index = ports.index(changed_as or name)
        is_read_only = plan.kind is not PortKind.OUTPUT and not changed_as

        def get(views: Any) -> object:
            view = views[index]
            array = template._view(view.data, view.bytes, session.owner)
            if is_read_only:
                array.setflags(write=False)  # other ptasks may read the same datablock
            return array

        return get

    def _invoke(self, call: Any, _: object) -> int:
        """On a worker's thread, which handles no signals."""
        try:
            views = call[0].ports
            counts = self._body(*[get(views) for get in self._arguments])
            if counts is not None:
                self._shorten(views, counts)
        except BaseException as error:
            return self._session.note_failure(error)
        return 0

    def _shorten(self, views: Any, counts: Any) -> None:
        if len(self._variable) == 1 and isinstance(counts, int | numpy().integer):
            counts = dict.fromkeys(self._variable, counts)
        if not isinstance(counts, Mapping) or not counts.keys() <= self._variable.keys():
            raise TypeError(
                f"it returned a {type(counts).__name__}; write into the outputs, as in "
                "out[:] = ..., and return nothing, or on the CPU the counts of variable ones"
            )
        for name, count in counts.items():
            view = views[self._variable[name]]
            if not 0 <= operator.index(count) <= view.count:
                raise ValueError(f"{name} has room for {view.count} elements, and not {count}")
            view.count = count
