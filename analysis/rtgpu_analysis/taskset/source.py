# SPDX-License-Identifier: MIT
"""From a file's bytes to TOML's tables, and from a key back to its line."""

import codecs
import re
import tomllib
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path
from typing import Any, TypeVar

from rtgpu_analysis.errors import InputError
from rtgpu_analysis.taskset.keys import HEADERS
from rtgpu_analysis.taskset.model import LARGE_FILE_CHARS, MAX_FILE_BYTES, MAX_TASKS
from rtgpu_analysis.taskset.values import shown

T = TypeVar("T")

_MARKS = (  # UTF-32's little-endian mark begins with UTF-16's
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
    (codecs.BOM_UTF8, "utf-8"),
)
# A search is many times as fast if its pattern begins with a fixed character.
_IDLE_LINES = re.compile(r"\n(?:[ \t\n]*\n|[ \t]*+#.*+\n)++")
_TASK_HEADER = re.compile(r"\n[ \t]*+\[\[[ \t]*(?:graph\.p)?task[ \t]*\]\]")
_LISTED_TABLE = re.compile(r"\n[ \t]*+\[\[[ \t]*+[a-z]")
_PLAIN_TABLE = re.compile(r"\n[ \t]*+\[[a-z][\w.]*+\]")
_LISTED_INLINE_TABLE = re.compile(r"[\[,]\s*+\{[ \t]*+\w++[ \t]*+=")
_ENDLESS_LISTS = {
    key: re.compile(key + r"[ \t]*+=[ \t]*+\[(?:[^\[\],#]*+,){8192}") for key in ("cpus", "values")
}
_ENDLESS_DOTTED_KEY = re.compile(r"""\n(?:(?:[^.,=#\n"']++|"[^"\n]*+"|'[^'\n]*+')*+\.){64}""")
_HEADER = re.compile(r"""\s*(\[\[?)\s*["']?([\w-]+)["']?\s*(?:\.\s*["']?([\w-]+)["']?\s*)?\]""")
_ASSIGNMENT = re.compile(r"""\s*["']?([^\s"'=.#]+)["']?\s*(?:\.\s*["']?([\w-]+)["']?\s*)?=""")
_POSITION = re.compile(r" \(?at (?:line (\d+),? column \d+|end of document)\)?$")
_LONGEST_KEY = 64


def _encodings(data: bytes) -> tuple[str, ...]:
    for mark, encoding in _MARKS:
        if data.startswith(mark):
            return (encoding,)
    # TOML begins with an ASCII character, so the place of its zero byte gives UTF-16 away.
    if b"\0" in data[:2]:
        return ("utf-16-be" if data[0] == 0 else "utf-16-le",)
    return ("utf-8", "cp1252")


def read_text(path: Path) -> str:
    try:
        with path.open("rb") as file:
            data = file.read(MAX_FILE_BYTES + 1)
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}; name a task-set file (SET.toml)") from None
    if len(data) > MAX_FILE_BYTES:
        raise InputError(f"{path}: the limit for a task set is 4 MiB; use count for equal tasks")
    for encoding in _encodings(data):
        try:
            return data.decode(encoding)
        except UnicodeDecodeError:
            continue
    raise InputError(f"{path}: this is not text; save the task set as UTF-8")


class _LargeSyntaxError(Exception):
    pass


def _tables(text: str, is_large: bool) -> dict[str, Any]:
    """tomllib takes seconds over 4 MiB, and rtoml a tenth of that."""
    # `make gpu-check` runs on hosts on which nothing can be installed.
    if not is_large or not find_spec("rtoml"):
        return tomllib.loads(text)
    import rtoml

    try:
        return rtoml.loads(text)
    except rtoml.TomlParsingError as error:
        raise _LargeSyntaxError(error) from None


def _syntax_cure(cause: str, line: str) -> str:
    key, equals, value = (part.strip() for part in line.partition("#")[0].partition("="))
    if re.search("[\u2018\u2019\u201c\u201d\u201e]", line):
        return 'use straight quotes (")'
    if re.search("[\u00a0\u200b\u202f\ufeff]", line):
        return "retype the line, which holds an invisible character"
    if line.lstrip().startswith("```"):
        return "remove the Markdown fences"
    if re.search("overwrite|twice|[Dd]uplicate", cause):
        return "each task begins with [[task]]" if "[task]" in line else "give it only once"
    if "\\" in value:
        return "put text that has a backslash in single quotes"
    if not equals:
        return "a line holds [table], key = value, or a # comment"
    if value.lower() in ("true", "false"):
        return f"write {value.lower()} in lower case"
    if re.fullmatch(r"[\w.][\w./ -]{0,40}", value) and re.fullmatch(r"\w{1,40}", key):
        return f'write {key} = "{value}"'
    return "times, sizes and words go in quotes, and every quote and bracket must be closed"


