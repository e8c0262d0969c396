# SPDX-License-Identifier: MIT
import ctypes
import os
import pty
import resource
from pathlib import Path

import pytest

import rtgpu
from rtgpu_analysis.taskset import read_taskset

ROOT = Path(__file__).parents[2]
SET = """
[[task]]
name = "camera"
period = "30ms"
cpu = "200us"
input = "256KiB"
kernels = ["500us"]
output = "4KiB"

[[task]]
name = "mapper"
count = 2
period = "100ms"
phase = "5ms"
deadline = "90ms"
input = "5MiB"
kernels = ["1ms", "1ms"]
state = "64KiB"
"""
RELEASED = {"camera": 10, "mapper-0": 3, "mapper-1": 3}
ONE = '[[task]]\nname = "a"\nperiod = "100ms"\n'


def assert_complete_results(cli, device):
    summary, jobs = cli.summary(), cli.jobs()
    assert (summary["backend"], summary["device"]) == ("posix", device)
    assert (summary["duration_ns"], summary["trace_records_lost"]) == (300 * 10**6, 0)
    assert [(task["name"], task["released"]) for task in summary["tasks"]] == [*RELEASED.items()]
    assert all(task["jobs"] for task in summary["tasks"])
    assert len(jobs) == sum(task["jobs"] for task in summary["tasks"])
    for job in jobs:
        number, release, deadline = (int(job[key]) for key in ("job", "release_ns", "deadline_ns"))
        phase, period, relative = (0, 30, 30) if job["task"] == "camera" else (5, 100, 90)
        assert (release, deadline - release) == (
            (phase + number * period) * 10**6,
            relative * 10**6,
        )
        assert int(job["finish_ns"]) - release == int(job["response_ns"]) > 0


@pytest.mark.parametrize("mode", [[], ["--threads"]], ids=["processes", "threads"])
def test_a_run_releases_its_tasks_together_and_writes_the_results(cli, mode):
    done = cli.run(SET, *mode)
    assert_complete_results(cli, "emulated")
    for name in ("report.html", "trace.bin", "taskset.toml", "overheads.csv"):
        assert (cli.out / name).stat().st_size
    logs = {log.stem for log in (cli.out / "logs").iterdir()}
    assert logs == ({"threads"} if mode else set(RELEASED))
    for text in ("emulated", *RELEASED, "out/report.html"):
        assert text in done.stdout


@pytest.mark.gpu
@pytest.mark.parametrize(
    "mode",
    [[], ["--threads"], ["--threads", "--set", "platform.partitions=2"]],
    ids=["processes", "threads", "partitions"],
)
def test_the_same_set_runs_on_a_real_card(cli, mode):
    cards = rtgpu.probe_host().cards
    if not cards or (mode[1:] and cards[0].max_partitions < 2):
        pytest.skip("needs a CUDA card" + (" with partitions" if mode[1:] else ""))
    cli.run(SET, "--device", "cuda", *mode)
    assert_complete_results(cli, "cuda")
    assert cards[0].name in cli.summary()["hardware"]
    assert cli.summary()["gpus"] == (2 if mode[1:] else 1)


@pytest.mark.parametrize(
    "path",
    [*ROOT.glob("experiments/tasksets/*.toml"), ROOT.parent / "shared/tasksets/minimal.toml"],
    ids=lambda path: path.stem,
)
def test_the_examples_run(cli, path):
    if not path.exists():
        pytest.skip("not in this checkout")
    cli("run", path, "-o", "out", "--duration", "300ms", "--set", "platform.cpus=")
    assert [*cli.tasks()] == [task.name for task in read_taskset(path).tasks]
    assert all(task["jobs"] for task in cli.tasks().values())


