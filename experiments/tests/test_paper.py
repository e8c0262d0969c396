# SPDX-License-Identifier: MIT
"""`rtgpu paper`: its scenarios, its measure, its verdicts, and the command."""

import csv
import json
from dataclasses import replace

import numpy as np
import pytest

import rtgpu
from rtgpu_analysis.errors import InputError, RunError
from rtgpu_analysis.taskset import Arbitration, Migration, TwoLocks, read_taskset
from rtgpu_analysis.trace.model import JOB, NO_TIME, Outcome
from rtgpu_cli import footage
from rtgpu_cli.commands.paper import command
from rtgpu_cli.options import DeviceName
from rtgpu_cli.paper import anchor, evaluation, ratios, testbeds
from rtgpu_cli.paper.measure import Result, Window, measure
from rtgpu_cli.paper.observations import OBSERVATIONS
from rtgpu_cli.paper.scenarios import PUBLISHED, SCENARIOS, select

SECOND = 10**9
BLANK = Result(**dict.fromkeys(Result.__dataclass_fields__, 0))


def results_of(means, margin=0.0):
    return {name: replace(BLANK, mean=mean, margin=margin) for name, mean in means.items()}


def save_published(folder):
    whole = evaluation.Evaluation(
        origin="a card", scale=2, duration_ns=SECOND, seed=None, results=results_of(PUBLISHED)
    )
    evaluation.save(folder, whole)
    return whole


def verdicts(results):
    return [finding and finding.verdict for finding in (test(results) for _, test in OBSERVATIONS)]


def jobs_of(period_ns, finishes_ns):
    jobs = np.zeros(len(finishes_ns), JOB)
    jobs["release_ns"] = np.arange(len(jobs)) * period_ns
    jobs["deadline_ns"] = jobs["release_ns"] + period_ns
    jobs["finish_ns"] = finishes_ns
    jobs["outcome"][jobs["finish_ns"] == NO_TIME] = Outcome.UNFINISHED
    return jobs


def rows_of(path):
    with path.open(newline="") as file:
        return {row["scenario"]: row for row in csv.DictReader(file)}


def test_the_scenarios_are_distinct_and_include_all_that_the_paper_names():
    taskset = testbeds.simulated([], 0).taskset
    assert len({s.applied_to(taskset).gpusync for s in SCENARIOS.values()}) == 36
    assert PUBLISHED.keys() <= SCENARIOS.keys()


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("aedg,X", (Arbitration.TOKENS_ONLY, 1, False, TwoLocks.NESTED, Migration.HOST, "off")),
        ("aEdG,4MB", (Arbitration.GPUSYNC, 2, False, TwoLocks.NESTED, Migration.PEER, 4 << 20)),
        ("AEDG,2MB", (Arbitration.GPUSYNC, 2, True, TwoLocks.GROUP, Migration.PEER, 2 << 20)),
        ("Tg,2MB", (Arbitration.DRIVER, None, False, TwoLocks.NESTED, Migration.HOST, 2 << 20)),
    ],
)
def test_a_name_spells_its_settings(name, expected):
    chosen = SCENARIOS[name].applied_to(testbeds.simulated([], 0).taskset).gpusync
    keys = ("arbitration", "tokens_per_gpu", "affinity", "two_locks", "migration", "chunk_bytes")
    assert tuple(getattr(chosen, key) for key in keys) == expected


def test_patterns_tell_capitals_apart():
    chosen = [scenario.name for scenario in select(["AE*,2MB", "AEdG,2MB", "aedg,X"])]
    assert chosen == ["aedg,X", "AEdg,2MB", "AEdG,2MB", "AEDG,2MB"]


def test_the_mean_is_over_jobs_and_leaves_out_the_warm_up():
    fast = np.arange(22) * 50 + 10
    fast[:2] += 35
    result = measure([jobs_of(50, fast), jobs_of(100, np.arange(11) * 100 + 80)], Window(1000))
    assert (result.jobs, result.missed) == (30, 0)
    assert result.mean == pytest.approx((20 * 0.2 + 10 * 0.8) / 30)
    assert result.p99 == pytest.approx(0.8)


def test_a_late_job_is_timed_from_its_predecessors_finish():
    finishes_ns = [*range(30, 1101, 30), *[NO_TIME] * 74]
    result = measure([jobs_of(10, finishes_ns)], Window(1000))
    assert (result.jobs, result.mean, result.margin, result.missed) == (32, 3, 0, 1)


