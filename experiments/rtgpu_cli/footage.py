# SPDX-License-Identifier: MIT
"""Real camera sequences, from Debian's visp-images-data."""

import os
from pathlib import Path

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
