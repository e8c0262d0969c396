# SPDX-License-Identifier: MIT
import re
from base64 import b64decode
from html.parser import HTMLParser
from xml.etree import ElementTree

import numpy as np
import pytest

from rtgpu_analysis.errors import InputError
from rtgpu_analysis.report import text
from rtgpu_analysis.report.canvas import drawing
from rtgpu_analysis.report.distributions import Curve, Limit, Panels, draw_distributions
from rtgpu_analysis.report.groups import group_tasks
from rtgpu_analysis.report.verdict import verdict_of
from rtgpu_analysis.results import write_comparison, write_results, write_run_info
from rtgpu_analysis.results.flags import flags_of
from rtgpu_analysis.results.run_info import RunInfo, note_incidents, read_run_info
from rtgpu_analysis.results.statistics import measure_run
from rtgpu_analysis.results.summary import Incidents, Throttling
from rtgpu_analysis.trace import read_trace
from rtgpu_analysis.trace.model import EventType as E

from .trace_file import MS, UNFINISHED, TraceFile, two_tasks

pytestmark = pytest.mark.filterwarnings("error")


class Page(HTMLParser):
    """A page's text and tags, and the texts of each picture as it would be saved."""

    def __init__(self, path):
        super().__init__()
        self.text, self.tags, self.links, self.pictures = "", set(), [], {}
        self.feed(path.read_text())
        self.text = " ".join(self.text.split())

    def handle_starttag(self, tag, attrs):
        self.tags.add(tag)
        self.links += [value for name, value in attrs if name.endswith(("href", "src"))]
        if name := dict(attrs).get("download"):
            svg = ElementTree.fromstring(b64decode(dict(attrs)["href"].partition(",")[2]))
            self.pictures[name.removesuffix(".svg")] = [e.text for e in svg.iterfind(".//{*}text")]

    def handle_data(self, data):
        self.text += data


def report(file, folder):
    file.save(folder)
    write_results(folder)
    return Page(folder / "report.html")


def measured(file, folder):
    return measure_run(read_trace(file.save(folder)), RunInfo())


def test_a_report_is_self_contained_and_labels_every_emulated_picture(tmp_path):
    (tmp_path / "taskset.toml").write_bytes(b'name = "<camera>"\r\ncpu = "1ms"')
    page = report(two_tasks(), tmp_path)
    assert "All 20 jobs met their deadlines" in page.text
    assert 'name = "<camera>" cpu' in page.text
    assert "CPU rows are inferred" in page.text
    assert set(page.pictures) >= {"responses", "timeline", "parts", "costs", "schedule"}
    assert all(any("EMULATED" in t for t in texts) for texts in page.pictures.values())
    assert {"CPU 0", "CPU 1", "GPU 0 execute", "GPU 0 copy in"} <= set(page.pictures["schedule"])
    assert all(link.startswith(("data:", "#")) for link in page.links)


def test_a_simulated_run_is_labelled_so_everywhere_and_has_exact_cpu_rows(tmp_path):
    page = report(two_tasks(hardware="simulated"), tmp_path)
    assert "The run was simulated" in page.text
    assert "inferred" not in page.text
    assert all(any("SIMULATED" in t for t in texts) for texts in page.pictures.values())
    assert (tmp_path / "overheads.csv").read_text().endswith(",simulator,simulated,simulated\n")


def test_misses_losses_and_unenforced_priorities_are_said_plainly(tmp_path):
    file = two_tasks(late_wait=8 * MS, hardware="NVIDIA H100", why_unenforced="no CAP_SYS_NICE")
    page = report(file.run(100 * MS, lost=(1234, 5)), tmp_path)
    for words in (
        "1 of 20 jobs missed its deadline",
        "number 9 of mapper, took 11.0 ms: 110% of its deadline",
        "lost events (1,234)",
        "lost job records (5)",
        "CPU priorities were not enforced",
        "no CAP_SYS_NICE",
    ):
        assert words in page.text
    assert "emulated" not in page.text.lower()
    assert all(any("NVIDIA H100" in t for t in texts) for texts in page.pictures.values())


def test_no_success_is_claimed_where_jobs_may_be_missing(tmp_path):
    dead = two_tasks()
    dead.event(1, 99 * MS, E.DEATH)
    for file in (dead, two_tasks().run(lost=(0, 1)), two_tasks().run(complete=False)):
        assert verdict_of(measured(file, tmp_path)).tone == "unsure"
    assert verdict_of(measured(two_tasks().run(lost=(1, 0)), tmp_path)).tone == "met"


def test_throttling_is_reported_with_its_cpus_and_its_source(tmp_path):
    limit = {"runtime_ns": 950 * MS, "period_ns": 1000 * MS, "source": "the fair server"}
    found = Throttling(cpus=(0, 1), duration_ns=2000 * MS, **limit)
    note_incidents(tmp_path, Incidents(throttling=found))
    info = read_run_info(tmp_path)
    summary = measure_run(read_trace(two_tasks().save(tmp_path)), info).summary
    assert summary.incidents.throttling == found
    (flag,) = flags_of(summary)
    assert "CPUs 0, 1. There the fair server pauses them for up to 50.0 ms in every 1.00 s" in flag


def test_no_success_is_claimed_for_a_run_that_had_to_end_a_task(tmp_path):
    trace, info = read_trace(two_tasks().save(tmp_path)), RunInfo(incidents=Incidents(hung=("a",)))
    assert verdict_of(measure_run(trace, info)).tone == "unsure"


