"""Notice that a call's tapes have passed a limit, so that it can start again with its loops checkpointed."""

import contextvars
from dataclasses import dataclass
from typing import Any

import numpy as np

from .memory import root_of

_COMPARED = 8  # earlier entries, with which the latest may share rotating buffers


class TapeTooLarge(MemoryError):
    """Derivatives catch this, and the user's program never sees it."""


@dataclass
class Allowance:
    remaining: int  # bytes


allowance: contextvars.ContextVar[Allowance | None] = contextvars.ContextVar("allowance", default=None)


def bounded_tape() -> list[Any]:
    """An empty list. It is charged to the call's allowance, if there is one."""
    return _BoundedTape(found) if (found := allowance.get()) else []


class _BoundedTape(list[Any]):
    """It measures an entry now and then, and takes those in between to be of that size."""

    __slots__ = ("allowance", "charged", "next_check")

    def __init__(self, allowance: Allowance) -> None:
        self.allowance, self.charged, self.next_check = allowance, 0, 3

    def append(self, entry: Any) -> None:
        list.append(self, entry)
        if len(self) >= self.next_check:
            self._charge()

    def _charge(self) -> None:
        earlier = {id(each) for entry in self[-1 - _COMPARED : -1] for each in _allocations(entry)}
        size = 128 + sum({id(k): k.nbytes for k in _allocations(self[-1]) if id(k) not in earlier}.values())
        self.allowance.remaining -= size * (len(self) - self.charged)
        if self.allowance.remaining < 0:
            raise TapeTooLarge
        self.charged = len(self)
        self.next_check = len(self) + 1 + min(64 * len(self), self.allowance.remaining // (4 * size))


def _allocations(entry: Any) -> list[Any]:
    return [root_of(each) for each in (entry if type(entry) is tuple else (entry,)) if isinstance(each, np.ndarray)]


def in_mebibytes(size: int) -> str:
    return f"{size / 2**20:.3g} MiB" if size < 2**29 else f"{size / 2**20:,.0f} MiB"


def state_of(generator: Any) -> Any:
    """The state of a random generator of either kind. None stands for NumPy's global one."""
    return (
        generator.bit_generator.state
        if isinstance(generator, np.random.Generator)
        else (generator or np.random).get_state(False)
    )


def set_state(generator: Any, state: Any) -> None:
    if isinstance(generator, np.random.Generator):
        generator.bit_generator.state = state
    else:
        (generator or np.random).set_state(state)
