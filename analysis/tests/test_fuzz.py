# SPDX-License-Identifier: MIT
"""Each reader gives a result that the rest can use, or else one message with the place."""

import io
from pathlib import Path

import pytest

from rtgpu_analysis.bounds.recorded import recorded_costs
from rtgpu_analysis.importers import import_file
from rtgpu_analysis.litmus import find_recording, read_overheads
from rtgpu_analysis.results import tables
from rtgpu_analysis.results.sources import open_source
from rtgpu_analysis.results.statistics import measure_run
from rtgpu_analysis.sweep import parse_study, read_study
from rtgpu_analysis.sweep.journal import Journal
from rtgpu_analysis.taskset import format_taskset, parse_taskset, read_taskset
from rtgpu_analysis.taskset.model import MAX_GPUS, MAX_TASKS
from rtgpu_analysis.units import LARGEST

from .fuzzing import fuzz
from .litmus_files import BLOCK, MS, RESUME, Schedule, Stamps

pytestmark = pytest.mark.filterwarnings("error")

FORMAT_1 = (Path(__file__).parent / "fixtures/format-1.toml").read_text()
SET = '[platform]\ncpus = 2\n[[task]]\nname = "a"\ncount = 2\nperiod = "50ms"\nkernels = ["1ms"]\n'
STUDIES = [
    'format = 1\ntitle = "t"\nseed = 3\nsamples = 9\nconfidence = 0.9\n'
    "[axis]\nfrom = 1\nto = 2\nstep = 0.5\n[platform]\ncpus = 4\ngpus = 2\n"
    '[tasks]\ncount = 4\ntask_utilisation = [0.1, 0.9]\nperiod = ["1ms", "9ms"]\nkernels = [1, 3]\n'
    '[[curve]]\nlabel = "a"\nplatform.scheduler = "PSN-EDF"\n'
    '[[curve]]\ntasks.generator = "uunifast-discard"\n',
    '[axis]\nkey = "gpusync.chunk"\nvalues = ["1MiB", "off"]\n[platform]\ncpus = 2\n'
    '[tasks]\nutilisation = 1.5\ngenerator = "bimodal-light"\nlast_task = "trim"\n'
    'period_spread = "log-uniform"\nperiod_step = "1ms"\ndeadline = [0.5, 2]\nstate = "1kB"\n'
    'gpu_share = 0.5\n[costs]\ncopy_bandwidth = "1GB/s"\n[analysis]\nguarantee = "hard"\n',
]
FOREIGN = {
    "csv": [
        "name,count,period (ms),cpu_us,input,kernels (ms),best_effort,variation,cluster\n"
        'camera,2,33.3,"1,500.5",2MiB,2+0.5,,20%,1\nbatch,1,,1,32MiB,5,yes,0,0\n',
        "Tasks of May;;\r\n;;;\r\nTask;Period;WCET;gpu;command;env\r\n;ms;µs\r\n"
        "a;12,5;1.000,5;1;run 'a b';A=1\r\nb;0,05 s;3;;;\r\nTotal;;4\r\n",
    ],
    "rt-app": [
        '{"global": {"duration": 5, "default_policy": "SCHED_OTHER"}, /* c */\n"tasks": {\n'
        '"a": {"instance": 2, "delay": 7, "cpus": [0, 1], "phases": {\n'
        '"p": {"loop": 2, "run": 5, "resume": "b", "timer": {"ref": "t", "period": 90}},\n'
        '"q": {"run": 3, "barrier": "x"}}},\n'
        '"b": {"cpus": [2, 3], "suspend", "run": 4, "barrier": "x",}}}',
        '{"tasks": {\n"d": {"policy": "SCHED_DEADLINE", "dl-runtime": 10, "dl-period": 100},\n'
        '"e": {"priority": 3, "loop": -1, "run": 9},\n"f": {"run": 2, "sleep": 8},\n'
        '"g": {"exec": 1, "period": 20, "deadline": 15}}}',
    ],
    "schedcat": [
        '<?xml version="1.0"?>\n<testpoint><taskset>\n<properties count="2"/>\n'
        '<task id="1" period="100" wcet="20" deadline="90" partition="1"/>\n'
        '<task period="5ms" cost="1" phase="2"><resources><r/></resources></task>\n'
        "</taskset></testpoint>"
    ],
    "rtspin": [
        "#!/bin/sh\nsetsched psn-edf\nN=2\nfor i in $(seq 1 $N) {3..4}; do\n"
        'sudo "rtspin" -p $i -u 1 -D 200 10 ${P:-100} 5 >log 2>&1 &\ndone\n'
        "f() { echo; }\ncat <<E\nrtspin\nE\n",
        "-w -z 2 -p 1 -d 80 -o 5 -e -U 0.5 -E 90 10 100\n-B\n2.5 40 # camera\n",
    ],
}


@pytest.fixture
def saved(tmp_path):
    def save(data, name="in"):
        (tmp_path / name).unlink(missing_ok=True)
        (tmp_path / name).write_bytes(data)
        return tmp_path / name

    return save


