# SPDX-License-Identifier: MIT
"""`rtgpu bench refusals`, and its files. How long a refusal takes is for the benchmark to show."""

from dataclasses import replace
from unittest import mock

import pytest

from rtgpu_analysis.errors import InputError, RunError
from rtgpu_analysis.importers import import_file
from rtgpu_analysis.sweep import read_study
from rtgpu_analysis.taskset import read_taskset, source
from rtgpu_analysis.taskset.model import MAX_FILE_BYTES
from rtgpu_cli.benches import refusals
from rtgpu_cli.benches.refusal_files import FILES

READERS = {"analyze": read_taskset, "sweep": read_study, "import": import_file}


@pytest.mark.parametrize("name", FILES)
def test_each_of_the_fullest_files_is_refused_for_its_mistake_with_little_parsed(name, tmp_path):
    file, path = FILES[name], tmp_path / name
    path.write_text(file.make())
    with (
        mock.patch.object(source, "_tables", wraps=source._tables) as tables,
        pytest.raises(InputError, match=file.cause),
    ):
        READERS[file.command](path)
    assert sum(len(call.args[0]) for call in tables.call_args_list) < MAX_FILE_BYTES / 10


def test_the_slowest_file_is_the_figure():
    result = refusals.run({name: FILES[name] for name in ("small", "study", "csv_rows")}, rounds=1)
    slowest_s = result.figures.pop("slowest_s")
    assert result.figures == {name: times[0] for name, times in result.raw.items()}
    assert len(result.figures) == 3
    assert slowest_s == max(result.figures.values())


def test_a_file_that_is_refused_for_another_cause_fails_the_benchmark():
    with pytest.raises(RunError, match=r"small was not refused for its mistake: status 2, .*zero"):
        refusals.run({"small": replace(FILES["small"], cause="too large")}, rounds=1)
