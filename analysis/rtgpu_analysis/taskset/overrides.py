# SPDX-License-Identifier: MIT
"""`--set table.key=value` and `--set task.NAME.key=value`, or likewise for a graph or ptask."""

import tomllib
from dataclasses import dataclass

from rtgpu_analysis.errors import InputError
from rtgpu_analysis.taskset import keys, values

_TARGETS = {"task": "task.NAME", "graph": "graph.NAME", "ptask": "ptask.GRAPH/NAME"}


@dataclass(frozen=True)
class Override:
    text: str
    table: str
    task: str | None  # the name of a task or a graph, or GRAPH/PTASK
    key: str
    value: object  # None restores the default


def _value(text: str) -> object:
    """As TOML reads it, if it can. A shell eats quotes, so bare words are text."""
    if not text:
        return None
    try:
        document = tomllib.loads(f"value = {text}")
    except (ValueError, RecursionError):
        if text.startswith("[") and text.endswith("]") and not set(text) & set("\"'"):
            return [item.strip() for item in text[1:-1].split(",")]
        return text
    return document["value"] if len(document) == 1 else text


def parse_override(text: str) -> Override:
    def refuse(problem: str) -> InputError:
        return InputError(f"--set {values.shown(text)}: {problem}")

    target, equals, value = (part.strip() for part in text.partition("="))
    table, dot, rest = target.partition(".")
    if equals and not dot:
        homes = [name for name, known in keys.TABLES.items() if target in known]
        if homes:
            raise refuse(f"write {_TARGETS.get(homes[0], homes[0])}.{target}=VALUE")
    if not equals or not dot:
        raise refuse("write TABLE.KEY=VALUE, such as gpusync.chunk=off, or task.NAME.KEY=VALUE")
    if table not in keys.TABLES:
        raise refuse(f"unknown table {values.shown(table)}; {values.suggest(table, keys.TABLES)}")

    task, key = None, rest
    if table in _TARGETS:
        task, dot, key = rest.rpartition(".")
        if not dot:
            raise refuse(f"say which {table}: {_TARGETS[table]}.{key}=VALUE")
    if key not in keys.TABLES[table]:
        raise refuse(keys.unknown_key(key, table))
    return Override(text, table, task, key, _value(value))
