# SPDX-License-Identifier: MIT
"""rtgpu as the manual installs it: into a new environment, with the sources gone when it runs.

These tests fetch packages, so they belong to `make test-install` and not to a plain `pytest`.
"""

import csv
import json
import os
import re
import shlex
import shutil
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pytest

from manual import ROOT, text_of

CUDA_FOLDERS = [
    *os.get_exec_path(),
    *(f"{home}/bin" for home in (os.environ.get("CUDA_HOME"), "/usr/local/cuda") if home),
]
NVCC_FOLDERS = sorted({folder for folder in CUDA_FOLDERS if shutil.which("nvcc", path=folder)})
FRAMES = 4
STEP_PX = 2

# A group stays with one worker, which so installs each case once.
CASES = [
    pytest.param((source, nvcc), id=name, marks=pytest.mark.xdist_group(name))
    for source in ("wheel", "git-url")
    for nvcc in (True, False)
    for name in [f"{source}-{'with' if nvcc else 'without'}-nvcc"]
]
in_each_case = pytest.mark.parametrize("prefix", CASES, indirect=True)
# For what neither the source nor nvcc can change.
in_one_case = pytest.mark.parametrize("prefix", CASES[1:2], indirect=True)

pytestmark = pytest.mark.timeout(1200)


def call(*command, cwd, env=None):
    done = subprocess.run(command, cwd=cwd, env=env, capture_output=True, text=True, check=False)
    assert done.returncode == 0, f"{command}\n{done.stdout}\n{done.stderr}"
    return done.stdout


def make_repository(folder):
    """Of the files as they are now, whether or not they are committed."""
    folder.mkdir()
    call("git", "init", "-q", cwd=folder)
    call("git", f"--git-dir={folder}/.git", f"--work-tree={ROOT}", "add", "-A", cwd=ROOT)
    author = ["-c", "user.name=test", "-c", "user.email=test@localhost"]
    call("git", *author, "commit", "-q", "--no-gpg-sign", "--no-verify", "-m", "All", cwd=folder)
    call("git", "reset", "-q", "--hard", cwd=folder)
    return folder


def build_environment(sources, *, nvcc):
    # With a build folder at the depth of the checkout's own, ccache knows the compilations. To it,
    # the g++ that pip would choose is not the c++ that built the checkout.
    environment = {"CC": "cc", "CXX": "c++", **os.environ, "SKBUILD_BUILD_DIR": "build/wheel"}
    environment |= {"TMPDIR": str(sources), "CCACHE_BASEDIR": str(sources), "PIP_COMPILE": "0"}
    options = [f"-DRTGPU_WERROR={'ON' if os.environ.get('CI') else 'OFF'}"]
    if not nvcc:
        options.append(hide_nvcc(environment))
    return environment | {"CMAKE_ARGS": " ".join(options)}


def hide_nvcc(environment):
    """Takes it off PATH, and gives the option that keeps CMake from its usual places."""
    if any(shutil.which("make", path=folder) for folder in NVCC_FOLDERS):
        return "-DRTGPU_CUDA=OFF"  # a distribution's nvcc lies among the other tools
    environment["PATH"] = os.pathsep.join(f for f in os.get_exec_path() if f not in NVCC_FOLDERS)
    for variable in ("CUDA_HOME", "LIBRARY_PATH"):
        environment.pop(variable, None)
    return "-DCMAKE_IGNORE_PATH=" + ";".join(NVCC_FOLDERS)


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


@pytest.fixture(scope="module")
def prefix(request, tmp_path_factory):
    source, nvcc = request.param
    if nvcc and not NVCC_FOLDERS:
        pytest.skip("needs nvcc")
    scratch = tmp_path_factory.mktemp("install").resolve()
    sources = scratch / "sources"
    sources.mkdir()
    repository = make_repository(sources / "rtgpu")
    prefix = scratch / "an environment"
    call(sys.executable, "-m", "venv", "--without-pip", prefix, cwd=scratch)

    if source == "wheel":
        script, folder = text_of("install/as-a-wheel.sh"), repository
    else:
        (line,) = re.findall(r"^pip .*", text_of("install/with-pip.sh"), re.M)
        script, folder = line.replace("file:///path/to/rtgpu", repository.as_uri()), scratch
    pip = shlex.join([sys.executable, "-m", "pip", "--python", f"{prefix}/bin/python"])
    script = f'pip() {{ {pip} "$@"; }}\n{script}'
    call("sh", "-ec", script, cwd=folder, env=build_environment(sources, nvcc=nvcc))
    shutil.rmtree(sources)
    yield prefix, nvcc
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


@in_one_case
def test_the_first_task_set_runs_and_is_simulated(install):
    install.command("rtgpu", "init", "set.toml")
    install.command("rtgpu", "run", "set.toml", "--device=emulated", "--duration=1s", "-o", "run")
    install.command("rtgpu", "simulate", "set.toml", "--duration=1s", "-o", "simulated")
    for results in (install.folder / "run", install.folder / "simulated"):
        tasks = json.loads((results / "summary.json").read_text())["tasks"]
        assert any(task["jobs"] for task in tasks)
        assert "<svg" in (results / "report.html").read_text()


@in_each_case
def test_the_tracker_tracks_alone_and_as_a_task(install, frames):
    install.command("klt-tracker", frames, "--tracks", "alone.csv")
    assert median_step_px(install.folder / "alone.csv") == pytest.approx(STEP_PX, abs=0.1)

    (install.folder / "set.toml").write_text(
        '[[task]]\nname = "camera"\nperiod = "50ms"\n'
        'command = ["klt-tracker", "frames", "--tracks", "task.csv"]\n'
    )
    install.command("rtgpu", "run", "set.toml", "--device=emulated", "--duration=600s", "-o", "run")
    assert (install.folder / "task.csv").read_text() == (install.folder / "alone.csv").read_text()
    assert "<svg" in (install.folder / "run/report.html").read_text()


@in_each_case
def test_it_has_cuda_kernels_exactly_if_nvcc_built_it(install):
    checks = json.loads(install.command("rtgpu", "doctor", "--json"))["checks"]
    found = {check["name"]: check["ok"] for check in checks}
    assert (found["programs"], found["tracker_kernels"]) == (True, install.has_kernels)


@in_one_case
def test_the_python_package_finds_its_libraries(install):
    program = """
import rtgpu, rtgpu.ptask
with rtgpu.Task(period="1ms") as task:
    next(iter(task.jobs()))
    with task.token():
        print(rtgpu.paths.library())
"""
    assert install.command("python", "-c", program).startswith(str(install.prefix))


@in_one_case
def test_the_template_builds_with_cmake_and_with_make(install):
    script = text_of("install/building-a-task-against-it.sh")
    install("sh", "-ec", script, PATH=f"{install.prefix}/bin:/usr/bin:/bin")
    for program in ("my-task/build/task", "my-task/task"):
        assert install(program) == "camera ran 20 jobs on: emulated\n"


@pytest.mark.skipif(not NVCC_FOLDERS, reason="needs nvcc")
def test_an_option_leaves_nvcc_unused(tmp_path):
    call("cmake", ROOT, "-DRTGPU_TESTS=OFF", "-DRTGPU_CUDA=OFF", cwd=tmp_path)
    commands = json.loads((tmp_path / "compile_commands.json").read_text())
    assert {Path(command["file"]).suffix for command in commands} == {".c", ".cpp"}
