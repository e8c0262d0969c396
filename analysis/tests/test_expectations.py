# SPDX-License-Identifier: MIT
import csv
import io

import pytest

from rtgpu_analysis.bounds import Bounds, analyze
from rtgpu_analysis.report.verdict import bound_notes
from rtgpu_analysis.results import tables
from rtgpu_analysis.results.expectations import read_expectations
from rtgpu_analysis.results.flags import flags_of
from rtgpu_analysis.results.run_info import RunInfo
from rtgpu_analysis.results.statistics import measure_run
from rtgpu_analysis.results.summary import CostExcess
from rtgpu_analysis.simulation import simulate
from rtgpu_analysis.taskset import parse_taskset
from rtgpu_analysis.trace import read_trace

from .trace_file import MS, SKIPPED, UNFINISHED, TraceFile

SET = 'platform.cpus = 2\n[[task]]\nname = "a"\nperiod = "10ms"\ncpu = "1ms"\nkernels = ["2ms"]\n'
BOUND_NS = analyze(parse_taskset(SET)).tasks[0].response_ns


@pytest.fixture
def file():
    file = TraceFile(hardware="NVIDIA H100")
    file.task(0, "a")
    return file


def measured(path, text=SET, warmup_ns=0):
    trace, taskset = read_trace(path), path.with_name("taskset.toml")
    if text is not None:
        taskset.write_text(text)
    expected = read_expectations(taskset, trace, threads=False)
    out = io.BytesIO()
    tables.write_jobs(out, trace, warmup_ns, expected)
    rows = list(csv.DictReader(io.StringIO(out.getvalue().decode())))
    return measure_run(trace, RunInfo(warmup_ns=warmup_ns), expected), rows


def test_a_job_is_flagged_from_one_nanosecond_over_its_bound(file, tmp_path):
    for job, response_ns in enumerate((BOUND_NS + 5, BOUND_NS, BOUND_NS + 1)):
        file.job(0, job * 10 * MS, job * 10 * MS + response_ns)
    run, rows = measured(file.run().save(tmp_path), warmup_ns=MS)
    (task,) = run.summary.tasks
    assert (task.response_bound_ns, task.jobs_over_bound) == (BOUND_NS, 1)
    assert [row["over_bound"] for row in rows] == ["1", "0", "1"]
    assert flags_of(run.summary)[0].startswith("a exceeded its bound of")


@pytest.mark.parametrize(("period_ms", "has_safe_bound"), [(100, True), (10, False)])
def test_the_fine_bound_is_drawn_where_it_is_smaller(tmp_path, period_ms, has_safe_bound):
    text = f"""
        platform.cpus = 2
        task = [
            {{ name = "a", period = "{period_ms}ms", kernels = ["1ms", "1ms", "1ms"] }},
            {{ name = "b", period = "1s", kernels = ["4ms"] }},
        ]
    """
    taskset = parse_taskset(text)
    assert analyze(taskset).tasks[0].response_ns == (15 * MS if has_safe_bound else None)
    assert analyze(taskset, bounds=Bounds.FINE).tasks[0].response_ns == 7 * MS
    simulate(taskset, duration_ns=100 * MS, trace=tmp_path / "trace.bin")
    run, _ = measured(tmp_path / "trace.bin", text)
    assert run.summary.tasks[0].response_bound_ns == 7 * MS


def test_a_job_that_hangs_is_over_its_bound_and_a_skipped_or_recent_one_is_not(file, tmp_path):
    for release, outcome in ((0, SKIPPED), (10 * MS, UNFINISHED), (99 * MS, UNFINISHED)):
        file.job(0, release, outcome=outcome)
    run, _ = measured(file.run(100 * MS).save(tmp_path))
    assert flags_of(run.summary)[0].endswith("in 1 of 3 jobs (unfinished).")


def test_each_cost_is_flagged_beyond_its_margin_but_not_for_a_late_wake_up(file, tmp_path):
    for job, spent in enumerate(
        (
            {"cpu": MS + 150_000, "execute": 2 * MS + 250_000},
            {"cpu": 3 * MS},
            {"execute": 5 * MS, "actual": 5 * MS, "copy_in": MS // 2},
            {"execute": 5 * MS, "actual": 2 * MS},
            {"copy_out": MS},
        )
    ):
        file.job(0, job * 10 * MS, job * 10 * MS + MS, gpu=0, **spent)
    run, rows = measured(file.run().save(tmp_path))
    assert [row["over_costs"] for row in rows] == ["0", "1", "1", "0", "1"]
    assert run.summary.tasks[0].costs_exceeded == (
        CostExcess("cpu", MS, 3 * MS, 1),
        CostExcess("kernels", 2 * MS, 4_500_000, 1),
        CostExcess("output", 0, MS, 1),
    )
    assert "in 3 of 5 jobs (cpu up to 3.00 ms, declared 1.00 ms;" in flags_of(run.summary)[0]


@pytest.mark.parametrize(
    ("setting", "exceeded"),
    [
        ("", ["kernels", "input"]),
        ("gpusync.pipeline = true", ["kernels"]),
        ("gpusync.overtake = true", ["input"]),
        ("costs.copy_slowdown = 2", ["kernels"]),
        ("costs.kernel_slowdown = 2", ["input"]),
    ],
)
def test_a_fast_mode_or_a_slowdown_excuses_only_its_own_engine(file, tmp_path, setting, exceeded):
    file.job(0, 0, 9 * MS, gpu=0, execute=4 * MS, copy_in=2 * MS)
    run, _ = measured(file.run().save(tmp_path), f'{setting}\n{SET}input = "10MB"')
    assert [excess.cost for excess in run.summary.tasks[0].costs_exceeded] == exceeded


@pytest.mark.parametrize(
    ("text", "words"),
    [
        (None, "has no taskset.toml"),
        ("[[", "could not be analysed"),
        (SET.replace("10ms", "20ms"), "does not describe this run"),
        (SET.replace("1ms", "11ms"), "more than its period"),
    ],
)
def test_the_report_says_why_it_has_no_bound(file, tmp_path, text, words):
    file.job(0, 0, 50 * MS)
    run, (row,) = measured(file.run().save(tmp_path), text)
    assert (run.summary.tasks[0].response_bound_ns, row["over_bound"]) == (None, "")
    assert words in next(bound_notes(run))


@pytest.mark.parametrize("arbitration", ["gpusync", "tokens-only", "driver"])
def test_a_crowded_simulation_keeps_to_its_costs_and_raises_no_flag(tmp_path, arbitration):
    text = f"""
        platform = {{ cpus = 2, gpus = 4 }}
        gpusync.arbitration = "{arbitration}"
        costs = {{ launch = "200us", lock = "150us", wakeup = "300us", copy_setup = "200us" }}
        [[task]]
        name = "a"
        count = 9
        period = "40ms"
        cpu = "6ms"
        input = "20MiB"
        kernels = ["3ms", "1ms"]
        output = "3MiB"
        state = "8MiB"
    """
    simulate(parse_taskset(text), duration_ns=1000 * MS, trace=tmp_path / "trace.bin")
    run, rows = measured(tmp_path / "trace.bin", text)
    assert {row["over_costs"] for row in rows} == {"0"}
    assert not flags_of(run.summary)
