# SPDX-License-Identifier: MIT
"""fixtures/format-1.bin was recorded by liblitmus-gpu, and every later release must open it:
four fast and eight slow tasks for 200 ms, on four emulated GPUs with one copy engine each."""

import shutil
from pathlib import Path

import numpy as np

from rtgpu_analysis.results import write_results
from rtgpu_analysis.trace import read_trace
from rtgpu_analysis.trace.model import Work, join
from rtgpu_analysis.trace.spans import SPAN, SpanKind, lanes_of, of_kind, walk_spans

FORMAT_1 = Path(__file__).parent / "fixtures" / "format-1.bin"


def test_a_recorded_trace_of_format_1_is_reported(tmp_path):
    shutil.copy(FORMAT_1, tmp_path / "trace.bin")
    summary = write_results(tmp_path)
    assert (summary.backend, summary.device, summary.gpus) == ("posix", "emulated", 4)
    assert (summary.trace_complete, summary.warnings) == (True, ())
    jobs = sum(task.jobs for task in summary.tasks)
    migrations = sum(task.migrations for task in summary.tasks)
    longest_ns = max(task.response_max_ns for task in summary.tasks)
    assert (jobs, migrations, longest_ns) == (32, 4, 63_982_425)


def test_the_spans_of_its_events_agree_with_its_job_records():
    trace = read_trace(FORMAT_1)
    spans = join(walk_spans(trace), SPAN)
    jobs = of_kind(spans, SpanKind.JOB)[["task", "start_ns", "end_ns"]]
    assert sorted(jobs.tolist()) == trace.jobs[["task", "start_ns", "finish_ns"]].tolist()
    work = of_kind(spans, SpanKind.WORK)
    for kind, column, engines in (
        (Work.KERNEL, "execute_ns", 1),
        (Work.COPY_IN, "copy_in_ns", 1),
        (Work.MIGRATION, "migration_ns", 2),
    ):
        lengths_ns = (work["end_ns"] - work["start_ns"])[work["work"] == kind]
        assert lengths_ns.sum() == engines * trace.jobs[column].sum() > 0
    holds = of_kind(spans, SpanKind.ENGINE_HOLD)
    assert len(np.unique(holds["engine"])) == len(trace.platform.engines) == 8
    assert not any(
        lanes_of(holds[holds["engine"] == e.number]).any() for e in trace.platform.engines
    )
