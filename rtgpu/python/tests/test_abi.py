# SPDX-License-Identifier: MIT
"""The bindings repeat the header by hand, so the C compiler checks every number in them."""

import ctypes
import os
import re
import subprocess
from pathlib import Path

import pytest

import rtgpu
from rtgpu import _data, _library, _structs, task
from rtgpu.ptask import _native

ROOT = Path(__file__).parents[3]
HEADERS = [ROOT / "liblitmus-gpu/include/litmus_gpu_shared.h", ROOT / "rtgpu/ptask/include/ptask.h"]
STRUCTS = [
    kind
    for kind in (*vars(_structs).values(), *vars(_native).values())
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
    rtgpu.OnOverrun: "OVERRUN_",
    rtgpu.Overrun: "OVER_",
    rtgpu.Engine: "ENGINE_",
    rtgpu.TaskState: "TASK_",
    rtgpu.TaskFlags: "TASK_",
    rtgpu.DomainFlags: "DOMAIN_",
}


def false_in_c(claims):
    """The compiler's complaints about the claims that do not hold."""
    source = "".join(f'#include "{header}"\n' for header in HEADERS)
    source += "".join(f'_Static_assert({claim}, "{claim}");\n' for claim in claims)
    command = [os.environ.get("CC", "cc"), "-std=c11", "-fsyntax-only", "-xc", "-"]
    done = subprocess.run(command, input=source, capture_output=True, text=True, check=False)
    return done.stderr if done.returncode else ""


def test_the_compiler_rejects_a_false_claim():
    assert "LGPU_STOP == 2" in false_in_c(["LGPU_STOP == 2"])


@pytest.mark.parametrize("kind", STRUCTS)
def test_a_structure_has_the_c_compilers_layout(kind):
    prefix = "struct ptask" if kind.__module__ == _native.__name__ else "struct lgpu"
    name = prefix + re.sub("[A-Z]", lambda letter: "_" + letter[0].lower(), kind.__name__)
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
    constants |= {f"BUFFER_{scheme.name}": int(scheme) for scheme in rtgpu.Scheme if scheme}
    constants |= {"STOP": task._STOP, "BUFFER_STATE": task._BUFFER_STATE, "EDEVICE": _data._EDEVICE}
    assert false_in_c(f"LGPU_{name} == {value}ULL" for name, value in constants.items()) == ""


def test_ptasks_constants_have_the_headers_values():
    kinds = (_native.Policy, _native.State, _native.TemplateKind, _native.PortKind)
    assert false_in_c(f"PTASK_{member.name} == {member}" for k in kinds for member in k) == ""


def test_each_function_has_the_headers_number_and_sizes_of_parameters():
    text = "".join(path.read_text() for header in HEADERS for path in header.parent.glob("*.h"))
    claims = []
    for name, (result, *arguments) in (_library._PROTOTYPES | _native._PROTOTYPES).items():
        returned, listed = re.search(rf"^(\w[\w *]*)\b{name}\(([^)]*)\);", text, re.M).groups()
        declared = [re.sub(r"\w+$", "", one) for one in listed.split(",") if one != "void"]
        assert (returned == "void ") == (result is None), name
        for written, kind in zip([returned, *declared], [result, *arguments], strict=True):
            if kind:
                size = f"sizeof({written.strip()}) == {ctypes.sizeof(kind)}"
                claims.append(f"{size} /* {name} */")
    assert false_in_c(claims) == ""
