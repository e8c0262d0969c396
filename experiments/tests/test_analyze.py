# SPDX-License-Identifier: MIT
"""`rtgpu analyze`."""

import json
import re

import pytest

SET = """
[platform]
cpus = 2

[[task]]
name = "[b]camera"
period = "10ms"
kernels = ["2ms", "1ms"]

[[task]]
name = "batch"
best_effort = true
input = "1MB"
kernels = ["1ms"]
"""
HEADER = "overhead,count,p50_ns,p99_ns,max_ns,p99_cycles\n"


@pytest.fixture
def analyze(cli):
    (cli.folder / "set.toml").write_text(SET)
    return lambda *arguments, status=0: cli("analyze", "set.toml", *arguments, status=status)


def test_the_table_and_the_json_give_the_same_bounds(analyze):
    text = analyze().stdout
    assert re.search(r"\[b\]camera +10.0 ms +0 +3.00 ms +4.00 ms +0 +7.00 ms\n", text)
    assert "every deadline is met" in text
    assert "taken as 0" in text

    result = json.loads(analyze("--json", "--bounds", "Fine").stdout)
    assert (result["schedulable"], result["deadlines_met"]) == (True, True)
    keys = ("name", "blocking_ns", "tardiness_ns", "response_ns")
    assert [[task[key] for key in keys] for task in result["tasks"]] == [
        ["[b]camera", 2_000_000, 0, 5_000_000],
        ["batch", None, None, None],
    ]


def test_the_json_has_the_slowdown_that_lengthened_a_kernel(analyze):
    result = json.loads(analyze("--json", "--set", "costs.kernel_slowdown=1.1").stdout)
    assert (result["costs"]["kernel_slowdown"], result["tasks"][0]["gpu_ns"]) == (1.1, 3_300_000)


def test_a_failed_verdict_exits_with_1_and_threads_save_the_process_switch(analyze):
    switch = ("--set", "costs.process_switch=2ms")
    assert "largest term is blocking at the execution" in analyze(*switch, status=1).stdout
    assert "is schedulable" in analyze(*switch, "--threads").stdout


def test_astronomical_bounds_are_still_shown(analyze):
    settings = ["platform.gpus=64", "platform.copy_engines=1", "gpusync.two_locks=nested"]
    settings += ["task.batch.count=1000", "task.batch.state=1GB", "task.[b]camera.input=1MB"]
    options = [f"--set={setting}" for setting in settings]
    assert "centuries" in analyze(*options, status=1).stdout
    assert (
        json.loads(analyze(*options, "--json", status=1).stdout)["tasks"][0]["blocking_ns"] > 1e99
    )


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["--set", "platform.cpus="], "set.toml: platform.cpus: missing"),
        (["-o", "x.toml"], "add --tune"),
        (["--time-limit", "5s"], "add --tune"),
        (["--tune", "--time-limit", "5"], "no unit"),
        (["--overheads", "."], "there is no overheads.csv"),
        (["--tune", "--force", "-o", "set.toml"], "the set itself"),
    ],
)
def test_bad_input(cli, analyze, arguments, words):
    assert words in analyze(*arguments, status=2).stderr
    assert [path.read_text() for path in cli.folder.iterdir()] == [SET]


def test_tune_says_that_it_ran_out_of_time_and_still_writes_a_set(cli, analyze):
    assert "ran out of time" in analyze("--tune", "--time-limit", "1ns").stdout
    assert "every deadline is met" in cli("analyze", "set.tuned.toml").stdout


def test_tune_writes_a_file_with_the_bounds_that_it_reports(cli, analyze):
    options = ("--set", "platform.gpus=2", "--set", "task.batch.kernels=[9ms]", "--tune")
    tuned = json.loads(analyze(*options, "--json").stdout)
    assert not tuned["tuning"]["before"]["schedulable"]
    again = json.loads(cli("analyze", "set.tuned.toml", "--json").stdout)
    assert again["tasks"] == tuned["tasks"]
    assert "--force" in analyze(*options, status=2).stderr


def test_overheads_come_back_from_the_run_that_had_them(cli, analyze):
    costs = {"launch": 30_000, "copy_setup": 20_000, "release": 40_000, "wakeup": 50_000}
    settings = [f"--set=costs.{key}={ns}ns" for key, ns in costs.items()]
    settings += ["--set=task.[b]camera.input=5MB", "--set=gpusync.chunk=2MB", "--duration=100ms"]
    cli("simulate", "set.toml", "-o", "out", *settings)
    result = json.loads(analyze("--overheads", "out", "--statistic", "max", "--json").stdout)
    assert {key: result["costs"][f"{key}_ns"] for key in costs} == costs
    assert "wakeup 50.0 µs" in result["notes"][0]


def test_the_rows_of_an_overhead_trace_are_summed(cli, analyze):
    table = cli.folder / "overheads.csv"
    rows = {"RELEASE_LATENCY": 1, "SCHED": 20, "CXS": 300, "LOCK": 4000, "UNLOCK": 50_000}
    table.write_text(HEADER + "".join(f"{name},9,0,{ns},0,\n" for name, ns in rows.items()))
    costs = json.loads(analyze("--overheads", ".", "--json").stdout)["costs"]
    assert (costs["release_ns"], costs["wakeup_ns"], costs["lock_ns"]) == (321, 320, 54_000)

    table.write_text(HEADER + "SCHED,9,,,,700\n")
    assert "--cpu-mhz" in analyze("--overheads", ".", status=2).stderr
    table.write_text(HEADER + "SCHED,9,1,1.5\n")
    assert "overheads.csv:2: p99_ns" in analyze("--overheads", ".", status=2).stderr
