"""Run a derivative whose tapes may outgrow the memory that it is allowed."""

from collections.abc import Hashable
from typing import Any

import numpy as np

from ..autodiff.reverse.segments import STORED
from ..driver.cache import Specialisation
from ..driver.request import Request, caller
from ..errors import refusal
from ..limits import DEFAULT_MEMORY
from ..runtime.structures import descendants
from ..runtime.tapes import Allowance, TapeTooLarge, allowance, in_mebibytes, set_state, state_of
from ..syntax.reachability import reachable


def checked_memory(memory: Any) -> int | None:
    if memory is None:
        return None
    if isinstance(memory, bool) or not isinstance(memory, int | float | np.number) or not 1 <= memory < np.inf:
        raise refusal(caller(), f"memory is {memory!r}", "Pass a number of bytes, such as memory=200 * 2**20.")
    return int(memory)


def size_of(value: Any) -> Hashable:
    """What about one input is likely to decide the lengths of results and tapes."""
    return value if type(value) is int else getattr(value, "shape", None)


def sizes_of(inputs: list[Any]) -> Hashable:
    return tuple(map(size_of, descendants(inputs)))


def run_within(request: Request, variant: Specialisation, inputs: list[Any]) -> Any:
    """Run the static form. Raises TapeTooLarge, with its draws undone, if it should start again with checkpoints."""
    effects = variant.effects
    if request.is_too_large or not (request.memory or effects.is_restartable):
        return variant.run(variant.function, *inputs)
    generators: list[Any] = []
    if not request.memory and not effects.is_repeatable:
        generators = [None, *(each for each in reachable(inputs) if isinstance(each, _GENERATORS))]
    states, token = list(map(state_of, generators)), allowance.set(Allowance(request.memory or DEFAULT_MEMORY))
    try:
        return variant.run(variant.function, *inputs)
    except TapeTooLarge:
        if request.memory:
            note = next(each for each in variant.notes if each.reason.startswith(STORED))
            cause = f"{note.reason}, and they take more than the {in_mebibytes(request.memory)} that memory= allows"
            raise refusal(note.location, cause, "Move that line out of the loop, or raise the budget.") from None
        for generator, state in zip(generators, states, strict=True):
            set_state(generator, state)
        raise
    finally:
        allowance.reset(token)


_GENERATORS = (np.random.Generator, np.random.RandomState)
