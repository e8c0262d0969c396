# SPDX-License-Identifier: MIT
"""run.json: what the runner knows and the trace does not."""

import json
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from rtgpu_analysis.errors import InputError
from rtgpu_analysis.results.atomic import replacing
from rtgpu_analysis.units import LARGEST

RUN_INFO_FILE = "run.json"
_FORMAT = 1


@dataclass(frozen=True)
class RunInfo:
    label: str = ""
    warmup_ns: int = 0
    threads: bool | None = None
    budgets_ns: Mapping[str, int] = field(default_factory=dict)  # CPU time per job, by task


def write_run_info(
    folder: Path, *, label: str, warmup_ns: int, threads: bool, budgets_ns: Mapping[str, int]
) -> None:
    info = RunInfo(label, warmup_ns, threads, dict(budgets_ns))
    with replacing(folder / RUN_INFO_FILE) as file:
        file.write(json.dumps({"format": _FORMAT, **asdict(info)}, indent=2).encode() + b"\n")


def _is_time(value: object) -> bool:
    return type(value) is int and 0 <= value <= LARGEST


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
    if given.get("format", _FORMAT) != _FORMAT:
        raise InputError(f"{path}: this rtgpu reads format {_FORMAT} only; update rtgpu")
    fields = {key: given.get(key, default) for key, default in asdict(RunInfo()).items()}
    if fault := _fault_of(fields):
        raise InputError(f"{path}: {fault}; {cure}")
    return RunInfo(**fields)
