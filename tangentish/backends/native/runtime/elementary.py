"""Elementary functions without branches or calls, so that a loop over them vectorises. Each is good to a few ulps."""

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from llvmlite import ir

from ..llvm.builder import Builder, Intrinsic
from ..llvm.translate import Subroutine
from ..llvm.values import Number

# What the nearest float64 leaves out of log(2) and of pi / 2.
_LOG_2_TAIL = 2.3190468138462996e-17
_HALF_PI_TAILS = 6.123233995736766e-17, -1.4973849048591698e-33


def _operation(name: str, reflected: bool = False) -> Callable[["Real", Any], "Real"]:
    def apply(self: "Real", other: Any) -> "Real":
        operands = [self.value, self.like(other).value]
        return self.like(getattr(self.builder, name)(*(operands[::-1] if reflected else operands)))

    return apply


class Real:
    """An LLVM float, with operators that write instructions."""

    def __init__(self, builder: Any, value: Any) -> None:
        self.builder, self.value = builder, value
        self.info: Any = np.finfo(np.float32 if value.type == ir.FloatType() else np.float64)
        self.integer, self.is_single = ir.IntType(self.info.bits), self.info.bits == 32

    def like(self, value: Any) -> "Real":
        if isinstance(value, Real):
            return value
        return Real(self.builder, value if isinstance(value, ir.Value) else self.value.type(float(value)))

    __add__ = __radd__ = _operation("fadd")
    __mul__ = __rmul__ = _operation("fmul")
    __sub__, __rsub__ = _operation("fsub"), _operation("fsub", reflected=True)
    __truediv__, __rtruediv__ = _operation("fdiv"), _operation("fdiv", reflected=True)

    def test(self, comparison: str, other: Any) -> Any:
        return self.builder.fcmp_ordered(comparison, self.value, self.like(other).value)

    def unless(self, condition: Any, other: Any) -> "Real":
        """`other if condition else self`, without a branch."""
        return self.like(self.builder.select(condition, self.like(other).value, self.value))

    def call(self, name: str, *others: Any) -> "Real":
        operands = [self.value, *(self.like(each).value for each in others)]
        return self.like(self.builder.call_c(f"llvm.{name}.f{self.info.bits}", self.value.type, *operands))

    def clip(self, low: float, high: float) -> "Real":
        above = self.unless(self.test("<", low), low)
        return above.unless(above.test(">", high), high)

    @property
    def bits(self) -> Any:
        return self.builder.bitcast(self.value, self.integer)

    def from_bits(self, bits: Any) -> "Real":
        return self.like(self.builder.bitcast(bits, self.value.type))

    def series(self, coefficients: Sequence[float]) -> "Real":
        """A polynomial by Horner's rule, with even and odd powers apart to halve the chain of dependent steps."""
        square, halves = self * self, []
        for *rest, last in (coefficients[::2], coefficients[1::2]):
            total = self.like(last)
            for coefficient in reversed(rest):
                total = total.call("fmuladd", square, coefficient)
            halves.append(total)
        return halves[1].call("fmuladd", self, halves[0])

    @property
    def shifter(self) -> float:
        """Adding this rounds to a whole number, and leaves that in the lowest bits."""
        return float(1.5 * 2.0**self.info.nmant)

    def power_function(self) -> "Real":
        """`2 ** round(self)`."""
        biased = self + (self.shifter + self.info.maxexp - 1)
        return self.from_bits(self.builder.shl(biased.bits, self.integer(self.info.nmant)))

    def less_multiple(self, count: "Real", *parts: float) -> "Real":
        """`self - count * sum(parts)`, with no digits lost to cancellation."""
        if self.is_single:
            parts = (head := float(np.float32(parts[0])), parts[0] - head)
        rest = self
        for each in parts:
            rest = count.call("fma", -each, rest)
        return rest


def _function(formula: Callable[..., Real]) -> Intrinsic:
    """An intrinsic whose operands are converted to the dtype of the first."""

    def emit(b: Builder, *operands: Any) -> Number:
        dtype = b.number(operands[0]).dtype
        return Number(formula(*(Real(b, b.number(each, dtype).value) for each in operands)).value, dtype)

    return Intrinsic(emit)


def _reduced_exp(x: Real) -> tuple[Real, Real]:
    """`k` and `q` with `exp(x) == 2**k * (1 + q)`."""
    k = x.call("fmuladd", 1 / math.log(2), x.shifter) - x.shifter
    r = x.less_multiple(k, math.log(2), _LOG_2_TAIL)
    terms = [1 / math.factorial(n) for n in range(2, 8 if x.is_single else 14)]
    return k, r.series(terms).call("fmuladd", r * r, r)


