# SPDX-License-Identifier: MIT
"""`rtgpu bench refusals`, and its files. How long a refusal takes is for the benchmark to show."""

import subprocess
import sys
from dataclasses import replace

import pytest

from rtgpu_analysis.errors import InputError, RunError
from rtgpu_analysis.importers import import_file
from rtgpu_analysis.importers.kernel_cells import KernelReader
from rtgpu_analysis.sweep import read_study
from rtgpu_analysis.taskset import read_taskset, source
from rtgpu_analysis.taskset.model import MAX_FILE_BYTES
from rtgpu_cli.benches import refusals
from rtgpu_cli.benches.refusal_files import FILES

READERS = {"analyze": read_taskset, "sweep": read_study, "import": import_file}


@pytest.mark.parametrize("name", FILES)
def test_each_of_the_fullest_files_is_refused_for_its_mistake(name, tmp_path, monkeypatch):
    """And of a task set or a table, little reaches the slow readers."""
    file, path, sizes = FILES[name], tmp_path / name, []
    path.write_text(file.make())
    tables, cell = source._tables, KernelReader.read_cell
    monkeypatch.setattr(source, "_tables", lambda *a: sizes.append(len(a[0])) or tables(*a))
    monkeypatch.setattr(KernelReader, "read_cell", lambda *a: sizes.append(len(a[2])) or cell(*a))
    with pytest.raises(InputError, match=file.cause):
        READERS[file.command](path)
    assert sum(sizes) < MAX_FILE_BYTES / 10


def test_the_slowest_file_is_the_figure():
    result = refusals.run({name: FILES[name] for name in ("small", "study", "csv_rows")}, rounds=1)
    slowest_s = result.figures.pop("slowest_s")
    assert result.figures == {name: times[0] for name, times in result.raw.items()}
    assert len(result.figures) == 3
    assert slowest_s == max(result.figures.values())


@pytest.mark.parametrize(
    ("arguments", "heavy"),
    [
        (("sweep", "absent.toml", "--samples", "0"), "numpy"),
        (("paper", "--duration", "0s"), "numpy"),
        (("paper", "--set", "platform.cpus=0"), "matplotlib"),
        (("experiment", "--time", "0s"), "numpy"),
        (("analyze", "absent.toml", "--tune", "--time-limit", "0s"), "numpy"),
    ],
)
def test_a_bad_option_waits_for_no_file_and_no_large_package(arguments, heavy, tmp_path):
    command = [sys.executable, "-X", "importtime", "-m", "rtgpu_cli", *arguments, "-o", "out"]
    done = subprocess.run(command, capture_output=True, text=True, cwd=tmp_path, check=False)
    *imports, message = done.stderr.splitlines()
    loaded = {line.rpartition("|")[2].strip() for line in imports}
    assert done.returncode == 2
    assert arguments[-2] in message
    assert "typer" in loaded
    assert heavy not in loaded


def test_a_file_that_is_refused_for_another_cause_fails_the_benchmark():
    with pytest.raises(RunError, match=r"small was not refused for its mistake: status 2, .*zero"):
        refusals.run({"small": replace(FILES["small"], cause="too large")}, rounds=1)
