"""Elementwise functions outside the table of ufuncs: selection, special functions, and the runtime's own helpers."""

from collections.abc import Callable
from typing import Any

import numpy as np

from .... import runtime
from ....ir import dtypes
from ....ir.dtypes import DTypes
from ....ir.nodes import Attribute
from ....ir.types import PYTHON_SCALARS
from ..loops import opcodes as ops
from ..loops.code import Opcode, formula
from ..loops.opcodes import WHERE, A, B, C, D, E
from ..loops.values import Numeric, Scalar, Uncompilable, constant, kind_of, machine_type
from ..loops.writer import Writer
from .elementwise import IS_NOT_NAN, apply, combine, numbers, promoted, require_everywhere
from .table import FasterInNumPy, lowers


def floats(*operands: Any) -> DTypes:
    """The promoted dtype of the operands, which must be a real float."""
    if kind_of(machine_type(result := promoted(*operands))) != "f":
        raise Uncompilable("a function of this dtype")
    return result


def where(w: Writer, condition: Any, x: Any, y: Any) -> Numeric:
    dtype = machine_type(result := promoted(x, y))
    return combine(w, WHERE, numbers(condition, x, y), result, np.bool_, dtype, dtype)


@lowers(runtime.drop_discarded)
def _drop_discarded(w: Writer, contribution: Any, adjoint: Any) -> Numeric:
    if kind_of(machine_type(promoted(contribution, adjoint))) == "c":
        require_everywhere(w, IS_NOT_NAN, contribution)
    if kind_of(contribution.dtype) != "f" or kind_of(adjoint.dtype) == "c":
        return numbers(contribution)[0]
    return combine(w, ops.UNLESS_DISCARDED, [contribution, adjoint], contribution.dtypes)


@lowers(runtime.stop_at_pole)
def _stop_at_pole(w: Writer, at: Any) -> None:
    require_everywhere(w, ops.NOT, numbers(at)[0])


@lowers(runtime.fill_discarded)
def _fill_discarded(w: Writer, value: Any, result: Any, adjoint: Any) -> Numeric:
    require_everywhere(w, IS_NOT_NAN, value)
    return numbers(value)[0]


@lowers(runtime.share_of_larger)
def _share_of_larger(w: Writer, adjoint: Any, mine: Any, other: Any) -> Numeric:
    dtype, compared = machine_type(result := floats(adjoint, mine, other)), machine_type(promoted(mine, other))
    share = formula(WHERE(ops.GT(B, C), A, WHERE(ops.EQ(B, C), ops.MUL(A, D), E)))
    operands = [adjoint, mine, other, Scalar.of(0.5), Scalar.of(0.0)]
    return combine(w, share, operands, result, dtype, compared, compared, dtype, dtype)


@lowers("tangentish_rules.numpy.exponential:softmax_share")
def _softmax_share(w: Writer, mine: Any, other: Any) -> Numeric:
    share = formula(WHERE(ops.EQ(A, B), C, ops.SIGMOID(ops.SUB(A, B))))
    return combine(w, share, [mine, other, Scalar.of(0.5)], floats(mine, other))


@lowers("tangentish_rules.python.builtins:first_of_largest", "tangentish_rules.python.builtins:first_of_smallest")
def _first_of_equals(w: Writer, x1: Any, x2: Any) -> Numeric:
    return apply(np.maximum, w, x1, x2)


@lowers("scipy.special:expit")
def _expit(w: Writer, x: Any) -> Numeric:
    return combine(w, ops.SIGMOID, [x], floats(x))


@lowers("scipy.special:gammaln", "scipy.special:erf", "scipy.special:erfc")
def _special(w: Writer, x: Any) -> Numeric:
    if numbers(x)[0].shape:
        raise FasterInNumPy
    name = w.operation.function.__name__.replace("gammaln", "lgamma")
    if name == "lgamma":  # SciPy differs from C at minus infinity and next to 0
        w.require(formula(ops.BOTH(ops.NE(A, -np.inf), ops.NOT(ops.LT(0, ops.ABS(A), 1e-300)))), x[()])
    return combine(w, ops.MATH[name], [x], dtypes.in_numpy(floats(x)))


@lowers(np.clip, ".clip")
def _clip(w: Writer, a: Any, a_min: Any = None, a_max: Any = None) -> Numeric:
    """With scalar bounds NumPy keeps the sign of a zero, so `a` goes second: that operand wins a tie."""
    order = -1 if all(isinstance(each, Scalar) for each in (a_min, a_max)) else 1
    above = apply(np.positive, w, a) if a_min is None else apply(np.maximum, w, *(a, a_min)[::order])
    return above if a_max is None else apply(np.minimum, w, *(above, a_max)[::order])


@lowers(np.round, np.around, ".round")
def _round(w: Writer, a: Any, decimals: Any = 0) -> Numeric:
    if constant(decimals):
        raise Uncompilable("rounding to decimal places")
    return combine(w, ops.RINT, [a], floats(a))


def _part(part: Opcode) -> Callable[[Writer, Any], Numeric]:
    def lower(w: Writer, value: Any) -> Numeric:
        if bool in numbers(value)[0].dtypes:
            raise Uncompilable("a part of a Python bool, which is an integer")
        if kind_of(value.dtype) != "c":
            second = formula(ops.IDENTITY(B))
            return value if part is ops.REAL else combine(w, second, [value, Scalar.of(0)], value.dtypes)
        result = frozenset(float if each in PYTHON_SCALARS else np.float64 for each in value.dtypes)
        return combine(w, part, [value], result, value.dtype)

    return lower


real = lowers(np.real, Attribute("real"))(_part(ops.REAL))
lowers(np.imag, Attribute("imag"))(_part(ops.IMAG))


@lowers(".conj", ".conjugate")
def _conjugate(w: Writer, value: Any) -> Any:
    is_complex = kind_of(numbers(value)[0].dtype) == "c"
    return combine(w, ops.CONJUGATE, [value], value.dtypes) if is_complex else real(w, value)