def check_taskset(taskset):
    assert 0 < len({task.name for task in taskset.tasks}) == len(taskset.tasks) <= MAX_TASKS
    assert 0 < taskset.platform.gpus <= MAX_GPUS
    assert all(task.best_effort or 0 < task.period_ns <= LARGEST for task in taskset.tasks)
    assert parse_taskset(format_taskset(taskset)) == taskset


def test_a_task_set_reads_back_equal_or_is_refused(saved):
    def check(data):
        check_taskset(read_taskset(saved(data)))

    assert fuzz(check, [FORMAT_1, SET], 500, place=r"^/\S+/in\b")


def test_an_override_gives_a_sound_set_or_is_refused():
    def check(data):
        # As Python gives a program its arguments.
        check_taskset(parse_taskset(SET, data.decode(errors="surrogateescape").split("|")))

    samples = [
        "platform.cpus=[2, 3]|platform.scheduler=gsn-edf|gpusync.chunk=2 MiB",
        'task.a-1.kernels=[1ms,2ms]|task.a.count=3|task.a.env={A="1"}|task.a.command=["x", 1]',
    ]
    assert fuzz(check, samples, 500, place="--set |^task set")


def test_a_study_can_make_its_task_sets_or_is_refused(saved):
    def check(data):
        study = read_study(saved(data))
        for case in (study.cases[0], study.cases[-1]):
            tasks = case.taskset(study.seed, 0).tasks
            assert len(tasks) <= MAX_TASKS
            assert all(0 < task.deadline_ns <= LARGEST and task.period_ns > 0 for task in tasks)

    assert fuzz(check, STUDIES, 400, place=r"^/\S+/in\b")


@pytest.mark.parametrize("kind", FOREIGN)
def test_an_import_writes_the_set_that_it_reports_or_is_refused(saved, kind):
    def check(data):
        imported = import_file(saved(data))
        assert parse_taskset(imported.text) == imported.taskset
        check_taskset(imported.taskset)

    assert fuzz(check, FOREIGN[kind], 300, place=r"^/\S+/in\b")


def test_a_journal_gives_no_count_that_was_not_written(saved, tmp_path):
    study = parse_study(STUDIES[1])
    case, written = study.cases[0], {range(50): 7, range(50, 100): 43}
    for samples, accepted in written.items():
        Journal(tmp_path / "whole", study).add(case, samples, accepted)
    counts = set()

    def check(data):
        earlier = Journal(saved(data), study).earlier(case)
        assert earlier.items() <= written.items()
        counts.add(len(earlier))

    fuzz(check, [(tmp_path / "whole").read_bytes()], 200, place="no refusal is expected")
    assert counts == {0, 1, 2}


def test_recorded_overheads_are_times_or_are_refused(saved):
    taskset = parse_taskset(SET)

    def check(data):
        costs = recorded_costs(taskset, saved(data, "overheads.csv")).costs
        assert all(0 <= ns < 2**64 for ns in (costs.lock_ns, costs.release_ns, costs.wakeup_ns))

    sample = "overhead,p99_ns,p99_cycles\nrelease_latency,900,\nLOCK,70,140\nUNLOCK,30,60\n"
    assert fuzz(check, [sample], 300, place=r"^/\S+")


def test_a_litmus_schedule_gives_consistent_figures_or_is_refused(saved):
    def check(data):
        source = open_source(saved(data, "st-test-0.bin").parent)
        run = measure_run(source.trace, source.info)
        tables.write_jobs(io.BytesIO(), source.trace, 0, run.expectations)
        assert all(task.responses_ns.min(initial=0) >= 0 for task in run.tasks)
        assert all(task.jobs + task.unfinished == task.released for task in run.summary.tasks)

    files = [Schedule(), Schedule(old=True), Schedule(common_release=False)]
    for file in files:
        file.admit(1, b"a")
        file.add(BLOCK, 1, 2, MS)
        file.add(RESUME, 1, 2, MS + 1)
        file.periodic(1, 2).periodic(2, 1, at=3 * MS)
    fuzz(check, [bytes(file.files[0]) for file in files], 100, place=r"^/\S+", binary=True)


def test_litmus_overheads_are_never_negative(saved):
    def check(data):
        traces = read_overheads(find_recording(saved(data, "ft-test-0.bin").parent).overheads)
        assert all(samples.values.min(initial=0) >= 0 for samples in traces.samples)
        assert sum(len(samples.values) for samples in traces.samples) <= len(data) // 16

    stamps = Stamps().pair(100, 1000, 50).pair(104, 2000, 9).pair(190, 3000, 70, cpu=1)
    for event, stamp in ((30, 4000), (38, 4010), (39, 5000), (31, 5020), (208, 777)):
        stamps.add(event, stamp)
    fuzz(check, [b"".join(stamps.records)], 200, place=r"^/\S+", binary=True)