def test_the_margin_is_students_over_ten_batches():
    responses_ns = np.repeat([50, *[40, 60] * 5], 3)
    result = measure([jobs_of(100, np.arange(33) * 100 + responses_ns)], Window(3000))
    assert result.margin == pytest.approx(2.262 * 0.1 / 3)


@pytest.mark.parametrize("curve", [lambda x: x / 40, lambda x: 3 * x, lambda x: 0.1 + (x / 3) ** 3])
def test_the_search_finds_the_load(curve):
    assert curve(anchor.find_scale(curve, 0.01)) == pytest.approx(anchor.TARGET, rel=0.011)


@pytest.mark.parametrize("mean", [0.01, 5])
def test_a_load_that_cannot_be_reached_is_an_error(mean):
    with pytest.raises(RunError, match="--scale"):
        anchor.find_scale(lambda _: mean, 0.01)


def test_the_shipped_costs_are_those_that_the_method_gives():
    testbed = testbeds.simulated([], 0)
    result, _ = testbed.run(anchor.ANCHOR.applied_to(testbed.taskset), Window(30 * SECOND))
    assert result.mean == pytest.approx(anchor.TARGET, rel=0.02)


def test_the_papers_own_figures_bear_out_its_observations():
    assert verdicts(results_of(PUBLISHED)) == ["holds"] * 6


def test_the_opposite_figures_bear_out_none():
    opposite = {name: 1 / mean for name, mean in PUBLISHED.items()} | {"TG,2MB": 1.0}
    assert verdicts(results_of(opposite)) == ["differs"] * 6


def test_an_effect_within_its_margin_decides_nothing():
    assert verdicts(results_of(PUBLISHED, margin=0.1))[3:] == ["unclear"] * 3


@pytest.mark.parametrize("mean", [0.764, 0.9])
def test_group_locks_that_cost_nothing_or_much_differ_from_the_paper(mean):
    assert verdicts(results_of({"AEdG,2MB": 0.76, "AEDG,2MB": mean}))[5] == "differs"


def test_cpu_time_inside_the_token_overloads_a_gpu_that_one_job_has_to_itself():
    def mean(name, inside):
        testbed = testbeds.simulated([], 0, cpu_in_token=inside)
        return testbed.run(SCENARIOS[name].applied_to(testbed.taskset), Window(5 * SECOND))[0].mean

    assert max(mean("AedG,X", False), mean("AEdG,X", True)) < 1 < mean("AedG,X", True)


def test_without_its_scenarios_an_observation_has_no_verdict():
    assert verdicts(results_of({"AEdG,2MB": 0.7})) == [None] * 6


def test_a_ratio_compares_scenarios_that_differ_in_one_feature():
    results = results_of(PUBLISHED)
    pairs = {(p.without.name, p.scenario.name): p.value for p in ratios.of_affinity(results)}
    assert pairs == pytest.approx(
        {("aEdG,X", "AEdG,X"): 88.09 / 80.84, ("aEdG,2MB", "AEdG,2MB"): 81.40 / 76.11}
    )


@pytest.mark.parametrize(
    "damage",
    [
        lambda text: text[:40],
        lambda text: text.replace("TG,2MB", "other"),
        lambda text: text.replace("0.7398", "NaN"),
        lambda text: text.replace('"format": 1', '"format": 2'),
        lambda _: "[]",
    ],
)
def test_damaged_results_are_refused(tmp_path, damage):
    whole = save_published(tmp_path)
    assert evaluation.load(tmp_path) == whole
    path = tmp_path / "paper.json"
    path.write_text(damage(path.read_text()))
    with pytest.raises(InputError, match="damaged"):
        evaluation.load(tmp_path)