def test_names_stay_text_in_the_page_and_its_pictures(tmp_path):
    markup, mathematics = '<b>"&lt;{{1}}', r"_$\frac$ カ"
    write_run_info(tmp_path, label="<script>\x1b\ud800", warmup_ns=0, threads=False, budgets_ns={})
    page = report(two_tasks(markup, mathematics, hardware="<i>\x07"), tmp_path)
    assert not page.tags & {"b", "i", "script"}
    assert "<script>\ufffd\ufffd" in page.text
    for name in ("responses", "timeline", "parts", "costs", "schedule"):
        assert {markup, mathematics} <= set(page.pictures[name])


def test_a_run_without_tasks_is_reported(tmp_path):
    page = report(TraceFile().run(start=0, complete=False), tmp_path)
    assert "never completed" in page.text
    assert not page.pictures


def test_a_task_that_hangs_in_its_first_job_is_shown_where_it_hangs(tmp_path):
    file = TraceFile()
    file.task(0, "stuck")
    file.event(0, 0, E.JOB_START, handed=0)
    file.event(0, MS, E.TOKEN_WAIT)
    file.event(0, MS, E.SUSPEND)
    file.job(0, 0, outcome=UNFINISHED)
    page = report(file.run(50 * MS), tmp_path)
    assert "still unfinished after 50.0 ms" in page.text
    assert {"token wait", "missed deadline"} <= set(page.pictures["schedule"])


def test_a_thousand_tasks_on_64_gpus_make_a_small_page_that_leaves_none_out(tmp_path):
    file = TraceFile(cpus=32, gpus=64)
    for task in range(1000):
        file.task(task, f"task{task}", period=10 * MS + task * 10_000)
        file.gpu_job(task, 0, wait=task // 64 * 2 * MS, gpu=task % 64, cpu=task % 32)
    page = report(file.run(), tmp_path)
    assert (tmp_path / "report.html").stat().st_size < 10 * 2**20
    assert {int(n) for n in re.findall(r"task(\d+)", page.text)} == set(range(1000))
    assert len(page.pictures["responses"]) < 60
    assert sum(t.endswith(" execute") for t in page.pictures["schedule"]) == 4
    assert sum(t.endswith(" execute") for t in page.pictures["schedule-all"]) == 64


def test_copies_of_a_task_are_pooled_once_there_are_many(tmp_path):
    file = TraceFile()
    for task in range(20):
        file.task(task, f"fast-{task}" if task < 19 else "batch", period=MS * (task < 19))
    tasks = measured(file.run(), tmp_path).summary.tasks
    assert [group.name for group in group_tasks(tasks)] == ["fast ×19", "batch"]
    assert [group.name for group in group_tasks(tasks[:2])] == ["fast-0", "fast-1"]


def test_a_thinned_curve_is_true_at_its_points_and_keeps_the_maximum():
    count = 100_000
    panels = Panels("", [Curve("red", np.arange(1, count + 1))], [Limit(9 * count, "red")])
    with drawing():
        cdf, tail = draw_distributions([panels], [], "").figure.axes
    x, y = cdf.lines[-1].get_data()
    assert len(x) < 500
    assert np.allclose(y[1:], x[1:] / count)
    x, y = tail.lines[-1].get_data()
    assert np.allclose(y, (count + 1 - x) / count)
    assert x[-3:].tolist() == [count - 2, count - 1, count]
    assert tail.lines[0].get_xdata()[0] == 9 * count < tail.get_xlim()[1]


def test_a_share_is_never_rounded_onto_none_or_all():
    shares = (0, 1e-6, 0.052, 398 / 400, 1, 1.001, 12.5)
    expected = ["0%", "<0.1%", "5.2%", ">99%", "100%", ">100%", "1,250%"]
    assert [text.percent(share) for share in shares] == expected


def test_a_comparison_sets_runs_side_by_side_and_changes_neither(tmp_path):
    two_tasks(late_wait=47 * MS, arbitration=2).save(tmp_path / "before")
    two_tasks(first="<b>other").save(tmp_path / "after")
    summaries = write_comparison([tmp_path / "before", tmp_path / "after"], tmp_path / "both.html")
    page = Page(tmp_path / "both.html")
    assert [(s.arbitration, s.misses) for s in summaries] == [("driver", 1), ("gpusync", 0)]
    for words in (
        "1 of 20 jobs missed",
        "All 20 jobs met",
        "10.0× shorter",
        "differ in their tasks",
    ):
        assert words in page.text
    assert {"before", "after", "<b>other", "p99 50.0 ms"} <= set(page.pictures["ranges"])
    assert all(any("EMULATED" in t for t in texts) for texts in page.pictures.values())
    assert [path.name for path in (tmp_path / "after").iterdir()] == ["trace.bin"]
    assert {path.name for path in (tmp_path / "both-plots").iterdir()} == {
        f"{name}.{kind}" for name in page.pictures for kind in ("pdf", "svg", "csv")
    }


def test_a_comparison_names_the_folder_that_has_no_trace(tmp_path):
    two_tasks().save(tmp_path / "a")
    with pytest.raises(InputError, match=r"b: there is no trace\.bin"):
        write_comparison([tmp_path / "a", tmp_path / "b"], tmp_path / "both.html")
    assert not (tmp_path / "both.html").exists()
