# SPDX-License-Identifier: MIT
"""`bench` and `calibrate`. Stand-ins give the figures, so that no verdict depends on this host."""

import json
import re

import pytest

from rtgpu_analysis.taskset import Costs, parse_taskset
from rtgpu_analysis.taskset.keys import OVERHEADS
from rtgpu_cli.benches.registry import BENCHES

ONE = '\n[[task]]\nname = "a"\nperiod = "50ms"\n'


def printing(bench, hardware, figures):
    result = {"bench": bench, "hardware": hardware, "figures": figures, "raw": {"x_ns": [1, 2]}}
    return f"cat <<END\n{json.dumps(result | {'notes': ['given: $*']})}\nEND"


def test_each_figure_stands_beside_its_target(cli):
    figures = {"engine_pair_ns": 150, "engine_pair_traced_ns": 300.5, "other": 7}
    cli.stand_in("bench-locks", printing("locks", "a CPU", figures))
    shown = cli("bench", "locks").stdout
    assert re.search(r"engine_pair_ns +150 +<= 150 +met\n", shown)
    assert re.search(r"engine_pair_traced_ns +300.5 +<= 300 +missed\n", shown)
    assert re.search(r"handoff_vs_pi_mutex +- +<= 1.5 +not measured\n", shown)
    assert re.search(r"other +7\n", shown)
    result = json.loads(cli("bench", "locks", "--json").stdout)
    assert (result["bench"], result["hardware"], result["figures"]) == ("locks", "a CPU", figures)
    assert result["raw"] == {"x_ns": [1, 2]}
    assert [target["met"] for target in result["targets"].values()] == [True, False, None]


@pytest.mark.parametrize(("hardware", "met"), [("a card", True), ("emulated", None)])
def test_an_emulated_figure_never_meets_a_gpus_target(cli, hardware, met):
    cli.stand_in("bench-interference", printing("interference", hardware, {"p99_gain": 31}))
    result = json.loads(cli("bench", "interference", "--json").stdout)
    assert result["targets"]["p99_gain"]["met"] is met


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ("echo there is no card >&2; exit 3", "rtgpu: there is no card\n"),
        ("kill -9 $$", "killed by signal 9"),
        ("echo '[]'", "no valid result"),
    ],
)
def test_a_failing_benchmark_fails_the_command(cli, body, message):
    cli.stand_in("bench-locks", body)
    assert message in cli("bench", "locks", status=3).stderr


def test_a_missing_or_unknown_benchmark_gets_its_cure(cli):
    cli.stand_in("bench-locks", "")
    assert "nvcc" in cli("bench", "interference", status=3).stderr
    assert "did you mean 'locks'" in cli("bench", "lock", status=2).stderr
    assert [*json.loads(cli("bench", "--json").stdout)] == [*BENCHES]


@pytest.fixture
def measured(cli):
    times = {"p50": 14.2, "p99": 12_301, "max": 2_000_000}
    figures = {f"{name}_{which}_ns": ns for name in OVERHEADS for which, ns in times.items()}
    figures["copy_bandwidth_bytes_per_s"] = 51_299_000_000.5
    figures["copy_out_bandwidth_bytes_per_s"] = 9e9
    figures["duplex_in_bandwidth_bytes_per_s"] = 8e9
    cli.stand_in("bench-costs", printing("costs", "a card", figures))
    return cli


@pytest.mark.parametrize(
    ("arguments", "overhead_ns"), [([], 12_400), (["--statistic", "p50"], 15)], ids=["p99", "p50"]
)
def test_calibrate_prints_a_table_to_paste_rounded_the_safe_way(measured, arguments, overhead_ns):
    table = measured("calibrate", "--device", "cuda", *arguments).stdout
    expected = {f"{name}_ns": overhead_ns for name in OVERHEADS}
    assert parse_taskset(ONE + table).costs == Costs(
        copy_bandwidth_bytes_per_s=51_200_000_000,
        copy_out_bandwidth_bytes_per_s=9 * 10**9,
        duplex_in_bandwidth_bytes_per_s=8 * 10**9,
        **expected,
    )
    assert "Hardware: a card" in table
    assert "# given: cuda" in table


def test_calibrate_replaces_its_own_file_but_never_a_task_set(measured):
    file = measured.folder / "costs.toml"
    for arguments in (["--json"], [], []):
        assert measured("calibrate", "-o", file, *arguments).stdout == file.read_text()
    file.write_text(file.read_text() + ONE)
    measured("calibrate", "-o", file, status=2)
    assert file.read_text().endswith(ONE)


def test_calibrating_the_emulated_device_says_so(cli):
    table = cli("calibrate", "--device", "emulated").stdout
    assert "not a GPU's costs" in table
    assert parse_taskset(table + ONE).costs.lock_ns > 0
