# SPDX-License-Identifier: MIT
from rtgpu_cli.benches import report
from rtgpu_cli.benches.registry import BENCHES


def test_the_benchmark_reports_the_jobs_asked_for_and_measures_every_target():
    result = report.run(jobs=200)
    assert 200 <= result.figures["jobs"] <= 220
    assert all(result.figures[target.figure] > 0 for target in BENCHES["report"].targets)