@pytest.mark.parametrize("mode", [[], ["--threads"]], ids=["processes", "threads"])
def test_a_graphs_jobs_follow_their_inputs_and_copy_what_the_analysis_charges(cli, mode):
    changes = ["platform.cpus=", "platform.gpus=2", "ptask.vision/right.gpu=1"]
    text = (ROOT / "experiments/tasksets/graph.toml").read_text()
    cli.run(text, *mode, *(f"--set={change}" for change in changes), duration="700ms")
    jobs = {(job["task"], int(job["job"])): job for job in cli.jobs()}
    taskset = read_taskset(cli.out / "taskset.toml")
    (graph,), (seen,) = taskset.graphs, cli.summary()["graphs"]
    assert [*cli.tasks()] == [task.name for task in taskset.tasks]
    assert seen["frames"] == cli.tasks()["vision/decide"]["jobs"] > 0
    assert [ptask["gpus"] for ptask in seen["ptasks"]] == [[0], [1], [0], []]
    for frame in range(seen["frames"]):
        for ptask, task in zip(graph.ptasks, taskset.tasks[1:], strict=True):
            job, cost = jobs[task.name, frame], task.cost
            assert int(job["deadline_ns"]) - int(job["release_ns"]) == task.deadline_ns
            copied = [int(job[f"{part}_ns"]) > 0 for part in ("copy_in", "migration", "copy_out")]
            assert copied == [*map(bool, (cost.input_bytes, cost.fetches, cost.output_bytes))]
            for name in ptask.after:
                before = jobs[f"vision/{name}", frame]
                assert int(job["release_ns"]) > int(before["start_ns"]) + int(before["execute_ns"])


def test_a_best_effort_graphs_workers_run_whether_or_not_they_are_declared(cli):
    graph = "--ptask=a --input-bytes=64 --kernel-ns=1000000 --ptask=b --after=a --kernel-ns=1000000"
    cli.run(
        f"""
        [[task]]
        name = "ptask/execute-0"
        best_effort = true
        command = {["graphspin", *graph.split()]}
        [[task]]
        name = "ptask/out-0"
        best_effort = true
        started_by = "ptask/execute-0"
        """,
        duration="700ms",
    )
    assert [*cli.tasks()] == ["ptask/execute-0", "ptask/out-0", "ptask/in-0"]
    (seen,) = cli.summary()["graphs"]
    first, second = (ptask["invocations"] for ptask in seen["ptasks"])
    assert 0 < second <= first <= second + 2


def test_the_resolved_set_records_every_choice_and_resolves_to_itself(cli):
    cli.run(SET, "--set", "gpusync.arbitration=driver", "--set", "platform.gpus=2", "--label", "x")
    resolved = read_taskset(cli.out / "taskset.toml")
    assert (cli.summary()["label"], cli.summary()["arbitration"]) == ("x", "driver")
    assert set(resolved.platform.cpus) == os.sched_getaffinity(0)
    assert (resolved.gpusync.tokens_per_gpu, resolved.gpusync.spin_ns) == (3, "off")
    assert [task.cluster for task in resolved.tasks] == [0, 0, 0]
    cli("run", "out/taskset.toml", "-o", "again", "--duration", "100ms")
    assert read_taskset(cli.folder / "again/taskset.toml") == resolved


def test_tasks_go_to_the_cluster_with_the_card_and_cpu_tasks_to_the_other(cli):
    if len(os.sched_getaffinity(0)) < 2:
        pytest.skip("needs two CPUs")
    cli.run(f'[platform]\ncpus = 2\ncluster_size = 1\n{SET}{ONE}cpu = "1ms"')
    *gpu_tasks, cpu_task = read_taskset(cli.out / "taskset.toml").tasks
    assert {task.cluster for task in gpu_tasks} == {1 - cpu_task.cluster}
    assert cli.tasks()["a"]["jobs"]


def test_a_pinned_task_uses_only_its_gpu(cli):
    cli.run(f'[platform]\ngpus = 3\n{ONE}kernels = ["1ms"]\ngpu = 2')
    assert {job["gpu"] for job in cli.jobs()} == {"2"}


def test_warm_up_and_budget_reach_the_results(cli):
    cli.run(ONE + 'cpu = "3ms"\nbudget = "1ms"', "--warmup", "150ms")
    task = cli.tasks()["a"]
    assert (task["released"], task["jobs"], task["budget_overruns"]) == (1, 1, 1)


def test_a_command_gets_its_arguments_unsplit_with_its_environment_and_folder(cli):
    cli.script("sets/app", 'printf "%s\\n" "$@" "$LEVEL" "$LGPU_TASK" "$PWD"; exec "$GPUSPIN"')
    (cli.folder / "sets/data").mkdir()
    (cli.folder / "sets/set.toml").write_text(
        ONE + 'command = ["./app", "two words", "$HOME;*"]\ncwd = "data"\nenv = { LEVEL = "2" }'
    )
    cli("run", "sets/set.toml", "-o", "out", "--duration", "100ms")
    printed = (cli.out / "logs/a.log").read_text().splitlines()
    assert printed[:5] == ["two words", "$HOME;*", "2", "a", str(cli.folder / "sets/data")]


