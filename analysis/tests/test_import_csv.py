# SPDX-License-Identifier: MIT
"""Spreadsheets' CSV, and what all importers share."""

import tomllib

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from rtgpu_analysis.errors import InputError
from rtgpu_analysis.importers import ImportOptions, import_file, import_text
from rtgpu_analysis.taskset import JobCost, Task, parse_taskset

MS = 10**6
PLAIN = "name,period (ms),cpu (ms),input (MiB),kernels (ms)\nGröße,1500,2.5,2,0.25\n"
WANTED = (
    Task(
        name="Größe",
        period_ns=1500 * MS,
        cost=JobCost(cpu_ns=2_500_000, input_bytes=2 * 2**20, kernels_ns=(250_000,)),
    ),
)


def tasks(text, **options):
    return import_text(text, ImportOptions(**options)).taskset.tasks


@pytest.mark.parametrize(
    "text",
    [
        PLAIN,
        PLAIN.replace(",", "\t"),
        PLAIN.replace(",", ";").replace(".", ","),
        "sep=;\n" + PLAIN.replace(",", ";").replace(".", ",").replace("1500", "1.500"),
        PLAIN.replace("1500", '"1,500"'),
        PLAIN.replace("1500", "1\u202f500"),
        PLAIN.replace("1500", "1.5E+03"),
        PLAIN.replace("1500", "1.5 s"),
        PLAIN.replace("1500", '="1500"'),
        PLAIN.replace("(MiB)", "(Mi B)"),
        PLAIN.replace("\n", ",,\n,,,,,,\n"),
        f"Tasks of the rover,,,,\n\n{PLAIN}Total,1500,2.5,2,0.25\nMeasured in May\n",
        f"{PLAIN}# old,10,1,1,1\n",
        f"```csv\n{PLAIN}```\n",
        "name,period,cpu,input,kernels\nGröße,1500ms,2500 µs,2MiB,250us",
        "name,period,cpu,input,kernels\n,ms,ms,MiB,ms\nGröße,1500,2.5,2,0.25",
        "Kernels [µs], WCET_ms, Task, Period in s, INPUT/KiB\n250, 2.5, Größe, 1.5, 2048",
        "| name | period | cpu | input | kernels |\n|-|-|-|-|-|\n|Größe|1.5s|2.5ms|2MiB|250us|",
    ],
)
def test_the_ways_to_save_a_table_give_the_same_task(text):
    assert tasks(text) == WANTED


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "cp1252"])
@pytest.mark.parametrize("line_end", ["\r\n", "\r"])
def test_encodings_and_line_ends_do_not_matter(tmp_path, encoding, line_end):
    path = tmp_path / "no-extension"
    path.write_bytes(PLAIN.replace("\n", line_end).encode(encoding))
    assert import_file(path).taskset.tasks == WANTED


@pytest.mark.parametrize(
    ("headings", "cells"),
    [
        ("kernels (ms)", "1+2.5"),
        ("kernels (ms)", "1;2.5"),
        ("kernels", '"1ms, 2500us"'),
        ("kernel 1 (ms),kernel 2 (us),kernel 3 (ms)", "1,2500,"),
    ],
)
def test_a_job_may_have_several_kernels(headings, cells):
    (task,) = tasks(f"name,period,{headings}\na,10ms,{cells}")
    assert task.cost.kernels_ns == (MS, 2_500_000)


def test_columns_filled_with_defaults_change_nothing():
    camera, batch = tasks(
        "name,count,period,best_effort,release,on_late,variation,cpu\n"
        "camera,1,10ms,FALSE,periodic,run,20%,1ms\nbatch,1,-,TRUE,periodic,run,0,1ms"
    )
    assert (camera.name, camera.cost.variation) == ("camera", 0.2)
    assert batch.best_effort


def test_sum_is_a_task_unless_it_ends_the_table():
    imported = import_text("name,period (ms),cpu (ms)\nsum,10,1\nb,20,2\nSum,30,3")
    assert [task.name for task in imported.taskset.tasks] == ["sum", "b"]
    assert imported.dropped == ("line 4, which is not a task: 'Sum 30 3'",)


