# SPDX-License-Identifier: MIT
import csv
import errno
import gzip
import io
import json
import os
from collections import defaultdict

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from rtgpu_analysis.errors import InputError, RunError
from rtgpu_analysis.results import RESULT_FILES, tables, windows, write_results, write_run_info
from rtgpu_analysis.results.expectations import Expectations
from rtgpu_analysis.results.measures import percentile
from rtgpu_analysis.results.overheads import measure_overheads
from rtgpu_analysis.results.perfetto import write_perfetto
from rtgpu_analysis.results.run_info import RunInfo, read_run_info
from rtgpu_analysis.results.statistics import PARTS, measure_run, prediction_errors
from rtgpu_analysis.trace import read_trace
from rtgpu_analysis.trace.model import EventType as E
from rtgpu_analysis.trace.window import cut_windows

from .trace_file import MS, SKIPPED, UNFINISHED, TraceFile, two_tasks


@pytest.fixture
def file():
    file = TraceFile(gpus=2)
    file.task(0, "a")
    return file


@pytest.fixture
def measure(file, tmp_path):
    def measure(duration=100 * MS, **info):
        return measure_run(read_trace(file.run(duration).save(tmp_path)), RunInfo(**info))

    return measure


def job_rows(trace, warmup_ns=0):
    out = io.BytesIO()
    tables.write_jobs(out, trace, warmup_ns, Expectations())
    return list(csv.DictReader(io.StringIO(out.getvalue().decode(), newline="")))


def exported(trace):
    (window,) = cut_windows(trace, [windows.whole_run(trace, measure_run(trace, RunInfo()))])
    out = io.BytesIO()
    write_perfetto(out, trace, window)
    return json.loads(gzip.decompress(out.getvalue()))


def tracks_of(export):
    events = export["traceEvents"]
    names = {e["tid"]: e["args"]["name"] for e in events if e["name"] == "thread_name"}
    tracks = defaultdict(list)
    for event in events:
        if event["ph"] != "M":
            tracks[names[event["tid"]]].append((event["name"], event["ts"], event.get("dur")))
    return tracks


@given(st.lists(st.integers(0, 1000), min_size=1), st.integers(1, 100))
def test_a_percentile_is_the_least_value_that_covers_its_share(values, percent):
    covering = [v for v in values if 100 * sum(w <= v for w in values) >= percent * len(values)]
    assert percentile(np.sort(values), percent) == min(covering)


def test_a_job_that_finishes_at_its_deadline_meets_it(file, measure):
    file.job(0, 0, 10 * MS)
    file.job(0, 10 * MS, 20 * MS + 1)
    task = measure().summary.tasks[0]
    assert (task.jobs, task.misses, task.tardiness_max_ns) == (2, 1, 1)


def test_skipped_and_overdue_unfinished_jobs_are_misses(file, measure):
    file.job(0, 0, outcome=SKIPPED)
    file.job(0, 10 * MS, outcome=UNFINISHED)
    file.job(0, 20 * MS, outcome=UNFINISHED)
    run = measure(duration=25 * MS)
    task = run.summary.tasks[0]
    assert (task.released, task.jobs, task.skipped, task.unfinished, task.misses) == (3, 0, 1, 2, 2)
    assert task.response_p50_ns is task.response_p99_ns is task.response_max_ns is None
    assert (run.worst.job, run.worst.finished) == (1, False)


def test_a_job_is_overdue_if_its_deadline_passes_after_the_last_release(file, tmp_path):
    file.job(0, 0, outcome=UNFINISHED)
    trace = read_trace(file.run(MS, grace=9 * MS).save(tmp_path))
    summary = measure_run(trace, RunInfo()).summary
    assert (summary.duration_ns, summary.misses) == (MS, 1)


def test_a_best_effort_job_has_no_deadline_to_miss(file, measure, tmp_path):
    file.task(1, "batch", period=0)
    file.job(0, 0, MS)
    file.job(1, 0, 90 * MS)
    file.job(1, 90 * MS, outcome=UNFINISHED)
    run = measure()
    task = run.summary.tasks[1]
    assert (task.best_effort, task.misses, task.deadline_ns, task.jobs_per_s) == (True, 0, None, 10)
    assert run.worst.task == 0
    assert job_rows(read_trace(tmp_path / "trace.bin"))[1]["deadline_ns"] == ""


def test_jobs_released_in_the_warm_up_are_left_out_but_still_listed(file, measure, tmp_path):
    file.job(0, 0, 12 * MS)
    file.job(0, 10 * MS, 13 * MS, start=12 * MS)
    task = measure(warmup_ns=10 * MS).summary.tasks[0]
    assert (task.released, task.misses, task.response_max_ns) == (1, 0, 3 * MS)
    assert task.paper_response_max_ns == MS
    rows = job_rows(read_trace(tmp_path / "trace.bin"), 10 * MS)
    assert [(row["warmup"], row["missed"]) for row in rows] == [("1", "1"), ("0", "0")]


