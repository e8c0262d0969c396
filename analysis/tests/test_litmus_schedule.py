# SPDX-License-Identifier: MIT
import gzip
import io
import random
import struct
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from rtgpu_analysis.errors import InputError
from rtgpu_analysis.results import tables, windows
from rtgpu_analysis.results.perfetto import write_perfetto
from rtgpu_analysis.results.sources import open_source
from rtgpu_analysis.results.statistics import measure_run
from rtgpu_analysis.trace.spans import SpanKind, of_kind, walk_spans
from rtgpu_analysis.trace.window import cut_windows

from .litmus_files import BLOCK, MS, SWITCH_AWAY, SWITCH_TO, Schedule

pytestmark = pytest.mark.filterwarnings("error")
SAMPLES = Path(__file__).parents[3] / "shared/samples/sched_trace"


def summary_of(folder):
    source = open_source(folder)
    return measure_run(source.trace, source.info).summary


def counts(folder):
    return [(t.name, t.jobs, t.unfinished, t.misses) for t in summary_of(folder).tasks]


@pytest.mark.parametrize("old", [False, True])
def test_a_job_that_moves_has_its_times_and_its_stays_on_cpus(tmp_path, old):
    file = Schedule(old)
    file.admit(40, b"camera\0noise", cost=3 * MS)
    file.job(40, 2, 0, (0, MS, 2 * MS), (3, 10 * MS, 12 * MS), deadline=8 * MS)
    file.job(40, 3, 10 * MS, (3, 12 * MS + 1, 13 * MS), deadline=8 * MS, forced=True)
    trace = open_source(file.save(tmp_path)).trace
    (task,), (job,) = trace.tasks, trace.jobs
    assert (task.name, task.period_ns, task.deadline_ns) == ("camera", 10 * MS, 8 * MS)
    times = ["job", "release_ns", "deadline_ns", "start_ns", "finish_ns", "cpu_ns"]
    assert job[times].item() == (2, 0, 8 * MS, MS, 12 * MS, 3 * MS)
    stays = of_kind(next(walk_spans(trace)), SpanKind.CPU)
    assert stays[["cpu", "start_ns", "end_ns"]][:2].tolist() == [
        (0, MS, 2 * MS),
        (3, 10 * MS, 12 * MS),
    ]
    assert not trace.warnings


def test_the_pid_tells_apart_tasks_with_one_name_or_none(tmp_path):
    file = Schedule()
    for pid, name in ((1, b"rtspin"), (2, b"rtspin"), (3, b"sixteen-letters\xff")):
        file.admit(pid, name)
    for pid in range(1, 5):
        file.periodic(pid, 3, period=10 * MS if pid < 4 else 7 * MS, cpu=pid)
    tasks = summary_of(file.save(tmp_path)).tasks
    assert [t.name for t in tasks] == ["rtspin-1", "rtspin-2", "sixteen-letters\ufffd", "pid-4"]
    assert (tasks[3].period_ns, tasks[3].deadline_ns, tasks[3].jobs) == (7 * MS, 7 * MS, 3)


def test_a_pid_that_is_admitted_twice_is_two_tasks(tmp_path):
    file = Schedule()
    for name, jobs, at in ((b"first", 5, 0), (b"second", 2, 100 * MS)):
        file.admit(9, name)
        file.periodic(9, jobs, at=at)
    assert counts(file.save(tmp_path)) == [("first", 5, 0, 0), ("second", 2, 0, 0)]


def test_a_period_too_long_for_its_record_is_taken_from_the_releases(tmp_path):
    file = Schedule()
    file.admit(9, b"slow", period=5000 * MS)
    (task,) = summary_of(file.periodic(9, 3, period=5000 * MS).save(tmp_path)).tasks
    assert task.period_ns == 5000 * MS


def test_without_a_common_release_time_starts_at_the_first_release(tmp_path):
    trace = open_source(Schedule(common_release=False).periodic(9, 2, at=MS).save(tmp_path)).trace
    assert trace.jobs["release_ns"].tolist() == [0, 10 * MS]
    assert "no common release" in trace.warnings[0]


def test_a_job_that_hangs_misses_and_one_set_up_ahead_is_not_released(tmp_path):
    file = Schedule()
    file.release(1, 2, 0)
    file.add(SWITCH_TO, 1, 2, 5)
    file.job(2, 2, 40 * MS, (1, 40 * MS, 41 * MS))
    file.release(2, 3, 50 * MS)
    assert counts(file.save(tmp_path)) == [("pid-1", 0, 1, 1), ("pid-2", 1, 0, 0)]


def test_an_exit_is_no_job_and_is_mentioned_only_if_it_ended_overdue_work(tmp_path):
    for blocked, mentioned in ((MS, False), (11 * MS, True)):
        file = Schedule()
        file.release(1, 2, 0)
        file.add(BLOCK, 1, 2, blocked)
        file.complete(1, 2, 30 * MS, forced=True)
        summary = summary_of(file.save(tmp_path))
        assert summary.tasks[0].released == 0
        assert any("overdue" in warning for warning in summary.warnings) == mentioned


def test_budgets_that_ran_out_early_jobs_and_exceeded_costs_are_said(tmp_path):
    file = Schedule()
    file.admit(1, b"greedy")
    file.job(1, 2, 0, (0, 1, 5 * MS + 1), forced=True)
    file.job(1, 3, 10 * MS, (0, 6 * MS, 7 * MS))
    summary = summary_of(file.save(tmp_path))
    assert [warning.split()[-3:] for warning in summary.warnings] == [
        ["ran", "out:", "1."],
        ["they", "started:", "1."],
    ]
    (task,) = summary.tasks
    assert (task.jobs, task.response_p50_ns, task.jobs_over_costs) == (2, MS, 1)
    assert task.costs_exceeded[0].max_ns == 5 * MS


