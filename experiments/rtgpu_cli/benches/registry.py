# SPDX-License-Identifier: MIT
"""The benchmarks, and the figures that each must reach."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from importlib import import_module
from typing import Literal

from rtgpu_cli.benches.native import run_helper
from rtgpu_cli.benches.result import BenchResult

_NVCC_CURE = "it needs a GPU, and is built only by make with nvcc on PATH"
_STARPU_CURE = "it needs StarPU 1.3: apt install libstarpu-dev, then make"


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
    run: Callable[..., BenchResult]
    targets: Sequence[Target]
    options: Sequence[str] = ()  # of the command; `run` gets those given as keywords


def _run_module(name: str, **options: int) -> BenchResult:
    result: BenchResult = import_module(f"rtgpu_cli.benches.{name}").run(**options)
    return result


def _run_faults(kills: int = 10_000) -> BenchResult:
    return run_helper("bench-faults", str(kills))


BENCHES: Mapping[str, Bench] = {
    "locks": Bench(
        "an engine lock's cost, alone, in a hand-over beside a PI mutex, and among 1,000 tasks",
        partial(run_helper, "bench-locks"),
        [
            Target("engine_pair_ns", "<=", 150),
            Target("engine_pair_traced_ns", "<=", 300),
            Target("handoff_vs_pi_mutex", "<=", 1.5),
            Target("growth", "<=", 3),
        ],
    ),
    "faults": Bench(
        "how soon the others go on when tasks are killed at random, beside a bare sleeper",
        _run_faults,
        [
            Target("hangs", "<=", 0),
            Target("invariant_failures", "<=", 0),
            Target("recovery_p50_ms", "<=", 2),
            Target("large_recovery_p50_ms", "<=", 2),
        ],
        options=["kills"],
    ),
    "soak": Bench(
        "the memory of a run's tasks, runner and domain over 30 minutes, on the emulated device",
        partial(_run_module, "soak"),
        [
            Target("tasks_growth_kib", "<=", 64),
            Target("runner_growth_kib", "<=", 64),
            Target("segment_growth_kib", "<=", 0),
            Target("descriptors_growth", "<=", 0),
        ],
        options=["duration_ns"],
    ),
    "refusals": Bench(
        "how soon the fullest bad files are refused, beside a small one",
        partial(_run_module, "refusals"),
        [Target("slowest_s", "<=", 1)],
    ),
    "predictor": Bench(
        "predicted beside actual token holds, on the emulated device",
        partial(run_helper, "bench-predictor"),
        [Target("median_error", "<=", 0.10)],
    ),
    "interference": Bench(
        "an urgent job beside six batch tasks, under the driver and under GPUSync; needs a GPU",
        partial(run_helper, "bench-interference", cure_if_missing=_NVCC_CURE),
        [
            Target("p99_gain", ">=", 30, needs_gpu=True),
            Target("p99_vs_alone", "<=", 3.0, needs_gpu=True),
            Target("periodic_p99_vs_alone", "<=", 1.5, needs_gpu=True),
            Target("batch_share", ">=", 0.92, needs_gpu=True),
            Target("periodic_batch_share", ">=", 0.92, needs_gpu=True),
            Target("p99_vs_chunked_driver", "<=", 0.75, needs_gpu=True),
            Target("batch_vs_chunked_driver", ">=", 1, needs_gpu=True),
            Target("process_p99_gain", ">=", 7, needs_gpu=True),
        ],
    ),
    "overhead": Bench(
        "the urgent job alone, with locks and a trace, beside plain CUDA; needs a GPU",
        partial(run_helper, "bench-overhead", cure_if_missing=_NVCC_CURE),
        [Target("job_vs_raw", "<=", 1.03, needs_gpu=True)],
    ),
    "transfer": Bench(
        "chunked copies, small writes and the choice of method; the targets need a GPU",
        partial(run_helper, "bench-transfer"),
        [
            Target("chunked_share", ">=", 0.97, needs_gpu=True),
            Target("waiter_chunks", "<=", 2, needs_gpu=True),
            Target("small_write_gain", ">=", 3.5, needs_gpu=True),
            Target("auto_vs_best", "<=", 1.1, needs_gpu=True),
        ],
    ),
    "control": Bench(
        "the plasma controller's cycle under each I/O scheme; the target needs a GPU",
        partial(_run_module, "control"),
        [Target("cycle_p99_us", "<=", 5, needs_gpu=True)],
    ),
    "ptask": Bench(
        "PTask's micro-benchmarks beside plain CUDA, and on partitions; the targets need a GPU",
        partial(run_helper, "bench-ptask"),
        [
            Target("vs_handcoded", ">=", 1.25, needs_gpu=True),
            Target("vs_modular", ">=", 2.5, needs_gpu=True),
            Target("scaling", ">=", 2.5, needs_gpu=True),
            Target("migration_rate", "<=", 0.006, needs_gpu=True),
        ],
    ),
    "gesture": Bench(
        "the gesture recogniser's five variants; the target needs a GPU",
        partial(run_helper, "bench-gesture"),
        [Target("vs_handcoded", ">=", 1.15, needs_gpu=True)],
    ),
    "dispatch": Bench(
        "the time per empty node of a graph, beside StarPU",
        partial(run_helper, "bench-dispatch", cure_if_missing=_STARPU_CURE),
        [Target("vs_starpu", "<=", 1.0)],
    ),
    "fairness": Bench(
        "graphs' shares by priority, and cryptfs beside two hogs; the targets need a GPU",
        partial(_run_module, "fairness"),
        [
            Target("share_error", "<=", 0.10, needs_gpu=True),
            Target("cryptfs_share", ">=", 0.8, needs_gpu=True),
            Target("hog_kernels", ">=", 1, needs_gpu=True),
        ],
    ),
    "exec": Bench(
        "unmodified PyTorch programs under the shim and under the plain driver; needs a GPU",
        partial(_run_module, "exec"),
        [
            Target("alone_overhead", "<=", 1.03, needs_gpu=True),
            Target("p99_vs_alone", "<=", 1.5, needs_gpu=True),
            Target("batch_share", ">=", 0.8, needs_gpu=True),
        ],
    ),
    "kernel": Bench(
        "the patched kernel beside SCHED_DEADLINE and an unpatched one, in QEMU; builds both",
        partial(_run_module, "kernel"),
        [
            Target("release_vs_deadline", "<=", 1.5),
            Target("cyclictest_vs_unpatched", "<=", 1.05),
            Target("schedule_cost_growth", "<=", 2),
        ],
    ),
    "klt": Bench(
        "the tracker's accuracy beside OpenCV's and, with a GPU, its speed",
        partial(_run_module, "klt"),
        [
            Target("frame_us", "<=", 250, needs_gpu=True),
            Target("error_vs_opencv", "<=", 1.1),
            Target("speedup_vs_opencv", ">=", 10, needs_gpu=True),
        ],
    ),
    "analysis": Bench(
        "task sets generated and tested per second, on one core",
        partial(_run_module, "analysis"),
        [Target("sets_per_s", ">=", 1000)],
    ),
    "simulator": Bench(
        "jobs simulated per second, and how a job's cost grows with the set",
        partial(_run_module, "simulator"),
        [Target("jobs_per_s", ">=", 300_000), Target("growth", "<=", 2)],
    ),
    "report": Bench(
        "the time, memory and page size of a report of a million jobs",
        partial(_run_module, "report"),
        [Target("seconds", "<=", 30), Target("peak_mib", "<=", 1024), Target("page_mib", "<=", 10)],
    ),
    "fidelity": Bench(
        "real runs beside their simulations and their bounds; the targets need a GPU",
        partial(_run_module, "fidelity"),
        [
            Target("p50_error", "<=", 0.15, needs_gpu=True),
            Target("within_bound", ">=", 0.999, needs_gpu=True),
        ],
    ),
}
