"""Rules that let SciPy compute a result, and then give it the slopes of a formula.

So the format, the pattern, the dtype and any error are SciPy's own, and a formula knows nothing of formats. It takes
the result and then the operation's arguments, and returns the parts of the result's variation.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from scipy import sparse

from tangentish.extend import is_inexact

from ... import adjoint
from .entries import Entries, Function, constant
from .ledger import set_ledger
from .slopes import attach, fold
from .storage import CLASSES, detach, detached, has_same_layout, holds_scalars, storage

Formula = Callable[..., list[Entries]]


def dynamic(*operations: Any, **declarations: Any) -> Callable[[Function], Function]:
    return adjoint(*operations, composite=True, dynamic=True, numpy_like=False, **declarations)


def methods(names: str, classes: Any = CLASSES) -> list[Any]:
    """The functions behind these methods and properties, in the classes that have them."""
    found = (getattr(cls, name, None) for name in names.split() for cls in classes)
    return list(dict.fromkeys(each.fget if isinstance(each, property) else each for each in found if each))


def for_each(*operations: Any, **declarations: Any) -> Callable[[Function], Function]:
    """Register a composition that takes the operation itself before its arguments."""

    def register(composition: Function) -> Function:
        for operation in operations:
            dynamic(operation, **declarations)(_bound(composition, operation))
        return composition

    return register


def _bound(composition: Callable[..., Any], operation: Any) -> Callable[..., Any]:
    def bound(*args: Any, **kwargs: Any) -> Any:
        return composition(operation, *args, **kwargs)

    return bound


def formula_of(*operations: Any) -> Callable[[Function], Function]:
    def register(formula: Function) -> Function:
        @for_each(*operations)
        def composition(operation: Any, /, *args: Any, **kwargs: Any) -> Any:
            return applied(operation, formula, args, kwargs)

        return formula

    return register


def formula_in_place(*operations: Any) -> Callable[[Function], Function]:
    """For methods that change a matrix. The formula gets the changed one as the result."""

    def register(formula: Function) -> Function:
        @for_each(*operations)
        def composition(method: Any, matrix: Any, /, *args: Any, **kwargs: Any) -> None:
            changed = detached(matrix)
            plainly(method, changed, *args, **kwargs)
            if not has_same_layout(matrix, changed):
                become(matrix, attach(changed, formula(changed, matrix, *args, **kwargs)))

        return formula

    return register


@constant
def plainly(function: Any, /, *args: Any, **kwargs: Any) -> Any:
    return function(*args, **kwargs)


@constant
def become(matrix: Any, other: Any) -> None:
    vars(matrix).clear()
    vars(matrix).update(vars(other))


def applied(operation: Any, formula: Formula, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    result, is_new, shared, summed = _run(operation, args, kwargs)
    if shared is not None:  # the result has the operand's slopes with its memory, but for those that have no slots
        rest = _holding(shared, fold(shared))
        args = tuple([rest if each is shared else each for each in args])
        set_ledger(result, formula(result, *args, **kwargs), False)
    elif is_new:
        result = attach(result, formula(result, *args, **kwargs))
    for matrix in summed:
        matrix.sum_duplicates()
    return result


@constant
def _holding(like: Any, parts: list[Entries]) -> Any:
    """An empty matrix with this variation."""
    matrix = sparse.coo_array(like.shape, dtype=like.dtype)
    set_ledger(matrix, parts, True)
    return matrix


@constant
def _run(operation: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> tuple[Any, bool, Any, list[Any]]:
    """Run an operation off the tape, where it must not move any differentiated value.

    Returns the result; whether that is new and has floats; the operand whose storage it shares, or else it is constant;
    and the operands whose duplicates a plain call would have summed.
    """
    copies, named = list(map(_protected, args)), {name: _protected(each) for name, each in kwargs.items()}
    result = operation(*copies, **named)
    pairs = [pair for pair in zip(args, copies, strict=True) if sparse.issparse(pair[0])]
    summed = [given for given, copy in pairs if copy is not given and copy.has_canonical_format]
    if not sparse.issparse(result):
        return detached(result), is_inexact(result), None, summed
    for given, copy in pairs:
        if result is copy:
            return given, False, None, summed
        if not summed and result.dtype.kind in "fc" and _shares_storage(result, copy, given):
            return result, True, given, summed
    detach(result)
    return result, result.dtype.kind in "fc", None, summed


def _protected(value: Any) -> Any:
    """A copy of what SciPy might change: it sums duplicates in place, and converts the blocks in an object array."""
    if sparse.issparse(value):
        return value if getattr(value, "has_canonical_format", True) else value.copy()
    return value.copy() if isinstance(value, np.ndarray) and value.dtype == object else value


def _shares_storage(result: Any, copy: Any, given: Any) -> bool:
    """Whether the result has the copy's values as they lie. If so, it is given the original's."""
    if holds_scalars(result) or holds_scalars(copy):
        return storage(result) is storage(copy)
    if not np.may_share_memory(result.data, copy.data):
        return False
    if copy is not given and (result.data.size, result.dtype) == (given.data.size, given.dtype):
        result.data = given.data.reshape(result.data.shape)
    return bool(np.may_share_memory(result.data, given.data))