def test_a_command_beside_rtgpu_wins_over_one_on_the_path(cli):
    cli.script("bin/gpuspin", "exit 9")
    cli.env["PATH"] = f"{cli.folder}/bin:{cli.env['PATH']}"
    cli.run(ONE + 'command = ["gpuspin", "--kernels-ns", 1000]')
    assert cli.tasks()["a"]["jobs"]


def test_names_stay_text_in_the_terminal_and_in_file_names(cli):
    names = ["../../up", ".._.._up", "[bold]x[/red] :smile:", "-\u202eb"]
    done = cli.run("".join(ONE.replace('"a"', f'"{name}"') for name in names))
    assert [*cli.tasks()] == names
    assert len([*(cli.out / "logs").iterdir()]) == len(names)
    assert {entry.name for entry in cli.folder.iterdir()} == {"set.toml", "out"}
    assert names[2] in done.stdout
    assert "\u202e" not in done.stdout


def test_a_name_outside_ascii_works_in_an_ascii_locale(cli):
    cli.env |= {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}
    cli.run(ONE.replace('"a"', '"caméra"'))
    assert cli.tasks()["caméra"]["jobs"]


def test_a_terminal_gets_a_progress_bar(cli):
    screen, terminal = pty.openpty()
    cli.env["TERM"] = "xterm"
    process = cli.start_run(ONE, stderr=terminal)
    os.close(terminal)
    cli.finish(process, 0)
    with os.fdopen(screen, "rb", buffering=0) as shown:
        text = b"".join(iter(lambda: read_or_nothing(shown), b""))
    assert b"Running" in text
    assert b" late" in text


def read_or_nothing(screen):
    try:
        return screen.read(4096)
    except OSError:
        return b""


def without_sched_fifo():
    resource.setrlimit(resource.RLIMIT_RTPRIO, (0, 0))
    pr_capbset_drop, cap_sys_nice = 24, 23
    ctypes.CDLL(None).prctl(pr_capbset_drop, cap_sys_nice, 0, 0, 0)


def test_without_sched_fifo_a_run_says_so_once_and_a_strict_one_refuses(cli):
    assert "--strict" in cli.run(SET, "--strict", status=3, preexec_fn=without_sched_fifo).stderr
    assert not cli.out.exists()
    done = cli.run(SET, preexec_fn=without_sched_fifo)
    assert (done.stdout + done.stderr).count("CPU priorities are not enforced") == 1
    assert cli.summary()["cpu_priorities_enforced"] is False


@pytest.mark.parametrize(
    ("text", "arguments", "status", "message"),
    [
        (ONE + "cpu = 5", [], 2, "set.toml:4: task 'a', cpu: 5 has no unit"),
        (ONE, ["--duration", "5"], 2, "write 5s"),
        (ONE, ["--duration", "0s"], 2, "more than zero"),
        (ONE, ["--warmup", "1s"], 2, "leaves nothing"),
        (ONE.replace("ms", "ns"), [], 2, "at least 10us"),
        (ONE + 'command = ["true"]\nshim = true', ["--threads"], 2, "process of its own"),
        (ONE + 'command = ["no-such-app"]', [], 2, "neither beside rtgpu nor on PATH"),
        (ONE + 'command = ["./set.toml"]', [], 2, "chmod +x"),
        (ONE + 'cwd = "nowhere"', [], 2, "is not a folder"),
        (ONE + 'command = ["true"]', ["--threads"], 2, "can run as threads"),
        (
            ONE + 'count = 2\nenv = { X = "1" }',
            ["--threads", "--set", "task.a-1.env={X=2}"],
            2,
            "share one environment",
        ),
        (ONE, ["--device", "cuda", "--set", "platform.partitions=2"], 2, "add --threads"),
        (ONE, ["--device", "cuda", "--set", "gpusync.overtake=true"], 2, "add --threads"),
        (ONE, ["--set", "platform.cpus=[8191]"], 2, "platform.cpus: CPU 8191"),
        (ONE, ["--backend", "litmus"], 3, "litmus"),
    ],
    ids=lambda value: value[-20:] if isinstance(value, str) else "",
)
def test_a_refused_run_gives_one_line_and_writes_nothing(cli, text, arguments, status, message):
    done = cli.run(text, *arguments, status=status)
    assert message in done.stderr
    assert (done.stdout, done.stderr.count("\n")) == ("", 1)
    assert not cli.out.exists()
