# SPDX-License-Identifier: MIT
"""Loads the parts of this package that are written in C."""

import ctypes

from rtgpu import paths
from rtgpu_analysis.errors import RunError


def load(library: str, purpose: str) -> ctypes.CDLL:
    try:
        return ctypes.CDLL(str(paths.prefix() / library))
    except OSError as error:
        raise RunError(f"cannot load {purpose} ({error}); {paths.INSTALL_CURE}") from None
