# SPDX-License-Identifier: MIT
"""Runs each example of docs/python.md. One whose first line says what it needs runs on a card."""

import importlib.util
import json
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

from manual import examples, text_of
from rtgpu import Device

WORKER = "python/in-a-task-set.python"
PROGRAMS = [e for e in examples("python", page="python") if e.name != WORKER]
ANYWHERE = [pytest.param(e.text, id=e.name) for e in PROGRAMS if not e.text.startswith("# Needs")]
ON_A_CARD = [
    pytest.param(e.text, id=e.name)
    for e in PROGRAMS
    if "cpu_task" not in e.text or "SOURCE" in e.text
]


def test_each_example_checks_its_result():
    assert PROGRAMS
    assert [example.name for example in PROGRAMS if "assert " not in example.text] == []


@pytest.mark.parametrize("source", ANYWHERE)
def test_an_example_runs_on_the_emulated_device(domain, python, source):
    assert python(source) == ""


@pytest.mark.gpu
@pytest.mark.parametrize("source", ON_A_CARD)
def test_a_python_example_runs_on_a_card(card, make_domain, python, source):
    for library in re.findall(r"^import (torch|cupy)$", source, re.M):
        if not importlib.util.find_spec(library):
            pytest.skip(f"needs {library}")
    make_domain(device=Device.CUDA)
    assert python(source, CUDA_MODULE_LOADING="LAZY", PYTHONWARNINGS="ignore") == ""


def test_the_worker_runs_as_the_command_of_its_task_set(tmp_path):
    (tmp_path / "worker.py").write_text(text_of(WORKER))
    (tmp_path / "set.toml").write_text(text_of("python/in-a-task-set.toml"))
    paths = {
        "PATH": os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]]),
        "PYTHONPATH": os.pathsep.join(map(os.path.abspath, sys.path)),
    }
    command = ["run", "set.toml", "--device", "emulated", "--duration", "500ms", "-o", "out"]
    subprocess.run(
        [sys.executable, "-m", "rtgpu_cli", *command],
        cwd=tmp_path,
        env=os.environ | paths,
        check=True,
    )
    (task,) = json.loads((tmp_path / "out/summary.json").read_text())["tasks"]
    assert (task["name"], task["released"]) == ("worker", 25)
    assert task["jobs"] > 0