def test_one_command_draws_the_three_figures_and_can_draw_them_again(cli):
    output = cli("paper", "-o", "out", "--duration", "3s").stdout
    assert "SIMULATED" in output
    assert sum(output.count(f" {word} ") for word in ("holds", "differs", "unclear")) == 6
    assert len(read_taskset(cli.out / "taskset.toml").tasks) == 20

    responses, affinity, chunking = (rows_of(cli.out / f"figure-{n}.csv") for n in (6, 7, 8))
    assert (len(responses), len(affinity), len(chunking)) == (36, 15, 24)
    means = {name: float(row["mean"]) for name, row in responses.items()}
    assert list(means.values()) == sorted(means.values())
    assert means["TG,2MB"] == pytest.approx(anchor.TARGET, rel=0.01)
    assert float(chunking["aEdG,2MB"]["ratio"]) == means["aEdG,X"] / means["aEdG,2MB"]
    assert float(responses["AEdG,X"]["migrated"]) < float(responses["aEdG,X"]["migrated"])

    figures = {path: path.read_bytes() for path in cli.out.glob("figure-*")}
    assert len(figures) == 9
    with pytest.raises(InputError, match="--force"):
        command(cli.out)
    for path in figures:
        path.unlink()
    command(cli.out, redraw=True)
    assert {path: path.read_bytes() for path in figures} == figures

    command(cli.out, force=True, only=["aedg,X"], scale=1, duration="1s")
    assert {path.stem for path in cli.out.glob("figure-*")} == {"figure-6"}


@pytest.mark.parametrize(
    ("options", "cure"),
    [
        ({"only": ["AEDg,2MB"]}, "AEdg AEdG AEDG"),
        ({"overrides": ["gpusync.chunk=1MiB"]}, "--only"),
        ({"overrides": ["task.fast.deadline=10ms"]}, "leave out"),
        ({"scale": float("nan")}, "0.01 to 1000"),
        ({"device": DeviceName.CUDA}, "add --trackers"),
        ({"trackers": True, "cpu_in_token": True}, "leave it out"),
        ({"redraw": True, "scale": 2}, "--scale has no effect"),
        ({"redraw": True}, "earlier `rtgpu paper`"),
    ],
)
def test_bad_input_names_its_cure_and_writes_nothing(tmp_path, options, cure):
    with pytest.raises(InputError, match=cure):
        command(tmp_path / "out", **options)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("name", ["taskset.toml", "paper.json", "figure-7.pdf"])
def test_a_users_file_is_never_replaced(tmp_path, name):
    (tmp_path / name).write_text("mine")
    with pytest.raises(InputError, match=name):
        command(tmp_path, force=True)
    assert [path.read_text() for path in tmp_path.iterdir()] == ["mine"]


def fail_with_affinity(_testbed, taskset, _window):
    if taskset.gpusync.affinity:
        raise RunError("the card is gone")
    return replace(BLANK, mean=0.5), "a card"


def test_a_failure_keeps_the_scenarios_before_it(tmp_path, monkeypatch):
    monkeypatch.setattr(testbeds.Simulated, "run", fail_with_affinity)
    with pytest.raises(RunError):
        command(tmp_path, scale=1, only=["?edg,X"])
    assert list(evaluation.load(tmp_path).results) == ["aedg,X"]


def test_force_replaces_earlier_results_only_after_the_last_scenario(tmp_path, monkeypatch):
    monkeypatch.setattr(testbeds.Simulated, "run", fail_with_affinity)
    earlier = save_published(tmp_path)
    with pytest.raises(RunError):
        command(tmp_path, scale=1, only=["?edg,X"], force=True)
    assert evaluation.load(tmp_path) == earlier
    assert list(evaluation.load(tmp_path / ".incomplete").results) == ["aedg,X"]
    command(tmp_path, scale=1, only=["aedg,X"], force=True)
    assert list(evaluation.load(tmp_path).results) == ["aedg,X"]
    assert not (tmp_path / ".incomplete").exists()


@pytest.mark.skipif(not footage.sequences(), reason="needs visp-images-data")
@pytest.mark.parametrize("device", ["emulated", pytest.param("cuda", marks=pytest.mark.gpu)])
def test_real_trackers_migrate_between_four_partitions(cli, device):
    if device == "cuda" and not rtgpu.probe_host().cards:
        pytest.skip("needs a CUDA card")
    arguments = ("--only", "aEDG,2MB", "--scale", "0.5", "--duration", "1s", "--device", device)
    cli("paper", "-o", "out", "--trackers", *arguments)
    stored = json.loads((cli.out / "paper.json").read_text())
    assert "4 partitions" in stored["origin"]
    assert ("EMULATED" in stored["origin"]) == (device == "emulated")
    assert stored["results"]["aEDG,2MB"]["migration_ns"] > 0
    periods_ns = [task.period_ns for task in read_taskset(cli.out / "taskset.toml").tasks]
    assert periods_ns == [SECOND // 10] * 4 + [SECOND // 5] * 6
