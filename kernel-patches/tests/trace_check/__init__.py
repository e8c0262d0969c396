# SPDX-License-Identifier: GPL-2.0-only
"""Replays a recording of /dev/litmus/events, and holds it against the scheduling and lock rules.

It shares no code with the kernel or the protocol core: the rules are worked out afresh.
"""

from trace_check.events import Event, TraceError, Type, read_events
from trace_check.replay import Findings, Limits, check

__all__ = ["Event", "Findings", "Limits", "TraceError", "Type", "check", "read_events"]
