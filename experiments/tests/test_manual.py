# SPDX-License-Identifier: MIT
"""Whatever the manual points at exists, and its examples run."""

import re
import runpy
from fnmatch import filter as matching
from pathlib import Path

import pytest

from rtgpu_cli.benches.registry import BENCHES

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
SOURCES = "analysis|apps|docs|experiments|kernel-patches|liblitmus-gpu|scripts"
STUDY = """
samples = 2
axis = { from = 1, to = 2, step = 1 }
platform.cpus = 4
tasks.count = 4
"""


def prose_of(page):
    return re.sub(r"^ *```.*?^ *```", "", page.read_text(), flags=re.DOTALL | re.MULTILINE)


def anchors_of(page):
    """As GitHub makes them."""
    anchors = []
    for heading in re.findall(r"^#+ (.*)", prose_of(page), re.MULTILINE):
        words = re.sub(r"\]\([^)]*\)", "", heading).lower()
        anchors.append(re.sub(r"[^\w\- ]", "", words).replace(" ", "-"))
    return {a + (f"-{n}" if (n := anchors[:i].count(a)) else "") for i, a in enumerate(anchors)}


def dead_ends(page):
    dead = []
    for link in re.findall(r"\]\(([^)\s:]+)\)", re.sub("`[^`]*`", "", prose_of(page))):
        path, _, anchor = link.partition("#")
        target = page.parent / path if path else page
        if not target.exists() or (anchor and anchor not in anchors_of(target)):
            dead.append(link)
    named = re.findall(rf"[` ]((?:{SOURCES})/[\w./-]*)[` ]", page.read_text())
    return dead + [path for path in named if not (ROOT / path).exists()]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_anchors_and_paths_resolve(page):
    assert dead_ends(page) == []


def test_each_benchmark_is_listed_and_the_papers_name_no_other():
    listed = re.findall(r"^\| `(\w+)` \|", (ROOT / "docs/commands.md").read_text(), re.MULTILINE)
    named = re.findall(r"rtgpu bench (\w+)", (ROOT / "docs/papers.md").read_text())
    assert {*named} <= {*BENCHES} <= {*listed}


def test_each_test_that_is_named_for_a_fault_exists():
    tests = []
    for folder in ("analysis", "apps", "experiments", "liblitmus-gpu", "rtgpu"):
        for file in (ROOT / folder).rglob("*_test.cpp"):
            tests += map(".".join, re.findall(r"^TEST\w*\((\w+),\s+(\w+)", file.read_text(), re.M))
        for file in (ROOT / folder).rglob("test_*.py"):
            tests += re.findall(r"^def (test_\w+)", file.read_text(), re.M)
    page = (ROOT / "docs/reliability.md").read_text()
    named = re.findall(r"`(?:\w+/)?(test_\w+|(?:[A-Z]\w+)?\.[A-Z*][\w*]*)`", page)
    assert len(named) > 50
    assert [name for name in named if not matching(tests, f"*{name}")] == []


def test_the_api_reference_has_each_header_and_exactly_the_main_ones_calls():
    page = (ROOT / "docs/api.md").read_text()
    headers = [*ROOT.glob("liblitmus-gpu/include/*.h"), ROOT / "rtgpu/ptask/include/ptask.h"]
    main = "".join(h.read_text() for h in headers if h.name in ("litmus_gpu.h", "ptask.h"))
    declared = re.findall(r"^(?!typedef)\w[\w ]*[ *]((?:lgpu|ptask)_\w+)\(", main, re.M)
    assert sorted(re.findall(r"`(\w+)\(\)`", page)) == sorted(declared)
    assert [header.name for header in headers if f"`{header.name}`" not in page] == []


def examples(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text(), re.DOTALL | re.MULTILINE)


# rtgpu/python/tests runs those of python.md, and test_exec.py that of exec.md.
@pytest.mark.parametrize(
    "page",
    [page for page in PAGES if examples(page, "python") and page.stem not in ("python", "exec")],
    ids=lambda page: page.name,
)
def test_python_examples_run_and_print(cli, page, monkeypatch, capsys):
    monkeypatch.chdir(cli.folder)
    Path("experiments").symlink_to(ROOT / "experiments")
    Path("tasks.csv").write_text(examples(ROOT / "docs/import.md", "csv")[0])
    Path("study.toml").write_text(STUDY)
    for source in examples(page, "python"):
        if "results/" in source:
            first = "experiments/tasksets/first.toml"
            cli("simulate", first, "--set", "platform.cpus=2", "--duration", "1s", "-o", "results")
        Path("example.py").write_text(source)
        runpy.run_path("example.py")
        assert capsys.readouterr().out


def test_dead_ends_are_found(tmp_path):
    page = tmp_path / "page.md"
    page.write_text(
        "# A `b.c`\n[1](#a-bc) [2](#b) [`3`](gone.md) [4](https://x) `apps/gone` `docs/`"
    )
    assert dead_ends(page) == ["#b", "gone.md", "apps/gone"]
