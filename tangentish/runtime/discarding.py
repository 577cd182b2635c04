"""An entry that the program threw away contributes zero, even where its slope is infinite or NaN."""

import operator
from collections.abc import Callable
from typing import Any

import numpy as np

from ..objects.arrays import may_have_any
from .structures import is_inexact, leaves


class AtPole(NotImplementedError):
    """The call has to start again in the taped form, which can tell a computed zero from a discarded entry."""

    location: Any = None


def stop_at_pole(at: Any) -> None:
    if at is not np.False_ and at is not False and np.count_nonzero(at):
        raise AtPole("a value that the result may depend on is exactly at a pole of this operation")


def has_nan(result: Any) -> bool:
    if type(result) is np.ndarray:
        return result.dtype.kind in "fc" and bool(np.count_nonzero(result != result))
    if type(result) is tuple:
        return any(map(has_nan, result))
    return any(is_inexact(leaf) and np.count_nonzero(leaf != leaf) for leaf in leaves(result))


def drop_discarded(contribution: Any, adjoint: Any) -> Any:
    """Zero the NaNs of a contribution where `adjoint` is zero.

    Zeroing every such entry, NaN or not, would be simpler, but would lose second derivatives there.
    """
    undefined = contribution != contribution
    if undefined is False or undefined is np.False_ or not np.count_nonzero(undefined):
        return contribution
    return np.where(undefined & (adjoint == 0), 0, contribution)[()]


def times_tangent(slope: Any, tangent: Any) -> Any:
    """A product in which a computed slope of zero cancels a NaN, but not the infinite tangent that a pole gives."""
    return drop_discarded(slope * tangent, (slope != 0) | np.isinf(tangent))


def nan_unless_zero(value: Any) -> Any:
    return np.where(value == 0, value, np.nan)[()]


def share_of_larger(adjoint: Any, mine: Any, other: Any) -> Any:
    """What `maximum(mine, other)` passes back to `mine`: all where it is larger, and half where they tie."""
    wins, ties = mine > other, mine == other
    share = drop_discarded(np.multiply(adjoint, wins, dtype=np.result_type(adjoint, mine, other)), wins)
    if np.count_nonzero(ties):
        return np.where(ties, 0.5 * adjoint, share)[()]
    return share


def guarded_product(product: str | Callable[..., Any], *args: Any, **options: Any) -> Any:
    """A sum of products, such as `matmul`, in which a term with a zero factor is zero."""
    multiply = getattr(operator, product) if isinstance(product, str) else product
    result = multiply(*args, **options)
    if not may_have_any(result != result):
        return result

    def apply(convert: Callable[[Any], Any]) -> Any:
        return multiply(*[convert(arg) if _is_factor(arg) else arg for arg in args], **options)

    terms = apply(lambda factor: 1.0 * (factor != 0))
    finite_terms = apply(lambda factor: 1.0 * ((factor != 0) & np.isfinite(factor)))
    return np.where(np.abs(terms - finite_terms) < 0.5, apply(lambda x: np.where(np.isfinite(x), x, 0)), result)[()]


def fill_discarded(value: Any, result: Any, adjoint: Any) -> Any:
    """Replace the NaNs in a template's input by numbers, if every NaN of the result has a zero adjoint.

    The entries that the program keeps do not depend on those numbers, and a zero times a number is zero.
    """
    if not may_have_any(missing := value != value):
        return value
    for part, seed in zip(result, adjoint, strict=True) if isinstance(result, tuple) else [(result, adjoint)]:
        missing = missing & np.all((part == part) | (seed == 0))
    numbers = 2.0 + np.cos(np.cumsum(missing) ** 2)  # irregular, so that no matrix becomes singular
    return np.where(missing, numbers.reshape(np.shape(value)).astype(np.result_type(value)), value)[()]


def _is_factor(arg: object) -> bool:
    return isinstance(arg, np.ndarray | np.generic | float | complex)
