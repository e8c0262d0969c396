# SPDX-License-Identifier: MIT
"""Graphs from a trace's blocks to the summary, the page and the Perfetto export."""

import gzip
import json
import struct

import pytest

from rtgpu_analysis.report.graph_layout import lay_out
from rtgpu_analysis.results import write_results
from rtgpu_analysis.results.expectations import read_expectations
from rtgpu_analysis.results.flags import flags_of
from rtgpu_analysis.results.graphs import measure_graphs
from rtgpu_analysis.results.run_info import RunInfo
from rtgpu_analysis.results.statistics import measure_run
from rtgpu_analysis.trace import Graph, read_trace

from .trace_file import MS, NONE, UNFINISHED, ZERO_NS, TraceFile

CHAIN = """
[platform]
cpus = 2
[[graph]]
name = "g"
period = "10ms"
command = ["app"]
[[graph.ptask]]
name = "a"
cpu = "3ms"
[[graph.ptask]]
name = "b"
after = "a"
cpu = "4ms"
"""


def add_graph(file, name, first_label, ptasks, channels, period=0):
    counts = (first_label, len(ptasks), len(channels), 0)
    file.add(7, struct.pack("<4I2Q128s", *counts, period, period, name.encode()))
    file.add(8, *(struct.pack("<2I128s", 1, 0, ptask.encode()) for ptask in ptasks))
    if channels:
        file.add(9, *(struct.pack("<2I", *ends) for ends in channels))


def invoke(file, label, number, queued, start, finish, gpu=0, task=0):
    times = (ZERO_NS + time for time in (queued, start, finish))
    file.add(10, struct.pack("<I2H4Q", label, task, gpu, number, *times))


def periodic_chain(channels=((0, 1),)):
    """Its frames take 5, 8 and 12 ms. Of two more, one is overdue at the end."""
    file = TraceFile()
    add_graph(file, "g", 0, "ab", channels, period=10 * MS)
    for task, name in enumerate("ab"):
        file.task(task, f"g/{name}", deadline=5 * MS)
    for frame, took in enumerate((5, 8, 12, None, None)):
        release = frame * 10 * MS
        file.job(0, release, release + 2 * MS)
        if took:
            file.job(1, release + 2 * MS, release + took * MS, start=release + 3 * MS)
    file.job(1, 32 * MS, outcome=UNFINISHED)
    return file.run(45 * MS, grace=1000 * MS)


def measured(file, folder, taskset=CHAIN):
    (folder / "taskset.toml").write_text(taskset)
    trace = read_trace(file.save(folder))
    expected = read_expectations(folder / "taskset.toml", trace, threads=False)
    return [own.summary for own in measure_graphs(trace, 0, expected)], expected


def test_frames_are_held_against_the_deadline_and_the_bound(tmp_path):
    (graph,), _ = measured(periodic_chain(), tmp_path)
    assert (graph.released, graph.frames, graph.misses) == (5, 3, 2)
    assert (graph.response_p50_ns, graph.response_max_ns) == (8 * MS, 12 * MS)
    assert (graph.response_bound_ns, graph.frames_over_bound) == (7 * MS, 3)
    second = graph.ptasks[1]
    assert (second.invocations, second.wait_max_ns, second.run_max_ns) == (3, MS, 9 * MS)


def test_a_graph_that_falls_behind_its_period_is_flagged_though_no_frame_is_late(tmp_path):
    file = TraceFile()
    add_graph(file, "g", 0, "a", [], period=10 * MS)
    file.task(0, "g/a")
    for release in (0, 10, 35, 60):
        file.job(0, release * MS, (release + 1) * MS)
    summary = measure_run(read_trace(file.run(70 * MS).save(tmp_path)), RunInfo()).summary
    assert (summary.graphs[0].misses, summary.graphs[0].periods_lost) == (0, 3)
    assert "Graph g lost 3 of 7 periods" in flags_of(summary)[0]


