# SPDX-License-Identifier: MIT
"""A ptask's ports and arguments, as a program lists them. `of` names an earlier port."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import KW_ONLY, dataclass
from typing import TYPE_CHECKING, Any, NamedTuple, TypeAlias

from rtgpu._owner import numpy
from rtgpu.ptask._native import PortKind
from rtgpu.ptask.template import Template, array, stream

if TYPE_CHECKING:
    from numpy import generic
    from numpy.typing import NDArray


@dataclass(frozen=True)
class Input:
    template: Template
    _: KW_ONLY
    by_value: bool = False  # the kernel takes it as a parameter, and not by its address


@dataclass(frozen=True)
class Sticky(Input):
    """It keeps its latest datablock for every later invocation."""


@dataclass(frozen=True)
class Output:
    template: Template
    _: KW_ONLY
    sized_by: str | None = None  # a Size port, or an input with as many elements


@dataclass(frozen=True)
class InOut:
    """An output: the input `of`, as the ptask has changed it. It is no argument of its own."""

    of: str


@dataclass(frozen=True)
class Meta:
    """An input: the offset and length of up to `most` records of `of`, as rows of two uint32."""

    of: str
    most: int


@dataclass(frozen=True)
class Size:
    """An input of one uint64, to size an output by. It is no argument."""


@dataclass(frozen=True)
class Count:
    """An argument, and no port: the elements of the datablock at `of`, as a uint32."""

    of: str


# A NumPy scalar or array is a constant, and passed by value.
Ports: TypeAlias = (
    "Mapping[str, Input | Output | InOut | Meta | Size | Count | generic | NDArray[Any]]"
)


class Plan(NamedTuple):
    kind: PortKind
    template: Template | None = None  # a port has one, and a mere argument has none
    partner: str | None = None
    by_value: bool = False
    value: Any = None


def _plan_one(port: object, earlier: Mapping[str, Plan], title: str) -> Plan:
    partner = port.sized_by if isinstance(port, Output) else getattr(port, "of", None)
    if partner is not None and (partner not in earlier or earlier[partner].template is None):
        raise ValueError(f"{title} refers to {partner!r}, which is no earlier port of its ptask")
    match port:
        case Input(Template() as template):
            kind = PortKind.STICKY if isinstance(port, Sticky) else PortKind.INPUT
            return Plan(kind, template, by_value=port.by_value)
        case Output(Template() as template):
            return Plan(PortKind.OUTPUT, template, partner)
        case InOut(of):
            return Plan(PortKind.IN_OUT, earlier[of].template, of)
        case Meta(of, most):
            return Plan(PortKind.META, stream(most, ("uint32", 2)), of)
        case Size():
            return Plan(PortKind.SIZE, array(1, "uint64"))
        case Count(of):
            return Plan(PortKind.COUNT, partner=of)
    constant: Any = port
    if isinstance(port, numpy().generic | numpy().ndarray) and not constant.dtype.hasobject:
        value = numpy().array(port, order="C")
        value.flags.writeable = False
        return Plan(PortKind.CONSTANT, value=value[()])
    raise TypeError(
        f"{title} is {port!r}; give a port with a template, such as Input(array(4, 'float32')), "
        "or a constant of a known size, such as numpy.float32(2)"
    )


def plan(ptask: str, ports: Ports) -> dict[str, Plan]:
    if not isinstance(ports, Mapping):
        raise TypeError(f"the ports of {ptask} are a dict, by name, in the order of its arguments")
    plans: dict[str, Plan] = {}
    for name, port in ports.items():
        plans[name] = _plan_one(port, plans, f"{ptask}.{name}")
    return plans
