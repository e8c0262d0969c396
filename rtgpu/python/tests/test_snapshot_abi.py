# SPDX-License-Identifier: MIT
"""snapshot.py repeats litmus_gpu_watch.h by hand, so the C compiler checks its numbers."""

import ctypes
import os
import subprocess
from pathlib import Path

from rtgpu import snapshot

INCLUDE = Path(__file__).parents[3] / "liblitmus-gpu/include"


def test_structures_and_constants_are_the_headers():
    claims = [f"LGPU_WATCH_KERNEL == {snapshot._WATCH_KERNEL}"]
    for kind in (snapshot.Locks, snapshot.Place, snapshot.Health):
        claims += [f"LGPU_{kind.__name__.upper()}_{item.name} == {item.value}" for item in kind]
    for name, kind in {
        "struct lgpu_task_snapshot": snapshot._TaskSnapshot,
        "struct lgpu_cluster_snapshot": snapshot._ClusterSnapshot,
        "struct lgpu_snapshot": snapshot._Snapshot,
    }.items():
        claims.append(f"sizeof({name}) == {ctypes.sizeof(kind)}")
        claims += [f"offsetof({name}, {f}) == {getattr(kind, f).offset}" for f, _ in kind._fields_]
    source = "#include <litmus_gpu_watch.h>\n"
    source += "".join(f'_Static_assert({claim}, "{claim}");\n' for claim in claims)
    command = [os.environ.get("CC", "cc"), "-std=c11", "-fsyntax-only", f"-I{INCLUDE}", "-xc", "-"]
    subprocess.run(command, input=source, text=True, check=True)
