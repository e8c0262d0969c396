# SPDX-License-Identifier: MIT
"""The files of rt-app, SchedCAT and rtspin."""

from pathlib import Path

import pytest

from rtgpu_analysis.errors import InputError
from rtgpu_analysis.importers import ImportOptions, import_file, import_text

SAMPLES = Path(__file__).parents[3] / "shared" / "samples"
US = 1000
needs_samples = pytest.mark.skipif(not SAMPLES.is_dir(), reason="no sample files in ../shared")


def timings_us(imported):
    """(name, CPU time, period)"""
    return [
        (task.name, task.cost.cpu_ns / US, task.period_ns and task.period_ns / US)
        for task in imported.taskset.tasks
    ]


def rt_app(threads):
    return import_text(f'{{"tasks": {{{threads}}}}}')


def timer(period_us):
    return f'"timer": {{"ref": "unique", "period": {period_us}}}'


@needs_samples
@pytest.mark.parametrize(
    ("name", "wanted", "note"),
    [
        ("template", [("thread0", 10_000, 100_000)], "--duration 6s"),
        ("example3", [(f"thread0-{i}", 27_000, 30_000) for i in range(12)], "'light'"),
        ("spreading-tasks", [("thread1", 7000, 10_000), ("thread2", 7000, 10_000)], "'light2'"),
        (
            "mp3-short",
            [
                ("AudioTick", 0, 6000),
                ("AudioOut", 5000, 30_000),
                ("AudioTrack", 300, 30_000),
                ("mp3.decoder", 1150, 30_000),
                ("OMXCall", 300, 30_000),
            ],
            "the order that wake-ups impose",
        ),
    ],
)
def test_real_rt_app_files(name, wanted, note):
    imported = import_file(SAMPLES / "rt-app" / f"{name}.json")
    assert timings_us(imported) == wanted
    assert note in "\n".join(imported.dropped)


@needs_samples
def test_a_real_schedcat_file_keeps_the_utilisation_that_it_states():
    imported = import_file(SAMPLES / "schedcat" / "lock_example_1")
    timings = timings_us(imported)
    assert (len(timings), timings[0]) == (11, ("task1", 175_446, 221_000))
    assert sum(cpu / period for _, cpu, period in timings) == pytest.approx(7.85158993665)
    assert "shared resources" in "\n".join(imported.dropped)


@needs_samples
def test_a_real_trace_is_sent_to_report():
    with pytest.raises(InputError, match="traces to rtgpu report"):
        import_file(SAMPLES / "sched_trace" / "st-g6-0.bin")


def test_rt_app_may_have_comments_trailing_commas_and_repeated_keys():
    imported = rt_app(
        f'/* a " */ "a//b": {{"run": 100, // one\n "run": 20, "runtime3": 3, {timer(900)},}},'
    )
    assert timings_us(imported) == [("a//b", 123, 900)]


@pytest.mark.parametrize(
    ("loops", "work_loops", "cpu_us"), [(-1, 1, 31), (-1, 3, 91), (-1, 4, 1), (1, 1, 1)]
)
@pytest.mark.parametrize("order", [1, -1])
def test_work_recurs_with_the_next_timer_if_it_fits(loops, work_loops, cpu_us, order):
    phases = [f'"work": {{"loop": {work_loops}, "run": 30}}', f'"tick": {{"run": 1, {timer(100)}}}']
    imported = rt_app(f'"a": {{"loop": {loops}, "phases": {{{", ".join(phases[::order])}}}}}')
    assert timings_us(imported) == [("a", cpu_us, 100)]
    assert "phase 'work'" in "\n".join(imported.assumed if cpu_us > 1 else imported.dropped)


@pytest.mark.parametrize(
    ("wake", "wait", "period_us"), [("sem_post", "sem_wait", 200), ("barrier", "barrier", 1000)]
)
def test_wakers_add_up_but_a_barrier_goes_by_the_slowest(wake, wait, period_us):
    imported = rt_app(
        f'"a": {{"instance": 2, "{wake}": "x", {timer(500)}}}, '
        f'"b": {{"{wake}": "x", {timer(1000)}}}, "c": {{"{wait}": "x", "run": 7}}'
    )
    assert timings_us(imported)[-1] == ("c", 7, period_us)


def test_the_old_period_key_counts_beside_phases():
    imported = rt_app('"a": {"period": 100, "phases": {"p": {"run": 15, "yield": ""}}}')
    assert timings_us(imported) == [("a", 15, 100)]


def test_the_heaviest_phase_is_that_of_the_highest_utilisation():
    imported = rt_app(
        f'"a": {{"phases": {{"p": {{"run": 50, {timer(1000)}}}, '
        f'"p": {{"run": 10, "run": 10, {timer(100)}}}, '
        f'"never": {{"loop": 0, "run": 99, {timer(100)}}}}}}}'
    )
    assert timings_us(imported) == [("a", 20, 100)]
    assert "'a': phase 'never', which never runs" in imported.dropped


@pytest.mark.parametrize(
    ("body", "cpu_us", "period_us"),
    [
        ('"run": 1, "sleep": 9', 1, 10),
        ('"exec": 1, "period": 10', 1, 10),
        (f'"run": 1, {timer(5)}, "run": 2, {timer(5)}', 3, 10),
        ('"policy": "SCHED_DEADLINE", "dl-runtime": 2, "dl-period": 10, "run": 99', 2, 10),
        ('"run": 7', 7, None),
    ],
)
def test_what_paces_a_thread_gives_its_period(body, cpu_us, period_us):
    assert timings_us(rt_app(f'"a": {{{body}}}')) == [("a", cpu_us, period_us)]


