# SPDX-License-Identifier: MIT
"""All that an evaluation found, and paper.json, from which everything else is drawn."""

import json
import math
from dataclasses import asdict, dataclass, field, fields
from pathlib import Path

from rtgpu_analysis.atomic import replacing
from rtgpu_analysis.errors import InputError
from rtgpu_cli.paper.measure import Result
from rtgpu_cli.paper.scenarios import SCENARIOS

RESULTS_FILE = "paper.json"
_FORMAT = 1


@dataclass(frozen=True, kw_only=True)
class Evaluation:
    origin: str
    scale: float
    duration_ns: int
    seed: int | None  # None unless simulated
    results: dict[str, Result] = field(default_factory=dict)  # by scenario


def save(folder: Path, evaluation: Evaluation) -> None:
    with replacing(folder / RESULTS_FILE) as file:
        file.write(json.dumps({"format": _FORMAT, **asdict(evaluation)}, indent=1).encode() + b"\n")


def _result(name: str, figures: dict[str, float]) -> Result:
    numbers = {key.name: float(figures[key.name]) for key in fields(Result)}
    if name not in SCENARIOS or not numbers["mean"]:
        raise ValueError(name)
    if not all(0 <= number < math.inf for number in numbers.values()):
        raise ValueError(name)
    return Result(jobs=int(numbers.pop("jobs")), **numbers)


def load(folder: Path) -> Evaluation:
    path = folder / RESULTS_FILE
    try:
        stored = json.loads(path.read_bytes())
        if stored["format"] != _FORMAT or not stored["results"]:
            raise ValueError(path)
        return Evaluation(
            origin=str(stored["origin"]),
            scale=float(stored["scale"]),
            duration_ns=int(stored["duration_ns"]),
            seed=stored["seed"],
            results={name: _result(name, row) for name, row in stored["results"].items()},
        )
    except OSError as error:
        raise InputError(
            f"{path}: {error.strerror}; name the folder of an earlier `rtgpu paper` with -o"
        ) from None
    except (ValueError, KeyError, TypeError, AttributeError, OverflowError):
        raise InputError(
            f"{path}: it is damaged, or not this release's; run `rtgpu paper` into another folder"
        ) from None
