# SPDX-License-Identifier: MIT
"""Files of /proc and /sys, any of which a host may lack."""

from pathlib import Path


def read_if_any(path: Path) -> str:
    try:
        return path.read_text(errors="replace").strip()
    except OSError:
        return ""
