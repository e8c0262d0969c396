# SPDX-License-Identifier: MIT
"""The installed programs as a user meets them, on the emulated device."""

import csv
import json
import os
import resource
import shutil
import signal
import subprocess
import sys
import tomllib

import numpy as np
import pytest
from PIL import Image

from rtgpu import paths

STAGES = "gesture catusb clip | gesture xform | gesture filter | gesture hidinput"


def sh(line, status=0, **options):
    done = subprocess.run(
        ["bash", "-o", "pipefail", "-c", line],
        capture_output=True,
        text=True,
        timeout=120,
        **options,
    )
    assert done.returncode == status, done.stderr
    return done


def rows(text):
    return list(csv.DictReader(text.splitlines()))


def pixels(path):
    return np.frombuffer(path.read_bytes()[-2 * 112 * 84 :], ">u2").reshape(84, 112)


@pytest.fixture(autouse=True)
def clip(tmp_path, monkeypatch):
    program = paths.command("gesture")
    if not program.exists():
        pytest.skip("gesture is not installed")
    monkeypatch.setenv("LGPU_DEVICE", "emulated")
    monkeypatch.setenv("PATH", str(program.parent), prepend=os.pathsep)
    monkeypatch.chdir(tmp_path)
    sh("gesture generate clip --size 112x84 --fps 10 --frames 40 --seed 4")
    return tmp_path / "clip"


def test_the_events_are_the_labels_and_the_stages_give_the_same(clip):
    events = sh("gesture clip").stdout
    labels = rows((clip / "labels.csv").read_text())
    assert len(labels) == 3
    for label, event in zip(labels, rows(events), strict=True):
        assert label["event"] == event["event"]
        assert int(label["first_frame"]) <= int(event["frame"]) <= int(label["last_frame"])
        assert float(event["time_s"]) == int(event["frame"]) / 10
    assert sh(STAGES).stdout == events
    assert sh(STAGES.replace("| gesture filter", "")).stdout != events
    assert tomllib.loads((clip / "calibration.toml").read_text())["fps"] == 10


def test_png_files_in_natural_order_at_another_scale_give_the_same(clip):
    for camera in ("camera0", "camera1"):
        (clip.parent / camera).mkdir()
        for frame, path in enumerate(sorted((clip / camera).iterdir())):
            Image.fromarray(pixels(path).astype(np.uint16) * 4).save(f"{camera}/depth{frame}.png")
    line = "gesture camera0 camera1 --calibration clip/calibration.toml --moves"
    moves = sh(line + " --depth-scale 4000").stdout
    assert moves == sh("gesture clip --moves").stdout
    assert moves.count("move") > 15
    assert "check --depth-scale" in sh(line).stderr


def test_cameras_named_one_by_one_have_the_calibration_beside_them(clip):
    expected = sh("gesture clip --moves").stdout
    assert sh("gesture clip/camera0/ clip/camera1 --moves").stdout == expected
    assert sh("gesture camera0 camera1 --moves", cwd=clip).stdout == expected


def test_two_cameras_are_not_placed_by_a_silent_guess(clip):
    assert "no calibration" not in sh("gesture clip").stderr
    assert "no calibration" not in sh("gesture clip/camera1").stderr
    assert "no calibration" in sh("gesture clip/camera1 clip/camera0").stderr
    (clip / "calibration.toml").write_text("\n")
    assert "calibration.toml: is empty" in sh("gesture clip", 2).stderr


def test_one_camera_without_a_calibration_will_do():
    events = [row["event"] for row in rows(sh("gesture clip/camera1 --fps 10").stdout)]
    assert events == [row["event"] for row in rows(sh("gesture clip").stdout)]


@pytest.mark.parametrize("pace", ["--paced", "--periodic"])
def test_a_paced_run_gives_the_same_events(pace):
    line = "gesture clip --fps 100 --moves "
    paced = sh(line + pace)
    assert paced.stdout == sh(line).stdout
    assert "latency" in paced.stderr


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda path: path.write_bytes(path.read_bytes()[:-1]), "cut off"),
        (lambda path: path.write_bytes(b""), "not a PGM or PNG file"),
        (lambda path: path.write_bytes(b"P5 60 50 65535 " + bytes(6000)), "is 60x50, but"),
        (lambda path: path.write_bytes(b"P5 99999 9 65535 "), "too large"),
        (lambda path: Image.new("L", (112, 84)).save(path, "PPM"), "only 8 bits"),
        (lambda path: Image.new("RGB", (112, 84)).save(path, "PNG"), "has colour"),
        (lambda path: (path.unlink(), os.mkfifo(path)), "not a plain file"),
    ],
)
def test_a_bad_frame_is_named_and_the_events_before_it_are_kept(clip, spoil, message):
    spoil(clip / "camera1/000012.pgm")
    [error] = sh("gesture clip --events out.csv", 2).stderr.splitlines()
    assert error.startswith("gesture: clip/camera1/000012.pgm: ")
    assert message in error
    assert [row["event"] for row in rows((clip / "../out.csv").read_text())] == ["enter"]


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("gesture", "FOLDER is missing"),
        ("gesture nowhere", "nowhere: is not a folder"),
        ("gesture .", "holds no PGM or PNG file"),
        ("rm clip/camera1/000003.pgm; gesture clip", "has 40 frames, but clip/camera1 has 39"),
        ("gesture clip --variant fast", "give ptask, handcoded"),
        ("gesture clip --variant host --periodic", "belong to the ptask variant"),
        ("gesture clip --seed 3", "--seed is not for"),
        ("gesture clip --events clip/calibration.toml", "an input too"),
        ("gesture clip --events clip/camera0/000000.pgm", "not a picture"),
        ("gesture clip --events no/out.csv", "cannot be written"),
        ("gesture generate clip", "new or empty folder"),
        ("gesture generate new --size 640", "such as 640x480"),
        ("echo 'fsp = 3' >c; gesture clip --calibration c", "c, line 1: there is no key 'fsp'"),
        ("echo 'area_mm = [900]' >c; gesture clip --calibration c", "2 numbers"),
        ("echo 'reach_mm = [9, 9000]' >c; gesture clip --calibration c", "too coarse"),
        (
            "echo 'camera0.rotation = [1,0,0, 0,1,0, 0,0,-1]' >c; gesture clip --calibration c",
            "not a rotation",
        ),
        ("gesture xform </dev/null", "there is no input"),
        ("gesture xform <clip/camera0/000000.pgm", "not a stream"),
        ("gesture catusb clip | gesture filter", "comes from catusb; pipe 'gesture xform'"),
        ("gesture catusb clip | head -c 50000 | gesture xform >/dev/null", "cut off"),
    ],
)
def test_bad_input_gets_one_message(line, message):
    [error] = sh(line, 2).stderr.splitlines()
    assert message in error