def test_there_is_no_bound_for_a_program_that_differs_from_its_task_set(tmp_path):
    (graph,), expected = measured(periodic_chain(channels=((1, 0),)), tmp_path)
    assert graph.response_bound_ns is None
    assert "channel from a to b" in expected.why_no_graph_bound

    file = periodic_chain()
    file.task(2, "ptask/execute-0", period=0)
    assert measured(file, tmp_path)[0][0].response_bound_ns
    file.job(2, 0, MS)
    (graph,), expected = measured(file, tmp_path)
    assert graph.response_bound_ns is None
    assert "started the task ptask/execute-0" in expected.why_unbounded


@pytest.mark.parametrize("channels", [[(0, 1), (1, 0)], [(0, 2)]])
def test_a_damaged_graph_counts_as_lost(tmp_path, channels):
    trace = read_trace(periodic_chain(channels).save(tmp_path))
    assert (trace.graphs, trace.events_lost, len(trace.jobs)) == ((), 1, 9)


def test_both_kinds_of_graph_reach_every_file_and_their_names_stay_text(tmp_path):
    file = TraceFile()
    file.task(0, "worker", period=0)
    file.job(0, 0, 9 * MS)
    invoke(file, 50, 0, 0, MS, 3 * MS)
    add_graph(file, "<b>", 50, ["<i>", 'q"'], [(0, 1)])
    invoke(file, 51, 0, MS, MS, 3 * MS)
    invoke(file, 50, 1, MS, 4 * MS, 8 * MS, gpu=NONE)
    invoke(file, 52, 0, 0, MS, 2 * MS)
    add_graph(file, "g", 0, "a", [], period=10 * MS)
    file.task(1, "g/a")
    file.job(1, 0, 11 * MS)
    file.run(20 * MS).save(tmp_path)
    write_results(tmp_path)

    batch, periodic = json.loads((tmp_path / "summary.json").read_text())["graphs"]
    assert (batch["period_ns"], periodic["response_max_ns"]) == (None, 11 * MS)
    times = {"wait_mean_ns": 2 * MS, "wait_max_ns": 3 * MS, "run_mean_ns": 3 * MS}
    assert batch["ptasks"][0].items() >= {"invocations": 2, "gpus": [0], **times}.items()
    page = (tmp_path / "report.html").read_text()
    assert all(f'id="graph-{name}"' in page for name in (0, 1, "responses"))
    assert "1 of 1 frame and" in page
    assert "&lt;i&gt;" in page
    assert not any(tag in page for tag in ("<i>", "<b>"))
    events = json.loads(gzip.decompress((tmp_path / "perfetto.json.gz").read_bytes()))
    slices = [e for e in events["traceEvents"] if e["ph"] == "X" and e["pid"] == 4]
    assert [each["name"] for each in slices] == ["<b>/<i> and 1 more", "<b>/<i>"]
    assert slices[0]["args"] == {"invocations": '<b>/<i> 0, <b>/q" 0'}


def test_graphs_of_one_name_get_their_own_tasks(tmp_path):
    file = TraceFile()
    for task, (name, label) in enumerate((("a", 2), ("a", 0), ("b", 1), ("b", 3))):
        file.task(task, f"g/{name}")
        invoke(file, label, 0, 0, 0, MS, task=task)
    for first_label in (0, 2):
        add_graph(file, "g", first_label, "ab", [(0, 1)], period=10 * MS)
    graphs = read_trace(file.run().save(tmp_path)).graphs
    assert [(graph.name, graph.tasks) for graph in graphs] == [("g", (1, 2)), ("g (2)", (0, 3))]


def graph_of(count, channels):
    return Graph("g", 0, tuple(map(str, range(count))), (True,) * count, tuple(channels))


def test_an_arrow_crosses_a_column_through_a_gap_of_its_own():
    layout = lay_out(graph_of(3, [(0, 1), (1, 2), (0, 2)]))
    assert [[cell.ptasks for cell in column] for column in layout.columns] == [
        [[0]],
        [[1], []],
        [[2]],
    ]


def test_a_large_graph_is_drawn_as_few_boxes_that_hold_every_ptask():
    layout = lay_out(graph_of(1200, [(n - d, n) for n in range(9, 1200) for d in (3, 5, 7, 9)]))
    boxes = [cell.ptasks for column in layout.columns for cell in column]
    assert layout.is_merged
    assert len(boxes) < 20
    assert sorted(ptask for box in boxes for ptask in box) == list(range(1200))
