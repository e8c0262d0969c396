# SPDX-License-Identifier: MIT
"""The format versions that a task set or a study states."""

import re
from collections.abc import Mapping

from rtgpu_analysis.errors import InputError
from rtgpu_analysis.taskset import values
from rtgpu_analysis.taskset.model import FORMAT
from rtgpu_analysis.taskset.source import Source

CALIBRATION_FORMAT = 1
# The version is in a comment because a key could not be pasted into the middle of a task set.
CALIBRATION_HEADING = "# rtgpu calibrate, format "

_CALIBRATION = re.compile(rf"^[ \t]*+{CALIBRATION_HEADING}([0-9]{{1,9}})", re.MULTILINE)


def check_versions(source: Source, document: Mapping[str, object]) -> None:
    """Call it first, since a later format's new keys are not misspellings."""
    written = document.get("format", FORMAT)
    try:
        version = values.integer(1, 2**63)(written)
    except InputError:
        raise InputError(
            f"{source.place(None, 0, 'format')}: format {values.shown(written)} is not a version; "
            f"write format = {FORMAT}"
        ) from None
    if version > FORMAT:
        raise InputError(
            f"{source.place(None, 0, 'format')}: format {version} is of a later release, and "
            f"this one reads format {FORMAT}; update rtgpu"
        )
    if CALIBRATION_HEADING not in source.text:
        return
    for heading in _CALIBRATION.finditer(source.text):
        if int(heading[1]) > CALIBRATION_FORMAT:
            line = 1 + source.text.count("\n", 0, heading.start())
            raise InputError(
                f"{source.name}:{line}: these costs are in format {heading[1]}, of a later "
                "release; update rtgpu, or replace them with what this `rtgpu calibrate` prints"
            )