def test_the_papers_response_looks_past_skipped_jobs(file, measure):
    file.job(0, 0, 24 * MS)
    file.job(0, 10 * MS, outcome=SKIPPED)
    file.job(0, 20 * MS, 26 * MS, start=24 * MS)
    assert measure().tasks[0].paper_responses_ns.tolist() == [2 * MS, 24 * MS]


def test_the_parts_of_a_response_add_up_to_it(file, measure):
    file.job(0, -10 * MS, 2 * MS)
    file.job(0, 0, 9 * MS, start=3 * MS, cpu=MS, token_wait=MS, execute=MS)
    parts = dict(zip(PARTS, measure().tasks[0].parts.total_ns / MS, strict=True))
    ones = dict.fromkeys(("start_delay_ns", "cpu_ns", "token_wait_ns", "execute_ns"), 1)
    assert {p: ms for p, ms in parts.items() if ms} == {"backlog_ns": 2, "preempted_ns": 3, **ones}


def test_migrations_overruns_and_prediction_errors_are_counted(file, measure):
    file.job(0, 0, MS, gpu=0, cpu=100)
    file.job(0, 10 * MS, 11 * MS, gpu=1, distance=1, cpu=101)
    file.job(0, 20 * MS, 21 * MS, gpu=1, distance=0, predicted=75, actual=100)
    file.job(0, 30 * MS, 31 * MS, gpu=0, distance=0)
    run = measure(budgets_ns={"a": 100})
    assert (run.summary.tasks[0].migrations, run.summary.tasks[0].budget_overruns) == (2, 1)
    assert [(e.distance, e.count, e.p50) for e in prediction_errors(run)] == [(0, 1, 0.25)]


def test_the_worst_job_is_the_one_nearest_its_deadline(file, measure):
    file.task(1, "slow", period=100 * MS)
    file.job(0, 0, 2 * MS)
    file.job(0, 10 * MS, 16 * MS)
    file.job(1, 0, 50 * MS)
    run = measure()
    assert (run.worst.task, run.worst.job) == (0, 1)


def test_under_a_backlog_the_window_shows_the_last_jobs_that_ran(file, measure, tmp_path):
    for job in range(50):
        file.job(0, job * 10 * MS, (job + 1) * 20 * MS, start=job * 20 * MS)
    for job in range(50, 102):
        file.job(0, job * 10 * MS, outcome=UNFINISHED)
    run = measure(duration=1015 * MS)
    assert (run.worst.job, run.worst.finished) == (49, True)
    wish = windows.around_worst_job(read_trace(tmp_path / "trace.bin"), run)
    assert 900 * MS < wish.start_ns < 980 * MS < 1000 * MS < wish.end_ns


def test_a_task_that_keeps_up_runs_at_the_rate_of_its_period(file, measure):
    for job in range(3):
        file.job(0, job * 10 * MS, job * 10 * MS + 1)
    assert measure(duration=21 * MS).summary.tasks[0].jobs_per_s == 100


def test_overheads_leave_out_backlog_and_grants_without_a_wait(file, tmp_path):
    file.job(0, 0, 12 * MS, start=40)
    file.job(0, 10 * MS, 13 * MS, start=12 * MS)
    file.event(0, 100, E.TOKEN_GRANT)
    file.event(0, 200, E.TOKEN_GRANT, handed=170)
    for engine in (1, 4):
        file.event(0, 300, E.ENGINE_GRANT, handed=280, engine=engine)
    overheads = measure_overheads(read_trace(file.run().save(tmp_path)), 0)
    assert [(o.count, o.time_ns("max")) for o in overheads] == [(1, 40), (1, 30), (1, 20)]


@pytest.mark.parametrize("name", ["=1+1", "+a", "-a", "@a", " =a", "\uff1da", "\t=a", "'a"])
def test_a_name_is_never_a_formula(tmp_path, name):
    assert job_rows(read_trace(two_tasks(name).save(tmp_path)))[0]["task"] == f"'{name}"


@pytest.mark.parametrize("name", ['a,"b"', "a\nb", "100%s", "a;=b", "カメラ"])
def test_other_names_come_back_from_the_files_as_they_were(tmp_path, name):
    trace = read_trace(two_tasks(name).save(tmp_path))
    assert job_rows(trace)[0]["task"] == name
    assert tracks_of(exported(trace))["CPU 0"][0] == (name, 0, 1000)


def test_perfetto_has_a_track_for_each_cpu_engine_and_task(tmp_path):
    export = exported(read_trace(two_tasks(late_wait=8 * MS).save(tmp_path)))
    tracks = tracks_of(export)
    assert tracks["GPU 0 execute"][:2] == [("camera", 1000, 2000), ("mapper", 3000, 2000)]
    assert tracks["GPU 0 execute queue"][0] == ("mapper", 1000, 2000)
    assert len(tracks["CPU 1"]) == len(tracks["GPU 0 execute lock"]) / 2 == 10
    assert {("job 9", 90_000, 11_000), ("deadline missed", 100_000, None)} <= set(tracks["mapper"])
    assert export["metadata"]["whole_run"]


