# SPDX-License-Identifier: MIT
"""fixtures/results-1 is a folder that `rtgpu run` wrote, less its pictures. Every later release
must open it, and draw the same figures from it: a periodic graph and a best-effort task for
200 ms on the emulated device. The rest damages copies of it."""

import csv
import errno
import io
import json
import os
import random
import shutil
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from rtgpu_analysis.errors import InputError, RunError
from rtgpu_analysis.report import run_page
from rtgpu_analysis.results import tables, windows, write_results
from rtgpu_analysis.results.flags import flags_of
from rtgpu_analysis.results.perfetto import write_perfetto
from rtgpu_analysis.results.run_info import RunInfo, read_run_info
from rtgpu_analysis.results.statistics import measure_run
from rtgpu_analysis.trace import read_trace
from rtgpu_analysis.trace.window import cut_windows

RESULTS_1 = Path(__file__).parent / "fixtures" / "results-1"
TRACE = (RESULTS_1 / "trace.bin").read_bytes()
# A better analysis may move these.
OF_THE_ANALYSIS = ("bound", "_costs", "costs_exceeded")

pytestmark = pytest.mark.filterwarnings("error")


@pytest.fixture
def folder(tmp_path):
    return shutil.copytree(RESULTS_1, tmp_path / "copy")


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def assert_kept(frozen, now):
    """Keys may be added."""
    if isinstance(frozen, dict):
        for key in (key for key in frozen if not any(word in key for word in OF_THE_ANALYSIS)):
            assert_kept(frozen[key], now[key])
    elif isinstance(frozen, list):
        for pair in zip(frozen, now, strict=True):
            assert_kept(*pair)
    else:
        assert now == frozen


def parsed(path):
    text = path.read_text()
    return json.loads(text) if path.suffix == ".json" else [*csv.DictReader(text.splitlines())]


def test_results_of_format_1_are_opened_whole_and_give_the_same_figures(folder):
    names = ("summary.json", "jobs.csv", "overheads.csv")
    for name in names:
        (folder / name).unlink()
    summary = write_results(folder)
    for name in names:
        assert_kept(parsed(RESULTS_1 / name), parsed(folder / name))
    assert (summary.label, summary.warmup_ns, summary.warnings) == ("frozen", 10**7, ())
    assert summary.graphs[0].response_bound_ns
    assert "vision" in (folder / "report.html").read_text()


@pytest.mark.parametrize(
    ("name", "old", "new"),
    [
        ("summary.json", b'"format": 1', b'"format": 2'),
        ("run.json", b'"format": 1', b'"format": 2'),
        ("trace.bin", b"RTGPUTRC\1", b"RTGPUTRC\2"),
    ],
)
def test_a_newer_format_is_refused_and_nothing_is_written(folder, name, old, new):
    (folder / name).write_bytes((folder / name).read_bytes().replace(old, new, 1))
    before = contents(folder)
    with pytest.raises(InputError, match=rf"{name}: .* format 2, .* format 1; update rtgpu"):
        write_results(folder)
    assert contents(folder) == before


def test_a_disk_that_fills_during_a_redrawing_leaves_every_earlier_file(folder, monkeypatch):
    def fill_the_disk(*_, **__):
        monkeypatch.setattr(os, "fsync", refuse)
        return "page"

    def refuse(_):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    for name in ("report.html", "perfetto.json.gz", "jobs.csv"):
        (folder / name).write_text("earlier")
    before = contents(folder)
    monkeypatch.setattr(run_page, "run_page", fill_the_disk)
    with pytest.raises(RunError, match=r"report\.html.*No space left"):
        write_results(folder)
    assert contents(folder) == before


def damaged(seed):
    """As disks and transfers do it, and with the numbers at which arithmetic breaks."""
    rng, data = random.Random(seed), bytearray(TRACE)
    for _ in range(rng.choice((1, 3, 30))):
        at, other = rng.randrange(len(data)) // 8 * 8, rng.randrange(len(data)) // 8 * 8
        match rng.choices(range(5), (10, 10, 10, 1, 1))[0]:
            case 0:
                data[rng.randrange(len(data))] ^= 1 << rng.randrange(8)
            case 1:
                extreme = rng.choice((0, 1, 2**32, 2**62 - 1, 2**63 - 1, 2**63, 2**64 - 1))
                data[at : at + 8] = extreme.to_bytes(8, "little")
            case 2:
                data[at : at + 8] = data[other : other + 8]
            case 3:
                data[at:at] = data[other : other + rng.randrange(512)]
            case 4:
                del data[max(at, 16) :]
    return data


def test_seeded_damage_to_the_trace_gives_consistent_figures_or_an_input_error(tmp_path):
    path, warned = tmp_path / "trace.bin", 0
    for seed in range(60):
        path.write_bytes(damaged(seed))
        try:
            trace = read_trace(path)
        except InputError:
            continue
        run = measure_run(trace, RunInfo())
        warned += bool(run.summary.warnings)
        for task in run.summary.tasks:
            assert task.misses <= task.released == task.jobs + task.skipped + task.unfinished, seed
        assert all(g.frames <= g.released >= g.misses for g in run.summary.graphs), seed
        tables.write_summary(io.BytesIO(), run.summary)
        write_perfetto(io.BytesIO(), trace, *cut_windows(trace, [windows.whole_run(trace, run)]))
    assert 0 < warned < 60


STALL = {"task": "a", "stopped": True, "gpu": 0, "engines": ["execute"], "in_state_mutex": False}
INCIDENTS = {
    "stalls": [STALL | {"start_ns": 1, "duration_ns": 2}],
    "hung": ["a"],
    "throttling": {"source": "s", "runtime_ns": 1, "period_ns": 2, "cpus": [0], "duration_ns": 3},
}
VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text("a\n\0"),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.just("a"), inner),
    max_leaves=3,
)


def places(node):
    for key in node if isinstance(node, dict) else range(len(node)):
        yield node, key
        if isinstance(node[key], dict | list):
            yield from places(node[key])


@pytest.fixture(scope="module")
def trace():
    return read_trace(RESULTS_1 / "trace.bin")


@settings(deadline=None, derandomize=True, max_examples=120)
@given(data=st.data(), value=VALUES, is_removed=st.booleans())
def test_any_change_to_the_run_file_is_read_or_refused(
    tmp_path_factory, trace, data, value, is_removed
):
    fields = json.loads(json.dumps(parsed(RESULTS_1 / "run.json") | {"incidents": INCIDENTS}))
    node, key = data.draw(st.sampled_from([*places(fields)]))
    node[key] = value
    if is_removed:
        del node[key]
    folder = tmp_path_factory.getbasetemp()
    (folder / "run.json").write_text(json.dumps(fields))
    try:
        info = read_run_info(folder)
    except InputError:
        return
    summary = measure_run(trace, info).summary
    tables.write_summary(io.BytesIO(), summary)
    assert len(flags_of(summary)) >= len(info.incidents.stalls) + bool(info.incidents.hung)
