# SPDX-License-Identifier: MIT
"""The fairness benchmark joins two programs' results. Stand-ins give them."""

import json

import pytest

from rtgpu_cli.benches import fairness


@pytest.fixture
def install(cli, monkeypatch):
    def stand_in(name, hardware, figure, notes):
        result = {"bench": name, "hardware": hardware, "figures": {figure: 0.5}, "notes": notes}
        cli.stand_in(f"bench-{name}", f"echo '{json.dumps(result | {'raw': {name: [1]}})}'")
        monkeypatch.setenv("RTGPU_PREFIX", cli.env["RTGPU_PREFIX"])

    stand_in("priorities", "a card", "share_error", ["both"])
    return stand_in


@pytest.mark.parametrize("hardware", ["a card", "emulated"])
def test_it_has_both_parts_and_is_emulated_if_either_is(install, hardware):
    install("cryptfs", hardware, "cryptfs_share", ["both", "one"])
    result = fairness.run()
    assert (result.bench, result.notes) == ("fairness", ["both", "one"])
    assert result.figures == {"share_error": 0.5, "cryptfs_share": 0.5}
    assert result.raw == {"priorities": [1], "cryptfs": [1]}
    assert result.is_emulated == (hardware == "emulated")


@pytest.mark.usefixtures("install")
def test_without_cryptfs_it_says_what_is_missing():
    result = fairness.run()
    assert (result.hardware, result.figures) == ("a card", {"share_error": 0.5})
    assert "libfuse 3" in result.notes[-1]