@pytest.mark.parametrize("variant", ["ptask", "pipes"])
def test_ctrl_c_ends_an_endless_run_and_keeps_its_events(variant):
    command = ["gesture", "clip", "--loop", "--variant", variant]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen(command, text=True, start_new_session=True, **pipes) as process:
        lines = [process.stdout.readline() for _ in range(5)]
        os.killpg(process.pid, signal.SIGINT)
        errors = process.communicate(timeout=60)[1]
    assert process.returncode == -signal.SIGINT
    assert [row["event"] for row in rows("".join(lines))][2:] == ["leave", "enter"]
    assert errors.startswith("frames: ")


def test_a_closed_pipe_ends_an_endless_run_quietly():
    for line in ("gesture clip --loop", STAGES.replace("clip", "clip --loop")):
        done = sh(line + " --moves | head -3")
        assert (len(rows(done.stdout)), done.stderr) == (2, "")


def test_a_full_disk_fails_the_run_and_spoils_nothing(tmp_path):
    def limit():
        resource.setrlimit(resource.RLIMIT_FSIZE, (2**23, 2**23))

    assert "No space left" in sh("gesture clip >/dev/full", 3).stderr
    assert "No space left" in sh("gesture catusb clip >/dev/full", 3).stderr
    assert "too large" in sh("gesture generate new --size 4096x2048", 3, preexec_fn=limit).stderr
    assert [path.name for path in tmp_path.iterdir()] == ["clip"]


def test_the_graph_is_drawn_with_its_six_ptasks():
    dot = sh("gesture --dot").stdout
    assert dot.startswith("digraph")
    for name in ("catusb0", "catusb1", "xform0", "xform1", "filter", "hidinput"):
        assert name in dot
    if shutil.which("dot"):
        assert "<svg" in sh("gesture --dot | dot -Tsvg").stdout


@pytest.mark.parametrize("how", ["", "--threads"])
def test_as_a_task_of_a_set_it_takes_a_frame_per_job(tmp_path, how):
    common = ["gesture", "clip", "--fps", "100", "--moves"]
    tasks = {"plain": [], "graph": ["--variant", "ptask"], "periodic": ["--periodic"]}
    (tmp_path / "set.toml").write_text(
        "".join(
            f'[[task]]\nname = "{name}"\nperiod = "10ms"\n'
            f"command = {json.dumps([*common, '--events', '{task}.csv', *options])}\n"
            for name, options in tasks.items()
        )
    )
    sh(
        f"{sys.executable} -m rtgpu_cli run set.toml --duration 60s -o out {how}",
        env=os.environ | {"PYTHONPATH": os.pathsep.join(map(os.path.abspath, sys.path))},
    )
    summary = json.loads((tmp_path / "out/summary.json").read_text())
    jobs = {task["name"]: task["jobs"] for task in summary["tasks"]}
    assert jobs["periodic/filter"] == 40
    expected = sh(" ".join(common)).stdout
    for name in tasks:
        assert jobs[name] == 40
        assert (tmp_path / f"{name}.csv").read_text() == expected


def test_the_benchmark_races_all_variants_and_says_that_it_is_emulated():
    result = json.loads(sh(str(paths.helper("bench-gesture"))).stdout)
    figures = result["figures"]
    assert result["hardware"] == "emulated"
    assert "not a GPU's" in result["notes"][-1]
    for other in ("host", "handcoded", "modular", "pipes"):
        ratio = figures["ptask_fps"] / figures[f"{other}_fps"]
        assert figures[f"vs_{other}"] == pytest.approx(ratio, rel=1e-3)
        assert figures[f"{other}_cpu_us_per_frame"] > 0
        assert figures[f"{other}_latency_us"] in result["raw"][f"{other}_latency_us"]
