# SPDX-License-Identifier: MIT
"""The manual's shell and TOML examples, each run briefly in a folder that has what it reads."""

import multiprocessing
import os
import re
import shlex
import shutil
import subprocess
import sys
from importlib import import_module
from pathlib import Path
from unittest import mock

import pytest
from typer.main import get_command

from manual import ROOT, examples, text_of
from rtgpu import paths
from rtgpu_analysis.report import comparison_page, run_page
from rtgpu_cli import footage, main
from rtgpu_cli.app import make_app

FIRST = "experiments/tasksets/first.toml"
A_TASK = '[[task]]\nname = "task"\nperiod = "50ms"\nkernels = ["1ms"]\n'
CUDA_PROGRAM = """
import ctypes, time
for job in range(8):
    ctypes.CDLL("libcuda.so.1").cuLaunchKernel(*[ctypes.c_size_t(0)] * 11)
    time.sleep(0.02)
"""

# Options that are added, to keep each short.
BRIEFLY = {
    "run": "--duration 300ms",
    "simulate": "--duration 300ms",
    "sweep": "--samples 1 --jobs 1",
    "klt-tracker": "--frames 3",
    "plasma-control": "--cycles 20",
}

# An example that names one of these finds it made.
INPUTS = {
    r"analyze set\.toml --(bounds|overheads)|simulate set\.toml": "rtgpu init",
    "report results/first": f"rtgpu simulate {FIRST} --set platform.cpus=2 -o results/first",
    "results/gpusync -o": "rtgpu init\nrtgpu simulate set.toml -o results/driver\n"
    "rtgpu simulate set.toml -o results/gpusync",
    r'catusb demo|"demo"': "gesture generate demo --size 112x84 --fps 10 --frames 40 --seed 4",
    r'tracker frames|"frames"': 'mkdir frames && cp "$CLIP"/image000[0-2].pgm frames',
    r"clip\.mp4": 'ffmpeg -v error -i "$CLIP"/image%04d.pgm -frames:v 3 clip.mp4',
    r"gyro\.csv": r"printf 'time,wx,wy,wz\n0,0,0,0\n0.1,0,0,0\n' >gyro.csv",
    "my-graphs": "chmod +x my-graphs",
}
GRAPHS = """#!/usr/bin/env python
import time
from rtgpu import ptask
one = ptask.array(1, "uint8")
with ptask.Graph() as graph:
    left = graph.gpu_task("left", {"to": ptask.Output(one)}, emulated=lambda _: time.sleep(0.001))
    ports = {"from": ptask.Input(one), "to": ptask.Output(one)}
    right = graph.cpu_task("right", ports, lambda *_: None)
    graph.connect(left["to"], right["from"])
    results = graph.output(right["to"])
    graph.run()
    for block in results:
        pass
"""

JOBS = r'"jobs": [1-9]'
TRACKS = r"(?m)^2,\d+,"

