# SPDX-License-Identifier: MIT
"""One table of the file with its overrides, which knows where each of its values came from."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, TypeVar

from rtgpu_analysis.errors import InputError
from rtgpu_analysis.taskset import keys
from rtgpu_analysis.taskset.model import Graph, Platform, Task
from rtgpu_analysis.taskset.overrides import Override
from rtgpu_analysis.taskset.source import Source
from rtgpu_analysis.taskset.values import shown, suggest

Program = TypeVar("Program", Task, Graph)


@dataclass(frozen=True)
class Table:
    source: Source
    name: str
    entries: Mapping[str, object]
    index: int = 0  # among the file's tables of that name
    overrides: Mapping[str, Override] = field(default_factory=dict)

    def overridden(self, override: Override) -> "Table":
        entries = {**self.entries, override.key: override.value}
        if override.value is None:
            del entries[override.key]
        return replace(self, entries=entries, overrides={**self.overrides, override.key: override})

    @property
    def place(self) -> str:
        return self.source.place(self.name, self.index, None)

    @property
    def _title(self) -> str:
        if self.name not in keys.HEADERS:
            return self.name
        name = self.entries.get("name")
        return f"{self.name} {shown(name) if isinstance(name, str) else self.index + 1}"

    def error(self, key: str, problem: str) -> InputError:
        if key in self.overrides:
            place = f"{self.source.name} with --set {shown(self.overrides[key].text)}"
        else:
            place = self.source.place(self.name, self.index, key)
        separator = ", " if self.name in keys.HEADERS else "."
        return InputError(f"{place}: {self._title}{separator}{key}: {problem}")

    def refuse_unknown_keys(self) -> None:
        for key in self.entries:
            if key not in keys.TABLES[self.name]:
                place = self.source.place(self.name, self.index, key)
                raise InputError(f"{place}: {self._title}: {keys.unknown_key(key, self.name)}")

    def read(self, key: str) -> Any:
        try:
            return keys.TABLES[self.name][key].read(self.entries[key])
        except InputError as error:
            raise self.error(key, str(error)) from None

    def fields(self, wanted: keys.Keys) -> dict[str, Any]:
        """Arguments for the model's class, from those of the wanted keys that are present."""
        return {wanted[key].field: self.read(key) for key in self.entries if key in wanted}


def unknown_target(source: Source, change: Override, names: Collection[str]) -> InputError:
    cure = suggest(change.task or "", sorted(names)) if names else "remove the option"
    return InputError(
        f"--set {shown(change.text)}: {source.name} has no such {change.table}; {cure}"
    )


def check_pins(table: Table, cluster: int | None, gpu: int | None, platform: Platform) -> None:
    if gpu is not None and gpu >= platform.gpus:
        raise table.error("gpu", f"there is no GPU {gpu}; use 0 to {platform.gpus - 1}")
    cpus, size = platform.cpu_count, platform.cluster_size
    clusters = 1 if size is None else cpus and cpus // size
    if cluster is not None and clusters and cluster >= clusters:
        raise table.error("cluster", f"there is no cluster {cluster}; use 0 to {clusters - 1}")


def located(owner: Program, folder: Path) -> Program:
    """With the paths of its program and working folder taken from `folder`."""
    if owner.command is None:
        return replace(owner, cwd=folder / owner.cwd) if owner.cwd else owner
    program, *arguments = owner.command
    if "/" in program:
        program = str(folder / program)
    return replace(owner, command=(program, *arguments), cwd=folder / (owner.cwd or ""))
