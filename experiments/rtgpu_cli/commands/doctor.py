# SPDX-License-Identifier: MIT
"""`rtgpu doctor`."""

from rtgpu_cli.commands import Json


def command(as_json: Json = False) -> None:
    """Say what this host offers, and how to get what it lacks.

    Example: rtgpu doctor --json
    """
    from rtgpu_cli.doctor import doctor

    doctor(as_json=as_json)
