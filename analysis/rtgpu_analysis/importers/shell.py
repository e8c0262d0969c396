# SPDX-License-Identifier: MIT
"""The commands that a shell script would run, as far as reading it can tell. Nothing is run.

Variables and `for` loops over known words are expanded. What only a run could tell stays in its
word as written, `$` and all.
"""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from rtgpu_analysis.importers.draft import MOST_PIECES, Draft
from rtgpu_analysis.taskset.model import MAX_TASKS

_SUBSTITUTION = r"\$\((?:[^()\n]|\([^()\n]*+\))*+\)|`[^`\n]*+`|\$\{[^{}\n]*+\}"
_QUOTED = r"""'[^']*+'|"(?:[^"\\]|\\(?s:.))*+\""""
_WORD = rf"""(?:[^\s;&|()<>'"\\$`]++|{_SUBSTITUTION}|{_QUOTED}|\\.|[$`])++"""
_TOKEN = re.compile(
    rf"""(?:[^\S\n]++|\\\n)++|\#[^\n]*+(?:\n\s*+\#[^\n]*+)*+
    |<<-?[ \t]*+['"]?(?P<mark>\w++)['"]?[^\n]*+(?s:.*?)(?:\n\t*(?P=mark)$|\Z)
    |(?:[0-9]?|&)[<>]++&?[ \t]*+(?:{_WORD})?
    |(?P<word>{_WORD}|\(\([^\n]*?\)\)|\([ \t]*\))[^\S\n]*+(?P<break>\n\s*+)?
    |(?P<end>&&|[\n;][\s;]*+|[&|()])
    |.""",
    re.VERBOSE | re.MULTILINE,
)
_PART = re.compile(rf"""{_QUOTED}|(?:{_SUBSTITUTION}|\\.|[^'"])++""")
_BLANKS = re.compile(r"\s+")
_QUOTE_OR_BLANK = re.compile(r"""[\s'"]""")
_VARIABLE = re.compile(r"\$(?:(\w+)|\{(\w+)(?::?[-=]([^{}]*))?\})")
_ASSIGNMENT = re.compile(r"([A-Za-z_]\w*)=(.*)", re.DOTALL)
_NUMBER = r"([0-9]{1,9})"
_SEQ = re.compile(rf"(?:\$\(|`) *seq +(?:{_NUMBER} +)?{_NUMBER} *[)`]")
_RANGE = re.compile(rf"\{{{_NUMBER}\.\.{_NUMBER}\}}")
_OPENERS = ("for", "while", "until", "select", "if", "case", "{")
_CLOSERS = ("done", "fi", "esac", "}")
_LEADERS = ("do", "then", "else", "!")
_PIECES = "words, with loops written out"
_FIELDS_PER_PIECE = 256  # a variable that gathers each task's PID is split at every use
_LONGEST_WORD = 4096
_DEEPEST = 32


@dataclass(slots=True)
class Command:
    line: int
    words: list[str]
    in_background: bool = False
    doubt: str | None = None  # what hides how often it runs


def _split(text: str, draft: Draft) -> Iterator[Command]:
    """Commands as written. A word that opens a block begins one, and `{` stands alone."""
    words: list[str] = []
    line = first_line = 1
    for token in _TOKEN.finditer(text + "\n"):
        whole, (_, word, line_break, end) = token[0], token.groups()
        if word:
            draft.count(line, _PIECES)
            if word == "{" and (not words or words[-1][-1] == ")" or words[0] == "function"):
                yield Command(line, ["{"], doubt="a function" if words else None)
                words = []
            elif words:
                words.append(word)
            elif word not in _LEADERS:
                first_line, words = line, [word]
        else:
            draft.count(line, _PIECES, not whole.isspace())
            if whole in ("'", '"'):
                raise draft.error(line, f"a quote is not closed; add the missing {whole}")
        # The { after `name ()` may be on the next line.
        if (line_break or end) and words and (words[-1][0] != "(" or words[0] in _OPENERS):
            yield Command(first_line, words, end == "&")
            words = []
        line += whole.count("\n")


