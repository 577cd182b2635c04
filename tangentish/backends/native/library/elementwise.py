"""Ufuncs, operators and scalar functions, with NumPy's promotion and Python's errors."""

import functools
import math
import operator
from collections.abc import Sequence
from typing import Any

import numpy as np

from .... import tuning
from ....ir import dtypes
from ....ir.dtypes import DTypes
from ....ir.types import PYTHON_SCALARS
from ..loops import opcodes as ops
from ..loops.code import Expression, Literal, Opcode, formula
from ..loops.integers import ONE, Linear
from ..loops.opcodes import A, B, C, cast
from ..loops.values import Array, Numeric, Scalar, Uncompilable, integer, kind_of, machine_type, tag_for
from ..loops.writer import Writer
from ..runtime.notation import LARGEST_INTEGER
from . import mixed
from .table import FasterInNumPy, lowers

IS_NOT_NAN = formula(ops.EQ(A, A))
_SQUARE = formula(ops.MUL(A, A))

# The opcode of each ufunc, by the kinds of dtype that it serves: bool, int, float and complex.
_ARITHMETIC: dict[Any, dict[str, Opcode]] = {
    np.add: {"ifc": ops.ADD, "b": ops.OR},
    np.subtract: {"ifc": ops.SUB},
    np.multiply: {"ifc": ops.MUL, "b": ops.AND},
    np.divide: {"fc": ops.DIV},
    np.negative: {"ifc": ops.NEG},
    np.positive: {"ifc": ops.IDENTITY},
    np.conjugate: {"if": ops.IDENTITY, "c": ops.CONJUGATE},
    np.absolute: {"ifc": ops.ABS},
    np.fabs: {"f": ops.ABS},
    np.square: {"f": formula(ops.POWER(A, 2)), "ic": _SQUARE},
    np.reciprocal: {"f": formula(ops.POWER(A, -1))},
    np.maximum: {"f": ops.LARGER, "i": ops.MAX},
    np.minimum: {"f": ops.SMALLER, "i": ops.MIN},
    np.logaddexp: {"f": ops.LOGADDEXP},
    np.bitwise_and: {"bi": ops.AND},
    np.bitwise_or: {"bi": ops.OR},
    np.bitwise_xor: {"bi": ops.XOR},
    np.invert: {"b": ops.NOT, "i": ops.INVERT},
    np.floor_divide: {"i": ops.FLOOR_DIV, "f": ops.FLOAT_FLOOR_DIV},
    np.remainder: {"i": ops.MOD, "f": ops.FLOAT_MOD},
    np.sqrt: {"f": ops.SQRT},
    np.sign: {"f": ops.SIGN},
    np.floor: {"f": ops.FLOOR},
    np.ceil: {"f": ops.CEIL},
    np.trunc: {"f": ops.TRUNC},
    np.rint: {"f": ops.RINT},
    np.exp: {"c": ops.COMPLEX_EXP},
}
_TESTS: dict[Any, dict[str, Opcode]] = {
    np.less: {"if": ops.LT},
    np.less_equal: {"if": ops.LE},
    np.greater: {"if": ops.GT},
    np.greater_equal: {"if": ops.GE},
    np.equal: {"bifc": ops.EQ},
    np.not_equal: {"bifc": ops.NE},
    np.logical_and: {"b": ops.AND},
    np.logical_or: {"b": ops.OR},
    np.logical_not: {"b": ops.NOT},
    **{getattr(np, name): {"f": ops.MATH[name]} for name in ("isnan", "isinf", "isfinite")},
}
# On arrays these use the runtime's forms, which vectorise. A single number goes to the C library.
_VECTORISED = {np.exp: ops.EXP, np.expm1: ops.EXPM1, np.log: ops.LOG, np.log1p: ops.LOG1P}
_VECTORISED |= {np.tanh: ops.TANH, np.sin: ops.SIN, np.cos: ops.COS}
_SAME_NAME = (*_VECTORISED, np.tan, np.sinh, np.cosh, np.log2, np.log10, np.hypot, np.copysign)
_INVERSES = ("sin", "cos", "tan", "tan2", "sinh", "cosh", "tanh")
_IN_C = {each: ops.MATH[each.__name__] for each in _SAME_NAME} | {np.power: ops.MATH["pow"]}
_IN_C |= {getattr(np, f"arc{name}"): ops.MATH[f"a{name}"] for name in _INVERSES}
_IS_MODERATE_ANGLE = formula(ops.LT(ops.ABS(A), 1e9))  # beyond this the runtime's range reduction loses digits


