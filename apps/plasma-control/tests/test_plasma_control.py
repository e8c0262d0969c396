# SPDX-License-Identifier: MIT
"""The installed programs under `rtgpu bench` and `rtgpu run`, on the emulated device."""

import csv
import json
import os
import subprocess
import sys
from xml.etree import ElementTree

import pytest

from rtgpu import paths
from rtgpu_cli.benches.registry import BENCHES

SET = """
[[task]]
name = "coils"
period = "20ms"
command = ["plasma-control", "--cycles", "40", "--csv", "{task}.csv", "--plot", "{task}.svg"]

[[task]]
name = "other"
period = "20ms"
kernels = ["1ms"]
"""


@pytest.fixture(autouse=True)
def _emulated(monkeypatch):
    if not paths.command("plasma-control").exists():
        pytest.skip("plasma-control is not installed")
    monkeypatch.setenv("LGPU_DEVICE", "emulated")


def test_the_benchmark_times_every_scheme_and_claims_no_target_without_a_gpu():
    bench = BENCHES["control"]
    result = bench.run()
    assert result.hardware == "emulated"
    assert [target.is_met(result) for target in bench.targets] == [None]
    for scheme in ("hd", "hpin", "dmap", "dmaph", "dmap_hpin", "dmap_hpin_echo"):
        times_us = sorted(result.raw[f"{scheme}_us"])
        assert len(times_us) == 400
        assert result.figures[f"{scheme}_p99_us"] == times_us[395]
    assert result.figures["cycle_p99_us"] == result.figures["dmap_hpin_p99_us"]
    assert "not a GPU's" in result.notes[-1]


@pytest.mark.parametrize("options", [[], ["--threads", "--set", "platform.partitions=2"]])
def test_it_shares_a_gpu_as_a_task_of_a_set(tmp_path, options):
    arguments = ["run", "set.toml", "--duration", "2s", "-o", "out", *options]
    (tmp_path / "set.toml").write_text(SET)
    subprocess.run(
        [sys.executable, "-m", "rtgpu_cli", *arguments],
        cwd=tmp_path,
        env=os.environ | {"PYTHONPATH": os.pathsep.join(map(os.path.abspath, sys.path))},
        check=True,
        timeout=150,
    )
    tasks = json.loads((tmp_path / "out/summary.json").read_text())["tasks"]
    jobs = {task["name"]: task["jobs"] for task in tasks}
    assert min(jobs["coils"], jobs["other"]) > 0
    with (tmp_path / "coils.csv").open(newline="") as file:
        rows = list(csv.DictReader(file))
    assert len(rows) == 40 * min(jobs["coils"], 3)
    assert {(row["hardware"], row["scheme"]) for row in rows} == {("emulated", "Dmap+Hpin")}
    curves = ElementTree.parse(tmp_path / "coils.svg").findall("{*}polyline")
    assert len(curves) == min(jobs["coils"], 3)
