# SPDX-License-Identifier: MIT
"""One table of the file with its overrides, which knows where each of its values came from."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any

from rtgpu_analysis.errors import InputError
from rtgpu_analysis.taskset import keys
from rtgpu_analysis.taskset.overrides import Override
from rtgpu_analysis.taskset.source import Source
from rtgpu_analysis.taskset.values import shown


@dataclass(frozen=True)
class Table:
    source: Source
    name: str
    entries: Mapping[str, object]
    index: int = 0  # among the [[task]] tables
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
        if self.name != "task":
            return self.name
        name = self.entries.get("name")
        return f"task {shown(name) if isinstance(name, str) else self.index + 1}"

    def error(self, key: str, problem: str) -> InputError:
        if key in self.overrides:
            place = f"{self.source.name} with --set {shown(self.overrides[key].text)}"
        else:
            place = self.source.place(self.name, self.index, key)
        separator = ", " if self.name == "task" else "."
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
