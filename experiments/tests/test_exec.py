# SPDX-License-Identifier: MIT
"""The commands around the shim. rtgpu/shim/tests has what it does with each call."""

import json
import os
import shlex
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from manual import text_of
from rtgpu_analysis.taskset import read_taskset
from rtgpu_cli.benches.exec import figures_of
from rtgpu_cli.shim.jobs import observe, own_period_ns, worst_cost
from rtgpu_cli.shim.launch import task_name

MIB, MS = 1 << 20, 1_000_000

# Arguments: the number of jobs, and what else each does.
CAMERA = """
import ctypes, sys, time
cuda = ctypes.CDLL("libcuda.so.1")
word = ctypes.c_size_t
for job in range(int(sys.argv[1])):
    if "marks" in sys.argv and ctypes.CDLL(None).rtgpu_shim_next_job():
        break
    if "prefetches" in sys.argv:
        cuda.cuMemPrefetchAsync()
    cuda.cuMemcpyHtoD_v2(word(0), word(0), word(5 << 20))
    for kernel in range(3):
        cuda.cuLaunchKernel(*[word(0)] * 11)
    cuda.cuMemcpyDtoH_v2(word(0), word(0), word(1 << 20))
    time.sleep(0.02)
print("done")
"""
PYTHON = [sys.executable, "-S"]


@pytest.fixture
def camera(cli, driver):
    cli.env["LD_LIBRARY_PATH"] = str(driver)
    (cli.folder / "camera.py").write_text(CAMERA)
    return [*PYTHON, "camera.py"]


def test_a_program_is_counted_and_what_is_not_arbitrated_is_reported(cli, camera):
    domain = f"exec-{cli.mark}"
    options = ["--domain", domain, "--period", "5ms", "--jobs", "sync", "--report", "counts"]
    done = cli("exec", *options, "--", *camera, 4, "prefetches")
    counts = json.loads((cli.folder / "counts").read_text())
    assert done.stdout == "done\n"
    assert [counts[key] for key in ("jobs", "kernels", "copies", "chunks")] == [4, 12, 8, 16]
    assert "first cuMemPrefetchAsync" in done.stderr
    assert "task camera: not arbitrated: calls of a kind that is not covered: 4" in done.stderr
    assert not Path(f"/dev/shm/rtgpu.{domain}").exists()


def test_the_manuals_marker_makes_jobs_and_does_nothing_without_the_shim(cli, camera):
    (cli.folder / "marked.py").write_text(
        "import ctypes, sys\nframes = []\n"
        "def process_frame():\n    frames.append(0)\n    len(frames) < 3 or sys.exit()\n"
        + text_of("exec/jobs.python")
    )
    subprocess.run([*PYTHON, "marked.py"], cwd=cli.folder, check=True, timeout=60)
    done = cli("exec", "--domain", f"exec-{cli.mark}", "--", *PYTHON, "marked.py")
    assert "jobs: 3" in done.stderr


def test_a_program_without_cuda_keeps_its_output_status_and_signals(cli):
    done = cli("exec", "--", "sh", "-c", 'echo "$1"; yes | head -1; exit 7', "", "a b;", status=7)
    assert (done.stdout, done.stderr) == ("a b;\ny\n", "")
    cli("exec", "--", "sh", "-c", "kill -TERM $$", status=-signal.SIGTERM)


def test_options_after_the_program_are_its_own_even_without_the_dashes(cli):
    words = ["--name", "run", "-q", "--force", "--help", "--", "x"]
    show = ["sh", "-c", 'echo "$@"', "sh", *words]
    assert cli("exec", *show).stdout.split() == words
    assert " ".join(words) in cli("profile", *show, status=3).stderr


@pytest.mark.parametrize(
    ("program", "name"),
    [
        ("/usr/bin/python3.11 -u jobs/train.py -m x", "train"),
        ("python -W ignore -X faulthandler train.py", "train"),
        ("python -m models.train", "models.train"),
        ("python -u -c print(1)", "python"),
        ("./detect model.py", "detect"),
    ],
)
def test_a_task_is_named_after_its_script(program, name):
    assert task_name(program.split(), None) == name


def test_the_program_sees_one_card_and_the_drivers_own_defaults(cli):
    cli.env["CUDA_VISIBLE_DEVICES"] = "3,5"
    cli.env.pop("CUDA_MODULE_LOADING", None)
    show = "echo $CUDA_VISIBLE_DEVICES $CUDA_MODULE_LOADING"
    assert cli("exec", "--gpu", "1", "--", "sh", "-c", show).stdout == "5 LAZY\n"


def test_a_program_that_cannot_join_does_not_run_unarbitrated(cli, camera):
    done = cli("exec", "--domain", f"exec-{cli.mark}", "--gpu", "1", "--", *camera, 1, status=3)
    Path(f"/dev/shm/rtgpu.exec-{cli.mark}").unlink(missing_ok=True)
    assert "pinned to GPU 1" in done.stderr
    assert not done.stdout


