# SPDX-License-Identifier: MIT
"""The environment that puts a program under the shim. rtgpu/shim/src/settings.c reads it."""

import os
from collections.abc import Mapping

from rtgpu import paths
from rtgpu_analysis.errors import InputError, RunError

_PREFIX = "RTGPU_SHIM_"

# The driver's own defaults. Loading liblitmus-gpu would set others, and with every kernel loaded
# eagerly a framework takes far longer to start, and far more memory.
_DRIVER_DEFAULTS = {"CUDA_MODULE_LOADING": "LAZY", "CUDA_DEVICE_MAX_CONNECTIONS": "8"}


def _preload(base: Mapping[str, str]) -> dict[str, str]:
    library = paths.library().with_name("librtgpu-shim.so")
    if not library.is_file():
        raise RunError(f"{library} is not installed; {paths.INSTALL_CURE}")
    if ":" in str(library):
        raise RunError(f"{library} cannot be preloaded; install rtgpu in a path without ':'")
    # What is there already stays first: a sanitizer's runtime has to be.
    before = [base["LD_PRELOAD"]] if base.get("LD_PRELOAD") else []
    if " " not in str(library):
        return {"LD_PRELOAD": ":".join([*before, str(library)])}
    # A space separates the items of LD_PRELOAD, but not those of the search path.
    search = ":".join(filter(None, [base.get("LD_LIBRARY_PATH"), str(library.parent)]))
    return {"LD_PRELOAD": ":".join([*before, library.name]), "LD_LIBRARY_PATH": search}


def _card(gpu: int, base: Mapping[str, str]) -> str:
    """The program sees its own card alone, as device 0."""
    visible = base.get("CUDA_VISIBLE_DEVICES")
    if visible is None:
        return str(gpu)
    cards = visible.split(",")
    if gpu >= len(cards):
        raise InputError(f"there is no GPU {gpu} in CUDA_VISIBLE_DEVICES={visible}; add its card")
    return cards[gpu]


def shim_variables(
    base: Mapping[str, str], *, gpu: int = 0, **settings: str | int | os.PathLike[str] | None
) -> dict[str, str]:
    """What to add to `base`. A setting of None is left to `base`, or else to the shim."""
    own = {f"{_PREFIX}{key.upper()}": str(v) for key, v in settings.items() if v is not None}
    return {
        **{name: base.get(name, value) for name, value in _DRIVER_DEFAULTS.items()},
        **_preload(base),
        "CUDA_VISIBLE_DEVICES": _card(gpu, base),
        f"{_PREFIX}GPU": str(gpu),
        **own,
    }
