"""Operators, built-in functions and the `math` module. Integers have 64 bits and wrap, and nothing here raises."""

import ast
import functools
import math
from collections.abc import Callable
from typing import Any

import numpy as np

from .builder import Builder
from .values import BIT, DOUBLE, WORD, CompileError, Container, Number, llvm_type

_OF_INTEGERS = {
    ast.Add: "add",
    ast.Sub: "sub",
    ast.Mult: "mul",
    ast.BitAnd: "and_",
    ast.BitOr: "or_",
    ast.BitXor: "xor",
}
_OF_FLOATS = {ast.Add: "fadd", ast.Sub: "fsub", ast.Mult: "fmul", ast.Div: "fdiv"}
_COMPARISONS = {ast.Eq: "==", ast.NotEq: "!=", ast.Lt: "<", ast.LtE: "<=", ast.Gt: ">", ast.GtE: ">="}


def promoted(b: Builder, *operands: Any, least: Any = np.int64) -> list[Number]:
    """The operands in their common dtype, which is `least` if that of booleans or integers."""
    dtypes = {b.number(each).dtype for each in operands}
    common = dtypes.pop() if len(dtypes) == 1 else np.result_type(*dtypes).type
    return [b.number(each, common if np.dtype(common).kind in "fc" else least) for each in operands]


def binary(b: Builder, operator: Any, left: Any, right: Any) -> Number:
    is_bitwise = operator in (ast.BitAnd, ast.BitOr, ast.BitXor)
    is_logical = is_bitwise and all(b.number(each).kind == "b" for each in (left, right))
    x, y = promoted(b, left, right, least=np.bool_ if is_logical else np.float64 if operator is ast.Div else np.int64)
    if x.kind == "c":
        return _of_complex(b, operator, x, y)
    if name := (_OF_FLOATS if x.kind == "f" else _OF_INTEGERS).get(operator):
        return Number(getattr(b, name)(x.value, y.value), x.dtype)
    if x.kind == "i" and operator in (ast.FloorDiv, ast.Mod):
        return Number(_divmod(b, x.value, y.value)[operator is ast.Mod])
    raise CompileError(f"{operator.__name__} of {x.dtype.__name__}")


def _divmod(b: Builder, x: Any, y: Any) -> tuple[Any, Any]:
    """As in NumPy: a divisor of 0 gives zeros, and one of -1 wraps. The processor would trap on either."""
    is_special = b.icmp_unsigned("<=", b.add(y, WORD(1)), WORD(1))
    divisor = b.select(is_special, WORD(1), y)
    quotient, rest = b.sdiv(x, divisor), b.srem(x, divisor)
    is_above = b.and_(b.icmp_signed("!=", rest, WORD(0)), b.icmp_signed("<", b.xor(rest, y), WORD(0)))
    quotient = b.select(is_special, b.mul(x, y), b.sub(quotient, b.zext(is_above, WORD)))
    return quotient, b.select(is_above, b.add(rest, y), rest)


def _of_complex(b: Builder, operator: Any, x: Number, y: Number) -> Number:
    p, q, r, s = (each.value for z in (x, y) for each in b.real_and_imag(z))
    if operator is ast.Mult:
        parts = b.fsub(b.fmul(p, r), b.fmul(q, s)), b.fadd(b.fmul(p, s), b.fmul(q, r))
    elif operator is ast.Div:
        parts = _quotient(b, p, q, r, s)
    elif operator in _OF_FLOATS:
        parts = getattr(b, _OF_FLOATS[operator])(p, r), getattr(b, _OF_FLOATS[operator])(q, s)
    else:
        raise CompileError(f"{operator.__name__} of complex numbers")
    return b.complex(*(Number(each, np.float64) for each in parts))


def _quotient(b: Builder, p: Any, q: Any, r: Any, s: Any) -> tuple[Any, Any]:
    """`(p + iq) / (r + is)` by Smith's method, which squares neither part of the divisor."""
    is_steep = b.fcmp_ordered("<", *(b.call_c("llvm.fabs.f64", DOUBLE, each) for each in (r, s)))
    # A steep divisor is turned by -i, and the dividend with it.
    p, q, r, s = (b.select(is_steep, *pair) for pair in ((q, p), (b.fneg(p), q), (s, r), (b.fneg(r), s)))
    is_zero = b.and_(*(b.fcmp_ordered("==", each, DOUBLE(0)) for each in (r, s)))
    ratio = b.fdiv(s, r)
    scale = b.fdiv(DOUBLE(1), b.fadd(r, b.fmul(s, ratio)))
    real, imag = b.fmul(b.fadd(p, b.fmul(q, ratio)), scale), b.fmul(b.fsub(q, b.fmul(p, ratio)), scale)
    return b.select(is_zero, b.fdiv(p, DOUBLE(0)), real), b.select(is_zero, b.fdiv(q, DOUBLE(0)), imag)


