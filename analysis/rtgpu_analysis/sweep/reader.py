# SPDX-License-Identifier: MIT
"""Reads a study's file."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from decimal import Decimal
from pathlib import Path
from typing import Any, TypeVar

from rtgpu_analysis.errors import InputError
from rtgpu_analysis.sweep import keys
from rtgpu_analysis.sweep.cases import Settings, make_case, takes
from rtgpu_analysis.sweep.recipe import check_task_counts
from rtgpu_analysis.sweep.study import Axis, Case, Curve, Study
from rtgpu_analysis.taskset import values
from rtgpu_analysis.taskset.source import Source, read_text
from rtgpu_analysis.taskset.values import shown
from rtgpu_analysis.taskset.versions import check_versions

T = TypeVar("T")

_MOST_POINTS = 1000
_MOST_CURVES = 20
_RANGE_KEYS = ("from", "to", "step")
_AXIS_KEYS = ("key", "label", "values", *_RANGE_KEYS)
_TOP_KEYS = ("format", *keys.TOP, "axis", "curve", *keys.TABLES)
_USUAL_AXIS = "tasks.utilisation"
_AXIS_LABELS = {
    _USUAL_AXIS: "Total utilisation",
    "tasks.count": "Tasks",
    "tasks.gpu_tasks": "Share of tasks that use a GPU",
    "tasks.gpu_share": "Share of a job's cost on the GPU",
    "platform.cpus": "CPUs",
    "platform.gpus": "GPUs",
    "gpusync.tokens_per_gpu": "Tokens per GPU",
}


def read_study(path: Path, *, samples: int | None = None, seed: int | None = None) -> Study:
    """Raises InputError, and nothing else, for a file that is not a sound study.

    `samples` and `seed` take the place of the file's.
    """
    try:
        text = read_text(path)
    except InputError as error:
        cause = str(error).rpartition("; ")[0]
        raise InputError(f"{cause}; name a study, a TOML file with an [axis] table") from None
    return parse_study(text, name=str(path), samples=samples, seed=seed)


def parse_study(
    text: str, *, name: str = "study", samples: int | None = None, seed: int | None = None
) -> Study:
    source = Source.of(name, text)
    given = {key: n for key, n in {"samples": samples, "seed": seed}.items() if n is not None}
    return source.read(lambda document: _Reader(source, document).study(given))


def _dotted(entries: Mapping[str, Any]) -> Iterator[tuple[str, object]]:
    """gpusync.chunk = ... is a table to TOML, unless the key is in quotes."""
    for name, value in entries.items():
        if isinstance(value, dict):
            yield from ((f"{name}.{key}", inner) for key, inner in value.items())
        else:
            yield name, value


def _tick(written: object, read: object) -> float | str:
    """A plain number, or else the text of a value such as "2MiB" or [0.1, 0.3]."""
    if isinstance(written, list):
        return " to ".join(map(str, written))
    read = read[0] if isinstance(read, tuple) else read
    is_plain = not any(letter.isalpha() for letter in str(written)) or isinstance(written, float)
    if is_plain and isinstance(read, int | float):
        return read
    return written.strip() if isinstance(written, str) else shown(written)


class _Reader:
    def __init__(self, source: Source, document: dict[str, Any]) -> None:
        self._source, self._document = source, document

    def _place(self, name: str) -> str:
        table, _, key = name.rpartition(".")
        return self._source.place(table or None, 0, key)

    def _error(self, name: str, problem: str, curve: str | None = None) -> InputError:
        place = f"{self._source.name}: {curve}," if curve else f"{self._place(name)}:"
        return InputError(f"{place} {name[:80] if name.isprintable() else shown(name)}: {problem}")

    def _read(
        self, name: str, read: values.Reader[T], value: object, curve: str | None = None
    ) -> T:
        try:
            return read(value)
        except InputError as error:
            raise self._error(name, str(error), curve) from None

    def _settings(self, entries: Mapping[str, Any], curve: str | None = None) -> Settings:
        settings = {}
        for name, value in _dotted(entries):
            if name not in keys.SETTINGS:
                raise self._error(name, f"unknown key; {keys.cure_for(name)}", curve)
            settings[name] = self._read(name, keys.SETTINGS[name].read, value, curve)
        return settings

    def study(self, overrides: Mapping[str, int]) -> Study:
        document = self._document
        self._check_top_level()
        top: dict[str, Any] = {
            key.field: self._read(name, key.read, document[name])
            for name, key in keys.TOP.items()
            if name in document
        }
        top |= overrides
        seed, samples = top.get("seed", Study.seed), top.get("samples", Study.samples)
        base = self._settings({name: document[name] for name in keys.TABLES if name in document})
        axis, steps = self._axis(document["axis"])
        tables = [*enumerate(document.get("curve") or [{}], start=1)]
        ends = replace(axis, values=(axis.values[0], axis.values[-1]))
        for number, entries in tables:  # to make all the cases may take a second
            try:
                curve = self._curve(number, entries, base, ends, [steps[0], steps[-1]])
            except InputError:
                self._curve(number, entries, base, axis, steps)  # names the first bad point
                raise
            self._check_task_counts(curve.cases, seed, samples, axis.key)
        curves: dict[str, Curve] = {}
        for number, entries in tables:
            curve = self._curve(number, entries, base, axis, steps)
            own = [name for name, _ in _dotted(entries) if name != "label"]
            self._refuse_idle(own, curve.cases, f"curve {number}")
            if curves.setdefault(curve.label, curve) is not curve:
                raise self._error("label", "an earlier curve has it; change one", f"curve {number}")
        study = Study(axis=axis, curves=tuple(curves.values()), text=self._source.text, **top)
        cases = study.cases
        self._refuse_idle([*base, axis.key], cases)
        self._check_task_counts(cases, seed, samples, axis.key)
        return study

    def _check_top_level(self) -> None:
        document = self._document
        if "task" in document and "axis" not in document:
            raise InputError(
                f"{self._source.name}: this is a task set; a study has [axis] and [tasks] tables"
            )
        check_versions(self._source, document)
        for name, value in document.items():
            if name not in _TOP_KEYS:
                homes = [f"[{table}]" for table, known in keys.TABLES.items() if name in known]
                cure = f"it belongs under {homes[0]}" if homes else values.suggest(name, _TOP_KEYS)
                raise self._error(name, f"unknown key; {cure}")
            if name == "curve":
                if not isinstance(value, list) or not all(isinstance(c, dict) for c in value):
                    raise self._error(name, "each curve begins with [[curve]], in double brackets")
                if len(value) > _MOST_CURVES:
                    raise self._error(name, f"the limit is {_MOST_CURVES} curves; remove some")
            elif name in ("axis", *keys.TABLES) and not isinstance(value, dict):
                raise self._error(name, f"it is one table; begin it with [{name}]")
        if "axis" not in document:
            raise self._error("axis", "missing; add [axis] with from = 1, to = 8 and step = 1, say")

    def _axis(self, entries: Mapping[str, object]) -> tuple[Axis, list[object]]:
        """Also gives the setting's value at each point."""
        for name in entries:
            if name not in _AXIS_KEYS:
                is_top = name in keys.TOP
                cure = keys.cure_for(name) if is_top else values.suggest(name, _AXIS_KEYS)
                raise self._error(f"axis.{name}", f"unknown key; {cure}")
        key = self._read("axis.key", values.text, entries.get("key", _USUAL_AXIS)).strip()
        if key not in keys.SETTINGS:
            raise self._error("axis.key", f"{shown(key)} is no setting; {keys.cure_for(key)}")
        label = entries.get("label", _AXIS_LABELS.get(key, key))
        written = self._axis_values(entries)
        where = "axis.values" if "values" in entries else "axis"
        steps = [self._read(where, keys.SETTINGS[key].read, value) for value in written]
        if len(set(steps)) < len(steps):
            raise self._error(where, "a value is listed twice; remove one")
        ticks = tuple(map(_tick, written, steps))
        return Axis(key, self._read("axis.label", values.text, label), ticks), steps

    def _axis_values(self, entries: Mapping[str, object]) -> Sequence[object]:
        given = [name for name in ("values", *_RANGE_KEYS) if name in entries]
        if given == ["values"]:
            listed = entries["values"]
            if not isinstance(listed, list) or not 1 <= len(listed) <= _MOST_POINTS:
                raise self._error("axis.values", f"must be a list of 1 to {_MOST_POINTS} values")
            return listed
        if given != [*_RANGE_KEYS]:
            raise self._error("axis", "give either values = [...], or all of from, to and step")
        for name in _RANGE_KEYS:
            if isinstance(text := entries[name], str) and text.strip()[-1:].isalpha():
                raise self._error(f"axis.{name}", 'list such values, as values = ["1ms", "2ms"]')
        # As decimals, steps of 0.1 reach 0.3 exactly.
        first, last, step = (
            Decimal(str(self._read(f"axis.{name}", keys.number(0, 1e6), entries[name])))
            for name in _RANGE_KEYS
        )
        if last < first:
            raise self._error("axis.to", "it is below from; swap them")
        if last - first >= step * _MOST_POINTS:
            raise self._error("axis.step", f"the limit is {_MOST_POINTS} points; raise it")
        return [float(first + step * i) for i in range(int((last - first) / step) + 1)]

    def _curve(
        self, number: int, entries: dict[str, Any], base: Settings, axis: Axis, steps: list[object]
    ) -> Curve:
        who = f"curve {number}"
        written = {name: value for name, value in entries.items() if name != "label"}
        own = self._settings(written, who)
        if axis.key in own:
            raise self._error(axis.key, "the axis sets it; remove it here", who)
        label = ", ".join(f"{name.partition('.')[2]} = {v}" for name, v in _dotted(written))
        if "label" in entries:
            label = self._read("label", values.name, entries["label"], who)
        cases = []
        for tick, step in zip(axis.values, steps, strict=True):
            try:
                cases.append(make_case(base, {**own, axis.key: step}))
            except InputError as error:
                name, _, problem = str(error).partition(": ")
                at = "" if problem.startswith("missing") else f"where {axis.key} is {tick}, "
                raise self._error(name, at + problem, who if entries else None) from None
        return Curve(label or "baseline", tuple(cases))

    def _check_task_counts(self, cases: Sequence[Case], seed: int, samples: int, key: str) -> None:
        try:
            check_task_counts((case.recipe for case in cases), seed, samples)
        except InputError as error:
            raise self._error("axis" if key == _USUAL_AXIS else _USUAL_AXIS, str(error)) from None

    def _refuse_idle(
        self, names: Sequence[str], cases: Sequence[Case], curve: str | None = None
    ) -> None:
        generators = sorted({case.recipe.generator for case in cases})
        for name in names:
            if not any(takes(generator, name) for generator in generators):
                problem = f"the generator {generators[0]} has no use for it; remove it"
                raise self._error(name, problem, curve)
