# SPDX-License-Identifier: MIT
"""Help, report and the demo."""

import re

import pytest

from rtgpu_analysis.taskset import read_taskset
from rtgpu_cli import footage

ONE = '[[task]]\nname = "a"\nperiod = "50ms"\nkernels = ["1ms"]\n'


def test_help_lists_the_commands_without_loading_their_work(cli):
    cli.env["PYTHONPROFILEIMPORTTIME"] = "1"
    done = cli("--help")
    assert all(name in done.stdout for name in ("run", "report", "calibrate", "doctor", "bench"))
    loaded = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert "typer" in loaded
    assert not loaded & {"numpy", "matplotlib", "jinja2", "rtgpu"}


def test_a_usage_error_is_bad_input(cli):
    assert "--output" in cli("run", "set.toml", status=2).stderr


def test_report_redraws_one_run_and_compares_several(cli):
    cli.run(ONE, "--label", "first")
    cli("run", "set.toml", "-o", "second", "--duration", "200ms", "--set", "task.a.count=1")
    summary = cli.summary()
    for name in ("report.html", "summary.json"):
        (cli.out / name).unlink()
    assert "copy.html" in cli("report", "out", "-o", "copy.html").stdout
    assert cli.summary() == summary
    assert (cli.folder / "copy.html").read_text() == (cli.out / "report.html").read_text()

    done = cli("report", "out", "second")
    assert re.search(r"first +second\n", done.stdout)
    assert re.search(r"\na .*\na-0 ", done.stdout)
    assert "second" in (cli.out / "comparison.html").read_text()
    assert "not a report" in cli("report", "out", "-o", "set.toml", status=2).stderr


def test_report_refuses_a_folder_without_results(cli):
    assert "nowhere: there is no trace.bin" in cli("report", "nowhere", status=2).stderr


def test_the_demo_without_footage_says_how_to_get_it(cli):
    cli.env["RTGPU_FOOTAGE"] = str(cli.folder)
    assert "visp-images-data" in cli(module="rtgpu_cli.demo", status=3).stderr


@pytest.mark.skipif(not footage.sequences(), reason="needs visp-images-data")
def test_trackers_as_threads_write_below_their_working_folder(cli):
    frames = str(footage.sequences()[0])
    command = ["klt-tracker", frames, "--frames", "3", "--tracks", "{task}.csv"]
    (cli.folder / "elsewhere").mkdir()
    cli.run(f"{ONE}count = 2\ncommand = {command}", "--threads", "--set", "task.a.cwd=elsewhere")
    for tracks in ("elsewhere/a-0.csv", "elsewhere/a-1.csv"):
        assert (cli.folder / tracks).read_text().startswith("frame,id,x,y\n0,")


@pytest.mark.skipif(not footage.sequences(), reason="needs visp-images-data")
def test_the_demo_compares_one_set_under_two_arbitrations_and_can_be_repeated(cli):
    for more, status in (([], 0), ([], 2), (["--force"], 0)):
        done = cli("-o", "out", "--duration", "1s", *more, module="rtgpu_cli.demo", status=status)
    assert done.stdout.count("batch throughput") == 2
    assert done.stdout.endswith("Report: out/comparison.html\n")
    runs = {name: read_taskset(cli.out / name / "taskset.toml") for name in ("driver", "gpusync")}
    for name, taskset in runs.items():
        assert cli.summary(f"out/{name}")["arbitration"] == name
        assert (taskset.gpusync.chunk_bytes == "off") == (name == "driver")
        assert (cli.out / f"{name}-tracks/camera-0.csv").read_text().startswith("frame,id,x,y")
    work = [[(t.period_ns, t.cost, t.command) for t in taskset.tasks] for taskset in runs.values()]
    assert work[0] == work[1]
