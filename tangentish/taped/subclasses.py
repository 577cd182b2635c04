"""Operations on instances of subclasses of `ndarray`, such as quantities with units.

A method that the subclass writes in Python is followed like any other. Where NumPy's own code takes over, the
operation runs on the tape on plain views, and then once more as it stands, to learn the result's class and attributes.
"""

import operator
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from ..errors import Unsupported
from ..objects.callables import class_attribute, package_of
from ..objects.registry import fields_of
from ..runtime.memory import has_same_entries
from ..runtime.structures import is_inexact, leaves, map_leaves
from ..syntax.reachability import in_program
from .context import TapeContext
from .table import storage_of

_HOOKS = ("__array_ufunc__", "__array_function__")


def is_subclass_array(value: Any) -> bool:
    """NumPy's own subclasses do not count, since a matrix or a masked array changes what the entries mean."""
    cls = type(value)
    if cls is np.ndarray or not issubclass(cls, np.ndarray):
        return False
    return all(base is np.ndarray or package_of(base) != "numpy" for base in cls.__mro__)


def are_among(values: Sequence[Any]) -> bool:
    return any(_has_view(item) for each in values for item in (each if type(each) in (list, tuple) else [each]))


def _has_view(value: Any) -> bool:
    """Whether NumPy's functions treat it as its plain view. They do an `np.matrix`, which SciPy returns."""
    return is_subclass_array(value) or type(value) is np.matrix


def _plain(value: Any) -> Any:
    if type(value) in (list, tuple):
        return type(value)(map(_plain, value))
    return np.ndarray.view(value, np.ndarray) if _has_view(value) else value


def apply(
    tape: TapeContext,
    function: Any,
    args: Sequence[Any],
    kwargs: Mapping[str, Any],
    as_it_stands: Callable[..., Any],
    writes: bool = False,
) -> Any:
    given = list(leaves((list(args), dict(kwargs))))
    _require_no_conversion(function, given)
    if function in (operator.mul, operator.pow) and np.matrix in map(type, given):
        raise Unsupported("np.matrix gives * and ** other meanings", _REMEDY)
    plain_args, plain_kwargs = _plain(tuple(args)), {name: _plain(each) for name, each in kwargs.items()}
    result = tape.call(function, *plain_args, **plain_kwargs)
    if writes:
        views = zip(leaves((list(plain_args), plain_kwargs)), given, strict=True)
        return next((original for view, original in views if view is result), result)
    with np.errstate(all="ignore"):
        expected = as_it_stands(*args, **kwargs)
    return map_leaves(lambda leaf, like: _like(tape, leaf, like, given), result, expected)


def _require_no_conversion(function: Any, given: list[Any]) -> None:
    """A class that intercepts NumPy may rescale one operand to suit another, which equal values would not reveal."""
    classes = {type(each) for each in given if is_subclass_array(each)}
    intercepts = any(class_attribute(cls, name) is not getattr(np.ndarray, name) for cls in classes for name in _HOOKS)
    if intercepts and sum(map(is_inexact, given)) > 1 and function not in _TAKE_ENTRIES_AS_THEY_ARE:
        name = next(iter(classes)).__name__
        raise Unsupported(f"a {name} is combined with other numbers by code that is not followed", _REMEDY)


_TAKE_ENTRIES_AS_THEY_ARE = (operator.setitem, np.ndarray.dot, np.array, np.asarray)
_REMEDY = "Convert it to a plain array first, as in np.asarray(value)."


def _like(tape: TapeContext, result: Any, expected: Any, given: list[Any]) -> Any:
    if type(expected) is np.matrix and np.ndim(result) < 2 and np.size(result) == expected.size:
        result = tape.call(np.reshape, result, expected.shape)
    if is_inexact(result) and not has_same_entries(np.asarray(result), np.asarray(expected)):
        raise Unsupported(f"a {type(expected).__name__} changes the result of a NumPy operation", _REMEDY)
    if not _has_view(expected):
        return result
    if any(expected is each for each in given):
        return expected
    wrapped = np.ndarray.view(tape.call(np.asarray, result), type(expected))
    attributes = fields_of(expected)
    known = {id(each) for each in in_program(given)} if any(map(is_inexact, attributes.values())) else set()
    for name, value in attributes.items():
        object.__setattr__(wrapped, name, value)
        if is_inexact(value) and id(value) not in known:  # `__array_finalize__` may have computed it from the entries
            tape.escapes.untracked[id(storage_of(value))] = storage_of(value)
    return wrapped


def view(tape: TapeContext, array: Any, *args: Any, **kwargs: Any) -> Any:
    """`ndarray.view` with a class alone. A view is active by its memory, so nothing is recorded."""
    with tape.escapes.watching([array]):
        return np.ndarray.view(array, *args, **kwargs)


def changes_only_class(args: Sequence[Any], kwargs: Mapping[str, Any]) -> bool:
    options = [*args[1:], *kwargs.values()]
    is_array_class = all(isinstance(each, type) and issubclass(each, np.ndarray) for each in options)
    classes = [type(args[0]), *options]
    is_numpys = (package_of(base) == "numpy" and base is not np.ndarray for cls in classes for base in cls.__mro__)
    return is_array_class and not any(is_numpys) and any(each is not np.ndarray for each in classes)


def array_ufunc(tape: TapeContext, owner: Any, ufunc: Any, method: str, /, *inputs: Any, **kwargs: Any) -> Any:
    """`ndarray.__array_ufunc__`, which declines if any operand has one of its own."""
    operands = (*inputs, *kwargs.get("out", ()))
    if any(getattr(type(each), _HOOKS[0], None) not in (None, np.ndarray.__array_ufunc__) for each in operands):
        return NotImplemented
    return tape.call(ufunc if method == "__call__" else getattr(ufunc, method), *inputs, **kwargs)


def array_function(tape: TapeContext, owner: Any, function: Any, types: Any, args: Any, kwargs: Any) -> Any:
    """`ndarray.__array_function__`."""
    return apply(tape, function, args, kwargs, function._implementation, writes=kwargs.get("out") is not None)
