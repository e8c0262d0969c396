# SPDX-License-Identifier: MIT
"""Failing tasks and signals. The fixture checks that no process or shared memory is left."""

import os
import signal

import pytest

STEADY = '[[task]]\nname = "steady"\nperiod = "20ms"\nkernels = ["1ms"]\n'
ODD = STEADY + '[[task]]\nname = "odd"\nperiod = "20ms"\ncommand = ["./odd"]\n'


def released(process):
    assert process.stdout.readline().startswith("Running")
    return process


@pytest.mark.parametrize("status", [0, 7])
def test_a_task_that_exits_before_the_release_fails_the_run_with_its_last_words(cli, status):
    cli.script("odd", f"seq 1000; printf 'no camera\\033[2J' >&2; exit {status}")
    message = cli.run(ODD, status=3).stderr
    assert f"task 'odd' exited with status {status} before the release" in message
    assert message.endswith("1000\n    no camera\\x1b[2J\n")
    assert not cli.out.exists()


def test_a_thread_that_fails_before_the_release_is_named(cli):
    text = ODD.replace('"./odd"', '"gpuspin", "--no-such-option"')
    assert "odd: " in cli.run(text, "--threads", status=3).stderr


def test_a_task_that_never_gets_ready_is_named_and_ended_with_its_children(cli):
    cli.script("odd", "trap '' TERM; sleep 600 & wait")
    message = cli.run(ODD.removeprefix(STEADY), "--ready-timeout", "300ms", status=3).stderr
    assert "task 'odd' did not get ready" in message


def test_a_file_that_is_no_program_fails_the_run(cli):
    cli.script("odd", "")
    (cli.folder / "odd").write_text("true\n")
    assert "#! line" in cli.run(ODD, status=3).stderr


def test_a_task_that_is_killed_fails_the_run_while_the_others_go_on(cli):
    cli.script("odd", 'exec "$GPUSPIN" --kernels-ns 15000000')
    runner = released(cli.start_run(ODD, duration="3s"))
    os.kill(*cli.processes("LGPU_TASK=odd"), signal.SIGKILL)
    assert "task 'odd' was killed by signal 9" in cli.finish(runner, 3).stderr
    tasks = cli.tasks()
    assert tasks["steady"]["released"] == 150
    assert tasks["steady"]["jobs"] > tasks["odd"]["jobs"]


def test_a_task_may_end_early_with_status_zero(cli):
    cli.script("odd", "trap 'kill $!; exit 0' USR1; LEAF=1 \"$GPUSPIN\" & wait")
    runner = released(cli.start_run(ODD, duration="2s"))
    (shell,) = set(cli.processes("LGPU_TASK=odd")) - set(cli.processes("LEAF=1"))
    os.kill(shell, signal.SIGUSR1)
    cli.finish(runner, 0)
    assert cli.tasks()["steady"]["released"] == 100


def test_a_task_that_outstays_the_run_is_ended_with_a_warning(cli):
    cli.script("odd", "trap '' TERM; \"$GPUSPIN\"; sleep 600")
    assert "task 'odd' did not exit after the run" in cli.run(ODD).stderr
    assert cli.tasks()["odd"]["jobs"]


@pytest.mark.parametrize(
    ("number", "mode"), [(signal.SIGINT, []), (signal.SIGTERM, ["--threads"]), (signal.SIGHUP, [])]
)
def test_a_signal_keeps_the_results_so_far(cli, number, mode):
    runner = released(cli.start_run(STEADY, *mode, duration="1h"))
    size = (cli.out / "trace.bin").stat().st_size
    cli.wait_until(lambda: (cli.out / "trace.bin").stat().st_size > size + 4096)
    runner.send_signal(number)
    assert "interrupted" in cli.finish(runner, 128 + number).stderr
    assert cli.tasks()["steady"]["jobs"] == len(cli.jobs()) > 0
    assert cli.summary()["trace_complete"]


def test_signal_after_signal_still_keeps_the_results(cli):
    cli.script("odd", "trap '' TERM; \"$GPUSPIN\"; sleep 600")
    runner = released(cli.start_run(ODD, duration="1h"))

    def pester():
        runner.send_signal(signal.SIGINT)
        return runner.poll() is not None

    cli.wait_until(pester)
    assert "Traceback" not in runner.communicate()[1]
    assert [*cli.tasks()] == ["steady", "odd"]
    assert (cli.out / "report.html").exists()


def test_a_signal_during_start_up_leaves_nothing(cli):
    cli.script("odd", "exec sleep 600")
    runner = cli.start_run(ODD)
    cli.wait_until(lambda: cli.processes("LGPU_TASK=odd"))
    runner.send_signal(signal.SIGINT)
    assert "before the tasks were released" in cli.finish(runner, 130).stderr
    assert not cli.out.exists()


def test_a_killed_runner_takes_its_tasks_along_and_its_trace_can_be_reported(cli):
    runner = released(cli.start_run(STEADY, duration="1h"))
    size = (cli.out / "trace.bin").stat().st_size
    cli.wait_until(lambda: (cli.out / "trace.bin").stat().st_size > size + 4096)
    runner.kill()
    cli.finish(runner, -signal.SIGKILL)
    cli.wait_until(lambda: not cli.processes())
    cli("report", "out")
    assert cli.tasks()["steady"]["jobs"]
    cli("run", "set.toml", "-o", "again", "--duration", "50ms")
    assert cli.domains() == []