class _Script:
    def __init__(self, draft: Draft) -> None:
        self._draft = draft
        self._variables: dict[str, str] = {}
        self._line = 0  # of the command at hand

    def _value(self, variable: re.Match[str]) -> str:
        return self._variables.get(variable[1] or variable[2], variable[3] or variable[0])

    def _substitute(self, text: str) -> str:
        text = text[:_LONGEST_WORD]
        return _VARIABLE.sub(self._value, text)[:_LONGEST_WORD] if "$" in text else text

    def _expand(self, word: str) -> list[str]:
        if not _QUOTE_OR_BLANK.search(word):  # most words
            text = self._substitute(word)
            if text == word or not _QUOTE_OR_BLANK.search(text):
                return [text] if text else []
        fields = [""]
        for index, match in enumerate(_PART.finditer(word)):
            part = match[0]
            if index:
                self._count(1)
            if part[0] in "'\"":
                fields[-1] += part[1:-1] if part[0] == "'" else self._substitute(part[1:-1])
                continue
            text = self._substitute(part)
            first, *more = [text] if "$(" in text or "`" in text else _BLANKS.split(text)
            fields[-1] += first
            if more:
                fields += more
                self._count(len(more) // _FIELDS_PER_PIECE)
        return [*filter(None, fields)]

    def _loop_values(self, words: list[str]) -> list[str] | None:
        """Of `for NAME in WORDS`. None if only a run could tell."""
        if words[2:3] != ["in"]:
            return None
        result: list[str] = []
        for word in (field for written in words[3:] for field in self._expand(written)):
            if match := _SEQ.fullmatch(word) or _RANGE.fullmatch(word):
                first, last = int(match[1] or 1), int(match[2])
                step = -1 if last < first and word[0] == "{" else 1
                result += map(str, range(first, last + step, step)[: MOST_PIECES + 1])
            elif re.search(r"[$`*?{\[]", word):
                return None
            else:
                result.append(word)
            if len(result) > MOST_PIECES:
                return None
        return result

    def _count(self, words: int) -> None:
        self._draft.count(self._line, _PIECES, words)

    def run(self, commands: Sequence[Command], doubt: str | None, depth: int) -> Iterator[Command]:
        index = 0
        while index < len(commands):
            command = commands[index]
            if command.words[0] in _OPENERS:
                self._line = command.line
                end = _end_of_block(commands, index)
                yield from self._block(command, commands[index + 1 : end], doubt, depth + 1)
                index = end
            elif expanded := self.simple(command, doubt):
                yield expanded
            index += 1

    def _block(
        self, head: Command, body: Sequence[Command], doubt: str | None, depth: int
    ) -> Iterator[Command]:
        if depth > _DEEPEST:
            raise self._draft.error(head.line, "the blocks are too deeply nested; remove some")
        keyword = head.words[0]
        values = self._loop_values(head.words) if keyword == "for" else None
        if values is not None and (len(values) <= MAX_TASKS or _names_rtspin(body)):
            words = 1 + sum(len(command.words) for command in body)
            self._count(words * len(values[1:]))
            for value in values:
                self._variables[head.words[1]] = value
                yield from self.run(body, doubt, depth)
        else:
            own = head.doubt if keyword == "{" else f"the `{keyword}` of line {head.line}"
            yield from self.run(body, doubt or own, depth)

    def simple(self, command: Command, doubt: str | None) -> Command | None:
        """Expands one that opens no block. None if it only sets variables."""
        self._line = command.line
        words = command.words
        if words[0] in ("export", "readonly", "local"):
            words = words[1:]
        while words and "=" in words[0] and (assignment := _ASSIGNMENT.fullmatch(words[0])):
            name, words = assignment[1], words[1:]
            if not words or _ASSIGNMENT.fullmatch(words[0]):  # else it is only for that command
                value = " ".join(self._expand(assignment[2]))
                self._variables[name] = f"${name}" if doubt else value
        fields: list[str] = []
        for word in words:
            fields += self._expand(word)
        if fields == command.words and doubt == command.doubt:
            return command
        return Command(command.line, fields, command.in_background, doubt) if fields else None


def _names_rtspin(commands: Sequence[Command]) -> bool:
    """A long loop that does not, such as one that polls, need not be written out."""
    return any("rtspin" in word.lower() for command in commands for word in command.words)


def _nesting(command: Command) -> int:
    return (command.words[0] in _OPENERS) - (command.words[0] in _CLOSERS)


def _end_of_block(commands: Sequence[Command], start: int) -> int:
    depth = 0
    for index in range(start, len(commands)):
        depth += _nesting(commands[index])
        if not depth:
            return index
    return len(commands)


def commands_of(text: str, draft: Draft) -> Iterator[Command]:
    """A block at a time, so that a script of too many tasks is refused without reading it all."""
    script, depth = _Script(draft), 0
    block: list[Command] = []
    for command in _split(text, draft):
        if not block and command.words[0] not in _OPENERS:
            if expanded := script.simple(command, None):
                yield expanded
            continue
        block.append(command)
        depth = max(depth + _nesting(command), 0)
        if not depth:
            yield from script.run(block, None, 0)
            block = []
    yield from script.run(block, None, 0)
