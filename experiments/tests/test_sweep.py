# SPDX-License-Identifier: MIT
"""`rtgpu sweep` on processes and on a real Dask cluster, and the benchmark `analysis`."""

import contextlib
import csv
import os
import pty
import signal
import socket
from dataclasses import replace

import pytest

from rtgpu_analysis.errors import InputError, RunError
from rtgpu_analysis.sweep import Tally, dask_pool, parse_study, pools, run_study
from rtgpu_cli.benches import analysis

STUDY = """\
samples = 250
[axis]
values = [0.8, 1.4]
[platform]
cpus = 2
[tasks]
count = 4
gpu_tasks = 1
gpu_share = 0.05
[[curve]]
[[curve]]
platform.gpus = 2
"""
SWEEP = ("sweep", "study.toml", "-o", "out")
ENDLESS = 10**7
LOOPBACK = "127.0.0.1"


@pytest.fixture(autouse=True)
def _study_file(tmp_path):
    (tmp_path / "study.toml").write_text(STUDY)


@pytest.fixture(scope="module")
def in_one_process():
    return [point.schedulable for point in run_study(parse_study(STUDY))]


def counts(cli):
    with (cli.out / "curves.csv").open(newline="") as file:
        return [int(row["schedulable"]) for row in csv.DictReader(file)]


def start_endless(cli):
    """Returns once some work is in the journal."""
    process = cli.start(*SWEEP, "-j", 2, "--samples", ENDLESS, start_new_session=True)
    journal = cli.out / "journal.txt"
    cli.wait_until(lambda: journal.exists() and journal.read_text().count("\n") > 8)
    return process


def test_ctrl_c_then_other_processes_give_the_same_result(cli, in_one_process):
    process = start_endless(cli)
    os.killpg(process.pid, signal.SIGINT)
    assert "the same command resumes" in cli.finish(process, 130).stderr
    terminal, end = pty.openpty()
    cli.env["TERM"] = "xterm"
    process = cli.start(*SWEEP, "-j", 3, stderr=end)
    os.close(end)
    drawn = b""
    with contextlib.suppress(OSError), os.fdopen(terminal, "rb", buffering=0) as screen:
        while more := screen.read(4096):
            drawn += more
    assert "Resuming" in cli.finish(process, 0).stdout
    assert b"Sweeping" in drawn
    assert counts(cli) == in_one_process
    cli.wait_until(lambda: not cli.processes())


def test_workers_end_when_the_command_is_killed(cli):
    process = start_endless(cli)
    assert len(cli.processes()) >= 3
    process.kill()
    cli.finish(process, -signal.SIGKILL)
    cli.wait_until(lambda: not cli.processes())


def test_bad_input_writes_nothing(cli):
    assert "--samples 0: give a number" in cli(*SWEEP, "--samples", 0, status=2).stderr
    assert not cli.out.exists()


@pytest.fixture
def cluster():
    distributed = pytest.importorskip("distributed")
    with distributed.LocalCluster(
        n_workers=0,
        threads_per_worker=1,
        host=LOOPBACK,
        dashboard_address=f"{LOOPBACK}:0",
        scheduler_kwargs={"dashboard": False},
    ) as cluster:
        yield cluster


def test_a_dask_cluster_is_waited_for_and_gives_the_same_result(cli, cluster, in_one_process):
    process = cli.start(*SWEEP, "--scheduler", cluster.scheduler_address)
    assert "no worker; waiting" in process.stderr.readline()
    cluster.scale(2)
    assert cli.finish(process, 0).stderr == ""
    assert counts(cli) == in_one_process
    assert cluster.scheduler.n_tasks >= 6

    tally = Tally(replace(parse_study(STUDY), samples=ENDLESS))
    with pytest.raises(RunError, match="the connection was lost"):
        tally.finish(dask_pool(cluster.scheduler_address), on_progress=cluster.close)


def test_a_scheduler_that_does_not_answer_is_reported(monkeypatch):
    pytest.importorskip("distributed")
    monkeypatch.setattr(pools, "_CONNECT_S", 0.2)
    with socket.socket() as silent:
        silent.bind((LOOPBACK, 0))
        pool = dask_pool(f"tcp://{LOOPBACK}:{silent.getsockname()[1]}")
        with pytest.raises(RunError, match="no Dask scheduler answers"):
            run_study(parse_study(STUDY), pool)


@pytest.mark.parametrize("address", ["", "tcp://:8786", LOOPBACK, f"http://{LOOPBACK}:8787"])
def test_an_incomplete_address_is_refused_before_any_connection(address):
    pytest.importorskip("distributed")
    with pytest.raises(InputError, match="names no host"):
        dask_pool(address)


def test_the_benchmark_times_sets_of_both_verdicts(monkeypatch):
    monkeypatch.setattr(analysis, "SETS_PER_LOAD", 2)
    result = analysis.run()
    median_s = sorted(result.raw["sets_round_cpu_s"])[analysis.ROUNDS // 2]
    assert result.figures["sets_per_s"] == 2 * len(analysis.LOADS) / median_s
    assert 0 < result.figures["schedulable_share"] < 1
