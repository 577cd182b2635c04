"""Arithmetic and the other functions of single entries, with NumPy's promotion and Python's errors."""

import functools
import math
import operator
from collections.abc import Sequence
from typing import Any

import numpy as np

from ....ir import dtypes
from ....ir.dtypes import DTypes
from ....ir.types import PYTHON_SCALARS
from ..loops.code import Apply, Expression, Literal, cast
from ..loops.integers import ONE, Linear
from ..loops.values import Array, Numeric, Scalar, Uncompilable, integer, kind_of, machine_type, tag_for
from ..loops.writer import Writer
from ..runtime.notation import LARGEST_INTEGER
from . import mixed
from .table import FasterInNumPy, lowers

# For each ufunc, a template by the kinds of dtype that it is for: bool, int, float and complex.
_TEMPLATES: dict[Any, dict[str, str]] = {
    np.add: {"ifc": "{0} + {1}", "b": "{0} | {1}"},
    np.subtract: {"ifc": "{0} - {1}"},
    np.multiply: {"ifc": "{0} * {1}", "b": "{0} & {1}"},
    np.divide: {"fc": "{0} / {1}"},
    np.negative: {"ifc": "-{0}"},
    np.positive: {"ifc": "{0}"},
    np.conjugate: {"if": "{0}", "c": "{0}.conjugate()"},
    np.absolute: {"ifc": "abs({0})"},
    np.fabs: {"f": "abs({0})"},
    np.square: {"f": "power({0}, 2)", "ic": "{0} * {0}"},
    np.reciprocal: {"f": "power({0}, -1)"},
    np.maximum: {"f": "larger({0}, {1})", "i": "max({0}, {1})"},
    np.minimum: {"f": "smaller({0}, {1})", "i": "min({0}, {1})"},
    np.sign: {"f": "sign({0})"},
    np.logaddexp: {"f": "logaddexp({0}, {1})"},
    np.bitwise_and: {"bi": "{0} & {1}"},
    np.bitwise_or: {"bi": "{0} | {1}"},
    np.bitwise_xor: {"bi": "{0} ^ {1}"},
    np.invert: {"b": "not {0}", "i": "~{0}"},
    # Numba gives 0 for the lowest integer divided by -1, which wraps in NumPy.
    np.floor_divide: {"i": "where({1} == -1, -{0}, {0} // {1})", "f": "floor_divide({0}, {1})"},
    np.remainder: {"i": "{0} % {1}", "f": "remainder({0}, {1})"},
    **{getattr(np, name): {"f": f"{name}({{0}})"} for name in ("sqrt", "floor", "ceil", "trunc", "rint")},
    np.exp: {"c": "np.exp({0})"},
}
_TESTS: dict[Any, dict[str, str]] = {
    np.less: {"if": "{0} < {1}"},
    np.less_equal: {"if": "{0} <= {1}"},
    np.greater: {"if": "{0} > {1}"},
    np.greater_equal: {"if": "{0} >= {1}"},
    np.equal: {"bifc": "{0} == {1}"},
    np.not_equal: {"bifc": "{0} != {1}"},
    np.logical_and: {"b": "{0} & {1}"},
    np.logical_or: {"b": "{0} | {1}"},
    np.logical_not: {"b": "not {0}"},
    **{getattr(np, name): {"f": f"math.{name}({{0}})"} for name in ("isnan", "isinf", "isfinite")},
}
# The runtime has a form of these that vectorises. A single number goes to the C library, like the others.
_VECTORISED = ("exp", "expm1", "log", "log1p", "tanh", "sin", "cos")
_OTHERS = ("tan", "sinh", "cosh", "log2", "log10", "hypot", "copysign")
_INVERSES = ("sin", "cos", "tan", "tan2", "sinh", "cosh", "tanh")
_IN_C = {getattr(np, name): name for name in (*_VECTORISED, *_OTHERS)}
_IN_C |= {getattr(np, f"arc{name}"): f"a{name}" for name in _INVERSES} | {np.power: "pow"}
_LARGEST_ANGLE = 1e9


def numbers(*operands: Any) -> tuple[Numeric, ...]:
    if not all(isinstance(each, Scalar | Array) for each in operands):
        raise Uncompilable("an operand that is not a number or an array")
    return operands


def combine(w: Writer, template: str, operands: Sequence[Numeric], result: DTypes, *given: Any) -> Numeric:
    """Apply a template to each entry. The operands are cast to the `given` dtypes, or else to the result's."""
    shape, dtype = w.broadcast(*(each.shape for each in operands)), machine_type(result)
    given = given or (dtype,) * len(operands)
    is_narrow = kind_of(dtype) == "i" and dtype is not np.int64  # Numba computes in 64 bits

    def entry(at: Any) -> Expression:
        values = tuple(cast(each[at], wanted) for each, wanted in zip(operands, given, strict=True))
        return Apply(template, values, np.int64 if is_narrow else dtype)

    return w.tabulate(dtype, shape, entry) if shape else w.scalar(entry(()), result)


