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
_PLAIN_KEY = r'"([^"\\\n]*+)"[ \t]*+:[ \t]*+'
_WHOLE = r"-?(?:0|[1-9][0-9]{0,17}+)"
_GAP = r"(?:,\s*+|\s*+(?=\}))"
_FLAT = rf'(?:"[^"\\\n]*+"[ \t]*+:[ \t]*+(?:{_WHOLE}(?:\.[0-9]++)?|"[^"\\\n]*+"){_GAP}){{0,16}}+'
# A member that holds a scalar, or an object of a few, with what parts it from the next.
_PLAIN_MEMBER = re.compile(
    rf'{_PLAIN_KEY}(?:({_WHOLE}(\.[0-9]++)?)|"([^"\\\n]*+)"|\{{(\s*+)({_FLAT})\}}){_GAP}'
)
_KEY = re.compile(_PLAIN_KEY + r"(\{)?")
_DECODER = json.JSONDecoder(strict=False)
_DEEPEST = 32
# Of the items under these keys.
_LIMITS = {(0, "tasks"): MAX_TASKS, (2, "cpus"): MAX_CPUS, (4, "cpus"): MAX_CPUS}  # by depth
_LIMITED_KEYS = {key for _, key in _LIMITS}


class Member(NamedTuple):
    key: str
    value: object  # an Object, a list, or what json gives for a scalar
    line: int


@dataclass(slots=True)
class Object:
    members: tuple[Member, ...]

    def __iter__(self) -> Iterator[Member]:
        return iter(self.members)

    def __repr__(self) -> str:
        return "{...}"


_EMPTY = Object(())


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
            if most is None and depth < _DEEPEST and self._take_plain_members(members, depth):
                continue
            self._count_item(len(members), most, key)
            members.append(self._member(depth))
            self._end_item("}")
        self._advance()
        return Object(tuple(members))

    def _take_plain_members(self, members: list[Member], depth: int) -> bool:
        """Most members are plain, and this takes one step for each where _member takes many."""
        start = self._end - len(self._token)
        end, line = self._plain_members(members, start, self._line, depth + 1 < _DEEPEST)
        if end > start:
            self._end, self._line = end, line
            self._advance()
            if not self._token:  # the file's end is placed at its last token
                self._line -= self._text.count("\n", len(self._text.rstrip()), end)
        return end > start

    def _plain_members(
        self, members: list[Member], end: int, line: int, may_nest: bool
    ) -> tuple[int, int]:
        """Returns where they end, and in which line."""
        text, count = self._text, self._draft.count
        while plain := _PLAIN_MEMBER.match(text, end):
            key, number, fraction, string, opening, inside = plain.groups()
            if inside and (not may_nest or key in _LIMITED_KEYS):
                break
            count(line, "values")
            value: object = _EMPTY if string is None else string
            if number:
                value = float(number) if fraction else int(number)
            elif inside:
                inner: list[Member] = []
                self._plain_members(inner, plain.start(6), line + opening.count("\n"), False)
                value = Object(tuple(inner))
            members.append(Member(key, value, line))
            line += plain[0].count("\n")
            end = plain.end()
        return end, line

    def _member(self, depth: int) -> Member:
        line, wanted = self._line, "a key in double quotes"
        if depth < _DEEPEST and (plain := _KEY.match(self._text, self._end - len(self._token))):
            key, self._end = plain[1], plain.end()
            self._advance()
            if plain[2]:
                return Member(key, self._object(depth + 1, key), line)
            return Member(key, self._value(depth + 1, key), line)
        if not self._token.startswith('"'):
            raise self._unexpected(wanted)
        key = str(self._scalar(wanted))
        if self._token in (",", "}"):
            return Member(key, None, line)
        if not self._accept(":"):
            raise self._unexpected("a colon")
        return Member(key, self._value(depth + 1, key), line)

    def _scalar(self, wanted: str) -> object:
        try:
            value = _DECODER.decode(self._token)
        except ValueError:
            raise self._unexpected(wanted) from None
        self._advance()
        return value


def parse(text: str, draft: Draft) -> object:
    return _Parser(text, draft).document()
