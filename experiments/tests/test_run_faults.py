# SPDX-License-Identifier: MIT
"""Failing tasks and signals. The fixture checks that no process or shared memory is left."""

import os
import re
import signal
import sys

import pytest

from rtgpu.snapshot import Watch
from rtgpu_cli.top.picture import picture_of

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


def test_a_ptask_that_never_gets_ready_may_have_another_name_in_its_program(cli):
    text = '[[graph]]\nname = "g"\nperiod = "1s"\ncommand = ["sleep", "600"]\n'
    text += '[[graph.ptask]]\nname = "a"\n'
    message = cli.run(text, "--ready-timeout", "300ms", status=3).stderr
    assert "must start it under exactly that name" in message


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


def test_a_task_that_outstays_the_run_is_ended_and_fails_it(cli):
    stuck = "import rtgpu, time; task = rtgpu.Task(); task.wait(); time.sleep(600)"
    cli.script("odd", f"exec {sys.executable} -c '{stuck}'")
    assert "task 'odd' did not exit after the run" in cli.run(ODD, status=3, duration="2s").stderr
    assert cli.tasks()["steady"]["jobs"]
    assert cli.summary()["incidents"]["hung"] == ["odd"]


def test_a_task_that_is_slow_to_exit_after_its_last_job_is_ended_with_a_warning(cli):
    cli.script("odd", "trap '' TERM; \"$GPUSPIN\"; setsid sleep 600 & sleep 600")
    assert "task 'odd' did not exit after the run" in cli.run(ODD).stderr
    assert cli.tasks()["odd"]["jobs"]
    assert cli.summary()["incidents"]["hung"] == []


def test_a_holder_whose_kernel_never_ends_is_named_and_ended_and_its_waiter_finishes(cli):
    endless = '[[task]]\nname = "endless"\nperiod = "20ms"\nkernels = ["1h"]\n'
    runner = released(cli.start_run(endless + STEADY, duration="2s"))
    (domain,) = (file.name.removeprefix("rtgpu.") for file in cli.domains())
    with Watch(domain) as watch:
        cli.wait_until(lambda: picture_of(watch.info, watch.snapshot()).alerts)
        cli.wait_until(lambda: watch.snapshot().tasks[1].held_ns > 10**9)
        assert [alert.task for alert in picture_of(watch.info, watch.snapshot()).alerts] == [0]
    done = cli.finish(runner, 3)
    assert "task 'endless' did not exit" in done.stderr
    assert "steady" not in done.stderr
    for shown in (done.stdout, (cli.out / "report.html").read_text()):
        assert "endless held a token of GPU 0 and execute for" in shown
    incidents = cli.summary()["incidents"]
    assert [stall["task"] for stall in incidents["stalls"]] == incidents["hung"] == ["endless"]
    assert cli.tasks()["steady"]["response_max_ns"] > 10**9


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


def test_a_killed_runner_takes_its_threads_along_and_its_results_name_a_stopped_holder(cli):
    holder = '[[task]]\nname = "holder"\nperiod = "1h"\nphase = "500ms"\nkernels = ["1h"]\n'
    runner = released(cli.start_run(STEADY + holder, "--threads", duration="1h"))
    (domain,) = (file.name.removeprefix("rtgpu.") for file in cli.domains())
    with Watch(domain) as watch:
        cli.wait_until(lambda: watch.snapshot().tasks[1].owns)
    os.kill(*cli.processes(f"LGPU_DOMAIN={domain}"), signal.SIGSTOP)
    cli.wait_until(lambda: '"holder"' in (cli.out / "run.json").read_text())
    runner.kill()
    cli.finish(runner, -signal.SIGKILL)
    cli.wait_until(lambda: not cli.processes())

    done = cli("report", "out")
    assert "never completed" in done.stderr
    for shown in (done.stdout, (cli.out / "report.html").read_text()):
        assert re.search("holder was stopped .*, while it held a token of GPU 0 and execute", shown)
    assert cli.tasks()["steady"]["jobs"]
    cli("run", "set.toml", "-o", "again", "--duration", "50ms")
    assert cli.domains() == []


def test_a_killed_runner_leaves_no_descendant_however_it_hides(cli):
    """The spinner is real-time where that is allowed, and gives up by itself after 10 s."""
    (cli.folder / "spin.py").write_text(
        "import contextlib, os, signal, time\n"
        "signal.signal(signal.SIGTERM, signal.SIG_IGN)\n"
        "while not os.path.exists('released'): time.sleep(0.02)\n"
        "open('spinning', 'w').close()\n"
        "with contextlib.suppress(OSError):\n"
        "    os.sched_setscheduler(0, os.SCHED_FIFO, os.sched_param(1))\n"
        "while time.process_time() < 10: pass\n"
        "open('gave-up', 'w').close()\n"
    )
    cli.script(
        "odd",
        f"trap '' TERM; (env -i RTGPU_TEST_MARK={cli.mark} setsid {sys.executable} spin.py &)\n"
        'sleep 600 & "$GPUSPIN"',
    )
    runner = released(cli.start_run(ODD, duration="1h", process_group=0))
    (cli.folder / "released").touch()
    cli.wait_until((cli.folder / "spinning").exists)
    os.killpg(runner.pid, signal.SIGKILL)
    cli.finish(runner, -signal.SIGKILL)
    cli.wait_until(lambda: not cli.processes())
    assert not (cli.folder / "gave-up").exists()
    for domain in cli.domains():
        domain.unlink(missing_ok=True)
