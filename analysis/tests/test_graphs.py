# SPDX-License-Identifier: MIT
"""Graphs in task sets, in the simulator and in the analysis. At 1 GB/s a megabyte takes 1 ms."""

import json

import pytest

from rtgpu_analysis.bounds import analyze, passes
from rtgpu_analysis.errors import InputError
from rtgpu_analysis.simulation import resolve, simulate
from rtgpu_analysis.taskset import JobCost, format_taskset, parse_taskset
from rtgpu_analysis.tune import tune

MS, MB = 10**6, 10**6


def text_of(ptasks, **graph):
    """A graph g, with a frame in 100 ms unless it says otherwise, on 4 CPUs and 2 GPUs."""

    def lines(keys):
        return "".join(f"{key} = {json.dumps(value)}\n" for key, value in keys.items())

    text = '[platform]\ncpus = 4\ngpus = 2\n[costs]\ncopy_bandwidth = "1GB/s"\n[[graph]]\n'
    text += lines({"name": "g", "period": "100ms"} | graph)
    return text + "".join(f"[[graph.ptask]]\n{lines({'name': n} | k)}" for n, k in ptasks.items())


def taskset(ptasks, settings="", **graph):
    return parse_taskset(text_of(ptasks, **graph), settings.split(), name="set.toml")


def times_ms(chosen, column, duration_ms=100):
    run = simulate(chosen, duration_ns=duration_ms * MS)
    return [list(run.jobs_of(task)[column] / MS) for task in range(len(chosen.tasks))]


DIAMOND = {
    "a": {"cpu": "1ms"},
    "long": {"after": "a", "cpu": "5ms"},
    "longer": {"after": ["long"], "cpu": "2ms"},
    "short": {"after": ["a"], "cpu": "3ms"},
    "z": {"after": ["short", "longer"], "cpu": "1ms"},
}
MIXED = {
    "read": {"cpu": "1ms", "output": "1MB"},
    "near": {"after": "read", "input": "2MB", "kernels": ["1ms"], "output": "4MB"},
    "far": {"after": "near", "kernels": ["1ms"], "output": "3MB", "gpu": 1},
    "same": {"after": "far", "kernels": ["1ms"], "output": "2MB", "gpu": 1},
    "write": {"after": "far", "cpu": "1ms", "output": "1MB"},
}


def test_a_ptask_gets_its_share_of_the_deadline_by_the_longest_path_through_it():
    tasks = taskset(DIAMOND, deadline="60ms").tasks
    assert [task.name for task in tasks] == [f"g/{name}" for name in DIAMOND]
    assert [task.deadline_ns / MS for task in tasks] == [15, 15, 15, 20, 15]


def test_a_ptask_copies_only_what_crosses_between_memories():
    kernel = {"kernels_ns": (MS,)}
    assert [(task.gpu, task.cost) for task in taskset(MIXED).tasks] == [
        (None, JobCost(cpu_ns=MS)),
        (0, JobCost(**kernel, input_bytes=3 * MB, input_pieces=2)),
        (1, JobCost(**kernel, fetches=((0, 4 * MB),), output_bytes=3 * MB)),
        (1, JobCost(**kernel, output_bytes=2 * MB)),
        (None, JobCost(cpu_ns=MS)),
    ]
    assert times_ms(taskset(MIXED), "finish_ns") == [[1], [5], [13], [16], [14]]


@pytest.mark.parametrize("ptasks", [MIXED, {"a": {}, 'b "2"': {"after": "a"}}])
@pytest.mark.parametrize("program", [{}, {"command": ["./app"], "cwd": "sub"}])
def test_a_graph_is_written_as_it_was_read(ptasks, program):
    given = taskset(ptasks, capacity=3, phase="1ms", max_tardiness="0ms", gpu=1, **program)
    for each in (given, resolve(given)) if given.tasks[0].cost else (given,):
        assert parse_taskset(format_taskset(each)) == each


def test_set_changes_a_graph_or_one_of_its_ptasks():
    changed = taskset(MIXED, "graph.g.period=50ms ptask.g/far.gpu=0 ptask.g/same.after=[near]")
    assert {task.period_ns for task in changed.tasks} == {50 * MS}
    assert [task.cost.fetches for task in changed.tasks[2:4]] == [(), ((0, 4 * MB),)]


