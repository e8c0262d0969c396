# SPDX-License-Identifier: MIT
"""Finds a domain, and watches it."""

import contextlib
import dataclasses
import os
import random
import signal
import sys
import time

from rich.console import Console, ScreenContext
from rich.text import Text

from rtgpu import DomainInfo, LibraryError, now_ns
from rtgpu.snapshot import Watch, domain_names
from rtgpu_analysis.errors import InputError
from rtgpu_cli import terminal
from rtgpu_cli.terminal import one_line
from rtgpu_cli.top import keyboard
from rtgpu_cli.top.picture import Picture, picture_of
from rtgpu_cli.top.view import View

_MEAN_GAP_S = 0.004
_NICE = 10


def top(name: str | None, interval_ns: int, *, once: bool, as_json: bool, ask_kernel: bool) -> None:
    console = terminal.console()
    with _open(name or os.environ.get("LGPU_DOMAIN") or _only_domain(), ask_kernel) as watch:
        _keep_out_of_the_way(watch.info)
        if once or as_json or not sys.stdout.isatty() or console.is_dumb_terminal:
            _print(_look_once(watch, interval_ns), console, as_json=as_json)
            return
        try:
            _Live(watch, console, interval_ns).run()
        except LibraryError as error:
            if error.name != "ENOENT":
                raise
            terminal.say(f"The domain {watch.info.name} has ended.")


def live_domains() -> dict[str, str]:
    """Those that the user may watch, and what runs in each."""
    found = {}
    for name in domain_names():
        try:
            with Watch(name) as watch:
                tasks = [one_line(task.name) for task in watch.snapshot().tasks]
        except LibraryError as error:
            if error.name == "LGPU_EDOMAIN":
                found[name] = "damaged, or of another version"
            continue
        some = ", ".join(tasks[:3] + ["..."] * (len(tasks) > 3))
        found[name] = terminal.counted(len(tasks), "task") + (f": {some}" if some else "")
    return found


def _listing(domains: dict[str, str]) -> str:
    width = max(map(len, domains), default=0)
    return "".join(f"\n  {name:<{width}}  {what}" for name, what in domains.items())


def _only_domain() -> str:
    domains = live_domains()
    if not domains:
        raise InputError("no domain is running; start one, as with `rtgpu run`, and try again")
    if len(domains) > 1:
        raise InputError(f"several domains are running; name one:{_listing(domains)}")
    return next(iter(domains))


def _open(name: str, ask_kernel: bool) -> Watch:
    try:
        return Watch(name, ask_kernel=ask_kernel)
    except LibraryError as error:
        if error.name not in ("ENOENT", "EINVAL", "EACCES"):
            raise
        others = _listing(live_domains())
        cure = f"these are running:{others}" if others else "none is running"
        raise InputError(f"{error}; {cure}") from None


def _keep_out_of_the_way(info: DomainInfo) -> None:
    """A SCHED_BATCH thread preempts nobody when it wakes. SCHED_IDLE would starve the view."""
    spare = os.sched_getaffinity(0).difference(*info.clusters)
    with contextlib.suppress(OSError):
        os.sched_setscheduler(0, os.SCHED_BATCH, os.sched_param(0))
        os.setpriority(os.PRIO_PROCESS, 0, max(_NICE, os.getpriority(os.PRIO_PROCESS, 0)))
        if spare:
            os.sched_setaffinity(0, spare)


def _gap_s() -> float:
    """Even gaps could keep step with a task's period."""
    return random.uniform(0, 2 * _MEAN_GAP_S)


def _look_once(watch: Watch, interval_ns: int) -> Picture:
    seen = watch.snapshot()
    try:
        while now_ns() < seen.time_ns + interval_ns:
            time.sleep(_gap_s())
            watch.sample()
        seen = watch.snapshot()
    except LibraryError as error:
        if error.name != "ENOENT":
            raise
        terminal.warn(f"the domain {watch.info.name} has ended; this is how it was just before")
    return picture_of(watch.info, seen)


def _print(picture: Picture, console: Console, *, as_json: bool) -> None:
    if as_json:
        print(terminal.as_json(dataclasses.asdict(picture)))
    else:
        console.print(Text("\n").join(View(picture, console.width).lines()[0]), soft_wrap=True)


class _Live:
    def __init__(self, watch: Watch, console: Console, interval_ns: int) -> None:
        self._watch, self._console, self._interval_ns = watch, console, interval_ns
        self._shown = range(0)
        self._look()

    def run(self) -> None:
        for number in (signal.SIGTERM, signal.SIGHUP):  # or the terminal would stay as it is
            signal.signal(number, lambda number, _: sys.exit(128 + number))
        while True:
            with keyboard.unbuffered(), self._console.screen() as screen:
                if self._show(screen) != keyboard.SUSPEND:
                    return
            os.killpg(0, signal.SIGTSTP)

    def _look(self) -> None:
        seen = self._watch.snapshot()
        self._picture = picture_of(self._watch.info, seen)
        self._due_ns = seen.time_ns + self._interval_ns

    def _draw(self, screen: ScreenContext, first: int) -> None:
        width, height = self._console.size
        lines, self._shown = View(self._picture, width).lines(height, first)
        screen.update(Text("\n", no_wrap=True).join(lines))

    def _moved_by(self, key: str) -> int:
        page, everything = len(self._shown), len(self._picture.tasks)
        for keys, rows in (
            (("j", "\x1b[B", "\x1bOB"), 1),
            (("k", "\x1b[A", "\x1bOA"), -1),
            ((" ", "\x1b[6~"), page),
            (("b", "\x1b[5~"), -page),
            (("G", "\x1b[F", "\x1b[4~"), everything),
            (("g", "\x1b[H", "\x1b[1~"), -everything),
        ):
            if key in keys:
                return rows
        return 0

    def _show(self, screen: ScreenContext) -> str:
        """Returns the key that ends it."""
        self._draw(screen, self._shown.start)
        while True:
            moved = 0
            for key in keyboard.keys(_gap_s()):
                if key in ("q", "Q", keyboard.SUSPEND):
                    return key
                moved += self._moved_by(key)
            self._watch.sample()
            is_due = now_ns() >= self._due_ns
            if is_due:
                self._look()
            if is_due or moved:
                self._draw(screen, self._shown.start + moved)