def require_everywhere(w: Writer, template: str, value: Numeric) -> None:
    if not value.shape:
        w.require(template, value[()])
        return
    holds = w.temporary(Literal(True, np.bool_), "in_range")
    with w.each(value.shape) as at:
        w.store(holds, Apply("{0} & {1}", (holds, Apply(template, (value[at],))), np.bool_))
    w.require("{0}", holds)


def _chosen(templates: dict[str, str], dtype: Any) -> str | None:
    return next((template for kinds, template in templates.items() if kind_of(dtype) in kinds), None)


def apply(function: Any, w: Writer, *operands: Any) -> Numeric:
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
            w.require(f"{np.iinfo(dtype).min} <= {{0}} <= {np.iinfo(dtype).max}", each[()])
    if int in result and dtype is np.int64:  # the others are linear forms, which cannot overflow unnoticed
        for each in operands:
            w.require_small(cast(each[()], np.int64))
    if result & PYTHON_SCALARS and ufunc in (np.divide, np.floor_divide, np.remainder) and not operands[1].known:
        w.require("{0} != 0", operands[1][()])
    if template := _chosen((_TESTS | _TEMPLATES).get(ufunc, {}), dtype):
        return combine(w, template, operands, result, *[dtype] * len(operands))
    return _transcendental(w, ufunc, result, operands)


def _transcendental(w: Writer, ufunc: Any, result: DTypes, operands: Sequence[Numeric]) -> Numeric:
    name, is_array = _IN_C.get(ufunc), any(each.shape for each in operands)
    if not name or kind_of(machine_type(result)) != "f":
        raise Uncompilable("a function of this dtype")
    if is_array and name in _VECTORISED:
        if name in ("sin", "cos"):
            require_everywhere(w, f"abs({{0}}) < {_LARGEST_ANGLE:.0e}", convert(w, *operands, *result))
        return combine(w, f"{name}({{0}})", operands, result)
    if is_array and not w.in_loop:
        raise FasterInNumPy
    return from_c(w, name, result, operands)


def from_c(w: Writer, name: str, result: DTypes, operands: Sequence[Numeric]) -> Numeric:
    value = combine(w, f"math.{name}({', '.join(['{0}', '{1}'][: len(operands)])})", operands, result)
    return _as_in_python(w, value)


def _as_in_python(w: Writer, value: Numeric) -> Numeric:
    """Python raises, or turns to complex numbers, where NumPy gives an infinity or a NaN."""
    if value.dtypes & PYTHON_SCALARS:
        w.require("math.isfinite(abs({0}))" if kind_of(value.dtype) == "c" else "math.isfinite({0})", value[()])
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
            w.require("{0} != 0", other)
        is_natural = other.least >= 0 and (ufunc is np.remainder or one.least >= 0)
        if is_natural or int in result:
            w.keep_small(other if ufunc is np.remainder else one)
        template = "{0} // {1}" if ufunc is np.floor_divide and other.least >= 0 else _TEMPLATES[ufunc]["i"]
        return Scalar(w.computed(template, one, other, least=0 if is_natural else -math.inf), result)
    if "i" in "".join(_TESTS.get(ufunc, ())) and (difference := (one - other).constant) is not None:
        return Scalar(Literal(bool(ufunc(difference, 0)), np.bool_), result)
    return None


def _power(w: Writer, is_ufunc: bool, result: DTypes, base: Numeric, exponent: Numeric) -> Numeric:
    known = exponent.known if isinstance(exponent, Scalar) else None
    if base.dtype is exponent.dtype is np.int64 and not base.shape and not exponent.shape:
        if type(known) is int and 0 <= known < 8:
            return Scalar(functools.reduce(w.times, [integer(base)] * known, ONE), result - {float})
        return _integer_power(w, result, base, exponent)
    dtype = machine_type(result)
    if known == 2 and kind_of(dtype) == "c":
        return _as_in_python(w, combine(w, "{0} * {0}", [base], result))
    if kind_of(dtype) != "f":
        raise Uncompilable("a power of this dtype")
    if int in result and not any(kind_of(each) == "f" for each in base.dtypes | exponent.dtypes):
        raise Uncompilable("a power of integers, which may be an integer or a float")
    if known and abs(known) <= 16 and known == int(known):
        return _as_in_python(w, combine(w, f"power({{0}}, {int(known)})", [base], result))
    # The ufunc takes the square root for a single exponent of 0.5. The operator on scalars does not.
    may_be_sqrt = (is_ufunc or isinstance(base, Array)) and not exponent.shape and known in (None, 0.5)
    if known and abs(known) <= 8 and 2 * known == int(2 * known):
        root = "sqrt({0})" if may_be_sqrt else "half_power({0})"
        return _as_in_python(
            w, combine(w, root if known == 0.5 else f"power({root}, {int(2 * known)})", [base], result)
        )
    value = _transcendental(w, np.power, result, (base, exponent))
    return combine(w, "where({1} == 0.5, sqrt({0}), {2})", [base, exponent, value], result) if may_be_sqrt else value


