# SPDX-License-Identifier: MIT
"""`rtgpu simulate`."""

import signal

import pytest

SET = """
[platform]
cpus = 64
gpus = 2

[[task]]
name = "lidar"
count = 3
period = "50ms"
cpu = "2ms"
variation = 0.5
input = "6MiB"
kernels = ["3ms"]
state = "1MiB"
"""


@pytest.fixture
def start(cli):
    (cli.folder / "set.toml").write_text(SET)
    return lambda *arguments: cli.start("simulate", "set.toml", "-o", "out", *arguments)


def test_it_writes_the_results_of_a_run_and_they_can_be_repeated(cli, start):
    arguments = ("--duration", "1s", "--warmup", "100ms", "--seed", 7)
    done = cli.finish(start(*arguments, "--set", "task.lidar.period=25ms", "--label", "x"), 0)
    summary = cli.summary()
    assert "Simulated 3 tasks for 1s with seed 7" in done.stdout
    assert all((cli.out / name).is_file() for name in ("report.html", "overheads.csv"))
    assert [summary[key] for key in ("backend", "device", "label")] == [
        "simulator",
        "simulated",
        "x",
    ]
    assert [task["jobs"] for task in summary["tasks"]] == [36] * 3
    assert len(cli.jobs()) == 120

    resolved = (cli.out / "taskset.toml").read_text()
    first = (cli.out / "trace.bin").read_bytes()
    assert resolved.startswith("# Simulated with --seed 7 --duration 1s\n")
    (cli.folder / "set.toml").write_text(resolved)
    assert "--force" in cli.finish(start(*arguments), 2).stderr
    cli.finish(start(*arguments, "--force"), 0)
    assert (cli.out / "trace.bin").read_bytes() == first


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("--set platform.cpus=", "set.toml: platform.cpus"),
        ("--duration 9000h --set task.lidar.period=1us", "no room"),
        ("--duration 9000h --set gpusync.chunk=1B", "gpusync.chunk"),
    ],
)
def test_bad_input_leaves_no_folder(cli, start, arguments, message):
    assert message in cli.finish(start(*arguments.split()), 2).stderr
    assert not cli.out.exists()


def test_an_interruption_leaves_no_folder(cli, start):
    process = start("--duration", "5h")
    cli.wait_until(lambda: any(cli.out.glob(".*.part")))
    process.send_signal(signal.SIGINT)
    assert "interrupted" in cli.finish(process, 130).stderr
    assert not cli.out.exists()
