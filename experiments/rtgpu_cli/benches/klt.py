# SPDX-License-Identifier: MIT
"""The tracker beside OpenCV's calcOpticalFlowPyrLK: accuracy anywhere, and speed on a GPU.

Both sides get the same frames, start points, pyramid, window and termination criteria.
"""

import contextlib
import math
import os
import subprocess
import tempfile
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from rtgpu.paths import INSTALL_CURE, helper
from rtgpu_analysis.errors import RunError
from rtgpu_cli import footage
from rtgpu_cli.benches.result import BenchResult
from rtgpu_cli.installed import require

Image = NDArray[np.uint8]
Floats = NDArray[np.float64]

FEATURES = 1024
TIMED_FRAMES = 60
ROUNDS = 7
# Features, minimum distance and quality. The cube's plain desk has 1,024 corners only at these.
FULL_TABLE = f"{FEATURES} 3 0.0005"
USUAL_TABLE = "500 7 0.005"
MARGIN_PX = 12  # a point whose true end is nearer to the border has no whole window there


@dataclass(frozen=True)
class Motion:
    """The limits of a random warp. The light stays the same, as OpenCV needs."""

    name: str
    shift_px: float
    degrees: float = 0
    zoom: float = 0


MOTIONS = (Motion("small_shift", 2), Motion("large_shift", 20), Motion("turn", 6, 2, 0.02))


@dataclass(frozen=True)
class Step:
    elapsed_us: float
    starts: Floats
    ends: Floats  # infinite where lost


class Tracker:
    """The klt-bench program, whose source describes the requests."""

    def __init__(self, process: "subprocess.Popen[str]") -> None:
        self._process = process
        self.hardware = self._read_line()

    def _read_line(self) -> str:
        line = self._process.stdout.readline() if self._process.stdout else ""
        if not line:
            raise RunError(f"klt-bench failed: {self._process.communicate()[1].strip()}")
        return line.rstrip("\n")

    def ask(self, request: str, folder: Path) -> list[Step]:
        print(request, folder, file=self._process.stdin, flush=True)
        steps = []
        for line in list(iter(self._read_line, "")):
            numbers = np.array(line.split(), dtype=np.float64)
            starts, ends = np.hsplit(numbers[1:].reshape(-1, 4), 2)
            steps.append(Step(numbers[0] / 1000, starts, np.where(ends > 0, ends, np.inf)))
        return steps


@contextlib.contextmanager
def _start_tracker() -> Iterator[Tracker]:
    pipe = subprocess.PIPE
    command = [require(helper("klt-bench"), INSTALL_CURE)]
    with subprocess.Popen(command, stdin=pipe, stdout=pipe, stderr=pipe, text=True) as process:
        yield Tracker(process)


def _import_opencv() -> Any:
    try:
        import cv2
    except ImportError:
        raise RunError("this benchmark needs OpenCV; pip install opencv-python-headless") from None
    cv2.setNumThreads(len(os.sched_getaffinity(0)))
    return cv2


def _read_footage(cv2: Any, sequence: str, frames: int) -> list[Image]:
    folders = [folder for folder in footage.sequences() if folder.match(sequence)]
    paths = sorted(path for folder in folders for path in folder.glob("*.p[gn][mg]"))
    images = [cv2.imread(str(path), cv2.IMREAD_GRAYSCALE) for path in paths[:frames]]
    if len(images) < frames or any(image is None for image in images):
        raise RunError(f"{footage.root()}: lacks {frames} frames of {sequence}; {footage.CURE}")
    return images


@contextlib.contextmanager
def _as_folder(cv2: Any, frames: Sequence[Image]) -> Iterator[Path]:
    with tempfile.TemporaryDirectory(prefix="klt-bench-") as folder:
        for index, frame in enumerate(frames):
            cv2.imwrite(f"{folder}/{index}.pgm", frame)
        yield Path(folder)


def _opencv_step(cv2: Any, before: Image, after: Image, starts: Floats) -> Step:
    points = starts.astype(np.float32)
    criteria = (cv2.TERM_CRITERIA_COUNT | cv2.TERM_CRITERIA_EPS, 30, 0.01)
    start_ns = time.perf_counter_ns()
    ends, found, _ = cv2.calcOpticalFlowPyrLK(
        before, after, points, None, winSize=(21, 21), maxLevel=3, criteria=criteria
    )
    elapsed_us = (time.perf_counter_ns() - start_ns) / 1000
    return Step(elapsed_us, starts, np.where(found.reshape(-1, 1), ends.reshape(-1, 2), np.inf))


def _percentile(values: Sequence[float], percent: int) -> float:
    """By nearest rank, which an infinite value does not upset."""
    return float(sorted(values)[math.ceil(len(values) * percent / 100) - 1])


def _warp(cv2: Any, frame: Image, motion: Motion, rng: np.random.Generator) -> tuple[Image, Floats]:
    """A frame as a moved camera would see it, with a grey level of noise, and the 2x3 map."""
    height, width = frame.shape
    turn, zoom, *shift = rng.uniform(-1, 1, 4)
    matrix = cv2.getRotationMatrix2D(
        (width / 2, height / 2), turn * motion.degrees, 1 + zoom * motion.zoom
    )
    # OpenCV resamples at 32nds of a pixel, so a shift by a multiple of that is exact.
    matrix[:, 2] += np.round(np.array(shift) * motion.shift_px * 32) / 32
    moved = cv2.warpAffine(
        frame.astype(np.float32),
        matrix,
        (width, height),
        flags=cv2.INTER_LANCZOS4,
        borderMode=cv2.BORDER_REFLECT,
    )
    noisy = np.rint(moved + rng.normal(0, 1, frame.shape))
    return np.clip(noisy, 0, 255).astype(np.uint8), matrix


