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
# What follows most keys: a colon, and perhaps a plain value and its comma.
_AFTER_KEY = re.compile(
    r'[ \t]*+:(?:[ \t]*+(?:(0|[1-9][0-9]{0,17}+)|"([^"\\\n]*+)")(?:(,)|(?=\s*+[,}])))?'
)
_DECODER = json.JSONDecoder(strict=False)
_DEEPEST = 32
# Of the items under these keys.
_LIMITS = {(0, "tasks"): MAX_TASKS, (2, "cpus"): MAX_CPUS, (4, "cpus"): MAX_CPUS}  # by depth


class Member(NamedTuple):
    key: str
    value: object  # an Object, a list, or what json gives for a scalar
    line: int


@dataclass(frozen=True, slots=True)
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
            return self._object(depth, key)
        if self._token == "[" and (plain := _FEW_INTEGERS.match(self._text, self._end)):
            self._line += plain[0].count("\n")  # each thread may list every CPU
            self._end = plain.end()
            self._advance()
            return _DECODER.decode("[" + plain[0])
        if self._accept("["):
            return self._list(depth, key)
        return self._scalar("a number, true, false, or a text in double quotes")

    def _count_item(self, earlier: int, most: int | None, key: str) -> None:
        if earlier == most:
            raise self._draft.error(self._line, f"the limit is {most} {key}; remove some")
        self._draft.count(self._line, "values")

    def _end_item(self, closer: str) -> None:
        if self._token == ",":
            self._advance()
        elif self._token != closer:
            raise self._unexpected(f"a comma or {closer}")

    def _list(self, depth: int, key: str) -> list[object]:
        items: list[object] = []
        most = _LIMITS.get((depth - 1, key))
        while self._token != "]":
            self._count_item(len(items), most, key)
            items.append(self._value(depth + 1))
            self._end_item("]")
        self._advance()
        return items

    def _object(self, depth: int, key: str) -> Object:
        members: list[Member] = []
        most = _LIMITS.get((depth - 1, key))
        while self._token != "}":
            self._count_item(len(members), most, key)
            members.append(self._member(depth))
        self._advance()
        return Object(tuple(members))

    def _member(self, depth: int) -> Member:
        """Also takes its comma."""
        line = self._line
        value: object = None
        if self._is_plain_text() and (after := _AFTER_KEY.match(self._text, self._end)):
            key, self._end = self._token[1:-1], after.end()
            number, text, comma = after.groups()
            self._advance()
            if number or text is not None:
                value = int(number) if number else text
            else:
                value = self._value(depth + 1, key)
        else:
            wanted, comma = "a key in double quotes", None
            if not self._token.startswith('"'):
                raise self._unexpected(wanted)
            key = str(self._scalar(wanted))
            if self._accept(":"):
                value = self._value(depth + 1, key)
            elif self._token not in (",", "}"):
                raise self._unexpected("a colon")
        if not comma:
            self._end_item("}")
        return Member(key, value, line)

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
