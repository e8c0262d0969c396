# SPDX-License-Identifier: MIT
"""Files of /proc and /sys, any of which a host may lack."""

from pathlib import Path


def read_if_any(path: Path | str) -> str:
    try:
        with open(path, errors="replace") as file:  # noqa: PTH123
            return file.read().strip()
    except OSError:
        return ""