def test_a_number_that_could_be_thousands_needs_an_option():
    text = "name;period (us)\na;1.500"
    with pytest.raises(InputError, match=r"text:2: .*'1\.500'.*--decimal"):
        tasks(text)
    assert tasks(text, decimal=".")[0].period_ns == 1500
    assert tasks(text, decimal=",")[0].period_ns == 1_500_000


def test_bare_times_need_an_option():
    with pytest.raises(InputError, match=r"text:2: column 'period'.*no unit.*--time-unit"):
        tasks("name,period\na,10")
    assert tasks("name,period\na,10", time_unit="ms")[0].period_ns == 10 * MS


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("name,period (ms)\na,#DIV/0!", r":2: column 'period \(ms\)': '#DIV/0!' is not a time"),
        ("name,period (ms)\na,0:00:01", ":2: .* '0:00:01' is not a time"),
        ("name,period (ms)\na,-5", ":2: .* is negative"),
        ("name,period (ms),cpu (ms)\na,,1", ":2: task 'a', period: missing"),
        ("name,period (ms)\na,33,3", ":2: the row has more cells"),
        ("name,period (ms)\na,1\n\na,2", ":4: .* also a name of the task at text:2"),
        ('name,period (ms)\n"a,1\nb,2\n', ":2: a quote is not closed"),
        ("name,period (Hz)\na,30", ":1: .* 'Hz' is not a unit of time"),
        ("name,period,dedline\na,1ms,1ms", ":1: .* did you mean 'deadline'"),
        ("name,period,cpu,wcet\na,1ms,1ms,1ms", ":1: two columns give cpu"),
        ("name,cpu\na,1ms", ":1: there is no period column"),
        ('name,period,kernels (ms)\na,1s,"1,2"', ":2: .* one time or several"),
        ("name,period\na\0,1s", ":2: the line holds a NUL"),
        ("name,period\n", "has no task"),
        ("name,period\n" + "".join(f"t{i},1s\n" for i in range(1025)), "limit is 1024 tasks"),
        (" \n", "the file is empty"),
        ("Dear reader,\n", "the format is unknown"),
        ("PK\3\4\0\0\0\0", "not text; save a workbook as CSV"),
        ('[[task]]\nname = "a"', "a task set already"),
    ],
    ids=lambda value: repr(value[:30]),
)
def test_a_refusal_names_the_line_and_the_cause(text, message):
    with pytest.raises(InputError, match=message):
        tasks(text)


def test_the_file_lists_what_was_left_out_and_reads_back():
    imported = import_text("name,period,cpu,priority\na,10ms,15ms,3")
    assert "# - column 'priority', which is not a task's key" in imported.text
    assert any("outlasts its period" in note for note in imported.assumed)
    assert parse_taskset(imported.text) == imported.taskset


def test_the_cpus_are_the_fewest_that_hold_the_load_unless_given():
    text = "name,count,period,cpu\na,5,10ms,5ms"
    assert import_text(text).taskset.platform.cpus == 3
    assert import_text(text, ImportOptions(cpus=8)).taskset.platform.cpus == 8


def test_users_text_cannot_add_to_the_toml():
    text = 'name,period,"x\n[costs]"\n"a""] b\\",1s,1'
    document = tomllib.loads(import_text(text, name="in\n[gpusync]\n").text)
    assert [*document] == ["format", "platform", "task"]
    assert document["task"] == [{"name": 'a"] b\\', "period": "1s"}]


@settings(max_examples=400, deadline=None, derandomize=True, database=None)
@given(
    st.sampled_from(
        [
            PLAIN,
            '{"tasks":{"a":{"cpus":[1],"phases":{"p":{"run":5,"timer":{"period":90}}}}}}',
            '<taskset><task id="1" period="10" wcet="2" partition="1"/></taskset>',
            "N=2\nfor i in 1 $N; do rtspin -p $i -u 1 -D 200 10 100 5 & done",
        ]
    ),
    st.integers(0, 90),
    st.integers(0, 4),
    st.text("09-.,;:e \"'\n{}[]()<>$#&/\\", max_size=3),
)
def test_a_damaged_file_is_imported_or_refused(text, at, removed, added):
    try:
        imported = import_text(text[:at] + added + text[at + removed :], name="in")
    except InputError as error:
        message = str(error)
    else:
        assert parse_taskset(imported.text).tasks
        return
    assert message.startswith("in:")