def _exp(x: Real) -> Real:
    k, q = _reduced_exp(x.clip(*((-105, 90) if x.is_single else (-746, 710))))
    half = k.call("fmuladd", 0.5, k.shifter) - k.shifter  # in two steps, to reach subnormals and infinity
    return (1 + q) * half.power_function() * (k - half).power_function()


def _expm1(x: Real) -> Real:
    k, q = _reduced_exp(x.clip(-40, 89 if x.is_single else 710))
    half = (k - 1).power_function()
    return (2 * half.call("fmuladd", q, half - 0.5)).unless(x.call("fabs").test("<", x.info.eps / 4), x)


def _tanh(x: Real) -> Real:
    twice = 2 * x.call("fabs")
    k, q = _reduced_exp(twice.unless(twice.test(">", 40), 40))
    scale = k.power_function()
    grown = scale.call("fmuladd", q, scale - 1)
    return (grown / (grown + 2)).call("copysign", x)


def _log(x: Real) -> Real:
    builder, digits, is_subnormal = x.builder, x.info.nmant, x.test("<", x.info.tiny)
    normal = x.unless(is_subnormal, x * 2.0**digits)
    # normal == 2**k * (1 + f), with 1 + f between sqrt(1/2) and sqrt(2)
    moved = builder.add(normal.bits, builder.sub(x.like(1).bits, x.like(0.5**0.5).bits))
    f = x.from_bits(builder.add(builder.and_(moved, x.integer(2**digits - 1)), x.like(0.5**0.5).bits)) - 1
    exponent = x.from_bits(builder.or_(builder.lshr(moved, x.integer(digits)), x.like(x.shifter).bits))
    k = exponent - (x.shifter + x.info.maxexp - 1) - x.like(0).unless(is_subnormal, digits)
    s = f / (2 + f)  # log(1 + f) == 2 * atanh(s), and 2 * s == f - s * f
    rest = (s * s).series([2 / n for n in range(3, 11 if x.is_single else 23, 2)]) * (s * s)
    result = k.call("fmuladd", math.log(2), s.call("fmuladd", rest - f, f))
    special = x.unless(x.test("<", 0), math.nan).unless(x.test("==", 0), -math.inf)
    return special.unless(builder.and_(x.test(">", 0), x.test("<", math.inf)), result)


def _log1p(x: Real) -> Real:
    rounded = 1 + x
    is_regular = x.builder.and_(rounded.test(">", 0), rounded.test("<", math.inf))
    return (_log(rounded) + x.like(0).unless(is_regular, (x - (rounded - 1)) / rounded)).call("copysign", x)


