# SPDX-License-Identifier: MIT
"""Whatever the manual points at exists, and its Python examples run."""

import re
import runpy
from fnmatch import filter as matching
from pathlib import Path

import pytest

from manual import EXAMPLES, PAGES, ROOT, examples, read_examples, text_of
from rtgpu_cli.benches.registry import BENCHES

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


def test_each_example_is_in_a_language_that_is_tested():
    tested, shown = {"c", "cpp", "cuda", "python", "sh", "toml"}, {"csv", "text"}
    assert {example.language for example in EXAMPLES} == tested | shown
    assert len({example.name for example in EXAMPLES}) == len(EXAMPLES)


# rtgpu/python/tests runs those of python.md, and test_exec.py the marker.
@pytest.mark.parametrize(
    "example",
    [e for e in examples("python") if e.page != "python" and e.name != "exec/jobs.python"],
    ids=lambda example: example.name,
)
def test_a_python_example_runs_and_prints(cli, example, monkeypatch, capsys):
    monkeypatch.chdir(cli.folder)
    Path("experiments").symlink_to(ROOT / "experiments")
    Path("tasks.csv").write_text(text_of("import/csv.csv"))
    Path("study.toml").write_text(STUDY)
    if "results/" in example.text:
        first = "experiments/tasksets/first.toml"
        cli("simulate", first, "--set", "platform.cpus=2", "--duration", "1s", "-o", "results")
    Path("example.py").write_text(example.text)
    runpy.run_path("example.py")
    assert capsys.readouterr().out


def test_examples_are_named_after_their_headings(tmp_path):
    page = tmp_path / "page.md"
    page.write_text("# A `b`\n```sh\n# c\n```\n- d\n  ```sh\n  e\n  ```\n## F\n```\ng\n```\n")
    found = {example.name: example.text.strip() for example in read_examples(page)}
    assert found == {"page/a-b.sh": "# c", "page/a-b-2.sh": "e", "page/f.text": "g"}


def test_dead_ends_are_found(tmp_path):
    page = tmp_path / "page.md"
    page.write_text(
        "# A `b.c`\n[1](#a-bc) [2](#b) [`3`](gone.md) [4](https://x) `apps/gone` `docs/`"
    )
    assert dead_ends(page) == ["#b", "gone.md", "apps/gone"]
