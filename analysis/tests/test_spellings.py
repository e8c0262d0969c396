# SPDX-License-Identifier: MIT
"""However a set is spelt and saved it is the same set, and an excess is refused unread."""

import tomllib

import pytest
from hypothesis import given, seed, settings
from hypothesis import strategies as st

from rtgpu_analysis.errors import InputError
from rtgpu_analysis.importers import ImportOptions, import_file, import_text
from rtgpu_analysis.simulation import resolve
from rtgpu_analysis.sweep import parse_study
from rtgpu_analysis.taskset import parse_taskset, read_taskset

from .fuzzing import SEED

TASK = '[[task]]\nname = "a"\nperiod = "1s"\n'
TIMES = {"ns": 1, "us": 10**3, "µs": 10**3, "μs": 10**3, "ms": 10**6, "MS": 10**6, "s": 10**9}
SIZES = {"B": 1, "kB": 10**3, "MB": 10**6, "KiB": 2**10, "MiB": 2**20, "mib": 2**20}


@st.composite
def quantities(draw, units):
    """A value, and one way to write it."""
    unit = draw(st.sampled_from(list(units)))
    whole, tenths = draw(st.integers(1, 999)), 5 * (units[unit] > 1 and draw(st.booleans()))
    decimals = f"{draw(st.sampled_from('.,'))}5" if tenths else ""
    space = draw(st.sampled_from(["", " ", "\u00a0"]))
    return (10 * whole + tenths) * units[unit] // 10, f"{whole}{decimals}{space}{unit}"


@seed(SEED)
@settings(deadline=None, database=None, max_examples=60)
@given(
    st.lists(st.tuples(quantities(TIMES), quantities(SIZES)), min_size=1, max_size=3),
    st.sampled_from(["utf-8", "utf-8-sig", "utf-16", "utf-16-be", "utf-32"]),
    st.sampled_from(["\n", "\r\n", "\r"]),
    st.sampled_from(["", "Tasks of May;;\n", "\n;;\nTasks\n\n"]),
    st.sampled_from(["\n", "\n\n", "\n;;\n"]),
)
def test_every_spelling_gives_the_same_values(tmp_path_factory, tasks, encoding, end, title, gap):
    rows = [(f"t{i}", period[1], size[1]) for i, (period, size) in enumerate(tasks)]
    toml = "".join('[[task]]\nname = "{}"\nperiod = "{}"\ninput = "{}"\n'.format(*r) for r in rows)
    csv = title + gap.join(map(";".join, [("Name", "Period", "Input"), *rows]))
    path = tmp_path_factory.mktemp("spelt") / "set"

    def imported(path):
        return import_file(path, ImportOptions(cpus=1)).taskset

    for text, read in ((toml, read_taskset), (csv, imported)):
        path.write_text(text, encoding, newline=end)
        found = [(task.period_ns, task.cost.input_bytes) for task in read(path).tasks]
        assert found == [(period[0], size[0]) for period, size in tasks]


@pytest.mark.parametrize("spell", [str.upper, str.lower, str.title])
@pytest.mark.parametrize(
    ("name", "more", "size"),
    [
        ("GSN-EDF", "", None),
        ("GSN_EDF", "cluster_size = 4", 4),
        ("PSN-EDF", "", 1),
        ("C-EDF", "", None),
        ("C-EDF", "cluster_size = 2", 2),
    ],
)
def test_a_plugins_name_in_any_letter_case_gives_its_cluster_size(spell, name, more, size):
    platform = f"[platform]\ncpus = 4\n{more}\n"
    named = f'{platform}scheduler = "{spell(name)}"\n'
    found = (
        parse_taskset(named + TASK),
        parse_taskset(platform + TASK, [f"platform.scheduler={spell(name)}"]),
        parse_study(named + "[axis]\nvalues = [1]").cases[0],
    )
    assert [each.platform.cluster_size for each in found] == [size] * 3


@pytest.mark.parametrize(
    ("name", "cure"),
    [
        ("gsn-edf", "GSN-EDF has one cluster of all CPUs; remove cluster_size = 2"),
        ("psn-edf", "PSN-EDF has a cluster for each CPU; remove cluster_size = 2"),
        ("gns-edf", "did you mean 'gsn-edf'"),
        ("P-FP", "use one of gsn-edf, c-edf, psn-edf"),
    ],
)
def test_a_plugin_that_is_unknown_or_has_other_clusters_is_refused(name, cure):
    platform = f'[platform]\ncpus = 4\ncluster_size = 2\nscheduler = "{name}"\n'
    for parse, rest in ((parse_taskset, TASK), (parse_study, "[axis]\nvalues = [1]")):
        with pytest.raises(InputError, match=f"in:4: platform.scheduler: .*{cure}"):
            parse(platform + rest, name="in")


@pytest.mark.parametrize(
    ("line", "size"),
    [
        ("setsched psn-edf", 1),
        ("sudo setsched Psn-Edf", 1),
        ("echo psn-edf > /proc/litmus/active_plugin", 1),
        ("echo PSN-EDF | sudo tee /proc/litmus/active_plugin", 1),
        ("echo PSN-EDF", 2),
    ],
)
def test_a_script_may_activate_its_plugin_in_any_way(line, size):
    imported = import_text(line + "\nrtspin -p 1 60 100 &" * 2)
    assert imported.taskset.platform.cluster_size == size


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (TASK + "".join(f"[t{n}]\n" for n in range(3000)), "in: it has over 1024 tasks or tables"),
        ("[platform]\ncpus = [" + "1,\n" * 9000 + "]", "in:2: cpus: the list is far too long"),
        ("task = [" + '{ name = "a" },\n' * 3000 + "]", "in: it has over 1024 tasks"),
        ("[[graph]]\n" * 3000, "in: it has over 1024 tasks"),
    ],
    ids=range(4),
)
def test_toml_far_past_a_limit_is_refused_unparsed(monkeypatch, text, message):
    monkeypatch.delattr(tomllib, "loads")
    with pytest.raises(InputError, match=message):
        parse_taskset(text, name="in")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('{"tasks": {' + '"a": {},\n' * 1025, "in:1025: the limit is 1024 tasks"),
        ('{"tasks": {"a": {"cpus": [' + "1,\n" * 257, "in:257: the limit is 256 cpus"),
        ("rtspin 1 100 &\n" * 1025, "in:1025: the limit is 1024 tasks"),
        ("<taskset>" + "<task/>\n" * 1025 + "<", "in:1025: the limit is 1024 tasks"),
    ],
    ids=range(4),
)
def test_an_import_stops_reading_at_a_limit(text, message):
    with pytest.raises(InputError, match=message):
        import_text(text + '"what follows would be another error', name="in")


def test_a_copy_that_would_be_simulated_for_days_is_refused():
    taskset = parse_taskset(TASK + 'output = "1000000TB"', ["platform.cpus=1"])
    with pytest.raises(InputError, match=r"task 'a', output: .* chunks are too many"):
        resolve(taskset)