@pytest.mark.parametrize(
    ("setting", "message"),
    [
        ("ptask.g/read.after=same", "'read' -> 'near' -> 'far' -> 'same' -> 'read' is a cycle"),
        ("ptask.g/read.after=read", "'read' -> 'read' is a cycle"),
        ("ptask.g/far.after=naer", "ptask 'far', after: graph 'g' has no ptask 'naer'; did you"),
        ("ptask.g/far.after=[near,near]", "'near' is listed twice"),
        ("ptask.g/far.kernels=[1ms,1ms]", "a ptask has one kernel"),
        ("ptask.g/far.gpu=2", "there is no GPU 2"),
        ("ptask.g/read.gpu=0", "without a kernel a ptask runs on the CPU"),
        ("ptask.g/far.name=near", "'g/near' is the name of something else too"),
        ("ptask.g/far.output=1B", "one byte"),
        ("ptask.g/far.state=1MB", "it belongs under [[task]]"),
        ("ptask.far.gpu=0", "has no such ptask; did you mean 'g/far'?"),
        ("graph.h.period=1s", "has no such graph"),
        ("graph.g.period=", "graph 'g', period: missing"),
        (f"graph.g.name={'n' * 125}", "is too long"),
        ("platform.cluster_size=2", "'g/near' on GPU 0 and 'g/same' on GPU 1 are in different"),
    ],
)
def test_a_bad_graph_is_refused_with_the_names_involved(setting, message):
    with pytest.raises(InputError) as error:
        analyze(taskset(MIXED, setting))
    assert message in str(error.value)


def test_an_error_names_the_line_of_a_later_graphs_ptask():
    text = text_of(DIAMOND) + '[[graph]]\nname = "h"\nperiod = "1s"\n[[graph.ptask]]\nname = "a"\n'
    with pytest.raises(InputError, match=rf"^set:{text.count(chr(10)) + 1}: ptask 'a', cpu"):
        parse_taskset(text + 'cpu = "soon"\n', name="set")


def test_a_programs_other_threads_name_it():
    text = '[[task]]\nname = "a"\nbest_effort = true\ncommand = ["app"]\n'
    text += '[[task]]\nname = "b"\nbest_effort = true\nstarted_by = "a"\n'
    assert parse_taskset(text).tasks[1].cost is None
    with pytest.raises(InputError, match="no task with a command is named 'b'"):
        parse_taskset(text, ["task.b.started_by=b"])


def test_a_job_is_released_by_its_last_input_and_the_bound_follows_the_longest_path():
    chosen = taskset(DIAMOND, "platform.cpus=5")
    assert times_ms(chosen, "release_ns") == [[0], [1], [6], [1], [8]]
    (graph,) = analyze(chosen).graphs
    assert (graph.response_ns, graph.critical_path) == (9 * MS, ("a", "long", "longer", "z"))


def test_a_full_channel_holds_its_producer_back():
    chain = {"fast": {"cpu": "1ms"}, "slow": {"after": "fast", "cpu": "50ms"}}
    releases = times_ms(taskset(chain, period="10ms", capacity=2), "release_ns", 110)
    assert releases[0] == [0, 10, 20, 30, 51, 101]


def test_there_is_no_bound_without_the_capacity_that_a_short_cut_needs():
    chain = {f"p{n}": {"cpu": "9ms", "after": [f"p{n - 1}"] if n else []} for n in range(6)}
    chain["p5"]["after"].append("p0")

    def chosen(capacity):
        return taskset(chain, "platform.cpus=6", period="10ms", deadline="1s", capacity=capacity)

    enough, scant = (analyze(chosen(capacity)) for capacity in (5, 4))
    assert (enough.graphs[0].response_ns, enough.graphs[0].needed_capacity) == (54 * MS, 5)
    assert (enough.deadlines_met, scant.schedulable, scant.deadlines_met) == (True, False, False)
    assert "from 'p0' to 'p5' can fill up" in scant.reasons[0]
    assert times_ms(chosen(5), "release_ns", 200)[0] == list(range(0, 200, 10))
    assert times_ms(chosen(2), "release_ns", 200)[0] != list(range(0, 200, 10))


def test_a_graphs_max_tardiness_is_for_the_whole_path():
    def chosen(deadline):
        return taskset(DIAMOND, "platform.cpus=5", deadline=deadline, max_tardiness="0ms")

    assert (passes(chosen("9ms")), passes(chosen("8ms"))) == (True, False)
    assert "a frame can be 1.00 ms late" in analyze(chosen("8ms")).reasons[0]


def test_tuning_keeps_a_graph_on_its_gpus():
    tuning = tune(taskset(MIXED))
    assert tuning.complete
    assert [task.gpu for task in tuning.taskset.tasks] == [None, 0, 1, 1, None]
    assert analyze(parse_taskset(format_taskset(tuning.taskset))).graphs == tuning.analysis.graphs


def test_a_pinned_worker_is_charged_for_what_it_fetches():
    text = '[platform]\ncpus = 2\ngpus = 2\n[costs]\ncopy_bandwidth = "1GB/s"\n'
    keys = 'best_effort = true\ngpu = 0\nstate = "1MB"\n'
    text += f'[[task]]\nname = "a"\ncommand = ["app"]\n{keys}'
    text += f'[[task]]\nname = "b"\nstarted_by = "a"\n{keys}'
    assert [task.gpu_ns for task in analyze(parse_taskset(text)).tasks] == [0, 2 * MS]
