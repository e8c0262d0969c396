# SPDX-License-Identifier: MIT
"""`rtgpu bench faults`, with so few kills that no victim is a large one."""

import json

import pytest


def test_it_kills_tasks_of_each_role_and_the_others_go_on(cli):
    result = json.loads(cli("bench", "faults", "--kills", "9", "--json").stdout)
    figures = result["figures"]
    assert (figures["kills"], figures["hangs"], figures["invariant_failures"]) == (9, 0, 0)
    assert [figures[f"{role}s_killed"] for role in ("holder", "waiter", "donor")] == [3, 3, 3]
    assert len(result["raw"]["recovery_ms"]) + figures["killed_between_jobs"] == 9
    assert len(result["raw"]["sleeper_ms"]) == 9


@pytest.mark.parametrize(
    ("name", "kills", "message"),
    [("faults", "0", "--kills"), ("locks", "5", "only for the benchmark faults")],
)
def test_a_senseless_number_of_kills_is_refused(cli, name, kills, message):
    assert message in cli("bench", name, "--kills", kills, status=2).stderr
