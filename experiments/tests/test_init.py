# SPDX-License-Identifier: MIT
"""`rtgpu init`."""

import re

import pytest

from rtgpu_analysis.errors import InputError
from rtgpu_analysis.simulation import simulate
from rtgpu_analysis.taskset import read_taskset
from rtgpu_cli.init import init


def test_the_set_is_analysed_simulated_and_run_as_it_is(cli):
    assert "rtgpu analyze set.toml" in cli("init").stdout
    assert "is schedulable" in cli("analyze", "set.toml").stdout
    assert len(simulate(read_taskset(cli.folder / "set.toml"), duration_ns=10**9).responses_ns(0))
    cli("run", "set.toml", "-o", "out", "--duration", "300ms")
    assert cli.tasks()["control"]["jobs"]


def test_each_option_in_a_comment_can_be_switched_on(tmp_path):
    file = tmp_path / "set.toml"
    init(file, force=False)
    text, plain = file.read_text(), read_taskset(file)
    options = re.findall(r"^#(\w.*)", text, re.MULTILINE)
    assert options
    for option in options:
        file.write_text(text.replace(f"#{option}", option))
        changed = read_taskset(file)
        assert (changed.tasks, changed.gpusync) != (plain.tasks, plain.gpusync)


def test_only_force_replaces_a_file(tmp_path):
    file, link = tmp_path / "set.toml", tmp_path / "link.toml"
    file.write_text("mine")
    link.symlink_to("nowhere")
    for path, cause in ((file, "--force"), (link, "--force"), (file / "x", "no folder")):
        with pytest.raises(InputError, match=cause):
            init(path, force=False)
    with pytest.raises(InputError, match="not a plain file"):
        init(tmp_path, force=True)
    assert file.read_text() == "mine"
    init(file, force=True)
    assert read_taskset(file).tasks
