# SPDX-License-Identifier: MIT
"""LITMUS^RT's `rtspin [OPTIONS] WCET PERIOD [DURATION]`, in a shell script or a schedule file."""

import getopt
import re
from collections.abc import Sequence

from rtgpu_analysis import units
from rtgpu_analysis.importers.draft import Draft, Entry
from rtgpu_analysis.importers.shell import Command, commands_of
from rtgpu_analysis.taskset import values
from rtgpu_analysis.taskset.model import MAX_CPUS
from rtgpu_analysis.taskset.values import shown

_OPTIONS = "a:A:Bc:C:d:D:eE:f:hilL:m:o:p:q:Q:r:Rs:Tu:U:vwX:z:"
_LOST = {
    option: what
    for options, what in {
        "a": "the calibration of the loop (-a)",
        "A": "arrival times from a file (-A)",
        "c": "the task's class (-c)",
        "Cf": "execution times from a file (-C, -f); every job takes the WCET",
        "iv": "printing statistics (-v, -i)",
        "LQX": "the shared resource (-X, -L, -Q), and so the blocking on its lock",
        "m": "the memory footprint (-m)",
        "O": "writing to a file at each completion (-O)",
        "q": "the fixed priority (-q); tasks are scheduled by deadline",
        "rR": "the reservation (-r, -R)",
        "s": "the scale of the execution time (-s); jobs take the WCET",
        "S": "releases by input (-S); jobs come a period apart",
    }.items()
    for option in options
}
_WRAPPERS = ("sudo", "nohup", "exec", "env", "time", "timeout", "nice", "taskset", "chrt", "setsid")
_PARTITIONED = ("PSN-EDF", "P-FP", "P-RES")
_NUMBER = r"(?:[0-9]+(?:[.,][0-9]*)?|\.[0-9]+)(?:[eE][-+]?[0-9]+)?"
_FIRST_ARGUMENT = re.compile(rf"-[A-Za-z].*|-?{_NUMBER}")
_OF_INTEREST = re.compile(r"\n(?:\$ )?[-.0-9]|rtspin|rt_launch|" + "|".join(_PARTITIONED).lower())
_OTHERS = "commands other than rtspin"
_BARE_LINE = re.compile(
    rf"(?:-[A-Za-z].*[ \t])?(?>{_NUMBER})[ \t]+(?>{_NUMBER})(?:[ \t]+[0-9.]++)?"
)


def recognises(text: str) -> bool:
    """A schedule file may leave the program's name out."""
    if "rtspin" in text.lower():
        return True
    lines = (line.partition("#")[0].strip(" \t&") for line in text.split("\n"))
    return bool(_BARE_LINE.fullmatch(next(filter(None, lines), "")[:1000]))


def _program(word: str) -> str:
    return word.rpartition("/")[2]


def _arguments(command: Command, draft: Draft) -> Sequence[str] | None:
    """None for another program."""
    words = command.words[command.words[0] == "$" :] or command.words  # a pasted prompt
    if _FIRST_ARGUMENT.fullmatch(words[0]):
        return words
    for index, word in enumerate(words if _program(words[0]) in _WRAPPERS else words[:1]):
        if _program(word).lower().strip("${}") == "rtspin":
            if index:
                draft.dropped.add(_OTHERS, shown(_program(words[0])))
            return words[index + 1 :]
    return None


def _partitions(command: Command, names_plugin_file: bool) -> bool:
    """Whether it activates a partitioned plugin, by setsched or by an echo into /proc/litmus."""
    if command.words[-1].upper() not in _PARTITIONED:
        return False
    programs = {_program(word) for word in command.words[:-1]}
    return "setsched" in programs or ("echo" in programs and names_plugin_file)


def read(text: str, draft: Draft) -> None:
    launches = []
    is_partitioned, names_plugin_file = False, "litmus/active_plugin" in text
    for command in commands_of(text, draft):
        if not _OF_INTEREST.search("\n" + " ".join(command.words).lower()):  # most commands
            draft.dropped.add(_OTHERS, shown(_program(command.words[0])))
            continue
        arguments = _arguments(command, draft)
        if arguments is None:
            program = _program(command.words[0])
            is_partitioned |= _partitions(command, names_plugin_file)
            if program == "rt_launch" or "rtspin" in map(_program, command.words[1:]):
                draft.dropped.add(f"line {command.line}, {shown(' '.join(command.words))}")
            else:
                draft.dropped.add(_OTHERS, shown(program))
        elif command.doubt:
            raise draft.error(
                command.line,
                f"rtspin is inside {command.doubt}, so only a run could tell which tasks it "
                "starts; write a line for each task",
            )
        else:
            _Line(command.line, arguments, draft).add()
            launches.append(command)
    if is_partitioned and any("cluster" in entry.values for entry in draft.entries):
        draft.cluster_size = draft.cluster_size or 1
    if text.startswith("#!") or any(command.in_background for command in launches):
        for command in launches[:-1]:
            if not command.in_background:
                draft.assumed.add("it has no &, yet runs beside the rest", f"line {command.line}")
    draft.assumed.add("cpu is the whole WCET, of which rtspin may spin a little less")


