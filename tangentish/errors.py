"""Refusals, and the places in the user's code that they point at."""

import linecache
import textwrap
from typing import NamedTuple


class TangentishError(Exception):
    """Something cannot be differentiated. The text says where, why, and what to do instead."""


class Location(NamedTuple):
    file: str
    line: int

    def __str__(self) -> str:
        return f"{self.file}:{self.line}"


class Note(NamedTuple):
    """Why a line runs more slowly than it might. `explain` shows these."""

    location: Location
    reason: str

    def __str__(self) -> str:
        return f"{self.location}: {self.reason}"


def refusal(location: Location, cause: str, remedy: str) -> TangentishError:
    line = linecache.getline(*location).strip()
    quoted = f"\n\n    {line}" if line else ""
    return TangentishError(f"{location}: {cause}{quoted}\n\n{textwrap.dedent(remedy).strip()}")


class Unsupported(Exception):
    """A refusal raised by code that does not know the user's line. Whoever does know it calls `at`."""

    def __init__(self, cause: str, remedy: str) -> None:
        super().__init__(cause, remedy)
        self.cause, self.remedy = cause, remedy

    def __str__(self) -> str:
        return self.cause

    @staticmethod
    def case(error: NotImplementedError) -> "Unsupported":
        """What a rule or its helper means by raising NotImplementedError."""
        if isinstance(error, Unsupported):
            return error
        return Unsupported(str(error), "Avoid this case, or register a rule of your own with tangentish.adjoint.")

    def at(self, location: Location) -> TangentishError:
        return refusal(location, self.cause, self.remedy)


class NotStatic(Exception):
    """The static form cannot express this function, so the taped form runs it."""

    def __init__(self, reason: str, location: Location | None = None) -> None:
        super().__init__(reason)
        self.reason, self.location = reason, location

    def __str__(self) -> str:
        return f"{self.location}: {self.reason}"
