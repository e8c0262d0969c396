# SPDX-License-Identifier: MIT
"""As test_fuzz.py, for what the commands read back: paper.json, measurements and the shim's log."""

import json
import math
from dataclasses import astuple

from rtgpu_analysis.errors import RunError
from rtgpu_cli.paper import evaluation
from rtgpu_cli.paper.measure import Result
from rtgpu_cli.paper.observations import OBSERVATIONS
from rtgpu_cli.paper.scenarios import PUBLISHED
from rtgpu_cli.shim.jobs import observe, own_period_ns
from rtgpu_cli.transfers.results import read_results

from .fuzzing import fuzz


def test_the_papers_results_can_be_judged_or_are_refused(tmp_path):
    def check(data):
        (tmp_path / evaluation.RESULTS_FILE).write_bytes(data)
        results = evaluation.load(tmp_path).results
        assert all(0 <= number < math.inf for row in results.values() for number in astuple(row))
        for _, judge in OBSERVATIONS:
            finding = judge(results)
            assert finding is None or finding.verdict in ("holds", "differs", "unclear")

    row = dict.fromkeys(Result.__dataclass_fields__, 1)
    results = {name: row | {"mean": mean} for name, mean in PUBLISHED.items()}
    whole = {"format": 1, "origin": "a", "scale": 2, "duration_ns": 9, "seed": None}
    sample = json.dumps(whole | {"results": results}, indent=1)
    assert fuzz(check, [sample], 300, place=r"paper\.json: ")


def test_an_experiments_measurements_are_positive_or_are_refused(tmp_path):
    def check(data):
        (tmp_path / "methods.csv").write_bytes(data)
        results = read_results(tmp_path / "methods.csv", ["direction", "method"])
        assert results.origin
        assert results.points
        for point in results.points:
            direction, _, *numbers = point.cells()
            assert direction in ("in", "out")
            assert all(0 < number < 2**63 for number in numbers)

    sample = (
        "direction,method,bytes,samples,mean_ns,max_ns,origin\n"
        "in,dma,16,2382,7562,16988,a card\nout,iorw,1024,13461,1337,9559,a card\n"
    )
    assert fuzz(check, [sample], 300, place=r"methods\.csv(:\d+)?: ")


def test_the_shims_log_gives_jobs_or_is_refused():
    def check(data):
        if observed := observe(data.decode(errors="replace").splitlines(keepends=True)):
            assert observed.jobs
            assert all(0 <= each.cpu_ns <= each.gap_ns for job in observed.jobs for each in job)
            own_period_ns(observed)

    costs = {"cpu_ns": 9, "execute_ns": 5, "longest_ns": 3, "input_bytes": 1, "output_bytes": 0}
    plain = [{"start_ns": at, "end_ns": at + 10} | costs for at in range(100, 1300, 100)]
    marked = [each for one in plain for each in ({"marker_ns": one["start_ns"] - 1}, one)]
    logs = [
        "".join(f"{json.dumps({'pid': 7} | each)}\n" for each in log) for log in (plain, marked)
    ]
    assert fuzz(check, logs, 300, place=r"^line \d+ ", error_type=RunError)
