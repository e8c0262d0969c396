# SPDX-License-Identifier: MIT
"""A study's file, its counts and its folder."""

import csv
from dataclasses import replace
from pathlib import Path
from xml.etree import ElementTree

import pytest

from rtgpu_analysis.bounds import Bounds, analyze
from rtgpu_analysis.errors import InputError, RunError
from rtgpu_analysis.sweep import SweepFolder, Tally, local_pool, parse_study, read_study, run_study
from rtgpu_analysis.sweep.batches import count_accepted
from rtgpu_analysis.sweep.curves import wilson_interval
from rtgpu_analysis.taskset import read_taskset

EXAMPLES = sorted((Path(__file__).parents[2] / "experiments" / "sweeps").glob("*.toml"))
STUDY = """\
samples = 120
[axis]
values = [0.8, 1.4]
[platform]
cpus = 2
[tasks]
count = 4
gpu_tasks = 1
gpu_share = 0.05
"""
HERE = local_pool(1)


def sweep(path, study, **options):
    """The points, and how many tests were taken from the journal."""
    with SweepFolder(path, study, **options) as folder:
        tally = Tally(study, folder.journal)
        earlier = tally.done
        return tally.finish(HERE), earlier


@pytest.mark.parametrize("path", EXAMPLES, ids=lambda path: path.name)
def test_each_example_has_sets_on_both_sides(path):
    shares = [point.share for point in run_study(replace(read_study(path), samples=3))]
    assert min(shares) < 0.5 < max(shares)


def test_without_gpus_the_curve_steps_at_the_number_of_cpus():
    text = STUDY.replace("0.8, 1.4", "2, 2.001").replace("gpu_tasks = 1", "gpu_tasks = 0")
    assert [point.share for point in run_study(parse_study(text))] == [1, 0]


def test_a_curve_changes_only_what_it_names():
    study = parse_study(
        STUDY + '[[curve]]\n[[curve]]\nanalysis.bounds = "fine"\n"costs.copy_bandwidth" = "1GB/s"'
    )
    plain, changed = (curve.cases[0] for curve in study.curves)
    costs = replace(plain.costs, copy_bandwidth_bytes_per_s=10**9)
    assert changed == replace(plain, bounds=Bounds.FINE, costs=costs)
    assert [c.label for c in study.curves] == ["baseline", "bounds = fine, copy_bandwidth = 1GB/s"]


def test_a_hard_guarantee_is_shown_less_often():
    soft, hard = (
        run_study(parse_study(f'{STUDY}[analysis]\nguarantee = "{kind}"'))[1].schedulable
        for kind in ("soft", "hard")
    )
    assert hard < soft


@pytest.mark.parametrize(
    ("axis", "values"),
    [
        ("from = 0.1\nto = 0.3\nstep = 0.1", (0.1, 0.2, 0.3)),
        ('key = "platform.gpus"\nfrom = 1\nto = 4\nstep = 2', (1, 3)),
        ('key = "gpusync.chunk"\nvalues = ["1MiB", "off"]', ("1MiB", "off")),
        ('key = "tasks.gpu_share"\nvalues = [0.1, [0.1, 0.2]]', (0.1, "0.1 to 0.2")),
    ],
)
def test_any_setting_can_be_the_axis(axis, values):
    study = parse_study(STUDY.replace("values = [0.8, 1.4]", axis) + "utilisation = 1")
    assert study.axis.values == values
    assert len(study.cases) == len(values)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("count", "cuont", "study:7: tasks.cuont: unknown key; did you mean 'count'"),
        ("count = 4", "seed = 4", "study:7: .* above the first table"),
        ("count = 4", "count = 1", "tasks.utilisation: where .* is 1.4, 1 tasks .* cannot add up"),
        ("count = 4", 'period = ["9ms", "1ms"]', "study:7: tasks.period: .* runs backwards"),
        ("count = 4", "period = [1, 9]", "study:7: tasks.period: 1 has no unit"),
        ("count = 4", 'period_step = "1s"', "study:7: .* no multiple"),
        ("count = 4", 'generator = "bimodal-light"\ncount = 4', "study:8: .* has no use for it"),
        (
            "count = 4",
            'count = 4\ngenerator = "uunifast-discard"\ntask_utilisation = [0, 0.36]',
            'study:8: .*"randfixedsum" gives the same',
        ),
        ("cpus = 2", "", "platform.cpus: missing"),
        ("cpus = 2", "cpus = 4\ncluster_size = 3", "study:6: .* 3 does not divide 4"),
        ("values = [0.8, 1.4]", "from = 1\nto = 2\nstep = 0", "study:5: axis.step: the limit"),
        ("values = [0.8, 1.4]", "from = 1", "study:2: axis: give either"),
        ("0.8, 1.4", "1, 1.0", "listed twice"),
        ("0.8, 1.4", "nan", "study:3: axis.values: nan must be a number"),
        ("[axis]", '[axis]\nkey = "chunk"', "did you mean 'gpusync.chunk'"),
        (
            "gpu_share = 0.05",
            "[[curve]]\ngpusync.chunk = 2",
            "curve 1, gpusync.chunk: 2 has no unit",
        ),
        ("gpu_share = 0.05", "[[curve]]\ntasks.utilisation = 2", "the axis sets it"),
        ("gpu_share = 0.05", "[[curve]]\n[[curve]]", "curve 2, label: an earlier curve"),
        ("gpu_share = 0.05", "[curve]", "in double brackets"),
        (STUDY, '[[task]]\nname = "a"', "this is a task set"),
    ],
    ids=lambda value: repr(value[:24]),
)
def test_a_refusal_names_the_place_and_the_cause(old, new, message):
    with pytest.raises(InputError, match=message):
        parse_study(STUDY.replace(old, new))