def numbers(*operands: Any) -> tuple[Numeric, ...]:
    if not all(isinstance(each, Scalar | Array) for each in operands):
        raise Uncompilable("an operand that is not a number or an array")
    return operands


def combine(w: Writer, opcode: Opcode, operands: Sequence[Numeric], result: DTypes, *given: Any) -> Numeric:
    """Apply an opcode entry by entry, with broadcasting. Operands are cast to the `given` dtypes, or the result's."""
    shape, dtype = w.broadcast(*(each.shape for each in operands)), machine_type(result)
    given = given or (dtype,) * len(operands)
    is_narrow = kind_of(dtype) == "i" and dtype is not np.int64  # a kernel computes in 64 bits

    def entry(at: Any) -> Expression:
        values = (cast(each[at], wanted) for each, wanted in zip(operands, given, strict=True))
        return opcode(*values, dtype=np.int64 if is_narrow else dtype)

    return w.tabulate(dtype, shape, entry) if shape else w.scalar(entry(()), result)


def require_everywhere(w: Writer, test: Opcode, value: Numeric) -> None:
    if not value.shape:
        w.require(test, value[()])
        return
    holds = w.temporary(Literal(True, np.bool_), "in_range")
    with w.each(value.shape) as at:
        w.store(holds, ops.AND(holds, test(value[at]), dtype=np.bool_))
    w.require(ops.IDENTITY, holds)


def apply(function: Any, w: Writer, *operands: Any) -> Numeric:
    """Lower a ufunc, or the operator that stands for one."""
    ufunc = dtypes.as_ufunc(function)
    assert ufunc
    if len(numbers(*operands)) != ufunc.nin:
        raise Uncompilable("a ufunc with further arguments")
    result = dtypes.of_ufunc(function, *(each.dtypes for each in operands))
    if ufunc is np.power:
        return _power(w, function is ufunc, result, *operands)
    if all(isinstance(getattr(each, "expression", None), Linear) for each in operands):
        if simple := _on_integers(w, ufunc, result, *(each.expression for each in operands)):
            return simple
    reads_operands = ufunc in _TESTS or ufunc is np.absolute
    dtype = machine_type(dtypes.promote(each.dtypes for each in operands) if reads_operands else result)
    if kind_of(dtype) == "i" and dtype is not np.int64:  # NumPy raises if a Python integer does not fit
        for each in (each for each in operands if int in each.dtypes):
            w.require(ops.LE, np.iinfo(dtype).min, each[()], np.iinfo(dtype).max)
    if int in result and dtype is np.int64:  # Python's integers never wrap, so guard against overflow
        for each in operands:
            w.require_small(cast(each[()], np.int64))
    if result & PYTHON_SCALARS and ufunc in (np.divide, np.floor_divide, np.remainder) and not operands[1].known:
        w.require(ops.NE, operands[1][()], 0)
    for kinds, opcode in (_TESTS | _ARITHMETIC).get(ufunc, {}).items():
        if kind_of(dtype) in kinds:
            return combine(w, opcode, operands, result, *[dtype] * len(operands))
    return _transcendental(w, ufunc, result, operands)


def _transcendental(w: Writer, ufunc: Any, result: DTypes, operands: Sequence[Numeric]) -> Numeric:
    is_array = any(each.shape for each in operands)
    if ufunc not in _IN_C or kind_of(machine_type(result)) != "f":
        raise Uncompilable("a function of this dtype")
    if is_array and ufunc in _VECTORISED:
        if ufunc in (np.sin, np.cos):
            require_everywhere(w, _IS_MODERATE_ANGLE, convert(w, *operands, *result))
        return combine(w, _VECTORISED[ufunc], operands, result)
    if is_array and not w.in_loop:
        raise FasterInNumPy
    return _combine_as_python(w, _IN_C[ufunc], operands, result)


def _combine_as_python(w: Writer, opcode: Opcode, operands: Sequence[Numeric], result: DTypes) -> Numeric:
    """`combine`, with a guard that a Python number is finite. Where NumPy's is not, Python raises or turns complex."""
    value = combine(w, opcode, operands, result)
    if value.dtypes & PYTHON_SCALARS:
        w.require(formula(ops.IS_FINITE(ops.ABS(A))) if kind_of(value.dtype) == "c" else ops.IS_FINITE, value[()])
    return value


