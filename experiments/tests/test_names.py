# SPDX-License-Identifier: MIT
"""Names that look like markup, mathematics, formulas and terminal codes, through the commands."""

import csv
import gzip
import html
import json
from xml.etree import ElementTree

from rtgpu_analysis.report import run_page
from rtgpu_cli.commands import analyze, report, simulate

# A task set refuses control characters. A program that starts tasks may use them, so the test puts
# them into the trace in place of these letters.
FORGED, IN_PLACE_OF = b"\x1b[2J\nok", b"QQQQQQQ"
TASKS = ["=1+[red]x[/b]", r"$\frac$<i>&", f"@{IN_PLACE_OF.decode()}"]
GRAPH, PTASK, LABEL = "-<b>$^$", "[/]$_$\u202e", "+[bold]<script>$^$"
SET = "platform = { cpus = 2 }\n" + "".join(
    f"[[task]]\nname = '{name}'\nperiod = '10ms'\nkernels = ['100us']\n" for name in TASKS
)
SET += f"[[graph]]\nname = '{GRAPH}'\nperiod = '10ms'\n"
SET += f"[[graph.ptask]]\nname = '{PTASK}'\nkernels = ['100us']\n"


def assert_plain(shown, names):
    assert all(line.isprintable() and not line.startswith("ok") for line in shown.split("\n"))
    assert all(name in shown for name in names)


def test_names_stay_text_in_the_terminal_and_in_every_file(tmp_path, capsys, monkeypatch):
    taskset, out = tmp_path / "set.toml", tmp_path / "out"
    taskset.write_text(SET)
    analyze.command(taskset)
    assert_plain(capsys.readouterr().out, [*TASKS, GRAPH, r"[/]$_$\u202e"])

    with monkeypatch.context() as patch:  # the pictures are drawn once, below
        patch.setattr(run_page, "run_page", lambda *_, **__: "")
        simulate.command(taskset, out, duration="20ms", label=LABEL)
    assert_plain(capsys.readouterr().out, [*TASKS, GRAPH, LABEL])
    trace = out / "trace.bin"
    trace.write_bytes(trace.read_bytes().replace(IN_PLACE_OF, FORGED))
    for folders in ([out], [out, out]):
        report.command(folders)
        assert_plain(capsys.readouterr().out, [*TASKS[:2], r"@\x1b[2J\nok", LABEL])

    for page in ((out / name).read_text() for name in ("report.html", "comparison.html")):
        assert not any(markup in page for markup in ("<i>", "<b>$", "<script", "\x1b", "\u202e"))
        assert all(html.escape(name) in page for name in (*TASKS[:2], GRAPH, LABEL))
    drawn = {
        text.text
        for picture in out.rglob("*.svg")
        for text in ElementTree.parse(picture).iterfind(".//{*}text")
    }
    assert {*TASKS[:2], "[/]$_$\ufffd"} <= drawn
    cells = set()
    for table in out.rglob("*.csv"):
        with table.open(newline="") as file:
            cells.update(*csv.reader(file))
    assert f"'{TASKS[0]}" in cells
    assert not [c for c in cells if c.startswith(tuple("=+-@")) and c.strip("-.e0123456789")]
    events = json.loads(gzip.decompress((out / "perfetto.json.gz").read_bytes()))["traceEvents"]
    assert {*TASKS[:2], f"@{FORGED.decode()}", f"{GRAPH}/{PTASK}"} <= {e["name"] for e in events}
