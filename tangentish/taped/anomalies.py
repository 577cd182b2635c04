"""Watch the derivatives on a tape for the first that is NaN or infinite."""

import contextlib
import contextvars
import itertools
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

import numpy as np

from ..errors import Location, TangentishError, refusal
from ..runtime.structures import is_inexact, leaves

is_watched = contextvars.ContextVar("is_watched", default=False)


@contextlib.contextmanager
def detect_anomaly() -> Iterator[None]:
    """In this block, the first NaN or infinity born in a derivative raises an error that names its line.

    Derivatives run in the taped form meanwhile, and so more slowly.
    """
    token = is_watched.set(True)
    try:
        yield
    finally:
        is_watched.reset(token)


class Moment(NamedTuple):
    """When an operation ran: its line and, under `detect_anomaly`, the iteration of each enclosing loop."""

    location: Location
    iterations: tuple[str, ...] = ()
    first_nonfinite: "Moment | None" = None  # the first operation so far whose own result was not finite

    def __str__(self) -> str:
        return ", ".join([str(self.location), *self.iterations])


class Watch:
    def __init__(self) -> None:
        self.iterations: dict[object, str] = {}
        self.first_nonfinite: Moment | None = None
        self.anomaly: TangentishError | None = None

    def counted(self, items: Iterable[Any] | None, line: int, name: str | None) -> Iterator[Any]:
        """Count a loop's iterations while yielding the items of a `for`, or True for each iteration of a `while`."""
        loop = object()
        try:
            for count, item in enumerate(itertools.repeat(True) if items is None else items):
                counter = f" ({name} = {item})" if name and isinstance(item, int | np.integer) else ""
                self.iterations[loop] = f"in iteration {count}{counter} of the loop at line {line}"
                yield item
        finally:
            self.iterations.pop(loop, None)

    def moment(self, location: Location) -> Moment:
        return Moment(location, tuple(self.iterations.values())[::-1], self.first_nonfinite)

    def note_result(self, result: Any, moment: Moment) -> None:
        self.first_nonfinite = self.first_nonfinite or (moment if _fault_in(result) else None)

    def check(self, derivative: Any, operation: str, moment: Moment) -> None:
        self.suspect(derivative, operation, moment)
        self.check_result(derivative)

    def check_result(self, derivative: Any) -> None:
        if self.anomaly and _fault_in(derivative):
            raise self.anomaly

    def suspect(self, derivative: Any, operation: str, moment: Moment) -> None:
        """Note the first derivative that is not finite. The program may yet discard it, so `check_result` decides."""
        if not self.anomaly and (fault := _fault_in(derivative)):
            cause = ", ".join([f"the derivative of {operation} is {fault} here", *moment.iterations])
            remedy = "Keep the operand away from this point, or discard the entry with np.where or a mask."
            earlier = (
                f"\nThe function's own values were not finite from {moment.first_nonfinite}."
                if moment.first_nonfinite
                else ""
            )
            self.anomaly = refusal(moment.location, cause, remedy + earlier)


def _fault_in(value: Any) -> str | None:
    for leaf in filter(is_inexact, leaves(value)):
        if not np.isfinite(leaf).all():
            return "NaN" if np.isnan(leaf).any() else "infinite"
    return None