@dataclass(frozen=True)
class Source:
    name: str
    text: str

    @classmethod
    def of(cls, name: str, text: str) -> "Source":
        text = text.lstrip("\ufeff").rstrip("\x1a")
        return cls(name, text.replace("\r\r\n", "\n").replace("\r\n", "\n").replace("\r", "\n"))

    def _refuse_excess(self, lines: str) -> None:
        """These would take long to parse, only for the result to be refused."""
        if len(_TASK_HEADER.findall(lines)) > MAX_TASKS:
            raise InputError(f"{self.name}: the limit is {MAX_TASKS} tasks; remove some")
        inline = _LISTED_INLINE_TABLE.findall(lines) if "{" in lines else []
        plain = [] if '"""' in lines or "'''" in lines else _PLAIN_TABLE.findall(lines)
        tables = max(len(_LISTED_TABLE.findall(lines) + inline), len(plain))
        if tables > 2 * MAX_TASKS:  # each may be in a graph
            raise InputError(f"{self.name}: it has over {MAX_TASKS} tasks or tables; remove some")
        for key, endless in _ENDLESS_LISTS.items():
            if match := endless.search(self.text):
                line = 1 + self.text.count("\n", 0, match.start())
                raise InputError(f"{self.name}:{line}: {key}: the list is far too long; shorten it")

    def read(self, reader: Callable[[dict[str, Any]], T]) -> T:
        """What `reader` makes of the tables. It first sees a large file abridged, to refuse it."""
        if len(self.text) >= LARGE_FILE_CHARS:
            from rtgpu_analysis.taskset import abridging  # its patterns take a while to compile

            try:
                short = abridging.abridge(self.text)
            except abridging.ExcessError as error:
                self._refuse_excess("\n" + self.text[: error.offset])
                line = 1 + self.text.count("\n", 0, error.offset)
                raise InputError(f"{self.name}:{line}: {error}") from None
            reader(self._parse(short.text, short.original_line))
        return reader(self._parse(self.text, lambda number: number))

    def _parse(self, text: str, original_line: Callable[[int], int]) -> dict[str, Any]:
        lines = _IDLE_LINES.sub("\n", "\n" + text)
        self._refuse_excess(lines)
        too_deep = InputError(f"{self.name}: a value is too long or too deeply nested; remove it")
        if _ENDLESS_DOTTED_KEY.search(lines):
            raise too_deep
        try:
            return _tables(text, len(self.text) >= LARGE_FILE_CHARS)
        except (tomllib.TOMLDecodeError, _LargeSyntaxError) as error:
            raise self._syntax_error(str(error), original_line) from None
        except (RecursionError, ValueError):
            raise too_deep from None

    def _syntax_error(self, message: str, original_line: Callable[[int], int]) -> InputError:
        lines = self.text.rstrip("\n").split("\n")
        position = _POSITION.search(message)
        number = original_line(int(position[1])) if position and position[1] else len(lines)
        number = min(number, len(lines))
        cause, line = _POSITION.sub("", message)[:100], lines[number - 1]
        return InputError(
            f"{self.name}:{number}: {shown(line.strip())} is not valid TOML ({cause}); "
            + _syntax_cure(cause, line)
        )

    def _statements(self, *names: str | None) -> Iterator[tuple[int, str]]:
        """The lines that may hold a header, or assign to one of `names`, with their numbers."""
        starts = "|".join(re.escape(name[:_LONGEST_KEY]) for name in names if name is not None)
        text, number, end = "\n" + self.text, 0, 0
        for match in re.finditer(rf"""\n(?![#\n])[ \t]*+((?:\[|["']?(?:{starts})).*)""", text):
            number += text.count("\n", end, match.end())
            end = match.end()
            yield number, match[1]

    def place(self, table: str | None, index: int, key: str | None) -> str:
        """FILE:LINE of a key, or else of its table, or else just FILE.

        Parsing keeps no positions. This search serves messages only, so it may miss exotic forms.
        """
        found = self.name
        inside, seen = None, 0
        for number, line in self._statements(table, key):
            names: tuple[str | None, ...]
            if header := _HEADER.match(line):
                names = ("ptask", None) if header[3] == "ptask" else (header[2], header[3])
                inside = names[0]
                seen += names == (table, None)
            elif assignment := _ASSIGNMENT.match(line):
                names = (inside, assignment[1]) if inside else (assignment[1], assignment[2])
            else:
                continue
            if inside == table and table in HEADERS and seen != index + 1:
                continue
            if names == (table, key) or (table is None and names[0] == key):
                return f"{self.name}:{number}"
            if names == (table, None):
                found = f"{self.name}:{number}"
        return found
