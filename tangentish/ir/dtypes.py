"""NumPy's promotion rules, on sets of dtypes."""

import functools
import itertools
import operator
from collections.abc import Iterable
from typing import Any

import numpy as np

from .types import ANY_DTYPE, PYTHON_SCALARS

DTypes = frozenset[type]

_UFUNCS: dict[Any, np.ufunc] = {
    **{operator.add: np.add, operator.sub: np.subtract, operator.mul: np.multiply, operator.truediv: np.divide},
    **{operator.pow: np.power, operator.mod: np.remainder, operator.floordiv: np.floor_divide},
    **{operator.neg: np.negative, operator.pos: np.positive, operator.abs: np.absolute, abs: np.absolute},
    **{operator.lt: np.less, operator.le: np.less_equal, operator.gt: np.greater, operator.ge: np.greater_equal},
    **{operator.eq: np.equal, operator.ne: np.not_equal, operator.invert: np.invert, pow: np.power},
    **{operator.and_: np.bitwise_and, operator.or_: np.bitwise_or, operator.xor: np.bitwise_xor},
    **{operator.lshift: np.left_shift, operator.rshift: np.right_shift},
}
_PYTHON_BY_KIND: dict[str, type] = {"b": bool, "i": int, "u": int, "f": float, "c": complex}


def as_ufunc(function: object) -> np.ufunc | None:
    """The elementwise ufunc that a function or an operator is, if it is one."""
    is_elementwise = isinstance(function, np.ufunc) and function.nout == 1 and not function.signature
    return function if isinstance(function, np.ufunc) and is_elementwise else _UFUNCS.get(function)


@functools.cache
def of_ufunc(function: Any, *operands: DTypes) -> DTypes:
    """The dtypes of a ufunc's result, or of an operator's, which gives Python scalars for Python scalars."""
    ufunc, found = _UFUNCS.get(function, function), set()
    for dtypes in itertools.product(*operands):
        in_python = ufunc is not function and PYTHON_SCALARS.issuperset(dtypes)
        counts = in_python and ufunc.__name__[:3] not in ("bit", "les", "gre", "equ", "not")
        given = [int if each is bool and counts else each for each in dtypes]
        try:
            weak = (each if each in (int, float, complex) else np.dtype(each) for each in given)
            result = ufunc.resolve_dtypes((*weak, None))[-1]
        except TypeError:
            continue
        found.add(_PYTHON_BY_KIND.get(result.kind, float) if in_python else result.type)
        if ufunc is not function and dtypes == (complex, np.float64) and result.kind == "c":
            found.add(complex)  # np.float64 derives from float, so Python's own method takes it
        if in_python and ufunc is np.power:
            found.add(float)  # 2 ** -1
    return frozenset(found) or ANY_DTYPE


def promote(operands: Iterable[DTypes]) -> DTypes:
    return _promote(frozenset(operands))


@functools.cache
def _promote(operands: frozenset[DTypes]) -> DTypes:
    """Promote all operands at once: with Python's weak scalars, promotion is not associative."""
    choices: set[DTypes] = {frozenset({bool})}
    for dtypes in operands:
        choices = {chosen | {each} for chosen in choices for each in dtypes}
    return frozenset(np.result_type(*(each(0) for each in chosen)).type for chosen in choices)


def in_numpy(dtypes: DTypes) -> DTypes:
    return frozenset(np.dtype(each).type for each in dtypes)


def in_python(dtypes: DTypes) -> DTypes:
    return frozenset(_PYTHON_BY_KIND[np.dtype(each).kind] for each in dtypes)


def declared(kind: str, operands: list[DTypes], weak: bool) -> DTypes:
    """The dtypes for a rule's `dtype="float"` and the like. Only some functions let a Python scalar be `weak`."""
    common = promote(operands) | (frozenset() if weak else promote(map(in_numpy, operands)))
    if not weak and any(issubclass(each, np.integer) for dtypes in operands for each in dtypes):
        common |= promote([common, frozenset({np.int64})]) - {np.int64}  # linear algebra widens small integers
    if kind == "same":
        return common | ({np.int64} if np.bool_ in common else frozenset())  # as in a sum
    inexact: frozenset[Any] = frozenset(each if issubclass(each, np.inexact) else np.float64 for each in common)
    if kind == "complex":
        return frozenset(np.result_type(each, np.complex64).type for each in inexact)
    return frozenset(np.finfo(each).dtype.type for each in inexact) | (common - inexact) if kind == "real" else inexact
