# SPDX-License-Identifier: MIT
"""`rtgpu import`."""

import json

import pytest

TABLE = "name;period;cpu;owner\ncamera;1.000;2;Ada\n"
OPTIONS = ("--time-unit", "ms", "--decimal", "comma")


@pytest.fixture
def table(cli):
    path = cli.folder / "tasks.txt"
    path.write_text(TABLE)
    return path


def test_an_imported_set_can_be_analysed(cli, table):
    shown = cli("import", table, "-o", "set.toml", "--cpus", 2, *OPTIONS).stdout
    assert "set.toml: 1 task on 2 CPUs, from CSV" in shown
    assert "Not carried over:\n  - column 'owner'" in shown
    assert 'period = "1s"' in (cli.folder / "set.toml").read_text()
    assert json.loads(cli("analyze", "set.toml", "--json").stdout)["schedulable"]


def test_no_file_is_lost(cli, table):
    output = cli.folder / "set.toml"
    output.write_text("mine")
    assert "--force" in cli("import", table, "-o", output, *OPTIONS, status=2).stderr
    assert "tasks.txt:2:" in cli("import", table, "-o", output, "--force", status=2).stderr
    refusal = cli("import", table, "-o", table, "--force", *OPTIONS, status=2).stderr
    assert "the file to import" in refusal
    assert (output.read_text(), table.read_text()) == ("mine", TABLE)
    cli("import", table, "-o", output, "--force", *OPTIONS)
    assert "camera" in output.read_text()