def test_jobs_whose_records_are_missing_are_lost_and_not_misses(tmp_path):
    file = Schedule()
    for job in range(6):
        file.job(1, job + 2, job * 10 * MS, (job % 2, job * 10 * MS + 1, job * 10 * MS + MS))
    file.add(SWITCH_AWAY, 2, 1, 500 * MS)
    file.files[1] = file.files[1][: 3 * 24 + 10]
    summary = summary_of(file.save(tmp_path))
    assert counts(tmp_path) == [("pid-1", 4, 0, 0)]
    assert (summary.trace_complete, summary.trace_records_lost) == (False, 1)
    assert "st-test-1.bin is cut off" in summary.warnings[0]


def test_plugins_records_are_passed_over_and_damaged_ones_counted(tmp_path):
    file = Schedule().periodic(1, 10)
    file.add(35, 1, 0, MS, 2**64 - 1)
    file.add(10, 1, 4, MS, 3)
    file.files[0] += bytes(24)
    summary = summary_of(file.save(tmp_path))
    assert (summary.tasks[0].jobs, summary.trace_records_lost) == (10, 1)


def test_content_decides_what_is_a_trace_and_names_tell_the_host(tmp_path):
    name = "schedule_host=my_box_scheduler=GSN-EDF_trace=a_cpu={}.bin"
    Schedule().periodic(1, 3, cpu=1).save(tmp_path, name)
    (tmp_path / name.format(1)).rename(tmp_path / "renamed")
    (tmp_path / "notes.txt").write_text("\n" * 480)
    (tmp_path / "idle.bin").touch()
    trace = open_source(tmp_path).trace
    assert (trace.platform.hardware, trace.platform.scheduler) == ("host my_box", "GSN-EDF")
    assert (len(trace.jobs), trace.warnings) == (3, ("Not read: idle.bin is empty.",))


@pytest.mark.parametrize(
    ("data", "words"),
    [
        (b"", "is empty"),
        (b"\x01\x00\x07", "ends inside its first record"),
        (b"task,period\n" * 200, "is neither"),
        (bytes(2400), "is neither"),
        (random.Random(1).randbytes(4800), "is neither"),
        (struct.pack("<600f", *range(600)), "is neither"),
        (gzip.compress(b"x"), "unpack it"),
    ],
    ids=["empty", "short", "text", "zeros", "random", "floats", "packed"],
)
def test_a_folder_without_a_trace_says_what_is_wrong_with_its_file(tmp_path, data, words):
    (tmp_path / "st-0.bin").write_bytes(data)
    with pytest.raises(InputError, match=rf"st-0\.bin .*{words}"):
        open_source(tmp_path)


def test_two_recordings_in_one_folder_are_not_mixed(tmp_path):
    for name in ("st-a-{}.bin", "st-b-{}.bin"):
        Schedule().periodic(1, 3).save(tmp_path, name)
    with pytest.raises(InputError, match=r"st-a-0\.bin and st-b-0\.bin are both traces of CPU 0"):
        open_source(tmp_path)


def test_a_trace_without_completions_names_the_event_to_enable(tmp_path):
    file = Schedule()
    file.release(1, 2, 0)
    with pytest.raises(InputError, match=r"no COMPLETION record.*506"):
        open_source(file.save(tmp_path))


@settings(max_examples=60, deadline=None)
@given(st.lists(st.tuples(st.integers(0, 900), st.binary(min_size=1, max_size=8)), max_size=6))
def test_a_corrupted_trace_gives_consistent_figures_or_an_input_error(tmp_path_factory, patches):
    file = Schedule()
    file.admit(1, b"a")
    data = file.periodic(1, 4).periodic(2, 3, at=3 * MS).files[0]
    for offset, patch in patches:
        data[offset : offset + len(patch)] = patch
    try:
        source = open_source(file.save(tmp_path_factory.mktemp("corrupted")))
    except InputError:
        return
    trace, rows = source.trace, io.BytesIO()
    run = measure_run(trace, source.info)
    tables.write_jobs(rows, trace, 0, run.expectations)
    write_perfetto(io.BytesIO(), trace, cut_windows(trace, [windows.whole_run(trace, run)])[0])
    assert all(task.responses_ns.min(initial=0) >= 0 for task in run.tasks)
    assert all(task.jobs + task.unfinished == task.released for task in run.summary.tasks)


@pytest.mark.skipif(not SAMPLES.is_dir(), reason="the sample traces are not here")
def test_real_traces_of_an_older_kernel_agree_with_a_plain_reading_of_their_records():
    data = b"".join(path.read_bytes() for path in SAMPLES.glob("*.bin"))
    records = list(struct.iter_unpack("<BBHIQQ", data))
    released = {(pid, job): time for kind, _, pid, job, time, _ in records if kind == 3}
    finished = {(pid, job): time for kind, _, pid, job, time, _ in records if kind == 7}
    expected = {
        (f"rtspin-{pid}", job): time - released[pid, job]
        for (pid, job), time in finished.items()
        if (pid, job + 1) in released
    }
    trace = open_source(SAMPLES).trace
    jobs = trace.jobs[["task", "job", "release_ns", "finish_ns"]].tolist()
    assert {(trace.tasks[t].name, job): end - start for t, job, start, end in jobs} == expected
    assert (len(expected), trace.jobs["release_ns"].min(), trace.warnings) == (1731, 0, ())
    assert (trace.jobs["cpu_ns"] <= trace.jobs["finish_ns"] - trace.jobs["start_ns"]).all()
    assert trace.jobs["cpu_ns"].min() > MS
