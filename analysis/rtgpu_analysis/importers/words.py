# SPDX-License-Identifier: MIT
"""The words of a spreadsheet's cell."""

import re

from rtgpu_analysis.errors import InputError
from rtgpu_analysis.taskset.values import shown

# An import holds neither a NUL nor a surrogate, so they can serve as marks.
_BREAK, _JOINT = "\0", "\ud800"
_QUOTED = re.compile(r"""("(?:[^"\\]++|\\.)*+"|'[^']*+'|\\.)""", re.DOTALL)


def _has_quotes(text: str) -> bool:
    return '"' in text or "'" in text or "\\" in text


def _unescaped(part: str) -> str:
    if part[0] == "\\":
        return part[1]
    if part[0] == "'":
        return part[1:-1]
    return part[1:-1].replace("\\\\", _JOINT).replace('\\"', '"').replace(_JOINT, "\\")


def split(cell: str) -> list[str]:
    """As shlex.split, which takes seconds over 4 MiB."""
    parts = _QUOTED.split(cell) if _has_quotes(cell) else [cell]
    outside = _JOINT.join(parts[::2])
    if _has_quotes(outside):
        raise InputError(f"{shown(cell)} has an open quote or escape; close it")
    for space in " \t\r\n":
        outside = outside.replace(space, _BREAK)
    parts[::2] = outside.split(_JOINT)
    # Empty quotes make a word too.
    parts[1::2] = [_unescaped(p) if "\\" in p else p[1:-1] or _JOINT for p in parts[1::2]]
    words = [*filter(None, (text := "".join(parts)).split(_BREAK))]
    return _BREAK.join(words).replace(_JOINT, "").split(_BREAK) if _JOINT in text else words
