# SPDX-License-Identifier: MIT
"""Another program's named channels. docs/ptask-processes.md explains them."""

from ctypes import byref, c_void_p
from typing import TypeVar

from rtgpu._convert import c_name
from rtgpu._times import Time, timeout_ns
from rtgpu.ptask import _native
from rtgpu.ptask._session import Session
from rtgpu.ptask.channel import InputChannel, OutputChannel
from rtgpu.ptask.template import Template

_End = TypeVar("_End", InputChannel, OutputChannel)


def _open(
    kind: type[_End],
    name: str,
    template: Template,
    domain: str | None,
    host_only: bool,
    timeout: Time | None,
) -> _End:
    limit_ns, opened = timeout_ns(timeout), c_void_p()
    session = Session(f"the channel {name}", _native.GraphParams(domain=c_name(domain)))
    try:
        shape = session.open_template(template)
        params = _native.PeerParams(c_name(name), kind is InputChannel, host_only, shape)
        function = session.library.ptask_open_named_channel
        session.wait(limit_ns, function, session.handle, byref(opened), params)
        return kind(session, opened, template, is_peer=True)
    except BaseException:
        session.close()
        raise


def open_input(
    name: str,
    template: Template,
    *,
    domain: str | None = None,
    host_only: bool = False,
    timeout: Time | None = "10s",
) -> InputChannel:
    """To feed a graph, once that runs. With `host_only` this process opens no GPU."""
    return _open(InputChannel, name, template, domain, host_only, timeout)


def open_output(
    name: str,
    template: Template,
    *,
    domain: str | None = None,
    host_only: bool = False,
    timeout: Time | None = "10s",
) -> OutputChannel:
    """To drain one."""
    return _open(OutputChannel, name, template, domain, host_only, timeout)
