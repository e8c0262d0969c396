# SPDX-License-Identifier: MIT
"""Bad files that are slow to refuse: each is as full as the limits allow, and ends in a mistake."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from itertools import chain, count, cycle, islice, product, repeat, starmap
from random import Random

from rtgpu_analysis.bulk_times import MOST_SHAPES
from rtgpu_analysis.importers.draft import MOST_PIECES
from rtgpu_analysis.taskset.model import MAX_FILE_BYTES, MAX_KERNELS, MAX_TASKS

_ROOM = MAX_FILE_BYTES - 200  # the rest is for the mistake
_NEARLY_ALL = MOST_PIECES - 200
_ZERO = "must be more than zero"
_LOAD, _SIZE, _WAYS = "limit is 256", "pass 4 MiB", "ways to write a time"
_TASK = '[[task]]\nname="t{}"\nperiod="1s"\n'
_ZERO_PERIOD = '[[task]]\nname="z"\nperiod="0s"\n'
_LAST_KERNEL = '[[task]]\nname="z"\nperiod="1s"\nkernels=["1s","{}"]\n'
_QUANTITIES = {
    **dict.fromkeys(
        ("period", "deadline", "phase", "jitter", "max_tardiness", "budget", "cpu"), "ms"
    ),
    **dict.fromkeys(("input", "output", "state"), "kB"),
}
_RARE_EXCESS = '[axis]\nvalues=[49.3]\n[platform]\ncpus=64\n[tasks]\ngenerator="uniform-light"\n'


@dataclass(frozen=True)
class BadFile:
    command: str
    make: Callable[[], str]
    cause: str  # a part of the refusal


def _filled(parts: Iterable[str]) -> str:
    """As many as there is room for."""
    taken, room = [], _ROOM
    for part in parts:
        if (room := room - len(part)) < 0:
            break
        taken.append(part)
    return "".join(taken)


def _lists(items: Iterator[str], joint: str, size: int = MAX_KERNELS) -> Iterator[tuple[int, str]]:
    """One for each task but the last."""
    return ((number, joint.join(islice(items, size))) for number in range(MAX_TASKS - 1))


def _tasks(key: str, items: Iterator[str], size: int = MAX_KERNELS) -> str:
    return _filled(f"{_TASK.format(n)}{key}=[{each}]\n" for n, each in _lists(items, ",", size))


def _different(spelling: str, first: int = 1) -> Iterator[str]:
    return map(spelling.format, count(first))


def _measured(spelling: str, most: float) -> Iterator[str]:
    """Times as a profiler would give them."""
    random = Random(1)
    return (spelling.format(random.uniform(most / 1000, most)) for _ in count())


def _padded(spelling: str) -> Iterator[str]:
    """Nearly every one has its zeros in other places."""
    return (spelling.format(f"{number:b}") for number in count(1))


def _mixed() -> Iterator[str]:
    spellings = (("{:.3f}", 9), ("{:.1f} µs", 999), ("{:.4f}Millisecond", 9), ("{:.1e}", 9))
    return chain.from_iterable(zip(*starmap(_measured, spellings), strict=True))


def _spellings(quote: str = "") -> Iterator[str]:
    """No two have the same shape."""
    ways = product(range(1, 19), range(20), range(4, 20), ("", "e0", "e-0", "e00", "e-00"), "nu")
    return (
        f"{quote}{1000:0{whole}}.{'5' * decimals}{power}{' ' * spaces}{unit}s{quote}"
        for decimals, spaces, whole, power, unit in ways
    )


def _most_spellings(rest: Iterator[str], quote: str = "") -> Iterator[str]:
    return chain(islice(_spellings(quote), MOST_SHAPES - 20), rest)


def _long_jobs() -> str:
    """Only in the last do the kernels add up to over 2^61 ns."""
    jobs = _lists(_different('"{}s"', 10**5), ",", 400)
    tasks = "".join(f"{_TASK.format(n)}kernels=[{each}]\n" for n, each in jobs)
    return tasks + _LAST_KERNEL.format('","'.join(["999999s"] * 4000))


def _every_key() -> str:
    numbers = _measured("{:.3f}", 999)
    rest = 'release="sporadic"\nvariation=0.1\ncommand=["a","-b"]\nenv={A="1"}\n'
    tasks = (
        f'[[task]]\nname="t{n}"\n{rest}kernels=[{each}]\n'
        + "".join(f'{key}="{next(numbers)}{unit}"\n' for key, unit in _QUANTITIES.items())
        for n, each in _lists(_measured('"{:.4f}ms"', 9), ", ", 310)
    )
    return "".join(tasks) + _ZERO_PERIOD


def _every_column() -> str:
    headings = [f"{key} ({unit})" for key, unit in _QUANTITIES.items()]
    numbers, others = _measured("{:.3f}", 999), "sporadic,skip,0.1,0"
    rows = (
        f"t{n},{','.join(islice(numbers, len(headings)))},{others},{each}\n"
        for n, each in _lists(_measured("{:.4f}", 9), "+", 280)
    )
    return f"name,{','.join(headings)},release,on_late,variation,gpu,kernels (ms)\n" + "".join(rows)


def _barely_too_large() -> str:
    """Its lists fit in a set, and the other lines do not."""
    each = MAX_FILE_BYTES // MAX_TASKS // len('"1.234us", ') - 1
    times = (f"{number}1" for number in cycle(range(100, 1000)))
    return _table("kernels (ns)", times, "+", "", each)


def _graph() -> str:
    ptasks = (
        f'[[graph.ptask]]\nname="{n}"\nafter=[' + "".join(f'"{m}",' for m in range(n)) + "]\n"
        for n in range(MAX_TASKS - 1)
    )
    last = '[[graph]]\nname="z"\nperiod="0s"\n[[graph.ptask]]\nname="z"\n'
    return '[[graph]]\nname="g"\nperiod="1s"\n' + _filled(ptasks) + last


def _study() -> str:
    curves = (f"[[curve]]\ngpusync.tokens_per_gpu={n}\n" for n in reversed(range(20)))
    return "[axis]\nfrom=0.001\nto=1\nstep=0.001\n[platform]\ncpus=4\n" + "".join(curves)


def _table(heading: str, items: Iterator[str], joint: str, last: str, size: int = 4096) -> str:
    rows = _filled(f"t{n},1s,{each}\n" for n, each in _lists(items, joint, size))
    return f"name,period,{heading}\n{rows}{last}\n"


def _wide(items: Iterator[str], last: str) -> str:
    headings = ",".join(f"kernel {n} (us)" for n in range(254))
    return _table(headings, items, ",", last, 254)


def _rt_app(members: Iterator[str], around: str = "{}", pieces: int = 1) -> str:
    lists = _lists(members, ",", (_NEARLY_ALL // MAX_TASKS - 4) // pieces)
    timer = '"timer":{"ref":"unique","period":900000}'
    threads = "".join(f'"t{n}":{{{around.format(each)},{timer}}},\n' for n, each in lists)
    return f'{{"tasks":{{{threads}"z":{{"run":-1}}}}}}'


def _schedcat(attributes: Iterator[str], size: int) -> str:
    lists = _lists(attributes, " ", size)
    tasks = "".join(f'<task period="9000" wcet="1" {each}/>\n' for _, each in lists)
    return f'<taskset>{tasks}<task period="0" wcet="1"/></taskset>'


def _other_sets() -> str:
    other = _filled(repeat('<task wcet="10"/>'))
    return f'<sets><taskset><task period="0" wcet="1"/></taskset><taskset>{other}</taskset></sets>'


def _analyze(make: Callable[[], str], cause: str = _ZERO) -> BadFile:
    return BadFile("analyze", make, cause)


def _import(make: Callable[[], str], cause: str = _ZERO) -> BadFile:
    return BadFile("import", make, cause)


FILES = {
    "small": _analyze(lambda: _ZERO_PERIOD),
    "oversize": _analyze(lambda: _ZERO_PERIOD + "#" * MAX_FILE_BYTES, "4 MiB"),
    "tasks": _analyze(lambda: _filled(_different(_TASK)), "1024 tasks"),
    "cpus": _analyze(lambda: f"platform.cpus=[{_filled(repeat('0,'))}]", "too long"),
    "distances": _analyze(
        lambda: f"{_TASK}[platform]\ndistances=[{_filled(repeat('[0],'))}]", "64 GPUs"
    ),
    "comments": _analyze(lambda: _filled(repeat("#\n")) + _ZERO_PERIOD),
    "kernels_equal": _analyze(
        lambda: _tasks("kernels", repeat('"1s"')) + _LAST_KERNEL.format("-1s"), "negative"
    ),
    "kernels_different": _analyze(
        lambda: _tasks("kernels", _different('"{}ns"')) + _LAST_KERNEL.format("0s")
    ),
    "kernels_exponents": _analyze(
        lambda: _tasks("kernels", _measured("'{:.2e}s'", 0.01), 320) + _ZERO_PERIOD
    ),
    "kernels_escapes": _analyze(
        lambda: _tasks("kernels", _measured(r'"{:.1f}\u00b5s"', 999), 280) + _ZERO_PERIOD
    ),
    "kernels_padded": _analyze(
        lambda: _tasks("kernels", _padded('"{}ns"')) + _LAST_KERNEL.format("0s"), "their sum"
    ),
    "kernels_huge": _analyze(
        lambda: (
            _tasks("kernels", _different('"{}ns"', 2 * 10**9)) + _LAST_KERNEL.format("2411111111s")
        ),
        "too large",
    ),
    "kernels_spellings": _analyze(
        lambda: _tasks("kernels", _most_spellings(_different('"{}ns"'), '"')) + _ZERO_PERIOD
    ),
    "kernels_all_spellings": _analyze(lambda: _tasks("kernels", _spellings('"')), _WAYS),
    "kernels_sum": _analyze(_long_jobs, "their sum"),
    "kernels_of_one_job": _analyze(
        lambda: f"{_TASK}kernels=[" + _filled(repeat('"1s",')) + "]", "kernels"
    ),
    "every_key": _analyze(_every_key),
    "arguments": _analyze(lambda: _tasks("command", repeat("1")) + _ZERO_PERIOD),
    "arguments_different": _analyze(lambda: _tasks("command", _different('"{:x}"')) + _ZERO_PERIOD),
    "variables": _analyze(
        lambda: _TASK + "[task.env]\n" + _filled(_different("{:x}=1\n")) + _ZERO_PERIOD
    ),
    "unknown_keys": _analyze(lambda: _TASK + _filled(_different("{:x}=1\n")), "unknown key"),
    "channels": _analyze(_graph),
    "study": BadFile("sweep", _study, "from 1 to 1024"),
    "study_draws": BadFile("sweep", lambda: _RARE_EXCESS, "limit of 1024 tasks"),
    "csv_rows": _import(lambda: "name,period\n" + _filled(_different("t{},1s\n")), "1024 tasks"),
    "csv_titles": _import(lambda: "name,period\n" * _NEARLY_ALL + "z,0s\n"),
    "csv_kernels": _import(
        lambda: _table("kernels (ns)", _different("{}"), "+", "z,1s,1+0"), _SIZE
    ),
    "csv_load": _import(
        lambda: _table("kernels (ms)", _measured("{:.3f}", 9), " ", "", 370), _LOAD
    ),
    "csv_result": _import(
        lambda: _table("kernels (us)", _measured("{:.1f}", 999), "+", "", 680), _SIZE
    ),
    "csv_kernels_huge": _import(
        lambda: _table("kernels (ns)", _different("{}", 2 * 10**9), "+", "z,1s,1+2411111111s"),
        _SIZE,
    ),
    "csv_zero": _import(lambda: _table("kernels (ns)", _different("{}"), "+", "z,1s,1+0", 285)),
    "csv_sum": _import(
        lambda: _table("kernels (ns)", _different("{}"), "+", "z,1s,2e9s+2e9s", 285), "their sum"
    ),
    "csv_load_units": _import(
        lambda: _table("kernels", _measured("{:.3f} msec", 9), "+", "", 370), _LOAD
    ),
    "csv_load_exponents": _import(
        lambda: _table("kernels", _measured("{:.2E}S", 0.009), "; ", "", 370), _LOAD
    ),
    "csv_load_mixed": _import(lambda: _table("kernels (ms)", _mixed(), " ", "", 330), _LOAD),
    "csv_load_precise": _import(
        lambda: _table("kernels (s)", _measured("{:.7e}", 0.009), "+", "", 290), _LOAD
    ),
    "csv_load_every_key": _import(_every_column, _LOAD),
    "csv_spellings": _import(
        lambda: _table("kernels (ns)", _most_spellings(_different("{}")), "+", "z,1s,1+0", 285)
    ),
    "csv_all_spellings": _import(lambda: _wide(islice(_spellings(), 250 * 254), ""), _WAYS),
    "csv_result_barely": _import(_barely_too_large, _SIZE),
    "csv_columns": _import(lambda: _wide(_different("{}.5"), "z,0s")),
    "csv_columns_units": _import(lambda: _wide(_measured("{:.5f} µs", 9000), ""), _LOAD),
    "csv_arguments": _import(lambda: _table("command", repeat("a"), " ", "z,0s"), _SIZE),
    "csv_arguments_quoted": _import(
        lambda: _table("command", _different("'{:x}'"), " ", "z,0s", 440)
    ),
    "csv_variables": _import(lambda: _table("env", _different("V{:x}=1"), " ", "z,0s", 240)),
    "json_events": _import(lambda: _rt_app(_different('"run":{}')), "negative"),
    "json_unknown_keys": _import(lambda: _rt_app(_different('"key{}":1')), "negative"),
    "json_phases": _import(
        lambda: _rt_app(_different('"p{}":{{}}'), '"phases":{{{}}}'), "negative"
    ),
    "json_nested": _import(
        lambda: _rt_app(_different('"p{}":{{"run":1.5}}'), '"phases":{{{}}}', 2), "negative"
    ),
    "json_wakes": _import(lambda: _rt_app(_different('"sync":"s{}"')), "negative"),
    "json_values": _import(lambda: '{"tasks":[' + _filled(repeat("{},")) + "]}", "the limit"),
    "xml_attributes": _import(lambda: _schedcat(_different('a{}="1"'), 60)),
    "xml_elements": _import(lambda: f"<taskset>{_filled(repeat('<a/>'))}</taskset>", "the limit"),
    "xml_sets": _import(_other_sets),
    "script_commands": _import(
        lambda: "".join(islice(_different("$P/{}\n"), _NEARLY_ALL)) + "rtspin 1 0\n"
    ),
    "script_variables": _import(
        lambda: "".join(islice(_different('A="$B"{}\n'), _NEARLY_ALL // 2)) + "rtspin 1 0\n"
    ),
    "script_words": _import(lambda: "rtspin 1 9\n" + _filled(repeat("a\n")), "the limit"),
}
