# SPDX-License-Identifier: MIT
import shutil
import struct
import subprocess
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from rtgpu_analysis.errors import InputError
from rtgpu_analysis.trace import Task, blocks, layout, read_trace
from rtgpu_analysis.trace.model import EVENT, NO_TIME, EventType, Outcome, Work, join

from .trace_file import MS, UNFINISHED, TraceFile, block, two_tasks

INCLUDE = Path(__file__).parents[2] / "liblitmus-gpu" / "include"


def events_of(trace):
    return join(trace.events(), EVENT)


def read_bytes(folder, data):
    (folder / "trace.bin").write_bytes(data)
    return read_trace(folder / "trace.bin")


@pytest.mark.skipif(not shutil.which("cc"), reason="needs a C compiler")
def test_the_layout_is_that_of_the_c_headers():
    structs = {
        "domain_info": layout.DOMAIN,
        "gpu_info": layout.GPU,
        **{f"trace_{name}": getattr(layout, name.upper()) for name in ("task", "run")},
        "trace_event": layout.RECORDS[layout.Kind.EVENTS],
        "trace_job": layout.RECORDS[layout.Kind.JOBS],
    }
    claims = []
    for name, dtype in structs.items():
        for field, (kind, offset) in dtype.fields.items():
            claims.append(f"offsetof(struct lgpu_{name}, {field}) == {offset}")
            claims.append(f"sizeof(((struct lgpu_{name} *)0)->{field}) == {kind.itemsize}")
    for prefix, enum in {
        "BLOCK": layout.Kind,
        "EVENT": EventType,
        "JOB": Outcome,
        "WORK": Work,
    }.items():
        claims += [f"LGPU_{prefix}_{member.name} == {member.value}" for member in enum]
    for prefix, names in {
        "BACKEND_": layout.BACKENDS,
        "DEVICE_": layout.DEVICES,
        "ORDER_": layout.ENGINE_ORDERS,
        "": layout.ARBITRATIONS,
    }.items():
        for value, name in names.items():
            constant = "TRACE_SIMULATED" if name.startswith("simulat") else prefix + name.upper()
            claims.append(f"LGPU_{constant.replace('-', '_')} == {value}")
    for name in ("MAX_TASKS", "TOKENS_UNLIMITED", "CHUNK_OFF", "BEST_EFFORT"):
        claims.append(f"LGPU_{name} == {getattr(layout, name)}ULL")
    claims.append(f"LGPU_TRACE_FORMAT == {layout.FORMAT}")
    source = '#include "litmus_gpu_trace.h"\n'
    source += "".join(f'_Static_assert({claim}, "{claim}");\n' for claim in claims)
    command = ["cc", "-fsyntax-only", "-I", INCLUDE, "-x", "c", "-"]
    compiled = subprocess.run(command, input=source, text=True, capture_output=True, check=False)
    assert compiled.returncode == 0, compiled.stderr


def test_times_count_from_the_common_release(tmp_path):
    trace = read_trace(two_tasks().save(tmp_path))
    assert trace.tasks == (Task("camera", 10 * MS, 10 * MS), Task("mapper", 10 * MS, 10 * MS))
    second = trace.jobs_of(1)[1]
    assert second[["release_ns", "deadline_ns", "finish_ns"]].item() == (10 * MS, 20 * MS, 15 * MS)
    events = events_of(trace)
    grants = events[events["type"] == EventType.ENGINE_GRANT]
    assert grants[["time_ns", "value"]][:2].tolist() == [(MS, NO_TIME), (3 * MS, 3 * MS - 1000)]
    assert (trace.duration_ns, trace.complete, trace.warnings) == (100 * MS, True, ())


def test_partitions_name_the_copy_engine_that_they_share(tmp_path):
    trace = read_trace(TraceFile(gpus=2, engines=[(0, 1, 1), (2, 1, 1)]).run().save(tmp_path))
    names = [engine.name for engine in trace.platform.engines]
    assert names == ["GPU 0 execute", "GPU 1 execute", "GPU 0-1 copy"]


def test_unknown_kinds_and_fields_are_skipped(tmp_path):
    plain = read_trace(two_tasks().save(tmp_path / "plain"))
    file = two_tasks(padding=b"\xff" * 24)
    file.data += block(99, [b"later"] * 3)
    longer = read_trace(file.run(100 * MS).save(tmp_path / "longer"))
    assert (longer.platform, longer.tasks, longer.warnings) == (plain.platform, plain.tasks, ())
    assert longer.jobs.tolist() == plain.jobs.tolist()
    assert events_of(longer).tolist() == events_of(plain).tolist()


