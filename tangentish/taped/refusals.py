"""Word a refusal on the tape: the user's line, the calls from there into a library, the obstacle, and a remedy."""

import linecache
import os
import sys
import textwrap
import types
from typing import NamedTuple

from ..errors import Location, TangentishError, Unsupported, refusal
from ..objects import callables
from .instrument import rewritten


class Step(NamedTuple):
    """A line of a library that was running."""

    function: str
    location: Location

    def __str__(self) -> str:
        folder = next((each for each in sorted(sys.path, reverse=True) if self.location.file.startswith(each)), "")
        return f"{self.location.file.removeprefix(folder + os.sep)}:{self.location.line}, in {self.function}"


class InLibrary(Unsupported):
    """An obstacle inside a library, on its way out to the user's line."""

    def __init__(self, problem: Unsupported, chain: list[Step], remedy: str) -> None:
        super().__init__(problem.cause, remedy)
        self.chain = chain


class Refusal(NamedTuple):
    problem: Unsupported
    location: Location
    chain: list[Step]  # outermost first

    @property
    def error(self) -> TangentishError:
        if not self.chain:
            return self.problem.at(self.location)
        steps = "".join(f"    {each}\n" for each in self.chain)
        line = linecache.getline(*self.chain[-1].location).strip()
        path = f"That is inside a library, by way of:\n\n{steps}        {line}"
        return refusal(self.location, self.problem.cause, f"{path}\n\n{textwrap.dedent(self.problem.remedy).strip()}")


def chain_below(users: types.FrameType | None) -> list[Step]:
    """The lines of libraries that are running on the tape, inside the user's frame."""
    frame: types.FrameType | None = sys._getframe(1)
    chain = []
    while frame and frame is not users:
        if id(frame.f_code) in rewritten and not callables.is_ours_by_name(frame.f_globals.get("__name__")):
            chain.append(Step(frame.f_code.co_name, Location(frame.f_code.co_filename, frame.f_lineno)))
        frame = frame.f_back
    return chain[::-1]