class _Line:
    def __init__(self, line: int, arguments: Sequence[str], draft: Draft) -> None:
        self._line, self._draft = line, draft
        self._name = draft.next_name("rtspin")
        self._values: dict[str, object] = {"name": self._name}
        # getopt has no optional arguments. Those of -S and -O are always attached.
        optional = [word for word in arguments if word.startswith(("-S", "-O"))]
        try:
            pairs, self._numbers = getopt.gnu_getopt(
                [word for word in arguments if not word.startswith(("-S", "-O"))], _OPTIONS
            )
        except getopt.GetoptError as error:
            if error.opt.isdigit():
                raise draft.error(line, "a time is negative; write zero or more") from None
            problem = (
                "needs a value; add one" if "requires" in error.msg else "is unknown; remove it"
            )
            raise draft.error(line, f"rtspin's option {shown('-' + error.opt)} {problem}") from None
        self._options = {
            option[1]: value for option, value in (*pairs, *((w, "") for w in optional))
        }

    def _known(self, what: str, word: str) -> str:
        if "$" in word or "`" in word:
            raise self._draft.error(
                self._line, f"{what}: only a run could tell what {shown(word)} is; write the number"
            )
        return word

    def _time_ns(self, what: str, word: str) -> int:
        if not re.fullmatch("[-+]?" + _NUMBER.replace(",", ""), self._known(what, word)):
            raise self._draft.error(
                self._line,
                f"{what}: rtspin does not read {shown(word)}; write milliseconds, such as 2.5",
            )
        return self._draft.read(self._line, what, values.time, f"{word}ms")

    def _set_time(self, key: str, what: str, word: str) -> int:
        time_ns = self._time_ns(what, word)
        self._values[key] = self._draft.value(self._line, what, key, units.format_time(time_ns))
        return time_ns

    def add(self) -> None:
        draft, options = self._draft, self._options
        if "l" in options or "h" in options or (options.get("a") == "0" and not self._numbers):
            draft.dropped.add("a call of rtspin that starts no task", f"line {self._line}")
            return
        if "B" in options:
            self._values |= {"best_effort": True, "cpu": "1ms"}
            draft.assumed.add("the background loop (-B) is best-effort, in 1ms jobs", self._name)
        else:
            self._read_times()
        if "p" in options:
            word = self._known("-p", options["p"])
            self._values["cluster"] = draft.value(self._line, "-p", "cluster", word)
        if "z" in options:
            word = self._known("-z", options["z"])
            size = draft.read(self._line, "-z", values.integer(1, MAX_CPUS), word)
            if draft.cluster_size not in (None, size):
                raise draft.error(
                    self._line, f"-z was {draft.cluster_size} before; give all clusters one size"
                )
            draft.cluster_size = size
        for option in options:
            if option in _LOST:
                draft.dropped.add(_LOST[option], self._name)
        draft.add(Entry(self._line, self._values))

    def _read_times(self) -> None:
        draft, options, numbers = self._draft, self._options, self._numbers
        for word in numbers[:2]:
            self._known("the arguments", word)
        if len(numbers) not in (2, 3):
            raise draft.error(
                self._line,
                f"rtspin has the arguments {shown(' '.join(numbers))}; write WCET PERIOD DURATION, "
                "such as 10 100 60",
            )
        wcet_ns = self._set_time("cpu", "WCET", numbers[0])
        period_ns = self._set_time("period", "PERIOD", numbers[1])
        if not 0 < wcet_ns <= period_ns:
            raise draft.error(
                self._line,
                "rtspin needs a WCET above zero and within the period; write the WCET first",
            )
        if numbers[2:]:
            seconds = f"{numbers[2]}s" if re.fullmatch(_NUMBER, numbers[2][:20]) else "TIME"
            draft.dropped.add(
                f"the duration; give run or simulate --duration {seconds}", self._name
            )
        if "d" in options:
            self._set_time("deadline", "-d", options["d"])
        if "o" in options and "f" not in options:  # beside the old -f, -o is the file's column
            self._set_time("phase", "-o", options["o"])
        if "e" in options:
            self._values["budget"] = self._values["cpu"]
            draft.dropped.add("enforcing the budget (-e); overruns are counted", self._name)
        if "u" in options:
            self._values["variation"] = min(self._time_ns("-u", options["u"]) / wcet_ns, 1.0)
        if "U" in options:
            self._values["variation"] = draft.value(self._line, "-U", "variation", options["U"])
        if options.keys() & {"D", "E"}:
            self._read_gaps(period_ns)

    def _read_gaps(self, period_ns: int) -> None:
        least_ns, most_ns = (
            self._time_ns(f"-{option}", self._options[option])
            if option in self._options
            else period_ns
            for option in "ED"
        )
        if least_ns != period_ns:
            self._values.setdefault("deadline", self._values["period"])
            self._set_time("period", "-E", self._options["E"])
            self._draft.assumed.add("the period is the shortest gap (-E)", self._name)
        if most_ns > least_ns:
            self._values |= {"release": "sporadic", "jitter": units.format_time(most_ns - least_ns)}
        elif most_ns < least_ns and "D" in self._options:
            raise self._draft.error(self._line, "-D is below the shortest gap; raise it, or set -E")
