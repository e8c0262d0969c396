# SPDX-License-Identifier: MIT
import math

import numpy as np
import pytest

from rtgpu.paths import helper
from rtgpu_analysis.errors import RunError
from rtgpu_cli import footage
from rtgpu_cli.benches import klt


@pytest.fixture
def emulated(monkeypatch):
    pytest.importorskip("cv2")
    if not helper("klt-bench").exists():
        pytest.skip("klt-bench is not installed")
    monkeypatch.setenv("LGPU_DEVICE", "emulated")


def test_a_lost_point_counts_as_infinitely_wrong_unless_it_truly_left():
    starts = np.array([[50.0, 50], [60, 50], [85, 50]])
    ends = np.array([[58, 54], [math.inf, math.inf], [math.inf, math.inf]])
    five_to_the_right = np.array([[1.0, 0, 5], [0, 1, 0]])
    errors = klt._errors_px(klt.Step(0, starts, ends), five_to_the_right, np.zeros((200, 100)))
    assert errors == [5, math.inf]


def test_without_a_gpu_it_gives_the_error_and_says_why_it_gives_no_times(emulated):
    if not footage.sequences():
        pytest.skip(footage.CURE)
    result = klt.run()
    assert result.hardware == "emulated"
    assert 0.5 < result.figures["error_vs_opencv"] <= 1.1
    assert not any(figure.endswith("_us") for figure in result.figures)
    assert "emulated device" in result.notes[0]


def test_missing_footage_is_named_with_the_cure(emulated, monkeypatch, tmp_path):
    monkeypatch.setenv("RTGPU_FOOTAGE", str(tmp_path))
    with pytest.raises(RunError, match=r"mbt/cube; .* visp-images-data"):
        klt.run()
