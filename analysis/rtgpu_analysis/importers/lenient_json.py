# SPDX-License-Identifier: MIT
"""JSON as rt-app's users write it: with comments, trailing commas, repeated keys, and keys without
a value. An object keeps its members in order, each with its line."""

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

from rtgpu_analysis.errors import InputError
from rtgpu_analysis.importers.draft import Draft
from rtgpu_analysis.taskset.model import MAX_CPUS, MAX_TASKS
from rtgpu_analysis.taskset.values import shown

BLANK = r"(?:\s++|/\*(?s:.*?)\*/|(?://|\#)[^\n]*+)*+"
_TOKEN = re.compile(f"({BLANK})" + r'("(?:[^"\\\n]++|\\.)*+"|[-+.\w]++|\S|\Z)')
_INTEGER = r"[ \t\n]*+(?:0|[1-9][0-9]{0,8}+)[ \t\n]*+"
_FEW_INTEGERS = re.compile(rf"(?:{_INTEGER},){{0,{MAX_CPUS - 1}}}+{_INTEGER}\]")
_PLAIN_VALUE = re.compile(r'[ \t]*+:[ \t]*+(?:(0|[1-9][0-9]{0,17}+)|"([^"\\\n]*+)")(?=\s*+[,}])')
_DECODER = json.JSONDecoder(strict=False)
_DEEPEST = 32
# Of the items under these keys.
_LIMITS = {(0, "tasks"): MAX_TASKS, (2, "cpus"): MAX_CPUS, (4, "cpus"): MAX_CPUS}  # by depth


class Member(NamedTuple):
    key: str
    value: object  # an Object, a list, or what json gives for a scalar
    line: int


@dataclass(frozen=True)
class Object:
    members: tuple[Member, ...]

    def __iter__(self) -> Iterator[Member]:
        return iter(self.members)

    def __repr__(self) -> str:
        return "{...}"


class _Parser:
    def __init__(self, text: str, draft: Draft) -> None:
        self._text, self._draft = text, draft
        self._end, self._line, self._token = 0, 1, ""
        self._advance()

    def _advance(self) -> None:
        match = _TOKEN.match(self._text, self._end)
        assert match  # the pattern takes any character, and the end
        blank, self._token = match.groups()
        if blank and self._token:
            self._line += blank.count("\n")
        self._end = match.end()

    def _accept(self, token: str) -> bool:
        is_next = self._token == token
        if is_next:
            self._advance()
        return is_next

    def _unexpected(self, wanted: str) -> InputError:
        if not self._token:
            problem = f"the file ends where {wanted} should follow; close every bracket"
        elif self._token in "'\u2018\u2019\u201c\u201d\u201e":
            problem = f'{self._token} is not a quote in JSON; use straight double quotes (")'
        elif self._token == '"':
            problem = 'a text is not closed; add the missing "'
        elif self._token == "/":
            problem = "a comment is not closed; write /* ... */"
        else:
            problem = f"{shown(self._token)} is not valid JSON here; write {wanted}"
        return self._draft.error(self._line, problem)

    def document(self) -> object:
        value = self._value(0)
        if self._token:
            raise self._unexpected("nothing after the last }")
        return value

    def _value(self, depth: int, key: str = "") -> object:
        if depth > _DEEPEST:
            raise self._draft.error(self._line, "a value is too deeply nested; remove it")
        if self._accept("{"):
            return Object(tuple(self._member(depth) for _ in self._items("}", depth, key)))
        if self._token == "[" and (plain := _FEW_INTEGERS.match(self._text, self._end)):
            self._line += plain[0].count("\n")  # each thread may list every CPU
            self._end = plain.end()
            self._advance()
            return _DECODER.decode("[" + plain[0])
        if self._accept("["):
            return [self._value(depth + 1) for _ in self._items("]", depth, key)]
        return self._scalar("a number, true, false, or a text in double quotes")

    def _items(self, closer: str, depth: int, key: str) -> Iterator[None]:
        """Yields at the start of each item, which the caller then consumes."""
        most, count = _LIMITS.get((depth - 1, key)), 0
        while not self._accept(closer):
            if count == most:
                raise self._draft.error(self._line, f"the limit is {most} {key}; remove some")
            count += 1
            self._draft.count(self._line, "values")
            yield
            if not self._accept(",") and self._token != closer:
                raise self._unexpected(f"a comma or {closer}")

    def _member(self, depth: int) -> Member:
        line, wanted = self._line, "a key in double quotes"
        if not self._token.startswith('"'):
            raise self._unexpected(wanted)
        if (plain := _PLAIN_VALUE.match(self._text, self._end)) and self._is_plain_text():
            key, self._end = self._token[1:-1], plain.end()  # most members, in one step
            self._advance()
            return Member(key, int(plain[1]) if plain[1] else plain[2], line)
        key = str(self._scalar(wanted))
        if self._token in (",", "}"):
            return Member(key, None, line)
        if not self._accept(":"):
            raise self._unexpected("a colon")
        return Member(key, self._value(depth + 1, key), line)

    def _is_plain_text(self) -> bool:
        return len(self._token) > 1 and self._token[0] == '"' and "\\" not in self._token

    def _scalar(self, wanted: str) -> object:
        try:
            value = self._token[1:-1] if self._is_plain_text() else _DECODER.decode(self._token)
        except ValueError:
            raise self._unexpected(wanted) from None
        self._advance()
        return value


def parse(text: str, draft: Draft) -> object:
    return _Parser(text, draft).document()
