"""Tools for rules that let SciPy compute a result on plain numbers, and then attach its derivative."""

import contextlib
import copy
import functools
import inspect
import pkgutil
from typing import Any

import numpy as np

from tangentish import d, stop_gradient
from tangentish.extend import is_differentiated, is_inexact, unsupported

from .. import adjoint, tangent
from ..annotations import Array
from .callback_state import undoing_stores

# Registers a composition that takes or makes one of SciPy's objects.
dynamic = functools.partial(adjoint, composite=True, dynamic=True, numpy_like=False)


def existing(*names: str) -> list[Any]:
    """The objects with these dotted names that the installed release of SciPy has."""
    found = []
    for name in names:
        with contextlib.suppress(ImportError, AttributeError):
            found.append(pkgutil.resolve_name(name))
    return found


def plainly(function: Any, /, *args: Any, **kwargs: Any) -> Any:
    """Call SciPy's own implementation. The caller must attach or withhold the derivative of all that it returns."""
    return function(*args, **kwargs)


def by_name(function: Any, args: Any, options: Any) -> dict[str, Any]:
    given = inspect.signature(function).bind(*args, **options)
    given.apply_defaults()
    return given.arguments


def on_plain_numbers(solver: Any, /, *args: Any, **kwargs: Any) -> Any:
    """As `plainly`, for a call that runs the user's callbacks."""
    with undoing_stores(args, kwargs):
        return solver(*args, **kwargs)


def as_tuple(args: Any) -> Any:
    """A solver's `args`, which may be a single value."""
    return args if isinstance(args, tuple) else (args,)


adjoint(plainly, by_name, constant=True, effects=True)
adjoint(on_plain_numbers, constant=True, effects=True, dtype=object)


def call_and_bind(function: Any, args: Any, options: Any) -> tuple[Any, dict[str, Any]]:
    """What SciPy's function returns, and each of its parameters by name, whichever the installed release has."""
    return plainly(function, *args, **options), by_name(function, args, options)


def unless_constant(function: Any, *args: Any) -> Any:
    """Call a helper, off the tape if no argument is differentiated. That only saves time."""
    return function(*args) if is_differentiated(args) else plainly(function, *args)


def attached(value: Array, formula: Array, is_exact: bool = True) -> Array:
    """SciPy's value, with the derivative of a formula for it, which may have another shape.

    The two must agree, unless the value is only as accurate as a solver's tolerance or a difference of large terms.
    """
    if is_exact:
        own, other = np.ravel(value), np.ravel(formula)
        is_finite = np.isfinite(own)
        allowed = 1e-4 * np.max(np.abs(own), initial=0.0, where=is_finite) + 1e-10
        if own.size != other.size or np.any(np.abs(other[is_finite] - own[is_finite]) > allowed):
            unsupported("SciPy's result differs from the formula that would give its derivative")
    return stop_gradient(value)


@adjoint(attached, numpy_like=False)
def attached_rule(y: Array, value: Array, formula: Array, is_exact: bool = True) -> None:
    del is_exact
    d[value] = None
    d[formula] = np.reshape(d[y], np.shape(formula))


@tangent(attached, numpy_like=False)
def attached_tangent(y: Array, value: Array, formula: Array, is_exact: bool = True) -> None:
    d[y] = np.reshape(d[formula], np.shape(y)).astype(np.result_type(y))


def attached_loosely(value: Array, formula: Array) -> Array:
    return attached(value, formula, False)


def withheld(value: Any, source: Array, what: str) -> Any:
    """Mark the floats in a value as depending on `source` in a way that has no derivative, so that a use is refused."""
    if is_inexact(value):
        return without_derivative(value, source, what)
    if type(value) in (list, tuple):
        return type(value)([withheld(item, source, what) for item in value])
    if isinstance(value, dict):
        return type(value)({key: withheld(item, source, what) for key, item in value.items()})
    if fields := {name: field for name, field in getattr(value, "__dict__", {}).items() if is_inexact(field)}:
        value = plainly(copy.copy, value)  # a sparse matrix or a linear operator, which may be the caller's own
        value.__dict__.update(withheld(fields, source, what))
    return value


def without_derivative(value: Array, source: Array, what: str) -> Array:
    return stop_gradient(value)


@adjoint(without_derivative, shape="value")
def without_derivative_rule(y: Array, value: Array, source: Array, what: str) -> None:
    d[value] = None
    if np.any(d[y] != 0):
        raise NotImplementedError(f"{what} has no derivative")
    d[source] = np.zeros_like(source)


@tangent(without_derivative)
def without_derivative_tangent(y: Array, value: Array, source: Array, what: str) -> None:
    d[y] = np.full_like(y, np.nan) * np.sum(d[source])  # forward mode cannot wait to see whether it is used