def test_a_thread_without_a_timer_takes_the_pace_of_its_waker():
    imported = rt_app(
        '"last": {"suspend", "run": 3}, "next": {"suspend": "next", "run": 2, "resume": "last"},'
        f'"first": {{"run": 1, "resume": "next", {timer(40)}}}'
    )
    assert timings_us(imported) == [("last", 3, 40), ("next", 2, 40), ("first", 1, 40)]
    assert "how often 'next' wakes it" in imported.assumed[0]


def test_deadline_parameters_delay_and_disjoint_affinities_carry_over():
    taskset = rt_app(
        f'"a": {{"cpus": [4, 5], "delay": 7, "dl-runtime": 3, "dl-deadline": 8, {timer(10)}}},'
        f'"b": {{"cpus": [2, 3], "run": 1, {timer(10)}}}'
    ).taskset
    a, b = taskset.tasks
    assert (a.phase_ns, a.budget_ns, a.deadline_ns) == (7 * US, 3 * US, 8 * US)
    assert (taskset.platform.cpus, taskset.platform.cluster_size) == ((2, 3, 4, 5), 2)
    assert (a.cluster, b.cluster) == (1, 0)


def test_schedcat_sets_are_picked_and_their_unit_chosen():
    text = (
        '<testpoint><taskset><task period="10" wcet="2"/></taskset>'
        '<taskset><task id="7" period="20" wcet="3" deadline="15" partition="1"/></taskset>'
        "</testpoint>"
    )
    first = import_text(text)
    assert timings_us(first) == [("task1", 2, 10)]
    assert "--pick" in first.dropped[0]
    second = import_text(text, ImportOptions(pick=2, time_unit="ms"))
    assert timings_us(second) == [("task7", 3000, 20_000)]
    assert (second.taskset.tasks[0].deadline_ns, second.taskset.tasks[0].cluster) == (15 * 10**6, 1)


@pytest.mark.parametrize(
    "text",
    [
        "rtspin 2.5 10 60\nrtspin 5 20 60",
        "# WCET PERIOD\n2.5 10\n5 20\n",
        "$ rtspin -w 2.5 10 60 &\n$ sudo ./bin/rtspin 5 20 60 -w >/dev/null 2>&1 &",
        '#!/bin/sh\nP=10\nrtspin 2.5 "$P" $1 &\n# rtspin 1 1 1\nrtspin \\\n 5 20 $1 &\nrelease_ts',
        'for t in "2.5 10" "5 20"; do\n  rtspin -w $t 60 &\ndone',
    ],
)
def test_rtspin_lines_in_schedules_and_scripts(text):
    assert timings_us(import_text(text)) == [("rtspin1", 2500, 10_000), ("rtspin2", 5000, 20_000)]


def test_rtspin_options_carry_over_or_are_listed():
    imported = import_text("setsched PSN-EDF\nrtspin -wp2 -d 80 -o 5 -e -U 0.5 -D 130 -q 1 10 100")
    (task,) = imported.taskset.tasks
    times = (task.deadline_ns, task.phase_ns, task.budget_ns, task.jitter_ns)
    assert [time_ns / 10**6 for time_ns in times] == [80, 5, 10, 30]
    assert (task.cluster, task.cost.variation, task.release) == (2, 0.5, "sporadic")
    assert (imported.taskset.platform.cpus, imported.taskset.platform.cluster_size) == (3, 1)
    assert "the fixed priority (-q)" in "\n".join(imported.dropped)


def test_a_script_is_never_run(tmp_path):
    imported = import_text(f"X=$(touch {tmp_path}/a)\ntouch {tmp_path}/b\nrtspin 1 10 $X")
    assert len(imported.taskset.tasks) == 1
    assert not [*tmp_path.iterdir()]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('{"tasks": {\n"a": {"run": 1}', ":2: the file ends"),
        ('{"tasks": {\n"a": {"run": "fast"}}}', ":2: thread 'a', 'run'.*microseconds"),
        ('{"tasks": {"a": {"timer": {"ref": "x"}}}}', "it has no period"),
        ('{"name": "a package"}', "not rt-app's"),
        ('{"a":' * 5000, "too deeply nested"),
        ("<html></html>", "not SchedCAT's"),
        ('<taskset>\n<task period="1"/></taskset>', ":2: the task has no wcet"),
        ('<taskset>\n<task period="1" wcet="1"></taskset>', ":2: this is not valid XML"),
        ('<!DOCTYPE a [<!ENTITY e "1">]><taskset/>', "remove the DOCTYPE"),
        ("rtspin 100 10 60", "write the WCET first"),
        ("rtspin 2,5 10 60", "does not read '2,5'"),
        ("\nrtspin $WCET 10 60", r":2: .*only a run could tell what '\$WCET' is"),
        ("while true; do\nrtspin 1 10 60 &\ndone", ":2: rtspin is inside the `while` of line 1"),
        ("rtspin -Y 1 10 60", "'-Y' is unknown"),
    ],
    ids=lambda value: repr(value[:30]),
)
def test_a_refusal_names_the_line_and_the_cause(text, message):
    with pytest.raises(InputError, match=message):
        import_text(text)
