# SPDX-License-Identifier: MIT
"""Where the native parts are installed. A path is returned whether or not its file exists."""

import functools
import os
import sys
from pathlib import Path

INSTALL_CURE = "run make in the checkout, or set RTGPU_PREFIX to where rtgpu is installed"

_LIBRARY = Path("lib/liblitmus-gpu.so.0")


@functools.cache
def _distribution_prefix() -> Path:
    site = Path(__file__).parents[1]  # has no metadata in a checkout
    is_elsewhere = not site.is_relative_to(sys.prefix) and any(site.glob("rtgpu-*.dist-info"))
    if (Path(sys.prefix) / _LIBRARY).exists() and not is_elsewhere:
        return Path(sys.prefix)

    # `pip install --user` and `--prefix` put data elsewhere, and only the RECORD file says where.
    from importlib import metadata

    for distribution in metadata.distributions(name="rtgpu"):
        for file in distribution.files or ():
            if file.name == _LIBRARY.name:
                return Path(os.path.normpath(str(file.locate()))).parents[1]
    return Path(sys.prefix)


def prefix() -> Path:
    """$RTGPU_PREFIX, or else the prefix that the distribution's data went to."""
    chosen = os.environ.get("RTGPU_PREFIX")
    return Path(chosen).absolute() if chosen else _distribution_prefix()


def library() -> Path:
    return prefix() / _LIBRARY


def ptask_library() -> Path:
    return library().with_name("libptask.so.0")


def command(name: str) -> Path:
    """A program for users, such as klt-tracker."""
    return prefix() / "bin" / name


def helper(name: str) -> Path:
    """A program that only the rtgpu command starts."""
    return prefix() / "libexec" / "rtgpu" / name
