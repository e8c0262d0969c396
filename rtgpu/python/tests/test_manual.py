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

from rtgpu import Device

PAGE = (Path(__file__).parents[3] / "docs/python.md").read_text()
WORKER = "# worker.py"


def blocks(language):
    """By the heading above each."""
    return [
        pytest.param(match[1], id=re.findall(r"^##+ (.*)", PAGE[: match.start()], re.M)[-1])
        for match in re.finditer(rf"^```{language}\n(.*?)^```", PAGE, re.M | re.S)
    ]


PROGRAMS = [block for block in blocks("python") if not block.values[0].startswith(WORKER)]
ANYWHERE = [block for block in PROGRAMS if not block.values[0].startswith("# Needs")]
ON_A_CARD = [
    block for block in PROGRAMS if "cpu_task" not in block.values[0] or "SOURCE" in block.values[0]
]


def test_no_example_is_overlooked():
    assert 2 * (len(PROGRAMS) + 2) == PAGE.count("```")
    assert all("assert " in block.values[0] for block in PROGRAMS)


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
    (worker,) = (block.values[0] for block in blocks("python") if block not in PROGRAMS)
    (tmp_path / "worker.py").write_text(worker)
    (tmp_path / "set.toml").write_text(blocks("toml")[0].values[0])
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
