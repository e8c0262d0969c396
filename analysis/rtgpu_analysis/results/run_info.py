# SPDX-License-Identifier: MIT
"""run.json: what the runner knows and the trace does not."""

import json
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any, TypeVar

from rtgpu_analysis.atomic import replacing
from rtgpu_analysis.errors import InputError
from rtgpu_analysis.results.summary import Incidents, Stall, Throttling
from rtgpu_analysis.units import LARGEST

RUN_INFO_FILE = "run.json"
_FORMAT = 1
_T = TypeVar("_T")


@dataclass(frozen=True)
class RunInfo:
    label: str = ""
    warmup_ns: int = 0
    threads: bool | None = None
    budgets_ns: Mapping[str, int] = field(default_factory=dict)  # CPU time per job, by task
    incidents: Incidents = field(default_factory=Incidents)


def _write(folder: Path, info: RunInfo) -> None:
    with replacing(folder / RUN_INFO_FILE) as file:
        file.write(json.dumps({"format": _FORMAT, **asdict(info)}, indent=2).encode() + b"\n")


def write_run_info(
    folder: Path, *, label: str, warmup_ns: int, threads: bool, budgets_ns: Mapping[str, int]
) -> None:
    _write(folder, RunInfo(label, warmup_ns, threads, dict(budgets_ns)))


def note_incidents(folder: Path, incidents: Incidents) -> None:
    _write(folder, replace(read_run_info(folder), incidents=incidents))


def _is_time(value: object) -> bool:
    return type(value) is int and 0 <= value <= LARGEST


def _exactly(kind: type[_T], value: object) -> _T:
    if type(value) is not kind or (kind is int and not _is_time(value)):
        raise TypeError(value)
    return value


def _each(kind: type[_T], values: object) -> tuple[_T, ...]:
    return tuple(_exactly(kind, value) for value in _exactly(list, values))


def _stall(given: dict[str, Any]) -> Stall:
    return Stall(
        task=_exactly(str, given["task"]),
        stopped=_exactly(bool, given["stopped"]),
        gpu=None if given["gpu"] is None else _exactly(int, given["gpu"]),
        engines=_each(str, given["engines"]),
        in_state_mutex=_exactly(bool, given["in_state_mutex"]),
        start_ns=_exactly(int, given["start_ns"]),
        duration_ns=_exactly(int, given["duration_ns"]),
    )


def _throttling(given: dict[str, Any]) -> Throttling:
    times_ns = {
        key: _exactly(int, given[key]) for key in ("runtime_ns", "period_ns", "duration_ns")
    }
    return Throttling(
        source=_exactly(str, given["source"]), cpus=_each(int, given["cpus"]), **times_ns
    )


def _incidents(given: dict[str, Any]) -> Incidents:
    """Raises KeyError or TypeError."""
    throttling = given.get("throttling")
    return Incidents(
        stalls=tuple(map(_stall, _each(dict, given.get("stalls", [])))),
        hung=_each(str, given.get("hung", [])),
        throttling=None if throttling is None else _throttling(throttling),
    )


def _fault_of(fields: dict[str, Any]) -> str | None:
    budgets = fields["budgets_ns"]
    if not isinstance(fields["label"], str):
        return "label must be a text"
    if not _is_time(fields["warmup_ns"]):
        return "warmup_ns must be a whole number of nanoseconds"
    if not isinstance(fields["threads"], bool | None):
        return "threads must be true or false"
    if not isinstance(budgets, dict) or not all(map(_is_time, budgets.values())):
        return "budgets_ns must give whole nanoseconds for each task's name"
    return None


def read_run_info(folder: Path) -> RunInfo:
    """The defaults, if the folder has no such file."""
    path = folder / RUN_INFO_FILE
    cure = "correct the file, or remove it to report the trace alone"
    try:
        given = json.loads(path.read_bytes())
    except (FileNotFoundError, NotADirectoryError):
        return RunInfo()
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}; {cure}") from error
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path}: not JSON ({error}); {cure}") from error
    if not isinstance(given, dict):
        raise InputError(f"{path}: not a JSON object; {cure}")
    version = given.get("format", _FORMAT)
    if type(version) is not int or version < 1:
        raise InputError(f"{path}: format must be a version, such as {_FORMAT}; {cure}")
    if version > _FORMAT:
        raise InputError(
            f"{path}: it has format {version}, and this rtgpu reads format {_FORMAT}; update rtgpu"
        )
    fields = {key: given.get(key, default) for key, default in asdict(RunInfo()).items()}
    if fault := _fault_of(fields):
        raise InputError(f"{path}: {fault}; {cure}")
    try:
        fields["incidents"] = _incidents(_exactly(dict, given.get("incidents", {})))
    except (KeyError, TypeError):
        raise InputError(f"{path}: incidents is not as a run writes it; {cure}") from None
    return RunInfo(**fields)