def test_a_block_longer_than_a_batch_is_read_whole(tmp_path, monkeypatch):
    file = TraceFile()
    file.task(0, "a")
    file.add(4, *(struct.pack("<2QI5H2B", 100 + n, 0, n, 0, 0, 0, 0, 0, 3, 0) for n in range(50)))
    monkeypatch.setattr(blocks, "BATCH_BYTES", 256)
    trace = read_trace(file.run().save(tmp_path))
    assert max(map(len, trace.events())) == 8
    assert events_of(trace)["job"].tolist() == list(range(50))


def test_an_id_that_is_used_again_makes_a_new_task(tmp_path):
    file = TraceFile()
    for kernel in (MS, 2 * MS):
        file.task(5, "worker")
        file.gpu_job(5, 10 * kernel, kernel=kernel)
    trace = read_trace(file.run().save(tmp_path))
    assert [task.name for task in trace.tasks] == ["worker", "worker (2)"]
    assert trace.jobs[["task", "execute_ns"]].tolist() == [(0, MS), (1, 2 * MS)]
    events = events_of(trace)
    assert (events["task"] == (events["time_ns"] >= 20 * MS)).all()


def test_a_cut_trace_is_read_up_to_the_cut_with_a_warning(tmp_path):
    data = two_tasks().data
    whole = read_bytes(tmp_path, data).jobs.tolist()
    counts = []
    for size in range(len(TraceFile().data) + 1, len(data), 61):
        trace = read_bytes(tmp_path, data[:size])
        assert not trace.complete
        assert "read up to there" in trace.warnings[0]
        assert set(trace.jobs.tolist()) <= set(whole)
        counts.append(len(trace.jobs))
    assert counts == sorted(counts)
    assert set(counts) >= set(range(20))


def test_a_cut_trace_ends_at_its_last_record_not_at_the_planned_end(tmp_path):
    file = TraceFile().run(60_000 * MS, complete=False)
    file.task(0, "a")
    file.gpu_job(0, 0)
    trace = read_trace(file.save(tmp_path))
    assert trace.duration_ns == trace.end_ns == 3 * MS


def test_the_zeros_that_a_crash_leaves_end_the_trace(tmp_path):
    data = two_tasks().data
    trace = read_bytes(tmp_path, data + bytes(2**20))
    assert len(trace.jobs) == 20
    assert f"damaged at byte {len(data):,}" in trace.warnings[0]


def test_records_that_cannot_be_true_count_as_lost(tmp_path):
    file = TraceFile()
    file.task(0, "a")
    file.job(0, 0, MS)
    file.job(0, 10 * MS, 9 * MS)
    file.job(7, 0, MS)
    file.job(0, 20 * MS, outcome=UNFINISHED)
    file.event(7, 0, EventType.RESUME)
    trace = read_trace(file.run().save(tmp_path))
    assert (len(trace.jobs), trace.jobs_lost, trace.events_lost) == (2, 2, 1)


def test_without_a_common_release_the_first_record_is_time_zero(tmp_path):
    file = TraceFile()
    file.task(0, "a")
    file.gpu_job(0, 40 * MS)
    trace = read_trace(file.run(start=0).save(tmp_path))
    assert trace.jobs["release_ns"].tolist() == [0]
    assert "no common release" in trace.warnings[0]


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (b"", "ends inside its header"),
        (b"task,job\ncamera,0\n", "not an rtgpu trace"),
        (b"RTGPUTRC" + struct.pack("<II", 2, 0), "format 2.*update rtgpu"),
        (bytes(TraceFile().data[:500]), "cut off at byte 500"),
        (bytes(TraceFile(cpus=0).data), "does not describe its CPUs"),
    ],
    ids=["empty", "foreign", "newer", "cut early", "no CPUs"],
)
def test_an_unusable_file_is_refused_by_name(tmp_path, data, cause):
    with pytest.raises(InputError, match=rf"trace\.bin: .*{cause}"):
        read_bytes(tmp_path, data)


def test_a_missing_file_is_refused_by_name(tmp_path):
    with pytest.raises(InputError, match=r"trace\.bin: No such file"):
        read_trace(tmp_path / "trace.bin")


@settings(deadline=None, derandomize=True)
@given(
    st.lists(
        st.tuples(st.integers(0, 7), st.integers(0, 200), st.integers(0, 2**64 - 1), st.binary())
    )
)
def test_arbitrary_blocks_give_a_consistent_trace_or_an_input_error(tmp_path_factory, pieces):
    data = two_tasks().data
    for kind, record_bytes, records, body in pieces:
        data += struct.pack("<IIQ", kind, record_bytes, records) + body * record_bytes
    try:
        trace = read_bytes(tmp_path_factory.getbasetemp(), data)
    except InputError:
        return
    assert len(trace.jobs) >= 20
    assert trace.jobs["task"].max() < len(trace.tasks)
    assert events_of(trace)["task"].max() < len(trace.tasks)
