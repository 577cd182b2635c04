"""Check that an operation with a user's rule writes and aliases only what the rule declares."""

from collections.abc import Callable, Iterable
from typing import Any

import numpy as np

from ..errors import Unsupported
from ..objects.arrays import ARRAY
from .memory import has_same_entries, share_entries, shares_memory
from .structures import leaves, map_leaves
from .tangents import laid_out_like


class BrokenRule(Unsupported, NotImplementedError):
    """An operation or a template contradicts its rule. Both forms catch these base classes and add the user's line."""


def call_checked(operation: Callable[..., Any], watched: Any, /, *args: Any, **kwargs: Any) -> Any:
    """Call the operation, and refuse if it writes into any of the `watched` arrays.

    Comparing with a copy also catches compiled code, which may ignore or reject a read-only flag.
    """
    before = [(array, array.copy()) for array in _arrays_in(watched) if getattr(array.flags, "writeable", True)]
    result = operation(*args, **kwargs)
    if changed := [(array, copy) for array, copy in before if not has_same_entries(array, copy)]:
        for array, copy in changed:
            array[...] = copy
        raise BrokenRule(
            f"{getattr(operation, '__name__', 'the operation')} writes into an argument, which its rule does not say",
            'Declare writes="name" in the rule, or let the operation work on a copy.',
        )
    return result


def unshared(result: Any) -> Any:
    """Copy an operation's result, which may alias an argument or a buffer that the operation reuses."""
    return map_leaves(lambda leaf: leaf.copy("K") if isinstance(leaf, ARRAY) else leaf, result)


def aliased_by(result: Any, arguments: Any) -> list[Any]:
    """The arrays among the arguments that share an entry with the result."""
    results = list(_arrays_in(result))
    given = _arrays_in(arguments)
    return [each for each in given if any(shares_memory(each, part) and share_entries(each, part) for part in results)]


def check_separate(result: Any, arguments: Any) -> None:
    """Refuse a result that aliases an argument. One of them is written later, and `unshared` would hide that write."""
    if aliased_by(result, arguments):
        raise undeclared_view()


def undeclared_view() -> BrokenRule:
    return BrokenRule(
        "an operation returned its argument's memory, which its rule does not say, and one of the two is written to",
        "Let the operation return a copy, or write into a copy of its result.",
    )


def generic_tangent(value: Any, scale: float) -> Any:
    """A tangent or cotangent for the value, with entries of both signs and no zero or tie among them."""
    steps = np.arange(1, np.size(value) + 1).reshape(np.shape(value))
    entries = scale * (0.5 + steps * 0.6180339887 % 1) * (-1) ** steps
    return laid_out_like(entries, value)


def require_linear(value: Any, predicted: Any, rescaled: Any, slopes: Any) -> None:
    """Check that a template is linear: its value must equal that predicted by its slopes, and a rescaled seed's."""
    size = sum(float(np.sum(np.abs(each))) for each in leaves(slopes) if each is not None)
    if max(abs(float(value - predicted)), abs(float(value - rescaled))) > 1e-4 * size:
        raise BrokenRule(
            "the template of this operation is not linear in the derivative that it is given, so the other mode does "
            "not follow from it",
            "Register both templates, with tangentish.adjoint and tangentish.tangent.",
        )


def _arrays_in(value: Any) -> Iterable[Any]:
    return (leaf for leaf in leaves(value) if isinstance(leaf, ARRAY))