def _on_integers(w: Writer, ufunc: Any, result: DTypes, one: Linear, other: Linear | None = None) -> Scalar | None:
    if other is None:
        return Scalar(one * -1, result) if ufunc is np.negative else None
    if ufunc in (np.add, np.subtract):
        return Scalar(w.times(one + other if ufunc is np.add else one - other, Linear.of(1)), result)
    if ufunc is np.multiply:
        return Scalar(w.times(one, other), result)
    if ufunc in (np.floor_divide, np.remainder):
        if one.constant is not None and other.constant:
            return Scalar(Linear.of(int(ufunc(one.constant, other.constant))), result)
        if not other.constant:
            w.require(ops.NE, other, 0)
        is_natural = other.least >= 0 and (ufunc is np.remainder or one.least >= 0)
        if is_natural or int in result:
            w.keep_small(other if ufunc is np.remainder else one)
        return Scalar(w.computed(_ARITHMETIC[ufunc]["i"], one, other, least=0 if is_natural else -math.inf), result)
    if "i" in "".join(_TESTS.get(ufunc, ())) and (difference := (one - other).constant) is not None:
        return Scalar(Literal(bool(ufunc(difference, 0)), np.bool_), result)
    return None


def _power(w: Writer, is_ufunc: bool, result: DTypes, base: Numeric, exponent: Numeric) -> Numeric:
    known = exponent.known if isinstance(exponent, Scalar) else None
    if base.dtype is exponent.dtype is np.int64 and not base.shape and not exponent.shape:
        if type(known) is int and 0 <= known <= tuning.MAX_INTEGER_EXPONENT:
            return Scalar(functools.reduce(w.times, [integer(base)] * known, ONE), result - {float})
        return _integer_power(w, result, base, exponent)
    dtype = machine_type(result)
    if known == 2 and kind_of(dtype) == "c":
        return _combine_as_python(w, _SQUARE, [base], result)
    if kind_of(dtype) != "f":
        raise Uncompilable("a power of this dtype")
    if int in result and not any(kind_of(each) == "f" for each in base.dtypes | exponent.dtypes):
        raise Uncompilable("a power of integers, which may be an integer or a float")
    if known and abs(known) <= tuning.MAX_WHOLE_EXPONENT and known == int(known):
        return _combine_as_python(w, formula(ops.POWER(A, int(known))), [base], result)
    # The ufunc takes the square root for a single exponent of 0.5. The operator on scalars does not.
    may_be_sqrt = (is_ufunc or isinstance(base, Array)) and not exponent.shape and known in (None, 0.5)
    if known and abs(known) <= tuning.MAX_HALF_EXPONENT and 2 * known == int(2 * known):
        root = ops.SQRT if may_be_sqrt else ops.HALF_POWER
        opcode = root if known == 0.5 else formula(ops.POWER(root(A), int(2 * known)))
        return _combine_as_python(w, opcode, [base], result)
    value = _transcendental(w, np.power, result, (base, exponent))
    root_if_half = formula(ops.WHERE(ops.EQ(B, 0.5), ops.SQRT(A), C))
    return combine(w, root_if_half, [base, exponent, value], result) if may_be_sqrt else value


def _integer_power(w: Writer, result: DTypes, base: Numeric, exponent: Numeric) -> Numeric:
    """A power of integers, in floats, which is exact while small. A negative exponent is an error in NumPy only."""
    value = combine(w, ops.MATH["pow"], [base, exponent], frozenset({np.float64}))
    for each in (value, exponent):
        w.require_small(each[()])
    if float not in result or getattr(exponent[()], "least", -1) >= 0:
        w.require(ops.GE, exponent[()], 0)
        return w.scalar(value[()], result - {float})
    tag = formula(ops.WHERE(ops.GE(A, 0), B, C))(exponent[()], tag_for(int), tag_for(float), dtype=np.int64)
    return Scalar(value[()], result, tag=w.temporary(tag, f"{w.hint}_type"))


def _from_math(name: str, w: Writer, *operands: Any) -> Numeric:
    if any(each.shape or kind_of(each.dtype) == "c" for each in numbers(*operands)):
        raise Uncompilable("a function of the math module on an array")
    if name in ("isnan", "isinf", "isfinite"):
        return combine(w, ops.MATH[name], operands, frozenset({bool}), np.float64)
    if len(operands) != (2 if name in ("hypot", "copysign", "atan2", "pow") else 1):
        raise Uncompilable("these arguments")
    return _combine_as_python(w, ops.MATH[name], operands, frozenset({float}))