# What a file then holds. "output" is all that was printed.
EFFECTS = {
    "README/rtgpu-2.sh": {
        "results/run/summary.json": JOBS,
        "results/run/comparison.html": "page",
        "output": "is schedulable",
        "set.toml": r"\[\[task",
    },
    "analysis/analysis.sh": {"output": "is schedulable"},
    "analysis/overheads-from-a-run.sh": {"output": r"from results/measured \(max\)"},
    "analysis/tuning.sh": {"tuned.toml": r"\[\[task"},
    "budgets/trying-it.sh": {
        "results/postponed/taskset.toml": 'on_overrun = "postpone"',
        "results/reported/summary.json": JOBS,
    },
    "commands/rtgpu-init.sh": {"robot.toml": r"\[\[task"},
    "commands/rtgpu-run.sh": {"results/first/summary.json": JOBS},
    "commands/rtgpu-report.sh": {"comparison.html": "page"},
    "commands/shell-completion.sh": {"rtgpu.bash": "complete .* rtgpu"},
    "exec/unmodified-programs.sh": {"output": "(?s)(?=.*train: jobs).*detect: jobs.*kernels: 8"},
    "exec/rtgpu-profile.sh": {"set.toml": 'name = "detect"'},
    "fair-share/fair-shares.sh": {"results/nice/summary.json": JOBS},
    "gesture/gesture.sh": {"output": re.escape(text_of("gesture/gesture.text"))},
    "gesture/stages.sh": {"output": "(?s)^frame.*enter.*frame,time_s(?!.*enter)"},
    "import/importing-task-sets.sh": {"set.toml": '"camera', "output": "is schedulable"},
    "klt-tracker/klt-tracker.sh": {"tracks.csv": TRACKS, "tracks.png": "PNG"},
    "klt-tracker/gyro.sh": {"tracks.csv": TRACKS},
    "library/a-task.sh": {"output": "camera ran 20 jobs"},
    "plasma-control/plasma-control.sh": {"shots.csv": ",280,19,", "shots.svg": "<svg"},
    "ptask/a-graph.sh": {"output": "the corner is 4096"},
    "ptask-real-time/periodic-graphs.sh": {
        "output": re.escape(text_of("ptask-real-time/periodic-graphs.text").splitlines()[-1]),
        "results/graph/summary.json": "vision/decide",
    },
    "simulator/the-simulator.sh": {"results/simulated/summary.json": JOBS},
    "simulator/the-simulator-2.sh": {"results/driver/comparison.html": "page"},
    "sweeps/schedulability-studies.sh": {"results/bounds/curves.csv": "as printed"},
    "tuning/an-example.sh": {"results/try/taskset.toml": 'chunk = "256KiB"'},
}

# Of these only the rtgpu commands' options and make's targets are checked here.
NOT_RUN_HERE = {
    "scripts/tests runs it": """install/with-pip install/as-a-wheel
        install/building-a-task-against-it""",
    "it is a file to import": "import/rtspin",
    "it builds the project, or runs its tests": """README/rtgpu developing/tests
        developing/on-a-gpu-host install/without-python reliability/death reliability/fuzzing""",
    "it needs a LITMUS^RT kernel": """kernel/the-patched-kernel kernel/tests
        kernel/the-trace-checker
        kernel/installing-beside-nvidia-s-driver kernel/installing-beside-nvidia-s-driver-2
        kernel-gpusync/using-the-litmus-backend kernel-interface/trace-devices
        litmus-traces/reports-of-litmus-rt-traces litmus-traces/overhead-traces""",
    "it measures for long": """commands/rtgpu-calibrate simulator/calibration reliability/scale
        experiments/experiments-on-transfers paper/the-gpusync-paper-s-evaluation
        ptask-benchmarks/ptask-s-benchmarks""",
    "it needs a terminal, or other hosts": "cryptfs/cryptfs sweeps/on-a-cluster",
}


def lines_of(script):
    lines = (shlex.split(line, comments=True) for line in script.replace("\\\n", "").splitlines())
    return [words for words in lines if words and words[0] != "source"]


def rtgpu_without_pictures(words):
    """In a child of this process, as imports and drawing would take most of the time."""
    output = os.open("output", os.O_WRONLY | os.O_APPEND)
    os.dup2(output, 1)
    os.dup2(output, 2)
    sys.stdout, sys.stderr = sys.__stdout__, sys.__stderr__
    sys.argv = [*words, *BRIEFLY.get(words[1], "").split()]
    mock.patch.object(run_page, "run_page", return_value="page").start()
    mock.patch.object(comparison_page, "comparison_page", return_value="page").start()
    main.main()


def run(script):
    lines, output = lines_of(script), Path("output")
    if all(words[0] == "rtgpu" and words[1] not in ("exec", "profile") for words in lines):
        for module in ("analyze.command", "run.command", "simulate"):
            import_module(f"rtgpu_cli.{module}")  # once, and not in each child
        fork = multiprocessing.get_context("fork")
        for words in lines:
            process = fork.Process(target=rtgpu_without_pictures, args=[words])
            process.start()
            process.join(120)
            process.kill()
            # A busy host's overheads leave no set schedulable.
            assert process.exitcode in {0, int("--overheads" in words)}, output.read_text()
        return
    brief = [f'{name}() {{ command {name} "$@" {options}; }}' for name, options in BRIEFLY.items()]
    command = ["bash", "-eo", "pipefail", "-c", "\n".join([*brief, script, "wait"])]
    with output.open("a") as file:
        status = subprocess.run(command, stdout=file, stderr=file, check=False).returncode
    assert status == 0, output.read_text()


