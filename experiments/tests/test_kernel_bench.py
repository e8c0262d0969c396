# SPDX-License-Identifier: MIT
import pytest

from rtgpu_analysis.errors import RunError
from rtgpu_cli.benches import kernel
from rtgpu_cli.benches.registry import BENCHES


def test_each_target_is_the_worse_of_its_two_ratios_of_means():
    ours = {
        "release_litmus_idle_ns": [100, 160],
        "release_litmus_busy_ns": [110],
        "cyclictest_patched_idle_ns": [100],
        "cyclictest_patched_busy_ns": [102],
        "decision_500_tasks_ns": [120],
        "job_500_tasks_ns": [150],
    }
    baselines = {
        name.replace("litmus", "deadline").replace("patched", "unpatched").replace("500", "10"): [
            100
        ]
        for name in ours
    }
    figures = kernel.compare(ours | baselines)
    assert [figures[target.figure] for target in BENCHES["kernel"].targets] == [1.3, 1.02, 1.5]


def test_outside_a_checkout_it_names_the_cure(monkeypatch, tmp_path):
    monkeypatch.setattr(kernel, "_CHECKOUT", tmp_path)
    with pytest.raises(RunError, match="run it from a checkout"):
        kernel.run()
