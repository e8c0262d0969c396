# SPDX-License-Identifier: MIT
"""rtgpu as users install it: into a new environment, with the sources gone by the time it runs.

These tests fetch packages, so they belong to `make test-install` and not to a plain `pytest`.
"""

import csv
import json
import os
import shutil
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pytest

CHECKOUT = Path(__file__).resolve().parents[2]
HAS_NVCC = bool(shutil.which("nvcc") or shutil.which("/usr/local/cuda/bin/nvcc"))
FRAMES = 4
STEP_PX = 2

pytestmark = pytest.mark.timeout(1200)


def call(*command, cwd, env=None):
    done = subprocess.run(command, cwd=cwd, env=env, capture_output=True, text=True, check=False)
    assert done.returncode == 0, f"{command}\n{done.stdout}\n{done.stderr}"
    return done.stdout


def make_repository(folder):
    """Of the files as they are now, whether or not they are committed."""
    folder.mkdir()
    call("git", "init", "-q", cwd=folder)
    call("git", f"--git-dir={folder}/.git", f"--work-tree={CHECKOUT}", "add", "-A", cwd=CHECKOUT)
    author = ["-c", "user.name=test", "-c", "user.email=test@localhost"]
    call("git", *author, "commit", "-q", "--no-gpg-sign", "--no-verify", "-m", "All", cwd=folder)
    call("git", "reset", "-q", "--hard", cwd=folder)
    return folder


def build_options(*, cuda):
    """A build folder at the depth of the checkout's own, so that ccache knows the compilations."""
    werror = "ON" if os.environ.get("CI") else "OFF"
    settings = ["build-dir=build/wheel", f"cmake.define.RTGPU_WERROR={werror}"]
    settings += [] if cuda else ["cmake.define.RTGPU_CUDA=OFF"]
    return [f"--config-settings={setting}" for setting in settings]


@dataclass
class Install:
    prefix: Path
    has_kernels: bool
    folder: Path

    def __call__(self, program, *arguments, **variables):
        """As a user who has not activated the environment."""
        environment = {"PATH": "/usr/bin:/bin", "HOME": self.folder, "LGPU_DEVICE": "emulated"}
        return call(program, *arguments, cwd=self.folder, env=environment | variables)

    def command(self, name, *arguments):
        return self(self.prefix / "bin" / name, *arguments)


@pytest.fixture(scope="module", params=["wheel", "git-url-without-nvcc"])
def prefix(request, tmp_path_factory):
    scratch = tmp_path_factory.mktemp("install").resolve()
    sources = scratch / "sources"
    sources.mkdir()
    repository = make_repository(sources / "rtgpu")
    prefix = scratch / "an environment"
    call(sys.executable, "-m", "venv", "--without-pip", prefix, cwd=scratch)

    def pip(*arguments):
        # To ccache, the g++ that pip would choose is not the c++ that built the checkout.
        environment = {"CC": "cc", "CXX": "c++", **os.environ}
        environment |= {"TMPDIR": str(sources), "CCACHE_BASEDIR": str(sources)}
        program = [sys.executable, "-m", "pip", "--python", prefix / "bin/python"]
        call(*program, *arguments, cwd=scratch, env=environment)

    cuda = request.param == "wheel"
    if cuda:
        pip("wheel", "--no-deps", "-w", scratch, *build_options(cuda=True), repository)
        (wheel,) = scratch.glob("*.whl")
        pip("install", "--no-compile", wheel)
    else:
        pip("install", "--no-compile", *build_options(cuda=False), f"git+{repository.as_uri()}")
    shutil.rmtree(sources)
    yield prefix, cuda and HAS_NVCC
    shutil.rmtree(scratch)


@pytest.fixture
def install(prefix, tmp_path):
    return Install(*prefix, tmp_path)


@pytest.fixture
def frames(tmp_path):
    """Random blocks that move to the right."""
    scene = np.kron(np.random.default_rng(1).integers(0, 256, (12, 20)), np.ones((10, 10)))
    folder = tmp_path / "frames"
    folder.mkdir()
    for number in range(FRAMES):
        left = (FRAMES - number) * STEP_PX
        pixels = scene[:, left : left + 160].astype(np.uint8).tobytes()
        (folder / f"{number}.pgm").write_bytes(b"P5 160 120 255\n" + pixels)
    return folder


def median_step_px(tracks):
    with tracks.open(newline="") as file:
        x = {(int(row["frame"]), row["id"]): float(row["x"]) for row in csv.DictReader(file)}
    steps = [x[frame, id_] - x[frame - 1, id_] for frame, id_ in x if (frame - 1, id_) in x]
    assert len(steps) > 20
    return np.median(steps)


def test_the_first_task_set_runs_and_is_simulated(install):
    install.command("rtgpu", "init", "set.toml")
    install.command("rtgpu", "run", "set.toml", "--device=emulated", "--duration=1s", "-o", "run")
    install.command("rtgpu", "simulate", "set.toml", "--duration=1s", "-o", "simulated")
    for results in (install.folder / "run", install.folder / "simulated"):
        tasks = json.loads((results / "summary.json").read_text())["tasks"]
        assert any(task["jobs"] for task in tasks)
        assert "<svg" in (results / "report.html").read_text()


def test_the_tracker_tracks_alone_and_as_a_task(install, frames):
    install.command("klt-tracker", frames, "--tracks", "alone.csv")
    assert median_step_px(install.folder / "alone.csv") == pytest.approx(STEP_PX, abs=0.1)

    (install.folder / "set.toml").write_text(
        '[[task]]\nname = "camera"\nperiod = "50ms"\n'
        'command = ["klt-tracker", "frames", "--tracks", "task.csv"]\n'
    )
    install.command("rtgpu", "run", "set.toml", "--device=emulated", "--duration=600s", "-o", "run")
    assert (install.folder / "task.csv").read_text() == (install.folder / "alone.csv").read_text()


def test_it_has_cuda_kernels_exactly_if_nvcc_built_it(install):
    checks = json.loads(install.command("rtgpu", "doctor", "--json"))["checks"]
    found = {check["name"]: check["ok"] for check in checks}
    assert (found["programs"], found["tracker_kernels"]) == (True, install.has_kernels)


def test_the_python_package_finds_its_libraries(install):
    program = """
import rtgpu, rtgpu.ptask
with rtgpu.Task(period="1ms") as task:
    next(iter(task.jobs()))
    with task.token():
        print(rtgpu.paths.library())
"""
    assert install.command("python", "-c", program).startswith(str(install.prefix))


def test_the_template_builds_with_cmake_and_with_make(install):
    shutil.copytree(install.prefix / "share/rtgpu/template", install.folder, dirs_exist_ok=True)
    install("cmake", "-B", "build", f"-DCMAKE_PREFIX_PATH={install.prefix}")
    install("cmake", "--build", "build")
    install("make", PKG_CONFIG_PATH=install.prefix / "lib/pkgconfig")
    for program in ("build/task", "./task"):
        assert install(program) == "camera ran 20 jobs on: emulated\n"