def _errors_px(step: Step, matrix: Floats, frame: Image) -> list[float]:
    """Which points count depends on the truth alone. A lost one is infinitely wrong."""
    truth = step.starts @ matrix[:, :2].T + matrix[:, 2]
    last = np.array(frame.shape[::-1]) - 1
    counts = np.all((truth >= MARGIN_PX) & (truth <= last - MARGIN_PX), axis=1)
    return [float(error) for error in np.linalg.norm(step.ends - truth, axis=1)[counts]]


def _errors_under(
    cv2: Any, tracker: Tracker, motion: Motion, stills: Sequence[Sequence[Image]]
) -> dict[str, list[float]]:
    rng = np.random.default_rng(MOTIONS.index(motion))
    errors: dict[str, list[float]] = {"translation": [], "affine": [], "opencv": []}
    for frames in stills:
        pairs = [(frame, *_warp(cv2, frame, motion, rng)) for frame in frames]
        with _as_folder(cv2, [image for pair in pairs for image in pair[:2]]) as folder:
            steps = {
                model: tracker.ask(f"pairs {model} never {USUAL_TABLE}", folder)
                for model in ("translation", "affine")
            }
        steps["opencv"] = [
            _opencv_step(cv2, before, after, ours.starts)
            for (before, after, _), ours in zip(pairs, steps["translation"], strict=True)
        ]
        for side, taken in steps.items():
            for (before, _, matrix), step in zip(pairs, taken, strict=True):
                errors[side] += _errors_px(step, matrix, before)
    return errors


def _measure_accuracy(cv2: Any, tracker: Tracker, result: BenchResult) -> None:
    stills = [_read_footage(cv2, "mbt/cube", 60)[::8], _read_footage(cv2, "mire-2", 100)[::13]]
    by_motion = [_errors_under(cv2, tracker, motion, stills) for motion in MOTIONS]
    pooled = {side: [e for errors in by_motion for e in errors[side]] for side in by_motion[0]}
    median_px = {side: _percentile(errors, 50) for side, errors in pooled.items()}

    figures = result.figures
    figures["error_vs_opencv"] = median_px["translation"] / median_px["opencv"]
    figures["affine_error_vs_opencv"] = median_px["affine"] / median_px["opencv"]
    for side, prefix in (("translation", ""), ("affine", "affine_"), ("opencv", "opencv_")):
        figures[f"{prefix}error_px"] = median_px[side]
        figures[f"{prefix}lost_or_1px_off"] = float(np.mean(np.array(pooled[side]) > 1))
        result.raw[f"{prefix}error_px_by_motion"] = [_percentile(e[side], 50) for e in by_motion]
    result.notes.append(
        f"Errors: {len(pooled['opencv']):,} corners of real frames under known warps"
        f" ({', '.join(motion.name for motion in MOTIONS)}); a lost point's error is infinite."
    )


def _measure_speed(cv2: Any, tracker: Tracker, result: BenchResult) -> None:
    frames = _read_footage(cv2, "mbt/cube", TIMED_FRAMES)
    requests = {
        "redetect_frame": "translation always",
        "affine_frame": "affine never",
        "frame": "translation never",
    }
    times_us: dict[str, list[float]] = {name: [] for name in (*requests, "opencv_frame")}
    with _as_folder(cv2, frames) as folder:
        for is_warm in (False, *[True] * ROUNDS):
            steps = {
                name: tracker.ask(f"time {request} {FULL_TABLE}", folder)
                for name, request in requests.items()
            }
            steps["opencv_frame"] = [
                _opencv_step(cv2, frames[index], frames[index + 1], ours.starts)
                for index, ours in enumerate(steps["frame"])
            ]
            for name, taken in steps.items():
                if any(len(step.starts) != FEATURES for step in taken):
                    raise RunError(f"mbt/cube gave fewer than {FEATURES} features; reinstall it")
                times_us[name] += [step.elapsed_us for step in taken if is_warm]

    for name, times in times_us.items():
        result.figures[f"{name}_us"] = _percentile(times, 50)
        result.figures[f"{name}_p99_us"] = _percentile(times, 99)
        result.raw[f"{name}_us"] = times
    speedup = result.figures["opencv_frame_us"] / result.figures["frame_us"]
    result.figures["speedup_vs_opencv"] = speedup
    result.notes.append(
        f"Times: 640x480 footage, {FEATURES:,} live features, 4 levels, 21x21, from asking for the"
        " token to releasing it. redetect_frame also selects new corners; OpenCV does not."
        f" OpenCV {cv2.__version__} has {cv2.getNumThreads()} threads, and builds the pyramids of"
        " both frames in each call."
    )


def run() -> BenchResult:
    cv2 = _import_opencv()
    with _start_tracker() as tracker:
        result = BenchResult("klt", tracker.hardware, {})
        if result.is_emulated:
            result.notes.append("No times: they are a GPU's, and this ran on the emulated device.")
        else:
            _measure_speed(cv2, tracker, result)
        _measure_accuracy(cv2, tracker, result)
    return result