def _wave(x: Real, quarters: int) -> Real:
    """`sin(x + quarters * pi / 2)`. The caller has checked that `x` is moderate."""
    builder = x.builder
    wide = Real(builder, builder.fpext(x.value, ir.DoubleType())) if x.is_single else x
    shifted = wide.call("fmuladd", 2 / math.pi, wide.shifter)
    r = wide.less_multiple(shifted - wide.shifter, math.pi / 2, *_HALF_PI_TAILS)
    r = x.like(builder.fptrunc(r.value, x.value.type)) if x.is_single else r
    terms = [(-1) ** (n // 2) / math.factorial(n) for n in range(2, 12 if x.is_single else 18)]
    sine = (r * r).series(terms[1::2]).call("fmuladd", r * r * r, r)
    cosine = (r * r).series(terms[::2]).call("fmuladd", r * r, 1)
    quadrant = builder.add(shifted.bits, wide.integer(quarters))
    is_odd, is_negative = (builder.truth(Number(builder.and_(quadrant, wide.integer(bit)))) for bit in (1, 2))
    result = sine.unless(is_odd, cosine)
    return result.unless(is_negative, -1 * result)


def _sin(x: Real) -> Real:
    return _wave(x, 0).unless(x.test("==", 0), x)


def _cos(x: Real) -> Real:
    return _wave(x, 1)


def _sigmoid(x: Real) -> Real:
    return 1 / (1 + _exp(-1 * x))


def _sign(x: Real) -> Real:
    return (x + 0.0).unless(x.test(">", 0), 1).unless(x.test("<", 0), -1)


def _half_power(x: Real) -> Real:
    """`pow(x, 0.5)`, which differs from the square root at -0.0 and at minus infinity."""
    return (x + 0.0).call("sqrt").unless(x.test("==", -math.inf), math.inf)


exp, expm1, tanh, log, log1p = map(_function, (_exp, _expm1, _tanh, _log, _log1p))
sin, cos, sigmoid, sign, half_power = map(_function, (_sin, _cos, _sigmoid, _sign, _half_power))
sqrt, floor, ceil, trunc, rint = (
    _function(lambda x, name=name: x.call(name)) for name in ("sqrt", "floor", "ceil", "trunc", "rint")
)


def _logaddexp(x: Real, y: Real) -> Real:
    gap = (x - y).call("fabs").unless(x.test("==", y), 0)
    return x.unless(y.test(">", x), y) + _log1p(_exp(-1 * gap))


def _divmod(x: Real, y: Real) -> tuple[Real, Real]:
    """`divmod` from the exact remainder, as in Python and NumPy: `1.0 / 0.1` rounds to 10, but `1.0 // 0.1` is 9."""
    builder, zero = x.builder, x.like(0)
    rest = x.like(builder.frem(x.value, y.value))  # with the sign of `x`
    has_wrong_sign = builder.and_(rest.test("!=", 0), builder.xor(rest.test("<", 0), y.test("<", 0)))
    nearly_whole = (x - rest) / y - zero.unless(has_wrong_sign, 1)
    below = nearly_whole.call("floor")
    quotient = below.unless((nearly_whole - below).test(">", 0.5), below + 1)
    quotient = quotient.unless(nearly_whole.test("==", 0), zero.call("copysign", x / y))
    remainder = rest.unless(has_wrong_sign, rest + y).unless(rest.test("==", 0), zero.call("copysign", y))
    return quotient.unless(y.test("==", 0), x / y), remainder


def _extreme(name: str, comparison: str) -> Callable[[Real, Real], Real]:
    """`np.maximum` or `np.minimum`. Of 0.0 and -0.0 they pick the second on x86, and elsewhere go by the sign."""

    def second_on_a_tie(x: Real, y: Real) -> Real:
        return y.unless(x.builder.or_(x.test(comparison, y), x.builder.fcmp_unordered("uno", x.value, x.value)), x)

    return second_on_a_tie if np.signbit(np.maximum(0.0, -0.0)) else lambda x, y: x.call(name, y)


def _drop_discarded(contribution: Real, adjoint: Real) -> Real:
    builder = adjoint.builder
    is_undefined = builder.fcmp_unordered("uno", contribution.value, contribution.value)
    return contribution.unless(builder.and_(is_undefined, adjoint.test("==", 0)), 0)


logaddexp, unless_discarded = _function(_logaddexp), _function(_drop_discarded)
floor_divide, remainder = _function(lambda x, y: _divmod(x, y)[0]), _function(lambda x, y: _divmod(x, y)[1])
larger, smaller = _function(_extreme("maximum", ">")), _function(_extreme("minimum", "<"))
# For reductions. LLVM can vectorise these, and may reassociate `plus` but no other arithmetic.
maximum, minimum = _function(lambda x, y: x.call("maximum", y)), _function(lambda x, y: x.call("minimum", y))
plus = _function(lambda total, term: total.like(total.builder.fadd(total.value, term.value, flags=["reassoc"])))


@Intrinsic
def power(b: Builder, x: Any, exponent: int) -> Number:
    """`x ** exponent` by repeated squaring, for a literal integer other than 0."""
    base = result = Real(b, b.number(x).value)
    for digit in bin(abs(exponent))[3:]:
        result = result * result * base if digit == "1" else result * result
    return Number((result if exponent > 0 else 1 / result).value, b.number(x).dtype)


@Intrinsic
def where(b: Builder, condition: Any, x: Any, y: Any) -> Number:
    chosen = b.number(x)
    return Number(b.select(b.truth(condition), chosen.value, b.like(chosen, y).value), chosen.dtype)


@Subroutine
def complex_exp(z: Any) -> Any:
    if z.imag == 0:
        return complex(math.exp(z.real), z.imag)
    if math.isinf(z.real) and not math.isfinite(z.imag):
        return complex(0.0, 0.0) if z.real < 0 else complex(z.real, math.nan)
    excess = z.real - 700.0 if z.real > 700.0 else 0.0  # a part may be finite where the modulus is not
    size, more = math.exp(700.0 if excess else z.real), math.exp(excess)
    return complex(size * math.cos(z.imag) * more, size * math.sin(z.imag) * more)
