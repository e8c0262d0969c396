# SPDX-License-Identifier: MIT
"""tomllib.loads(), which takes seconds over 4 MiB, without showing it the bulk of a large file."""

import contextlib
import json
import os
import re
import tomllib
from typing import Any

_LARGE = 64 * 1024
_KERNELS = re.compile(r"(kernels[ \t]*+=[ \t]*+)\[([^\[\]\\#\x7f\r]*+)\]")
_IDLE_LINES = re.compile(r"\n(?:[ \t\n]*\n|[ \t]*+#[^\x00-\x08\n-\x1f\x7f]*+\n)++")


def loads(text: str) -> dict[str, Any]:
    """Only the whole text can give an error its place."""
    if len(text) >= _LARGE:
        with contextlib.suppress(tomllib.TOMLDecodeError):
            if document := _abridged(text):
                return document
    return tomllib.loads(text)


def _abridged(text: str) -> dict[str, Any] | None:
    """Without escapes a list of strings is JSON as well. A unique string holds its place."""
    lists: dict[str, list[str]] = {}

    def lift(match: re.Match[str]) -> str:
        with contextlib.suppress(ValueError, RecursionError):
            items = json.loads("[" + match[2].rstrip(" \t\n").removesuffix(",") + "]")
            if {*map(type, items)} == {str}:
                lists[place := os.urandom(16).hex()] = items
                return f'{match[1]}"{place}"'
        return match[0]

    text = _KERNELS.sub(lift, text)
    if '"""' not in text and "'''" not in text:
        text = _IDLE_LINES.sub("\n", text)
    document = tomllib.loads(text)
    _put_back(document, lists)
    return None if lists else document  # one that is left stood in a comment or a string


def _put_back(value: object, lists: dict[str, list[str]]) -> None:
    if isinstance(value, dict):
        if isinstance(place := value.get("kernels"), str):
            value["kernels"] = lists.pop(place, place)
        value = [inner for key, inner in value.items() if key != "kernels"]
    for inner in value if isinstance(value, list) else ():
        _put_back(inner, lists)
