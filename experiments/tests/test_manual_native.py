# SPDX-License-Identifier: MIT
"""The manual's C, C++ and CUDA examples, which those in docs/tests/programs include and check."""

import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from manual import ROOT, examples
from rtgpu import paths
from rtgpu.snapshot import Watch

PROGRAMS = ROOT / "docs/tests/programs"
NATIVE = examples("c", "cpp", "cuda")
STANDIN = ROOT / "build/release/rtgpu/ptask/tests/libstandin-kernels.so"
NVCC = shutil.which("nvcc") or shutil.which("/usr/local/cuda/bin/nvcc")
COMPILERS = {
    ".c": ["cc", "-std=gnu11", "-Wall", "-Werror"],
    ".cpp": ["c++", "-std=c++20", "-Wall", "-Werror"],
    ".cu": [NVCC, "-std=c++20", "-Werror=all-warnings"],
}
# A process that makes such a domain keeps its driver.
IN_A_CUDA_DOMAIN = """
import os, subprocess, sys
from rtgpu import Device, Domain, DomainFlags, DomainParams
flags = DomainFlags.FREE_RUNNING | DomainFlags.NO_CPU_PRIORITIES
with Domain.create(DomainParams(name=os.environ["LGPU_DOMAIN"], device=Device.CUDA, flags=flags)):
    subprocess.run(sys.argv[1], check=True)
"""

needs_nvcc = pytest.mark.skipif(
    not (NVCC and STANDIN.exists()), reason="needs nvcc, and the stand-in driver of make test"
)


@pytest.fixture
def build(cli):
    """Against the installed headers and libraries."""
    for example in NATIVE:
        (cli.folder / example.page).mkdir(exist_ok=True)
        (cli.folder / example.name).write_text(example.text)

    def build(name, *options):
        source, prefix = PROGRAMS / name, paths.prefix()
        command = [*COMPILERS[source.suffix], "-I.", f"-I{prefix}/include", source, *options]
        command += [f"-L{prefix}/lib", "-lptask", "-llitmus-gpu", "-o", "program"]
        subprocess.run(command, cwd=cli.folder, check=True)
        cli.env["LD_LIBRARY_PATH"] = f"{prefix}/lib:{STANDIN.parent}"
        return cli.folder / "program"

    return build


def run(cli, *command, **variables):
    subprocess.run(command, cwd=cli.folder, env=cli.env | variables, check=True, timeout=120)


def run_on_stand_in(cli, program):
    variables = {"LGPU_DOMAIN": f"own-{cli.mark}", "LGPU_CUDA_DRIVER": str(STANDIN)}
    run(cli, sys.executable, "-c", IN_A_CUDA_DOMAIN, program, **variables)


def redirect(symbol, to):
    return f"-Xlinker=--wrap={symbol},--defsym=__wrap_{symbol}={to}"


def test_each_example_is_in_a_program_that_is_built_here():
    built = re.findall(r'"(\w+\.(?:c|cpp|cu))"', Path(__file__).read_text())
    sources = "".join((PROGRAMS / name).read_text() for name in built)
    assert {*re.findall(r'#include "(.+/.+)"', sources)} == {example.name for example in NATIVE}


@pytest.mark.parametrize("name", ["task.c", "transfers.c", "channels.cpp"])
def test_a_program_passes_on_the_emulated_device(cli, build, own_domain, name):
    run(cli, build(name))


@needs_nvcc
def test_the_first_task_launches_its_kernel(cli, build):
    launches = ("cudaLaunchKernel", "__cudaLaunchKernel")  # before CUDA 13, and since
    run_on_stand_in(cli, build("task.cu", *(redirect(s, "launch_on_host") for s in launches)))


@needs_nvcc
def test_the_first_graph_finds_the_peak(cli, build):
    stand_in = [f"-I{ROOT}/rtgpu/ptask/tests", STANDIN]
    run_on_stand_in(cli, build("graph.cu", *stand_in, redirect("cudaGetKernel", "find_on_host")))


def test_the_periodic_graphs_ptask_is_a_task_with_its_timing(cli, build, own_domain):
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen(build("periodic.cpp"), env=cli.env, **pipes) as program:
        assert program.stdout.readline() == b"running\n"
        with Watch(own_domain) as watch:
            timing = {t.name: (t.period_ns, t.deadline_ns) for t in watch.snapshot().tasks}
    assert (program.returncode, timing["vision/left"]) == (0, (100_000_000, 200_000_000))


def test_the_marker_makes_jobs_and_does_nothing_without_the_shim(cli, build, driver):
    program = build("marker.c")
    run(cli, program)
    cli.env["LD_LIBRARY_PATH"] += f":{driver}"
    assert "jobs: 3" in cli("exec", "--domain", f"manual-{cli.mark}", "--", program).stderr