@pytest.mark.parametrize(
    ("arguments", "status", "message"),
    [
        (["exec", "--period", "33", "--", "true"], 2, "has no unit; write 33s or 33ms"),
        (["exec", "--period", "1s", "--best-effort", "--", "true"], 2, "without --period"),
        (["exec", "--deadline", "1s", "--", "true"], 2, "add --period"),
        (["exec", "--domain", "../x", "--", "true"], 2, "letters, digits"),
        (["exec", "--report", "no/file", "--", "true"], 2, "No such file"),
        (["exec", "--", "no-such-app"], 2, "there is no program"),
        (["profile", "-o", os.devnull, "--", "true"], 2, "add --force"),
        (["profile", "--", "true"], 3, "no work on a GPU"),
        (["profile", "--", "false"], 3, "exited with status 1"),
    ],
)
def test_bad_input_gets_one_message(cli, arguments, status, message):
    assert message in cli(*arguments, status=status).stderr


def test_a_profile_is_a_task_that_runs(cli, camera):
    program = [*camera, "100000", "marks"]
    table = cli("profile", "--duration", "500ms", "--period", "50ms", "--", *program).stdout
    (cli.folder / "set.toml").write_text(table)
    [task] = read_taskset(cli.folder / "set.toml").tasks
    assert (task.name, task.shim, task.period_ns) == ("camera", True, 50 * MS)
    assert task.command == tuple(program)
    assert "deadline" not in table  # or it would stay behind when the period is changed
    assert (task.cost.input_bytes, task.cost.output_bytes) == (5 * MIB, MIB)
    assert task.cost.kernels_ns

    endless = json.dumps([*camera, "100000", "prefetches"])
    others = f"""
        [[task]]
        name = "unaware"
        period = "20ms"
        command = {endless}
        shim = true
        [[task]]
        name = "native"
        period = "10ms"
        kernels = ["1ms"]
    """
    done = cli.run(table + others, duration="500ms")
    assert all(task["jobs"] for task in cli.tasks().values())
    assert cli.tasks()["camera"]["released"] == 10
    assert "task 'unaware': not arbitrated" in done.stderr
    assert "had to be ended" not in done.stderr
    assert "done" in (cli.out / "logs/camera.log").read_text()


def test_a_profile_ends_what_a_script_has_started(cli, camera):
    cli.script("start.sh", f"{shlex.join(camera)} 100000; echo never")
    cli("profile", "--duration", "100ms", "--", "./start.sh", stderr=subprocess.DEVNULL)
    cli.wait_until(lambda: not cli.processes())


def test_among_several_gpus_a_shim_needs_its_own(cli):
    text = (
        '[platform]\ngpus = 2\n[[task]]\nname = "a"\nperiod = "1s"\ncommand = ["true"]\nshim = true'
    )
    assert "pin it with gpu" in cli.run(text, status=2).stderr


def stretches(period_ns, cpu_ns):
    """Twenty jobs, each an upload and then kernels. The first is slow, and the tenth the worst."""
    for job in range(20):
        start_ns, execute_ns = job * period_ns, {0: 3 * MS, 10: 1_200_000}.get(job, MS)
        idle = {"pid": 1, "execute_ns": 0, "longest_ns": 0, "input_bytes": 0, "output_bytes": 0}
        upload = {"start_ns": start_ns, "end_ns": start_ns + 100_000, "input_bytes": MIB}
        kernels = {"start_ns": start_ns + 200_000, "end_ns": start_ns + 200_000 + execute_ns}
        kernels |= {"execute_ns": execute_ns, "longest_ns": 300_000, "cpu_ns": 50_000}
        yield from (f"{json.dumps(idle | own)}\n" for own in (upload | {"cpu_ns": cpu_ns}, kernels))


def test_jobs_and_the_period_are_found_from_the_gaps():
    observed = observe([*stretches(33_340_000, 2 * MS), '{"start_ns": 1'])
    cost = worst_cost(observed.jobs, 500_000)
    assert own_period_ns(observed) == 33_300_000
    assert (cost.cpu_ns, cost.input_bytes) == (2_050_000, MIB)
    assert cost.kernels_ns == (500_000, 500_000, 200_000)


def test_a_program_that_never_sleeps_has_no_period():
    assert own_period_ns(observe(stretches(5 * MS, 5 * MS))) is None


def test_the_benchmarks_figures_are_ratios_to_the_plain_driver():
    turns = {"eager_driver_ns": [100, 200, 300], "eager_alone_ns": [102, 500, 297]}
    raw = {side: [t for turn in each for t in [turn] * 6 + [9000]] for side, each in turns.items()}
    raw |= {"graph_alone_ns": [*range(1, 101)], "graph_driver_ns": [495], "graph_shim_ns": [198]}
    figures = figures_of(raw | {"step_driver_ns": [30, 50], "step_shim_ns": [50]})
    keys = ("alone_overhead", "p99_vs_alone", "driver_p99_vs_alone", "batch_share")
    assert [figures[key] for key in keys] == pytest.approx([1.02, 2, 5, 0.8])
