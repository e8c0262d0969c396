# SPDX-License-Identifier: MIT
"""`rtgpu experiment`. No verdict depends on how fast this host is."""

import csv
import os
import shutil
import signal
from dataclasses import replace
from itertools import combinations_with_replacement, product
from pathlib import Path

import pytest

import rtgpu
from rtgpu_cli.options import DeviceName, ExperimentName, Load
from rtgpu_cli.transfers import loads
from rtgpu_cli.transfers.command import EXPERIMENTS
from rtgpu_cli.transfers.measure import Measurement, Settings

METHODS = ("dma", "iorw", "memwnd", "block", "block4")
SCHEMES = ("H+D", "Hpin", "Dmap", "DmapH")
DIRECTIONS = ("in", "out")
PAIRS = ["+".join(pair) for pair in combinations_with_replacement(METHODS, 2)]
QUICK = ("-o", "out", "--time", "1us", "--largest", "1KiB")
GRIDS = {
    "methods": [DIRECTIONS, (*METHODS, "auto"), ("16", "64", "256", "1024")],
    "streams": [DIRECTIONS, PAIRS, ("64", "512")],
    "matrix": [
        ("add", "multiply"),
        ("in", "kernel", "out", "total"),
        SCHEMES,
        ("64", "256", "1024"),
    ],
    "throughput": [DIRECTIONS, SCHEMES, ("16", "64", "256", "1024")],
}
HEADING = "direction,scheme,bytes,samples,mean_ns,max_ns,origin\n"
ANSWER = "read line; echo row in,dma,64,3,10,20; echo ready"


def rows(cli, name):
    with (cli.out / f"{name}.csv").open(newline="") as file:
        return list(csv.reader(file))[1:]


def keepers(cli):
    """With their workers, which are forks."""
    found = []
    for pid in cli.processes():
        try:
            found += [pid] * (b"load_keeper" in Path(f"/proc/{pid}/cmdline").read_bytes())
        except OSError:
            continue
    return found


@pytest.mark.parametrize("name", GRIDS)
def test_an_experiment_measures_its_whole_grid_and_says_that_it_is_emulated(cli, name):
    done = cli("experiment", name, *QUICK)
    table = rows(cli, name)
    assert sorted(tuple(row[:-4]) for row in table) == sorted(product(*GRIDS[name]))
    for *_, samples, mean_ns, max_ns, origin in table:
        assert int(samples) >= 6
        assert 0 < int(mean_ns) <= int(max_ns)
        assert origin.startswith("EMULATED")
    assert f"{name}: {len(table)} points" in done.stdout
    assert "EMULATED" in (cli.out / f"{name}.svg").read_text()
    assert (cli.out / f"{name}.pdf").read_bytes().startswith(b"%PDF")


@pytest.mark.gpu
def test_matrices_and_copies_come_back_right_from_a_card(cli):
    cards = rtgpu.probe_host().cards
    if not cards:
        pytest.skip("needs a CUDA card")
    names = ("matrix", "streams")
    cli("experiment", *names, "-o", "out", "--time", "1us", "--largest", "1MiB", "--device", "cuda")
    assert all(row[-1].startswith(cards[0].name) for name in names for row in rows(cli, name))


def test_each_kind_of_task_meets_each_load_that_this_host_allows(cli):
    done = cli("experiment", "load", *QUICK)
    tasks = ["normal", *["real-time"] * rtgpu.probe_host().can_enforce_cpu_priorities]
    applied = ["none", "cpu", "memory", *["hackbench"] * bool(shutil.which("hackbench"))]
    grid = product(tasks, applied, DIRECTIONS, METHODS, ("64", "1024"))
    assert sorted(tuple(row[:5]) for row in rows(cli, "load")) == sorted(grid)
    assert ("real-time task is left out" in done.stderr) == (len(tasks) == 1)


def test_without_sched_fifo_and_hackbench_the_rest_runs_and_says_so(monkeypatch, capsys):
    host = replace(rtgpu.probe_host(), can_enforce_cpu_priorities=False, why_unenforced="no right")
    monkeypatch.setattr(rtgpu, "probe_host", lambda: host)
    monkeypatch.setenv("PATH", os.devnull)
    settings = Settings(DeviceName.EMULATED, None, 1024, [Load.NONE, Load.HACKBENCH])
    name = ExperimentName.LOAD
    results = Measurement(name, EXPERIMENTS[name].labels, 1000, settings).run()
    assert (results.values("task"), results.values("load")) == (["normal"], ["none"])
    assert "SCHED_FIFO was refused · hackbench was not installed" in results.origin
    said = capsys.readouterr().err
    assert "left out: no right" in said
    assert "rt-tests" in said


@pytest.mark.parametrize(
    ("load", "number", "status"),
    [
        ("cpu", signal.SIGINT, 130),
        ("memory", signal.SIGTERM, -15),
        ("hackbench", signal.SIGKILL, -9),
    ],
)
def test_no_load_outlives_the_command(cli, load, number, status):
    cli.stand_in("transfer-experiment", f"echo ready; {ANSWER}; read line; : >loaded; read line")
    (cli.folder / "prefix/lib").symlink_to(rtgpu.paths.library().parent)
    cli.script("bin/hackbench", "sleep 170 & sleep 170")
    cli.env["PATH"] = f"{cli.folder / 'bin'}:{cli.env['PATH']}"
    process = cli.start("experiment", "load", "--load", load, *QUICK)
    cli.wait_until((cli.folder / "loaded").exists)
    assert len(keepers(cli)) >= 2
    process.send_signal(number)
    cli.finish(process, status)
    cli.wait_until(lambda: not cli.processes())
    assert not [*cli.out.iterdir()]


