# SPDX-License-Identifier: MIT
"""The bindings repeat the header by hand, so the C compiler checks every number in them."""

import ctypes
import os
import re
import subprocess
from pathlib import Path

import pytest

import rtgpu
from rtgpu import _structs

INCLUDE = Path(__file__).parents[3] / "liblitmus-gpu/include"
STRUCTS = [
    kind
    for kind in vars(_structs).values()
    if isinstance(kind, type) and ctypes.Structure in kind.__bases__
]
ENUM_PREFIXES = {
    rtgpu.Backend: "BACKEND_",
    rtgpu.Device: "DEVICE_",
    rtgpu.Arbitration: "",
    rtgpu.EngineOrder: "ORDER_",
    rtgpu.Migration: "MIGRATE_",
    rtgpu.TwoLocks: "LOCKS_",
    rtgpu.Release: "",
    rtgpu.OnLate: "LATE_",
    rtgpu.TaskState: "TASK_",
    rtgpu.TaskFlags: "TASK_",
    rtgpu.DomainFlags: "DOMAIN_",
}


def false_in_c(claims):
    """The compiler's complaints about the claims that do not hold."""
    source = "#include <litmus_gpu_domain.h>\n"
    source += "".join(f'_Static_assert({claim}, "{claim}");\n' for claim in claims)
    command = [os.environ.get("CC", "cc"), "-std=c11", "-fsyntax-only", f"-I{INCLUDE}", "-xc", "-"]
    done = subprocess.run(command, input=source, capture_output=True, text=True, check=False)
    return done.stderr if done.returncode else ""


def test_the_compiler_rejects_a_false_claim():
    assert "LGPU_STOP == 2" in false_in_c(["LGPU_STOP == 2"])


@pytest.mark.parametrize("kind", STRUCTS)
def test_a_structure_has_the_c_compilers_layout(kind):
    name = "struct lgpu" + re.sub("[A-Z]", lambda letter: "_" + letter[0].lower(), kind.__name__)
    claims = [f"sizeof({name}) == {ctypes.sizeof(kind)}"]
    for field, _ in kind._fields_:
        claims.append(f"offsetof({name}, {field}) == {getattr(kind, field).offset}")
        claims.append(f"sizeof((({name} *)0)->{field}) == {getattr(kind, field).size}")
    assert false_in_c(claims) == ""


def test_constants_have_the_headers_values():
    constants = {
        prefix + member.name: int(member)
        for kind, prefix in ENUM_PREFIXES.items()
        for member in kind
    }
    for name in ("FOREVER", "CHUNK_OFF", "SPIN_OFF", "TOKENS_UNLIMITED"):
        constants[name] = getattr(rtgpu, name)
    assert false_in_c(f"LGPU_{name} == {value}ULL" for name, value in constants.items()) == ""
