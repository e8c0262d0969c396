# SPDX-License-Identifier: MIT
"""The table by which the method `auto` picks, for `rtgpu calibrate` and `rtgpu doctor`."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from rtgpu_analysis.errors import RunError
from rtgpu_cli.options import DeviceName
from rtgpu_cli.terminal import warn
from rtgpu_cli.transfers.helper import started

_VARIABLE = "LGPU_TRANSFER_TABLE"


@dataclass(frozen=True)
class TableState:
    """Of the last three, each is empty or else the library's sentence about that lack."""

    hardware: str = ""
    path: str = ""  # whether or not a table is there
    homeless: str = ""
    damaged: str = ""
    unmapped: str = ""


def _run(action: str, device: DeviceName) -> TableState:
    with started("transfer-table", action, device.value) as helper:
        told = dict(helper.lines())
    return TableState(**{word: told[word] for word in vars(TableState()) if word in told})


def examine() -> TableState:
    return _run("examine", DeviceName.AUTO)


@contextmanager
def ignored() -> Iterator[None]:
    """Domains made meanwhile, by child processes too, do not read the stored table."""
    before = os.environ.get(_VARIABLE)
    os.environ[_VARIABLE] = f"{os.devnull}/none"
    try:
        yield
    finally:
        if before is None:
            del os.environ[_VARIABLE]
        else:
            os.environ[_VARIABLE] = before


def measure_and_store(device: DeviceName) -> None:
    """Speaks on standard error, since the standard output is pasted into task sets."""
    try:
        state = _run("measure", device)
    except RunError as error:
        raise RunError(
            f"no transfer table was stored: {error}. ${_VARIABLE} names another file, and "
            "--no-table leaves the table out"
        ) from None
    if not state.unmapped:
        warn(f"the transfer table ({state.hardware}) is stored in {state.path}")
        return
    warn(f"no transfer table is needed, as auto can only take DMA here: {state.unmapped}")
    if state.damaged:
        warn(f"{state.path} is damaged, and stops every run: delete it")
