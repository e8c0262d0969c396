# SPDX-License-Identifier: MIT
import resource
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from rtgpu_analysis.errors import InputError
from rtgpu_cli.report import report
from rtgpu_cli.run.folder import ResultsFolder

ONE = '[[task]]\nname = "a"\nperiod = "50ms"\nkernels = ["1ms"]\n'
FROZEN = Path(__file__).parents[2] / "analysis/tests/fixtures/results-1"
IN_OWN_MOUNTS = ["unshare", "--map-root-user", "--mount", "sh", "-ec"]
SMALL_DISK = "mkdir -p disk; mount -t tmpfs -o size=1m none disk"


def contents(folder):
    return {path: path.is_file() and path.read_bytes() for path in folder.rglob("*")}


def test_only_a_forced_run_with_results_replaces_earlier_ones_and_only_their_files(cli):
    cli.run(ONE)
    (cli.out / "notes.txt").write_text("mine")
    (cli.out / "logs/notes.txt").write_text("mine too")
    before = contents(cli.out)

    assert "--force" in cli.run(ONE, status=2).stderr
    cli.run(ONE + 'command = ["false"]', "--force", status=3)
    assert contents(cli.out) == before

    cli.run(ONE.replace('"a"', '"b"'), "--force")
    assert [*cli.tasks()] == ["b"]
    assert set(contents(cli.out)) ^ set(before) == {cli.out / "logs/a.log", cli.out / "logs/b.log"}
    assert (cli.out / "notes.txt").read_text() == "mine"


def test_a_failed_write_leaves_the_earlier_results_whole(cli):
    cli.run(ONE)
    before = contents(cli.out)
    runner = cli.start_run(ONE, "--force", duration="2s")
    assert runner.stdout.readline().startswith("Running")
    resource.prlimit(runner.pid, resource.RLIMIT_FSIZE, (100, 100))
    assert "the earlier results are untouched" in cli.finish(runner, 3).stderr
    assert before.items() <= contents(cli.out).items()


@pytest.mark.parametrize(
    ("command", "room", "status", "message"),
    [
        ("run set.toml --duration 1s --force -o", 0, 3, "No space left"),
        ("run set.toml --duration 1s --force -o", 24_000, 3, "earlier results are untouched"),
        ("simulate set.toml --force -o", 24_000, 2, "no room"),
        ("simulate set.toml -o", 900_000, 2, "--force"),
        ("report", 8192, 3, "No space left"),
    ],
)
def test_a_full_disk_gives_an_error_and_keeps_earlier_results(cli, command, room, status, message):
    def on_the_disk(script):
        words = [*IN_OWN_MOUNTS, f"{SMALL_DISK}\n{script}", sys.executable, FROZEN]
        options = {"capture_output": True, "text": True, "timeout": 150}
        return subprocess.run(words, cwd=cli.folder, env=cli.env, check=False, **options)

    if not shutil.which("unshare") or on_the_disk("").returncode or resource.getpagesize() > 4096:
        pytest.skip("needs user namespaces, and pages of 4 KiB")
    (cli.folder / "set.toml").write_text("platform = { cpus = 1 }\n" + ONE.replace("50ms", "5ms"))
    done = on_the_disk(
        f'cp -r "$1" disk/out; head -c {room} /dev/zero >disk/room\n'
        "cat /dev/zero >disk/full 2>/dev/null || rm disk/room\n"
        f'"$0" -m rtgpu_cli {command} disk/out || status=$?\n'
        "cp -r disk/out out; exit $status"
    )
    assert done.returncode == status, done.stderr
    assert message in done.stderr
    for file in FROZEN.iterdir():
        assert (cli.out / file.name).read_bytes() == file.read_bytes()


def test_a_report_points_to_what_an_unfinished_forced_run_has_recorded(tmp_path, capsys):
    shutil.copytree(FROZEN, tmp_path / ".incomplete")
    with pytest.raises(InputError, match="no trace"):
        report([tmp_path], None)
    assert f"what it recorded is in {tmp_path}/.incomplete" in capsys.readouterr().err


@pytest.mark.parametrize("name", ["taskset.toml", "summary.json", "logs"])
def test_force_never_replaces_a_file_of_a_folder_that_no_run_wrote(tmp_path, name):
    (tmp_path / name).write_text("mine")
    folder = ResultsFolder(tmp_path, force=True)
    with pytest.raises(InputError, match="not a results folder"), folder:
        pass
    assert contents(tmp_path) == {tmp_path / name: b"mine"}


def test_a_folder_with_other_files_needs_force_and_keeps_them(tmp_path):
    (tmp_path / "notes").write_text("mine")
    with pytest.raises(InputError, match="not empty"), ResultsFolder(tmp_path, force=False):
        pass
    with ResultsFolder(tmp_path, force=True) as folder:
        (folder.work / "trace.bin").touch()
    assert contents(tmp_path) == {tmp_path / "notes": b"mine"}


def test_a_run_without_results_takes_back_the_folders_that_it_made(tmp_path):
    with ResultsFolder(tmp_path / "a/b", force=False) as folder:
        (folder.work / "logs/x.log").touch()
    assert contents(tmp_path) == {}


def test_two_runs_cannot_share_a_folder(tmp_path):
    first, second = (ResultsFolder(tmp_path, force=True) for _ in range(2))
    with first:
        with pytest.raises(InputError, match="another run"), second:
            pass
        assert (tmp_path / "logs").is_dir()


@pytest.mark.parametrize("path", ["file", "file/below"])
def test_a_file_is_no_folder(tmp_path, path):
    (tmp_path / "file").write_text("mine")
    folder = ResultsFolder(tmp_path / path, force=True)
    with pytest.raises(InputError, match="Not a directory"), folder:
        pass
    assert contents(tmp_path) == {tmp_path / "file": b"mine"}