def _integer_power(w: Writer, result: DTypes, base: Numeric, exponent: Numeric) -> Numeric:
    """A small one is exact in floating point. For a negative exponent Python gives a float, and NumPy raises."""
    value = combine(w, "math.pow({0}, {1})", [base, exponent], frozenset({np.float64}))
    for each in (value, exponent):
        w.require_small(each[()])
    if float not in result:
        w.require("{0} >= 0", exponent[()])
        return w.scalar(value[()], result)
    tag = Apply("where({0} >= 0, {1}, {2})", (exponent[()], tag_for(int), tag_for(float)), np.int64)
    return Scalar(value[()], result, tag=w.temporary(tag, f"{w.hint}_type"))


def _from_math(name: str, w: Writer, *operands: Any) -> Numeric:
    if any(each.shape or kind_of(each.dtype) == "c" for each in numbers(*operands)):
        raise Uncompilable("a function of the math module on an array")
    if name.startswith("is"):
        return combine(w, f"math.{name}({{0}})", operands, frozenset({bool}), np.float64)
    if len(operands) != (2 if name in ("hypot", "copysign", "atan2", "pow") else 1):
        raise Uncompilable("these arguments")
    return from_c(w, name, frozenset({float}), operands)


for _name in (*_IN_C.values(), "sqrt", "fabs", "erf", "erfc", "lgamma", "isnan", "isinf", "isfinite"):
    lowers(getattr(math, _name))(functools.partial(_from_math, _name))


def convert(w: Writer, value: Numeric, dtype: Any) -> Numeric:
    """As `astype` does, except that the same dtype gives the value itself."""
    result = frozenset({dtype if dtype in tuple(PYTHON_SCALARS) else np.dtype(dtype).type})
    wanted = machine_type(result)
    if value.dtype is wanted:
        return Scalar(value.expression, result) if isinstance(value, Scalar) else value
    if kind_of(value.dtype) == "c" and wanted is not np.bool_:
        raise Uncompilable("a cast that drops the imaginary part")
    if kind_of(wanted) == "i" and value.dtype is not np.bool_:
        require_everywhere(w, f"abs(float({{0}})) < {min(np.iinfo(wanted).max, LARGEST_INTEGER)}", value)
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
    """An integer of any width."""
    if isinstance(value, Scalar) and kind_of(value.dtype) == "i" and value.dtype is not np.int64:
        return w.integer(cast(value.expression, np.int64))
    return integer(value)


def small(w: Writer, value: Any) -> Linear:
    """An integer that bounds may be drawn from."""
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
    return combine(w, "not {0}", [test], test.dtypes) if test.known is None else Scalar.of(not test.known)


def _whole_number(name: str, w: Writer, value: Any) -> Numeric:
    return _conversion(int, w, combine(w, f"{name}({{0}})", [_conversion(float, w, value)], frozenset({float})))


for _function, _name in ((math.floor, "floor"), (math.ceil, "ceil"), (round, "rint")):
    lowers(_function)(functools.partial(_whole_number, _name))


def _extreme(name: str, w: Writer, first: Any, second: Any) -> Numeric:
    """Python's own, which keeps the first unless the second beats it."""
    if not isinstance(first, Scalar) or not isinstance(second, Scalar):
        raise Uncompilable(f"{name} of what is not a number")
    result = first.dtypes | second.dtypes
    if len(result) == 1 and isinstance(first.expression, Linear) and isinstance(second.expression, Linear):
        one, other = small(w, first), small(w, second)
        if (difference := (one - other).constant) is not None:
            return Scalar(one if (difference > 0) == (name == "max") else other, result)
        least = (max if name == "max" else min)(one.least, other.least)
        return Scalar(w.computed(f"{name}({{0}}, {{1}})", one, other, least=least), result)
    if any(kind_of(each) == "c" for each in result):
        raise Uncompilable(f"{name} of complex numbers")
    beats = operator.gt if name == "max" else operator.lt
    test = mixed.ufunc(w, beats, [second, first], lambda operands: apply(beats, w, *operands))
    return mixed.chosen(w, test, second, first)


lowers(min)(functools.partial(_extreme, "min"))
lowers(max)(functools.partial(_extreme, "max"))


def promoted(*operands: Any) -> DTypes:
    return dtypes.promote(each.dtypes for each in numbers(*operands))