def unary(b: Builder, operator: Any, operand: Any) -> Any:
    if operator is ast.USub and type(operand) in (int, float):
        return -operand
    if operator is ast.Not:
        return Number(b.not_(b.truth(operand)), np.bool_)
    (x,) = promoted(b, operand)
    if operator is ast.USub and x.kind == "c":
        return b.complex(*(unary(b, operator, each) for each in b.real_and_imag(x)))
    if operator is ast.USub:
        return Number(b.fneg(x.value) if x.kind == "f" else b.neg(x.value), x.dtype)
    if operator is ast.Invert and x.kind == "i":
        return Number(b.not_(x.value))
    raise CompileError(f"{operator.__name__} of {x.dtype.__name__}")


def compare(b: Builder, operator: Any, left: Any, right: Any) -> Any:
    (x, y), sign = promoted(b, left, right), _COMPARISONS[operator]
    if x.kind == "c":
        tests = (compare(b, operator, *pair) for pair in zip(b.real_and_imag(x), b.real_and_imag(y), strict=True))
        return {ast.Eq: b.and_, ast.NotEq: b.or_}[operator](*tests)
    test = b.icmp_signed if x.kind == "i" else b.fcmp_unordered if operator is ast.NotEq else b.fcmp_ordered
    return test(sign, x.value, y.value)


def conjugate(b: Builder, z: Number) -> Number:
    real, imag = b.real_and_imag(z)
    return b.complex(real, unary(b, ast.USub, imag))


def count(b: Builder, span: slice) -> Number:
    """The length of a range, which is held as a slice."""
    start, stop, step = map(b.word, (span.start, span.stop, span.step))
    quotient = _divmod(b, b.sub(start, stop), step)[0]
    return _extreme("smax", b, Number(b.neg(quotient)), 0)


def _len(b: Builder, items: Any) -> Number:
    return items.length(b) if isinstance(items, Container) else count(b, items)


def _range(b: Builder, *bounds: Any) -> slice:
    return slice(*{1: (0, *bounds, 1), 2: (*bounds, 1)}.get(len(bounds), bounds))


def _abs(b: Builder, operand: Any) -> Number:
    (x,) = promoted(b, operand)
    if x.kind == "c":
        return _from_libm("hypot", b, *b.real_and_imag(x))
    return _from_libm("fabs", b, x) if x.kind == "f" else Number(b.call_c("llvm.abs.i64", WORD, x.value, BIT(0)))


def _extreme(name: str, b: Builder, *operands: Any) -> Number:
    if (numbers := promoted(b, *operands))[0].kind != "i":
        raise CompileError("max or min of what are not integers")
    words = (each.value for each in numbers)
    return Number(functools.reduce(functools.partial(b.call_c, f"llvm.{name}.i64", WORD), words))


_KNOWN_TO_LLVM = ("fabs", "copysign", "sqrt", "exp", "log", "log2", "log10", "sin", "cos", "pow")
_ONLY_IN_C = "expm1 log1p hypot erf erfc lgamma tan sinh cosh tanh asin acos atan atan2 asinh acosh atanh"


def _from_libm(name: str, b: Builder, *operands: Any) -> Number:
    numbers = promoted(b, *operands, least=np.float64)
    dtype, is_single = numbers[0].dtype, numbers[0].dtype is np.float32
    name = f"llvm.{name}.f{32 if is_single else 64}" if name in _KNOWN_TO_LLVM else name + "f" * is_single
    return Number(b.call_c(name, llvm_type(dtype), *(each.value for each in numbers), is_pure=True), dtype)


def _size_test(operator: Any, b: Builder, x: Any) -> Number:
    return Number(compare(b, operator, _from_libm("fabs", b, x), _infinity(b, x)), np.bool_)


def _infinity(b: Builder, x: Any) -> Number:
    return b.number(math.inf, promoted(b, x, least=np.float64)[0].dtype)


def _conversion(dtype: Any, b: Builder, x: Any) -> Number:
    return b.number(x, dtype)


_DTYPES = np.int8, np.int16, np.int32, np.int64, np.uint8, np.uint16, np.uint32, np.float32, np.float64, np.complex128

FUNCTIONS: dict[Any, Callable[..., Any]] = {
    abs: _abs,
    complex: Builder.complex,
    float: functools.partial(_conversion, np.float64),
    int: functools.partial(_conversion, np.int64),
    len: _len,
    max: functools.partial(_extreme, "smax"),
    min: functools.partial(_extreme, "smin"),
    range: _range,
    math.isnan: lambda b, x: Number(compare(b, ast.NotEq, x, x), np.bool_),
    math.isinf: functools.partial(_size_test, ast.Eq),
    math.isfinite: functools.partial(_size_test, ast.Lt),
    **{dtype: functools.partial(_conversion, dtype) for dtype in _DTYPES},
    **{getattr(math, name): functools.partial(_from_libm, name) for name in (*_KNOWN_TO_LLVM, *_ONLY_IN_C.split())},
}
