# SPDX-License-Identifier: MIT
"""Real camera sequences, from Debian's visp-images-data, and the device that tracks them."""

import os
from pathlib import Path

import rtgpu
from rtgpu import paths
from rtgpu_cli.options import DeviceName
from rtgpu_cli.terminal import warn

CURE = (
    "install it (apt-get install visp-images-data), or set RTGPU_FOOTAGE to a folder that holds "
    "mbt/cube and mire-2"
)
_SEQUENCES = ("mbt/cube", "mire-2")
_INSTALLED = Path("/usr/share/visp-images-data")


def root() -> Path:
    return Path(os.environ.get("RTGPU_FOOTAGE") or _INSTALLED).absolute()


def frame_count(sequence: Path) -> int:
    return sum(1 for _ in sequence.glob("*.p[gn][mg]"))


def sequences() -> list[Path]:
    """Those that are here. The package has a level of folders above them, which a copy may lack."""
    found = []
    for name in _SEQUENCES:
        places = [root() / name, *sorted(root().glob(f"*/{name}"))]
        found += [place for place in places if frame_count(place) > 1][:1]
    return found


def tracker_device(asked: DeviceName) -> DeviceName:
    if asked is DeviceName.AUTO and os.environ.get("LGPU_DEVICE") in ("cuda", "emulated"):
        asked = DeviceName(os.environ["LGPU_DEVICE"])
    if asked is not DeviceName.AUTO:
        return asked
    if not rtgpu.probe_host().cards:
        return DeviceName.EMULATED
    if paths.helper("bench-interference").exists():
        return DeviceName.CUDA
    warn("the tracker was built without nvcc, so the GPU is emulated; see `rtgpu doctor`")
    return DeviceName.EMULATED
