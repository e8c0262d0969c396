# SPDX-License-Identifier: MIT
import resource

import pytest

from rtgpu_analysis.errors import InputError
from rtgpu_cli.run.folder import ResultsFolder

ONE = '[[task]]\nname = "a"\nperiod = "50ms"\nkernels = ["1ms"]\n'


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