@pytest.fixture
def prepare(cli, own_domain, driver, monkeypatch):
    """Makes the present folder look like a checkout, with the files that an example reads."""
    monkeypatch.chdir(cli.folder)
    variables = {"HOME": cli.folder, "LD_LIBRARY_PATH": driver}
    for name, value in (cli.env | variables).items():
        monkeypatch.setenv(name, str(value))
    monkeypatch.setenv("PATH", f"{paths.prefix()}/bin:{Path(sys.executable).parent}", prepend=":")
    Path("experiments").symlink_to(ROOT / "experiments")
    Path(".venv").symlink_to(paths.prefix())
    files = {"train.py": CUDA_PROGRAM, "detect.py": CUDA_PROGRAM, "my-graphs": GRAPHS}
    for name, text in (files | {"tasks.csv": text_of("import/csv.csv"), "output": ""}).items():
        Path(name).write_text(text)

    def prepare(text):
        if "klt-tracker" in text:
            if not (footage.sequences() and shutil.which("ffmpeg")):
                pytest.skip("needs the footage and FFmpeg")
            monkeypatch.setenv("CLIP", str(footage.sequences()[0]))
        for named, script in INPUTS.items():
            if re.search(named, text):
                run(script)
        Path("output").write_text("")

    return prepare


def test_each_shell_example_is_run_or_has_a_reason():
    excused = [f"{name}.sh" for names in NOT_RUN_HERE.values() for name in names.split()]
    assert sorted([*EFFECTS, *excused]) == sorted(example.name for example in examples("sh"))


@pytest.mark.parametrize("name", EFFECTS)
def test_a_shell_example_has_its_effect(prepare, name):
    prepare(text_of(name))
    run(text_of(name))
    for file, pattern in EFFECTS[name].items():
        assert re.search(pattern, Path(file).read_text(errors="replace")), file


def test_the_other_shell_examples_have_only_options_and_targets_that_exist():
    script = "".join(e.text for e in examples("sh") if e.name not in EFFECTS).replace("\\\n", "")
    commands = get_command(make_app()).commands
    for line in re.findall(r"\brtgpu ([a-z][^\n#>&']*)", script):
        name, *words = shlex.split(line)
        commands[name].make_context(name, words)
    makefiles = "".join((ROOT / f).read_text() for f in ("Makefile", "kernel-patches/kernel.mk"))
    targets = " ".join(re.findall(r"(?m)^([a-z][\w -]*):", makefiles)).split()
    assert {*re.findall(r"(?m)(?:^|&& )make ([a-z][\w-]*)", script)} <= {*targets}


def test_the_rtspin_script_is_imported(prepare):
    Path("tasks.sh").write_text(text_of("import/rtspin.sh"))
    run("rtgpu import tasks.sh -o set.toml")
    assert "set.toml: 2 tasks" in Path("output").read_text()


@pytest.mark.parametrize("example", examples("toml"), ids=lambda example: example.name)
def test_a_toml_example_runs(cli, prepare, example):
    prepare(example.text)
    Path("worker.py").write_text(text_of("python/in-a-task-set.python"))
    if "[[curve]]" in example.text:
        Path("study.toml").write_text(example.text)
        run("rtgpu sweep study.toml -o out")
        labels = re.findall(r'label = "(.*)"', example.text)
        assert all(label in Path("out/curves.csv").read_text() for label in labels)
        return
    Path("set.toml").write_text(example.text + A_TASK * ("[[task]]" not in example.text))
    run("rtgpu run set.toml -o out" + " --threads" * ("--threads" in example.text))
    assert any(task["jobs"] for task in cli.tasks().values())
