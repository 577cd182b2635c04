"""Tools for rules that let SciPy compute a result on plain numbers, and then attach its derivative."""

import contextlib
import functools
import inspect
import pkgutil
from typing import Any

import numpy as np

from tangentish import d, stop_gradient
from tangentish.extend import is_inexact, unsupported

from .. import adjoint, tangent
from ..annotations import Array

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


adjoint(plainly, by_name, constant=True, effects=True)


def call_and_bind(function: Any, args: Any, options: Any) -> tuple[Any, dict[str, Any]]:
    """What SciPy's function returns, and each of its parameters by name, whichever the installed release has."""
    return plainly(function, *args, **options), by_name(function, args, options)


def attached(value: Array, formula: Array) -> Array:
    """SciPy's value, with the derivative of a formula for it. Refused if the two disagree."""
    require_agreement(value, formula)
    return attached_loosely(value, formula)


def attached_loosely(value: Array, formula: Array) -> Array:
    """As `attached`, for a value that is only as accurate as a solver's tolerance."""
    result = with_value(np.reshape(formula, np.shape(value)), stop_gradient(value))
    return result if isinstance(value, np.ndarray) else float(result) if type(value) is float else result[()]


def require_agreement(value: Array, formula: Array) -> None:
    value, formula = np.ravel(value), np.ravel(formula)
    with np.errstate(invalid="ignore"):
        size = np.max(np.abs(value), initial=0.0, where=np.isfinite(value))
        if value.size != formula.size or np.any((np.abs(formula - value) > 1e-4 * size + 1e-10) & np.isfinite(value)):
            unsupported("SciPy's result differs from the formula that would give its derivative")


adjoint(require_agreement, constant=True, effects=True)


def with_value(formula: Array, value: Array) -> Array:
    return np.array(value)


@adjoint(with_value, shape="formula")
def with_value_rule(y: Array, formula: Array, value: Array) -> None:
    del value
    d[formula] = d[y]


@tangent(with_value)
def with_value_tangent(y: Array, formula: Array, value: Array) -> None:
    d[y] = d[formula].astype(y.dtype)


def withheld(value: Any, source: Array, what: str) -> Any:
    """Mark the floats in a value as depending on `source` in a way that has no derivative, so that a use is refused."""
    if is_inexact(value):
        return without_derivative(stop_gradient(value), source, what)
    if type(value) in (list, tuple):
        return type(value)([withheld(item, source, what) for item in value])
    if isinstance(value, dict):
        return type(value)({key: withheld(item, source, what) for key, item in value.items()})
    for name, field in list(getattr(value, "__dict__", {}).items()):  # a sparse matrix or a linear operator
        if is_inexact(field):
            setattr(value, name, withheld(field, source, what))
    return value


def without_derivative(value: Array, source: Array, what: str) -> Array:
    return stop_gradient(value)


@adjoint(without_derivative, shape="value")
def without_derivative_rule(y: Array, value: Array, source: Array, what: str) -> None:
    del value
    if np.any(d[y] != 0):
        raise NotImplementedError(f"{what} has no derivative")
    d[source] = np.zeros_like(source)


@tangent(without_derivative)
def without_derivative_tangent(y: Array, value: Array, source: Array, what: str) -> None:
    d[y] = np.full_like(y, np.nan) * np.sum(d[source])  # forward mode cannot wait to see whether it is used
