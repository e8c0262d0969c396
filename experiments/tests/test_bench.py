# SPDX-License-Identifier: MIT
"""`rtgpu bench`. Stand-ins give the figures, so that no verdict depends on this host."""

import json
import re

import pytest

from rtgpu_cli.benches.registry import BENCHES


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
    verdicts = [target["met"] for target in result["targets"].values()]
    assert verdicts == [True, False, None, None]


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