for _name in ops.MATH:
    lowers(getattr(math, _name))(functools.partial(_from_math, _name))


def convert(w: Writer, value: Numeric, dtype: Any) -> Numeric:
    """Convert as `astype` does, but without a copy if the dtype is the same."""
    result = frozenset({dtype if dtype in tuple(PYTHON_SCALARS) else np.dtype(dtype).type})
    wanted = machine_type(result)
    if value.dtype is wanted:
        return Scalar(value.expression, result) if isinstance(value, Scalar) else value
    if kind_of(value.dtype) == "c" and wanted is not np.bool_:
        raise Uncompilable("a cast that drops the imaginary part")
    if kind_of(wanted) == "i" and value.dtype is not np.bool_:
        limit = min(np.iinfo(wanted).max, LARGEST_INTEGER)
        require_everywhere(w, formula(ops.LT(ops.ABS(ops.FLOAT(A)), limit)), value)
        if np.dtype(wanted).kind == "u":
            raise Uncompilable("a cast to an unsigned integer")
    return w.copy(value, wanted) if value.shape else w.scalar(value[()], result)


def _conversion(cls: type, w: Writer, value: Any) -> Numeric:
    if numbers(value)[0].shape and cls in PYTHON_SCALARS:
        raise Uncompilable("an array taken as a number")
    if cls is int and isinstance(value, Scalar) and value.dtypes != {int} and value.dtype is np.int64:
        small(w, value)
    return convert(w, value if value.shape else w.scalar(value[()], value.dtypes), cls)


for _cls in (bool, int, float, np.float64, np.float32, np.int64):
    lowers(_cls)(functools.partial(_conversion, _cls))


def index(w: Writer, value: Any) -> Linear:
    """An integer of any width, as a linear form."""
    if isinstance(value, Scalar) and kind_of(value.dtype) == "i" and value.dtype is not np.int64:
        return w.integer(cast(value.expression, np.int64))
    return integer(value)


def small(w: Writer, value: Any) -> Linear:
    """An integer as a linear form, guarded to be small so that arithmetic on it cannot overflow."""
    found = index(w, value)
    for symbol in found.symbols if np.int64 in value.dtypes else ():
        if symbol.least < 0 and not symbol.span:
            w.require_small(Linear.of(symbol))
    w.keep_small(found)
    return found


def truth(w: Writer, value: Any) -> Scalar:
    found = _conversion(bool, w, value)
    assert isinstance(found, Scalar)
    return found


@lowers(operator.not_)
def _not(w: Writer, value: Any) -> Numeric:
    test = truth(w, value)
    return combine(w, ops.NOT, [test], test.dtypes) if test.known is None else Scalar.of(not test.known)


def _whole_number(rounding: Opcode, w: Writer, value: Any) -> Numeric:
    return _conversion(int, w, combine(w, rounding, [_conversion(float, w, value)], frozenset({float})))


for _function, _rounding in ((math.floor, ops.FLOOR), (math.ceil, ops.CEIL), (round, ops.RINT)):
    lowers(_function)(functools.partial(_whole_number, _rounding))


def _extreme(name: str, w: Writer, first: Any, second: Any) -> Numeric:
    """Python's `min` or `max`, which returns the first operand on a tie or a NaN."""
    if not isinstance(first, Scalar) or not isinstance(second, Scalar):
        raise Uncompilable(f"{name} of what is not a number")
    result = first.dtypes | second.dtypes
    if len(result) == 1 and isinstance(first.expression, Linear) and isinstance(second.expression, Linear):
        one, other = small(w, first), small(w, second)
        if (difference := (one - other).constant) is not None:
            return Scalar(one if (difference > 0) == (name == "max") else other, result)
        least = (max if name == "max" else min)(one.least, other.least)
        return Scalar(w.computed(ops.MAX if name == "max" else ops.MIN, one, other, least=least), result)
    if any(kind_of(each) == "c" for each in result):
        raise Uncompilable(f"{name} of complex numbers")
    beats = operator.gt if name == "max" else operator.lt
    test = mixed.ufunc(w, beats, [second, first], lambda operands: apply(beats, w, *operands))
    return mixed.chosen(w, test, second, first)


lowers(min)(functools.partial(_extreme, "min"))
lowers(max)(functools.partial(_extreme, "max"))


def promoted(*operands: Any) -> DTypes:
    return dtypes.promote(each.dtypes for each in numbers(*operands))