def test_wilson_intervals():
    # The ends are the p that solve |hits / n - p| = z sqrt(p (1 - p) / n).
    for hits, samples in ((81, 263), (1, 29)):
        for end in wilson_interval(hits, samples, 0.95):
            error = (end * (1 - end) / samples) ** 0.5
            assert abs(hits / samples - end) == pytest.approx(1.959964 * error)
    assert wilson_interval(0, 20, 0.95) == (0, pytest.approx(0.1611, abs=1e-4))
    assert wilson_interval(20, 20, 0.95) == (pytest.approx(0.8389, abs=1e-4), 1)


def test_a_study_that_grows_keeps_its_work_and_gives_what_a_fresh_one_does(tmp_path):
    study = parse_study(STUDY)
    assert sweep(tmp_path, study)[1] == 0
    assert sweep(tmp_path, study) == (run_study(study), 240)
    text = STUDY.replace("0.8,", "0.5, 0.8,") + "[[curve]]\n[[curve]]\nplatform.gpus = 2"
    larger = replace(parse_study(text), samples=150)
    assert sweep(tmp_path, larger) == (run_study(larger), 200)


def test_damaged_and_repeated_lines_of_the_journal_do_not_count(tmp_path):
    study = parse_study(STUDY)
    points, _ = sweep(tmp_path, study)
    journal = tmp_path / "journal.txt"
    header, first, second, third, last = journal.read_text().splitlines(keepends=True)
    journal.write_text(header + first * 2 + second.replace(" 100 ", " 100 1") + third + last[:-5])
    assert sweep(tmp_path, study) == (points, 120)
    assert sweep(tmp_path, study) == (points, 240)


@pytest.mark.parametrize("text", ["seed = 2\n" + STUDY, STUDY.replace("count = 4", "count = 5")])
def test_another_study_needs_force_and_takes_nothing_over(tmp_path, text):
    points, _ = sweep(tmp_path, parse_study(STUDY))
    with pytest.raises(InputError, match="--force"):
        sweep(tmp_path, parse_study(text))
    others, earlier = sweep(tmp_path, parse_study(text), force=True)
    assert (others != points, earlier) == (True, 0)


def test_force_drops_the_earlier_counts_only_with_the_earlier_curves(tmp_path):
    first, second = (parse_study(f"seed = {seed}\n{STUDY}") for seed in (1, 2))
    points, _ = sweep(tmp_path, first)
    others, _ = sweep(tmp_path, second, force=True)
    assert sweep(tmp_path, first, force=True) == (points, 240)
    with SweepFolder(tmp_path, second, force=True) as folder:
        folder.publish(others)
    assert sweep(tmp_path, second) == (others, 240)


def test_counts_from_other_code_are_never_mixed_in(tmp_path, monkeypatch):
    study = parse_study(STUDY)
    with pytest.raises(RunError, match="another version"):
        count_accepted(replace(next(Tally(study).remaining()), code="other"))
    sweep(tmp_path, study)
    monkeypatch.setattr("rtgpu_analysis.sweep.journal.code_digest", lambda: "other")
    with pytest.raises(InputError, match="another version"):
        sweep(tmp_path, study)


def test_a_folder_takes_one_sweep_and_keeps_the_users_files(tmp_path):
    study = parse_study(STUDY)
    with SweepFolder(tmp_path / "a", study), pytest.raises(InputError, match="another sweep"):
        sweep(tmp_path / "a", study)
    (tmp_path / "curves.csv").write_text("mine")
    with pytest.raises(InputError, match="never replaced"):
        sweep(tmp_path, study, force=True)


def test_the_files_hold_the_points_and_the_sets_that_were_counted(tmp_path):
    label = "=1+1 $\\frac{$ <b>"
    curves = f"[[curve]]\nlabel = '{label}'\n[[curve]]\nlabel = '_b'\nplatform.gpus = 2"
    study = replace(parse_study(STUDY + curves), samples=20)
    with SweepFolder(tmp_path, study) as folder:
        folder.publish(run_study(study), sets=20)
    with (tmp_path / "curves.csv").open(newline="") as file:
        row = list(csv.DictReader(file))[1]
    sets = [read_taskset(path) for path in (tmp_path / "sets").glob("curve1-point2-*")]
    schedulable = sum(analyze(taskset).schedulable for taskset in sets)
    assert 0 < schedulable < len(sets) == 20
    assert (row["curve"], row["tasks.utilisation"]) == (f"'{label}", "1.4")
    assert (int(row["schedulable"]), float(row["share"])) == (schedulable, schedulable / 20)
    assert float(row["low"]) < schedulable / 20 < float(row["high"])
    assert {label, "_b"} <= {*ElementTree.parse(tmp_path / "curves.svg").getroot().itertext()}
    assert (tmp_path / "curves.pdf").read_bytes().startswith(b"%PDF")
    assert (tmp_path / "curves.png").read_bytes().startswith(b"\x89PNG")
