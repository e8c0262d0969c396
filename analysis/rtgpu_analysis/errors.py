# SPDX-License-Identifier: MIT
"""The failures that a command reports as one message, each with its exit status."""


class Error(Exception):
    """Its text is for a person, and names the place, the cause and the cure."""

    exit_status: int


class InputError(Error):
    """A file or an option has to be changed."""

    exit_status = 2


class RunError(Error):
    """The input is sound, but the work could not be done."""

    exit_status = 3
