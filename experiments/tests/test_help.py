# SPDX-License-Identifier: MIT
"""Every command's help, and completion in the shells themselves."""

import itertools
import re
import secrets
import shlex
import shutil
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest
from typer.main import get_command
from typer.testing import CliRunner

import rtgpu
from rtgpu_cli.app import make_app

APP = make_app()
COMMANDS = get_command(APP).commands
MANUAL = Path(__file__).parents[2] / "docs/commands.md"


@pytest.mark.parametrize("name", COMMANDS)
def test_help_explains_each_option_and_has_an_example_that_parses(name):
    command = COMMANDS[name]
    shown = CliRunner().invoke(APP, [name, "--help"]).output
    assert f"Example: rtgpu {name}" in shown
    assert [parameter.name for parameter in command.params if not parameter.help] == []
    assert f"`rtgpu {name}" in MANUAL.read_text()
    for example in re.findall(r"Example: (.*)", command.help):
        words = itertools.takewhile(lambda word: word[0] not in ">|&", shlex.split(example))
        command.make_context(name, [*words][2:])


def test_the_version_is_the_projects(cli):
    project = tomllib.loads((MANUAL.parents[1] / "pyproject.toml").read_text())["project"]
    assert cli("--version").stdout == f"rtgpu {project['version']}\n"


def test_no_summary_is_cut_short_in_80_columns():
    shown = CliRunner().invoke(APP, ["--help"], terminal_width=78).output
    assert [line for line in shown.partition("Commands:")[2].splitlines() if "..." in line] == []


def offered(cli, shell, script):
    cli.script("bin/rtgpu", f'exec {shlex.quote(sys.executable)} -m rtgpu_cli "$@"')
    env = cli.env | {"PATH": f"{cli.folder}/bin:{cli.env['PATH']}", "HOME": str(cli.folder)}
    done = subprocess.run(
        [shell, "-c", script], env=env, capture_output=True, text=True, check=True
    )
    return done.stdout


def test_bash_completes_commands_choices_benchmarks_and_domains(cli):
    name = f"tab-{secrets.token_hex(4)}"
    script = 'eval "$(_RTGPU_COMPLETE=source_bash rtgpu)"'
    for line in ("si", "run --device e", "bench lock", f"top {name[:-1]}"):
        script += f"; COMP_WORDS=(rtgpu {line}); COMP_CWORD={len(line.split())}"
        script += '; _rtgpu_completion rtgpu; echo "${COMPREPLY[*]}"'
    with rtgpu.Domain.create(rtgpu.DomainParams(name=name, device=rtgpu.Device.EMULATED)):
        assert offered(cli, "bash", script).split() == ["simulate", "emulated", "locks", name]


@pytest.mark.parametrize(
    ("shell", "script"),
    [
        ("fish", "_RTGPU_COMPLETE=source_fish rtgpu | source; complete -C 'rtgpu run --back'"),
        (
            "zsh",
            "compdef() { :; }; _arguments() { echo $1; }; "
            'eval "$(_RTGPU_COMPLETE=source_zsh rtgpu)"; '
            "words=(rtgpu run --back); CURRENT=3; _rtgpu_completion",
        ),
    ],
)
def test_other_shells_complete_an_option_with_its_help(cli, shell, script):
    if not shutil.which(shell):
        pytest.skip(f"needs {shell}")
    assert re.search(r"--backend.*What schedules the CPUs", offered(cli, shell, script))


def test_completion_loads_no_commands_work(cli):
    cli.env |= {"_RTGPU_COMPLETE": "complete_zsh", "_TYPER_COMPLETE_ARGS": "rtgpu bench lo"}
    cli.env["PYTHONPROFILEIMPORTTIME"] = "1"
    done = cli()
    loaded = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert "locks" in done.stdout
    assert "typer" in loaded
    assert not loaded & {"numpy", "matplotlib", "jinja2", "rich.console"}


def test_a_named_command_is_loaded_alone_and_any_other_word_loads_all():
    assert [*get_command(make_app("import")).commands] == ["import"]
    assert get_command(make_app("imprt")).commands.keys() == COMMANDS.keys()
