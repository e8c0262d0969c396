# SPDX-License-Identifier: MIT
"""The transfer table in `rtgpu calibrate`, `doctor` and `bench transfer`."""

import json
from pathlib import Path
from statistics import median_low

import pytest

from rtgpu_analysis.errors import RunError
from rtgpu_analysis.taskset import parse_taskset
from rtgpu_cli.benches.registry import BENCHES
from rtgpu_cli.doctor import examine_transfers
from rtgpu_cli.options import DeviceName
from rtgpu_cli.transfers import table

METHODS = ("dma", "iorw", "memwnd", "block", "block4")


@pytest.fixture
def stored(cli):
    path = Path(cli.env["XDG_DATA_HOME"]) / "rtgpu/transfers-emulated.csv"
    path.parent.mkdir()
    return path


def findings():
    return {finding.name: finding for finding in examine_transfers()}


def test_calibrate_replaces_a_damaged_table_and_says_where(cli, stored, monkeypatch):
    monkeypatch.setenv("LGPU_DEVICE", "emulated")
    assert findings()["transfer_table"].detail == f"none at {stored}"
    assert not stored.exists()
    stored.write_text("damaged")
    found = findings()["transfer_table"]
    assert not found.ok
    assert f"{stored}: the transfer table has no rows" in found.detail

    done = cli("calibrate")
    assert f"(emulated) is stored in {stored}\n" in done.stderr
    assert parse_taskset(done.stdout + '[[task]]\nname = "a"\nperiod = "1s"').costs.lock_ns
    sizes = [int(line.split(",")[0]) for line in stored.read_text().splitlines()[2:]]
    assert sizes == [2**power for power in range(4, 23)]
    found = findings()
    assert (found["transfer_table"].ok, found["transfer_table"].detail) == (True, str(stored))
    assert not found["mapped_memory"].ok


def test_calibrate_can_leave_the_table_alone(cli, stored):
    stored.write_text("damaged")
    assert "[costs]" in cli("calibrate", "--no-table").stdout
    assert stored.read_text() == "damaged"


def test_a_table_that_cannot_be_stored_is_a_failure(tmp_path, monkeypatch):
    monkeypatch.setenv("LGPU_TRANSFER_TABLE", str(tmp_path))
    with pytest.raises(RunError, match=r"not a plain file.*--no-table"):
        table.measure_and_store(DeviceName.EMULATED)


@pytest.mark.parametrize("lack", ["", "there is no Vulkan loader"])
def test_a_card_needs_a_table_only_if_its_memory_can_be_mapped(cli, monkeypatch, capsys, lack):
    cli.stand_in("transfer-table", f"echo hardware Card; echo path none.csv; echo unmapped {lack}")
    monkeypatch.setenv("RTGPU_PREFIX", cli.env["RTGPU_PREFIX"])
    found = findings()
    assert (found["mapped_memory"].ok, found["transfer_table"].ok) == (not lack, bool(lack))
    assert (lack or "Card") in found["mapped_memory"].detail
    (cure,) = (finding.cure for finding in found.values() if finding.cure)
    assert ("libvulkan1" if lack else "rtgpu calibrate") in cure
    table.measure_and_store(DeviceName.AUTO)
    assert (lack or "stored in none.csv") in capsys.readouterr().err


def test_the_benchmarks_figures_follow_from_its_times_and_it_leaves_no_table(cli, stored):
    stored.write_text("damaged")
    scratch = cli.folder / "scratch"
    scratch.mkdir()
    cli.env["TMPDIR"] = str(scratch)
    result = json.loads(cli("bench", "transfer", "--json").stdout)
    figures, raw = result["figures"], result["raw"]

    assert result["hardware"] == "emulated"
    for target in BENCHES["transfer"].targets:
        assert figures[target.figure] is not None
        assert result["targets"][target.figure]["met"] is None
    for figure, baseline, measured in [
        ("chunked_share", "one_copy_ns", "pipelined_ns"),
        ("chunked_share_out", "one_copy_out_ns", "pipelined_out_ns"),
        ("chunked_ceiling", "one_copy_ns", "plain_chunks_ns"),
        ("small_write_gain", "small_write_plain_ns", "small_write_ns"),
    ]:
        ratio = median_low(raw[baseline]) / median_low(raw[measured])
        assert figures[figure] == pytest.approx(ratio)
    ratios = [
        auto_ns / min(others_ns)
        for way in ("in", "out")
        for auto_ns, *others_ns in zip(
            *(raw[f"{m}_{way}_ns"] for m in ("auto", *METHODS)), strict=True
        )
    ]
    assert len(ratios) == 2 * len(raw["sizes_bytes"])
    assert figures["auto_vs_best"] == pytest.approx(max(ratios))
    assert stored.read_text() == "damaged"
    assert not [*scratch.iterdir()]
