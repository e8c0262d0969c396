# SPDX-License-Identifier: MIT
"""The fast modes, from the task set to the report."""

from pathlib import Path

import numpy as np
import pytest

import rtgpu
from rtgpu_analysis.taskset import read_taskset
from rtgpu_analysis.taskset.model import FAST_MODES
from rtgpu_analysis.trace import read_trace
from rtgpu_analysis.trace.model import Outcome, Work, join
from rtgpu_analysis.trace.spans import SPAN, SpanKind, lanes_of, of_kind, walk_spans

EXAMPLE = Path(__file__).parents[1] / "tasksets/fast-modes.toml"


@pytest.mark.parametrize("device", ["emulated", pytest.param("cuda", marks=pytest.mark.gpu)])
def test_work_that_outlasts_its_lock_is_traced_and_reported_whole(cli, device):
    if device == "cuda" and not rtgpu.probe_host().cards:
        pytest.skip("needs a CUDA card")
    cli("run", EXAMPLE, "-o", "out", "--duration", "300ms", "--threads", "--device", device)
    trace, taskset = read_trace(cli.out / "trace.bin"), read_taskset(cli.out / "taskset.toml")
    assert trace.platform.modes == taskset.gpusync.modes == FAST_MODES
    assert ", ".join(FAST_MODES) in (cli.out / "report.html").read_text()
    assert cli.tasks()["control"]["response_bound_ns"]

    spans = join(walk_spans(trace), SPAN)
    work, holds = of_kind(spans, SpanKind.WORK), of_kind(spans, SpanKind.ENGINE_HOLD)
    for engine in trace.platform.engines:
        assert lanes_of(holds[holds["engine"] == engine.number]).max() == 0
    for index, task in enumerate(taskset.tasks):
        own, own_holds = work[work["task"] == index], holds[holds["task"] == index]
        jobs = np.count_nonzero(trace.jobs_of(index)["outcome"] == Outcome.FINISHED)
        assert jobs
        assert own["value"][own["work"] == Work.COPY_IN].sum() == jobs * task.cost.input_bytes
        assert own["value"][own["work"] == Work.COPY_OUT].sum() == jobs * task.cost.output_bytes
        assert np.count_nonzero(own["work"] == Work.KERNEL) == jobs
        if task.best_effort:
            kernels = own[own["work"] == Work.KERNEL]
            launches = own_holds[own_holds["engine"] == kernels["engine"][0]]
            assert all(np.sort(launches["end_ns"]) <= np.sort(kernels["end_ns"]))


def test_a_baseline_runs_the_same_file_without_the_modes(cli):
    cli("run", EXAMPLE, "-o", "out", "--duration", "100ms", "--set", "gpusync.arbitration=driver")
    assert read_trace(cli.out / "trace.bin").platform.modes == ()
