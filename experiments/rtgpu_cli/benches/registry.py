# SPDX-License-Identifier: MIT
"""The benchmarks, and the figures that each must reach."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Literal

from rtgpu_cli.benches.native import run_helper
from rtgpu_cli.benches.result import BenchResult


@dataclass(frozen=True)
class Target:
    figure: str
    relation: Literal["<=", ">="]
    limit: float
    needs_gpu: bool = False

    def is_met(self, result: BenchResult) -> bool | None:
        """None if it was not measured. An emulated figure never stands in for a GPU's."""
        value = result.figures.get(self.figure, math.nan)
        if not math.isfinite(value) or (self.needs_gpu and result.is_emulated):
            return None
        return value <= self.limit if self.relation == "<=" else value >= self.limit


@dataclass(frozen=True)
class Bench:
    purpose: str
    run: Callable[[], BenchResult]
    targets: Sequence[Target]


def _klt() -> BenchResult:
    from rtgpu_cli.benches import klt

    return klt.run()


BENCHES: Mapping[str, Bench] = {
    "locks": Bench(
        "an engine lock's cost, alone and in a hand-over beside a PI mutex",
        partial(run_helper, "bench-locks"),
        [
            Target("engine_pair_ns", "<=", 150),
            Target("engine_pair_traced_ns", "<=", 300),
            Target("handoff_vs_pi_mutex", "<=", 1.5),
        ],
    ),
    "predictor": Bench(
        "predicted beside actual token holds, on the emulated device",
        partial(run_helper, "bench-predictor"),
        [Target("median_error", "<=", 0.10)],
    ),
    "interference": Bench(
        "an urgent job beside six batch tasks, under the driver and under GPUSync; needs a GPU",
        partial(
            run_helper,
            "bench-interference",
            cure_if_missing="it needs a GPU, and is built only by make with nvcc on PATH",
        ),
        [Target("p99_gain", ">=", 30, needs_gpu=True)],
    ),
    "klt": Bench(
        "the tracker's accuracy beside OpenCV's and, with a GPU, its speed",
        _klt,
        [
            Target("frame_us", "<=", 250, needs_gpu=True),
            Target("error_vs_opencv", "<=", 1.1),
            Target("speedup_vs_opencv", ">=", 10, needs_gpu=True),
        ],
    ),
}