def test_work_that_overlaps_gets_a_further_track(tmp_path):
    tracks = tracks_of(exported(read_trace(two_tasks(late_wait=MS).save(tmp_path))))
    assert tracks["GPU 0 execute (2)"] == [("mapper", 92_000, 2000)]


def test_a_long_run_is_exported_around_its_worst_job(tmp_path, monkeypatch):
    monkeypatch.setattr(windows, "PERFETTO_SPANS", 40)
    export = exported(read_trace(two_tasks(late_wait=8 * MS).save(tmp_path)))
    jobs = {name for name, _, _ in tracks_of(export)["mapper"]}
    assert not export["metadata"]["whole_run"]
    assert "job 9" in jobs
    assert "job 0" not in jobs


def test_a_folder_gets_every_file_and_they_agree(tmp_path):
    two_tasks(late_wait=8 * MS, hardware="NVIDIA H100").run(100 * MS, lost=(3, 0)).save(tmp_path)
    write_run_info(tmp_path, label="trial", warmup_ns=0, threads=True, budgets_ns={})
    summary = write_results(tmp_path)
    written = {str(path.relative_to(tmp_path)) for path in tmp_path.rglob("*.*")}
    drawn = {name for name in RESULT_FILES if "schedule-all" not in name and "graph" not in name}
    assert written == {"trace.bin", "run.json", *drawn}

    saved = json.loads((tmp_path / "summary.json").read_text())
    origin = {"backend": "posix", "device": "cuda", "hardware": "NVIDIA H100"}
    run = {"format": 1, "label": "trial", "cpu_priorities_enforced": True, "trace_records_lost": 3}
    assert saved.items() >= (origin | run).items()
    counts = {"name": "mapper", "released": 10, "jobs": 10, "skipped": 0, "misses": 1}
    times = {"response_p50_ns": 5 * MS, "response_p99_ns": 11 * MS, "response_max_ns": 11 * MS}
    assert saved["tasks"][1].items() >= (counts | times).items()
    assert summary.misses == 1

    lines = (tmp_path / "jobs.csv").read_text().splitlines()
    assert len(lines) == 21
    assert lines[0].startswith(
        "task,job,release_ns,deadline_ns,finish_ns,response_ns,token_wait_ns,engine_wait_ns,gpu,"
    )
    assert lines[-1].startswith("mapper,9,90000000,100000000,101000000,11000000,0,8000000,0,")
    overheads = list(csv.DictReader((tmp_path / "overheads.csv").read_text().splitlines()))
    assert overheads[2].items() >= {"count": "10", "p99_ns": "1000", **origin}.items()
    assert (overheads[1]["count"], overheads[1]["p99_ns"]) == ("0", "")


def test_a_full_disk_leaves_the_earlier_file_whole(tmp_path, monkeypatch):
    def write_until_full(file, *_):
        file.write(b"half")
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    two_tasks().save(tmp_path)
    (tmp_path / "jobs.csv").write_text("earlier")
    monkeypatch.setattr(tables, "write_jobs", write_until_full)
    with pytest.raises(RunError, match=r"jobs\.csv.*No space left"):
        write_results(tmp_path)
    assert (tmp_path / "jobs.csv").read_text() == "earlier"
    assert not list(tmp_path.glob(".*"))


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("{", "not JSON"),
        ("[]", "not a JSON object"),
        ('{"format": 2}', "update rtgpu"),
        ('{"warmup_ns": "1s"}', "warmup_ns"),
        ('{"label": 5}', "label"),
        ('{"budgets_ns": {"a": -1}}', "budgets_ns"),
    ],
)
def test_a_bad_run_file_is_refused_with_its_fault(tmp_path, text, cause):
    (tmp_path / "run.json").write_text(text)
    with pytest.raises(InputError, match=rf"run\.json: .*{cause}"):
        read_run_info(tmp_path)


SOUND = bytes(two_tasks().data)
PATCHES = st.lists(
    st.tuples(st.integers(0, len(SOUND)), st.binary(min_size=1, max_size=8)), min_size=1
)


@pytest.mark.filterwarnings("error")
@settings(deadline=None, derandomize=True, max_examples=150)
@given(PATCHES)
def test_a_corrupted_trace_gives_consistent_files_or_an_input_error(tmp_path_factory, patches):
    data = bytearray(SOUND)
    for offset, patch in patches:
        data[offset : offset + len(patch)] = patch
    path = tmp_path_factory.getbasetemp() / "corrupted.bin"
    path.write_bytes(data)
    try:
        trace = read_trace(path)
    except InputError:
        return
    summary = measure_run(trace, RunInfo()).summary
    tables.write_summary(io.BytesIO(), summary)
    for task in summary.tasks:
        assert task.misses <= task.released == task.jobs + task.skipped + task.unfinished
    counted = [row for row in job_rows(trace) if row["warmup"] == "0"]
    assert len(counted) == sum(task.jobs for task in summary.tasks)
    assert measure_overheads(trace, 0)[0].count <= len(counted)
    assert all(event.get("dur", 1) > 0 for event in exported(trace)["traceEvents"])
