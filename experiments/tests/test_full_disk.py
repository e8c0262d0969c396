# SPDX-License-Identifier: MIT
"""`sweep`, `paper` and `calibrate`, on a disk that fills while they replace their files."""

import errno
import itertools
import os

import pytest

from rtgpu_analysis.errors import RunError
from rtgpu_analysis.sweep import SweepFolder, Tally, local_pool, parse_study
from rtgpu_cli import calibrate
from rtgpu_cli.benches.result import BenchResult
from rtgpu_cli.commands import paper
from rtgpu_cli.options import CostStatistic, DeviceName

STUDY = "samples = 2\n[axis]\nvalues = [1]\n[platform]\ncpus = 2\n[tasks]\ncount = 4\n"


def contents(folder):
    return {path: path.read_bytes() for path in folder.iterdir() if path.is_file()}


@pytest.fixture
def overflow(monkeypatch):
    """Calls `write` on a disk with room for so many more files."""

    def call(write, files):
        count = itertools.count()

        def fsync(_):
            if next(count) >= files:
                raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

        monkeypatch.setattr(os, "fsync", fsync)
        with pytest.raises(RunError, match="No space left"):
            write()

    return call


def test_a_sweep_keeps_the_earlier_curves_and_counts(tmp_path, overflow):
    def sweep(seed):
        study = parse_study(f"seed = {seed}\n{STUDY}")
        with SweepFolder(tmp_path, study, force=True) as folder:
            folder.publish(Tally(study, folder.journal).finish(local_pool(1)))

    sweep(1)
    before = contents(tmp_path)
    overflow(lambda: sweep(2), files=3)
    after, journal = contents(tmp_path), tmp_path / "journal.txt"
    assert after.pop(journal).startswith(before.pop(journal))
    assert after == before


def test_the_paper_keeps_the_earlier_results_and_figures(tmp_path, overflow):
    options = {"only": ["aedg,X"], "duration": "1s", "force": True}
    paper.command(tmp_path, scale=1, **options)
    before = contents(tmp_path)
    for files in range(4):
        overflow(lambda: paper.command(tmp_path, scale=0.5, **options), files)
        assert contents(tmp_path) == before


def test_a_calibration_keeps_the_earlier_one(tmp_path, overflow, monkeypatch):
    monkeypatch.setattr(calibrate, "measure", lambda _: BenchResult("costs", "a card", {}))
    monkeypatch.setattr(calibrate, "cost_table", lambda *_: {})
    file = tmp_path / "costs.toml"

    def write(statistic):
        calibrate.calibrate(DeviceName.AUTO, statistic, file, as_json=False)

    write(CostStatistic.P99)
    before = contents(tmp_path)
    overflow(lambda: write(CostStatistic.MAX), files=0)
    assert contents(tmp_path) == before
