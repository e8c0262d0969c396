# SPDX-License-Identifier: MIT
"""`rtgpu bench`."""

import math
from pathlib import Path

from rich.text import Text

from rtgpu_analysis.atomic import replacing
from rtgpu_analysis.errors import InputError
from rtgpu_analysis.taskset.values import suggest
from rtgpu_cli import terminal
from rtgpu_cli.benches.registry import BENCHES, Bench, Target
from rtgpu_cli.benches.result import BenchResult


def bench(name: str | None, output: Path | None, *, as_json: bool, **options: int | None) -> None:
    """An option that was not given is None. Its keyword is its flag, and then any unit."""
    if name is None:
        _list(as_json=as_json)
        return
    chosen = BENCHES.get(name.lower())
    if chosen is None:
        raise InputError(f"there is no benchmark {name!r}; {suggest(name, BENCHES)}")
    given = {key: value for key, value in options.items() if value is not None}
    for key in given.keys() - chosen.options:
        takers = ", ".join(other for other, entry in BENCHES.items() if key in entry.options)
        raise InputError(f"--{key.partition('_')[0]} is only for the benchmark {takers}")
    result = chosen.run(**given)
    targets = {
        t.figure: {"relation": t.relation, "limit": t.limit, "met": t.is_met(result)}
        for t in chosen.targets
    }
    text = terminal.as_json(result.for_json() | {"targets": targets})
    if as_json:
        print(text)
    else:
        _show(chosen, result)
    if output:
        with replacing(output) as file:
            file.write(f"{text}\n".encode())


def _list(*, as_json: bool) -> None:
    if as_json:
        print(terminal.as_json({name: entry.purpose for name, entry in BENCHES.items()}))
        return
    for name, entry in BENCHES.items():
        terminal.say(f"{name:<14}{entry.purpose}")


def _number(value: float) -> str:
    if not math.isfinite(value):
        return "-"
    return f"{value:,.0f}" if abs(value) >= 1000 else f"{value:.4g}"


def _verdict(target: Target, result: BenchResult) -> Text:
    met = target.is_met(result)
    if met is None:
        return Text("needs a GPU" if target.needs_gpu and result.is_emulated else "not measured")
    return Text("met", "green") if met else Text("missed", "bold red")


def _show(chosen: Bench, result: BenchResult) -> None:
    table = terminal.plain_table()
    table.add_column("figure", overflow="fold")
    table.add_column("measured", justify="right")
    table.add_column("target", justify="right")
    table.add_column("")
    others = dict(result.figures)
    for target in chosen.targets:
        measured = _number(others.pop(target.figure, math.nan))
        goal = f"{target.relation} {target.limit:g}"
        table.add_row(target.figure, measured, goal, _verdict(target, result))
    for figure, value in others.items():
        table.add_row(terminal.printable(figure), _number(value))
    terminal.say(f"{result.bench} ({result.hardware})\n")
    terminal.show(table)
    if result.notes:
        terminal.say("\n" + "\n".join(result.notes))