def test_a_load_that_fails_gives_no_figures(cli):
    cli.stand_in("transfer-experiment", f"echo ready; {ANSWER}; read go <gate; {ANSWER}")
    (cli.folder / "prefix/lib").symlink_to(rtgpu.paths.library().parent)
    cli.script("bin/hackbench", ": >tried; echo too many files >&2; exit 1")
    cli.env["PATH"] = f"{cli.folder / 'bin'}:{cli.env['PATH']}"
    os.mkfifo(cli.folder / "gate")
    process = cli.start("experiment", "load", "--load", "hackbench", *QUICK)
    cli.wait_until(lambda: (cli.folder / "tried").exists() and not keepers(cli))
    (cli.folder / "gate").write_text("go\n")
    assert "'hackbench' ended early: too many files" in cli.finish(process, 3).stderr


@pytest.mark.parametrize(
    ("files", "eaten_mib"),
    [
        ({}, 2048),
        ({"proc/meminfo": f"MemAvailable: {2**30} kB"}, 4096),
        (
            {
                "sys/fs/cgroup/a/memory.max": 500 * 2**20,
                "sys/fs/cgroup/a/memory.current": 100 * 2**20,
            },
            100,
        ),
        ({"sys/fs/cgroup/a/b/memory.max": "max", "sys/fs/cgroup/a/b/memory.current": 1}, 2048),
        (
            {
                "sys/fs/cgroup/memory/memory.limit_in_bytes": 2**30,
                "sys/fs/cgroup/memory/memory.usage_in_bytes": 2**29,
            },
            128,
        ),
    ],
)
def test_memory_pressure_takes_a_quarter_of_what_is_free(tmp_path, files, eaten_mib):
    host = {
        "proc/meminfo": f"MemAvailable: {8 * 2**20} kB",
        "proc/self/cgroup": "4:memory:/\n0::/a/b",
    }
    for path, text in (host | files).items():
        (tmp_path / path).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / path).write_text(f"{text}\n")
    assert loads.eaten_bytes(tmp_path) == eaten_mib * 2**20


def test_what_a_host_lacks_stays_with_the_results(cli):
    note = "iorw and memwnd are left out: there is no Vulkan loader"
    cli.stand_in(
        "transfer-experiment", f"echo hardware Card; echo note {note}; echo ready; {ANSWER}"
    )
    assert note in cli("experiment", "methods", *QUICK).stderr
    assert rows(cli, "methods") == [
        ["in", "dma", "64", "3", "10", "20", "Card · iorw and memwnd are left out"]
    ]


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ("echo a wrong result >&2; exit 3", "rtgpu: a wrong result\n"),
        ("echo ready; read line; kill -9 $$", "killed by signal 9"),
        ("echo ready; read line; echo row in,dma", "said 'in,dma'"),
        ("echo ready", "exited with status 0"),
    ],
)
def test_a_failed_measurement_gives_no_figures(cli, body, message):
    cli.stand_in("transfer-experiment", body)
    assert message in cli("experiment", "methods", *QUICK, status=3).stderr
    assert not [*cli.out.iterdir()]


def test_a_plot_is_drawn_again_from_its_data_alone_and_replaced_only_by_force(cli):
    cli("experiment", "throughput", *QUICK)
    before = {path: path.read_bytes() for path in cli.out.iterdir()}
    assert "--force" in cli("experiment", "throughput", *QUICK, status=2).stderr
    for kind in ("svg", "pdf"):
        (cli.out / f"throughput.{kind}").unlink()
    cli("experiment", "--redraw", "-o", "out")
    assert {path: path.read_bytes() for path in cli.out.iterdir()} == before
    cli("experiment", "throughput", *QUICK[:-1], "4KiB", "--force")
    assert rows(cli, "throughput")[-1][2] == "4096"


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("a,b\n", "throughput.csv:1: expected the columns"),
        (HEADING, "no measurements"),
        (f"{HEADING}in,H+D,64,3,10,20,x\nin,H+D,0,3,10,20,x\n", "throughput.csv:3: expected 7"),
        (f"{HEADING}in,H+D,64,3,10,20,\n", "throughput.csv:2: every row must name"),
        (f"{HEADING}In,H+D,64,3,10,20,x\n", "throughput.csv:2: the direction"),
    ],
)
def test_damaged_data_is_refused_and_kept(cli, text, message):
    (cli.folder / "throughput.csv").write_text(text)
    assert message in cli("experiment", "--redraw", "-o", ".", status=2).stderr
    assert "did not write" in cli("experiment", "-o", ".", "--force", status=2).stderr
    assert (cli.folder / "throughput.csv").read_text() == text


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["method"], "'methods'"),
        (["--time", "5"], "no unit"),
        (["--time", "2s"], "1s or less"),
        (["--largest", "1GiB"], "from 1KiB to 64MiB"),
        (["--largest", "big"], "--largest"),
        (["matrix", "--load", "cpu"], "for the experiment 'load'"),
        (["--redraw", "--time", "1ms"], "runs nothing"),
        (["--redraw"], "no such file"),
    ],
)
def test_bad_input_is_refused_before_any_work(cli, arguments, message):
    assert message in cli("experiment", *arguments, "-o", "out", status=2).stderr
    assert not cli.out.exists()
