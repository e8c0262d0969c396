# SPDX-License-Identifier: MIT
"""The plots' files, and folders in which the files may be the user's."""

import csv
import json
from xml.etree import ElementTree

import pytest

from rtgpu_analysis.errors import InputError
from rtgpu_analysis.results import RESULT_FILES, write_comparison, write_results

from .litmus_files import Schedule, Stamps
from .trace_file import MS, two_tasks

pytestmark = pytest.mark.filterwarnings("error")
TASK = '[[task]]\nname = "{}"\nperiod = "10ms"\ncpu = "{}"\nkernels = ["2ms"]\n'


def rows_of(path):
    with path.open(newline="") as file:
        return list(csv.DictReader(file))


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """The second task's last job waits 30 ms, and the first declares half its CPU time."""
    folder = tmp_path_factory.mktemp("results")
    two_tasks("=camera", late_wait=30 * MS).save(folder)
    tasks = TASK.format("=camera", "500us") + TASK.format("mapper", "1ms")
    (folder / "taskset.toml").write_text("platform.cpus = 2\n" + tasks)
    write_results(folder)
    return folder


def test_every_picture_of_the_page_is_a_pdf_an_svg_and_a_labelled_table(folder):
    page = (folder / "report.html").read_text()
    svgs = list((folder / "plots").glob("*.svg"))
    assert len(svgs) == page.count("<figure ") == 6
    for svg in svgs:
        assert any("EMULATED" in text for text in ElementTree.parse(svg).getroot().itertext())
        pdf = svg.with_suffix(".pdf").read_bytes()
        assert pdf.startswith(b"%PDF")
        assert b"/Type3" not in pdf
        assert {"EMULATED" in row["origin"] for row in rows_of(svg.with_suffix(".csv"))} == {True}


def test_the_bound_is_drawn_and_jobs_over_it_and_over_their_costs_are_flagged(folder):
    bound_ns = json.loads((folder / "summary.json").read_text())["tasks"][1]["response_bound_ns"]
    rows = [row for row in rows_of(folder / "plots/responses.csv") if row["series"] == "mapper"]
    assert [(row["kind"], int(row["time_ns"]), row["share_finished"]) for row in rows[-4:]] == [
        ("response", 5 * MS, "0.9"),
        ("response", 33 * MS, "1.0"),
        ("deadline", 10 * MS, ""),
        ("bound", bound_ns, ""),
    ]
    assert ">over the bound<" in (folder / "plots/responses.svg").read_text()
    page = (folder / "report.html").read_text()
    assert "mapper exceeded its bound of" in page
    assert "=camera exceeded its declared costs in 10 of 10 jobs" in page


def test_the_tables_hold_what_the_plots_draw(folder):
    parts = rows_of(folder / "plots/parts.csv")
    assert [(row["series"], row["engine_wait_ns"]) for row in parts] == [
        ("'=camera", "0"),
        ("mapper", "4800000"),
        ("'=camera", "0"),
        ("mapper", "30000000"),
    ]
    assert sum(int(row["misses"]) for row in rows_of(folder / "plots/timeline.csv")) == 1
    holds = {(row["hold"], row["p50_ns"]) for row in rows_of(folder / "plots/costs.csv")}
    assert holds == {("predicted", "2200000"), ("actual", "2000000")}
    spans = {tuple(row.values())[:5] for row in rows_of(folder / "plots/schedule.csv")}
    assert ("kernel", "mapper", "9", str(121 * MS), str(123 * MS)) in spans
    assert ("missed_deadline", "mapper", "9", str(100 * MS), str(100 * MS)) in spans


def test_a_folder_of_litmus_traces_gets_the_usual_files_and_keeps_its_own(tmp_path):
    Schedule().periodic(1, 5).save(tmp_path)
    Stamps().pair(100, 0, 4000).save(tmp_path / "ft-0.bin")
    (tmp_path / "plots").mkdir()
    (tmp_path / "plots/mine.pdf").write_text("mine")
    before = contents(tmp_path)
    write_results(tmp_path, cpu_mhz=2000)
    assert before.items() < contents(tmp_path).items()
    assert [row["response_ns"] for row in rows_of(tmp_path / "jobs.csv")] == ["2001000"] * 5
    overheads = rows_of(tmp_path / "overheads.csv")
    assert [(row["overhead"], row["p50_ns"], row["p50_cycles"]) for row in overheads] == [
        ("release_latency", "1000", ""),
        ("SCHED", "2000", "4000"),
    ]
    assert "All 5 jobs met their deadlines" in (tmp_path / "report.html").read_text()

    (tmp_path / "st-test-0.bin").unlink()
    assert not write_results(tmp_path).tasks
    assert "SCHED (cycles)" in (tmp_path / "report.html").read_text()
    assert [path.name for path in (tmp_path / "plots").iterdir()] == ["mine.pdf"]


@pytest.mark.parametrize("name", [*RESULT_FILES[:8], "plots"])
def test_a_users_file_is_never_replaced_and_nothing_is_written_beside_it(tmp_path, name):
    Schedule().periodic(1, 5).save(tmp_path)
    (tmp_path / name).parent.mkdir(exist_ok=True)
    (tmp_path / name).write_text("mine")
    before = contents(tmp_path)
    with pytest.raises(InputError, match=f"{name}: rtgpu did not write this file"):
        write_results(tmp_path)
    assert contents(tmp_path) == before


def test_a_comparison_never_replaces_a_users_plot(folder, tmp_path):
    (tmp_path / "both-plots").mkdir()
    (tmp_path / "both-plots/ranges.pdf").write_text("mine")
    with pytest.raises(InputError, match=r"ranges\.pdf: rtgpu did not write"):
        write_comparison([folder, folder], tmp_path / "both.html")
