"""The opcodes of the loop IR, each with its spelling, cost and effects, and helpers that build expressions of them.

Calling an opcode applies it: `ADD(x, 1)`. `formula` makes a new opcode from an expression over `A`, `B`, `C` and so on.
"""

from collections.abc import Iterable, Sequence
from typing import Any

import gast
import numpy as np

from ....syntax import trees
from ....tuning import COST_OF_ELEMENTARY, COST_OF_FACTORISATION, COST_OF_LIBM
from .code import Apply, Effect, Expression, Function, Literal, Opcode, Operand, formula
from .integers import ZERO, Linear

RUNTIME = "tangentish.backends.native.runtime"

A, B, C, D, E = map(Operand, range(5))


def _runtime(name: str, cost: int = 1, effects: Effect = Effect.NONE) -> Opcode:
    return Opcode(Function(RUNTIME, name), cost, effects)


def _with_workspace(name: str) -> Opcode:
    return Opcode(Function(RUNTIME, name, takes_workspace=True), effects=Effect.STATE)


def _attribute(name: str) -> Opcode:
    return Opcode(lambda owner: trees.attribute(owner, name))


# Python's operators. A binary operator or a comparison takes any number of operands, as in `a + b + c` or `a < b < c`.
ADD, SUB, MUL = Opcode(gast.Add()), Opcode(gast.Sub()), Opcode(gast.Mult())
DIV, FLOOR_DIV, MOD = Opcode(gast.Div(), COST_OF_ELEMENTARY), Opcode(gast.FloorDiv()), Opcode(gast.Mod())
AND, OR, XOR = Opcode(gast.BitAnd()), Opcode(gast.BitOr()), Opcode(gast.BitXor())
NEG, INVERT, NOT = Opcode(gast.USub()), Opcode(gast.Invert()), Opcode(gast.Not())
EQ, NE, LT, LE, GT, GE = (Opcode(each()) for each in (gast.Eq, gast.NotEq, gast.Lt, gast.LtE, gast.Gt, gast.GtE))
BOTH = Opcode(lambda *tests: gast.BoolOp(gast.And(), list(tests)))
IDENTITY = Opcode(lambda value: value)
TUPLE = Opcode(lambda *items: trees.tuple_of(items))
ITEM = Opcode(lambda items, index: gast.Subscript(items, index, gast.Load()))
REAL, IMAG, SHAPE = map(_attribute, ("real", "imag", "shape"))
CONJUGATE = Opcode(lambda value: trees.call(trees.attribute(value, "conjugate")))
RETURN = Opcode(gast.Return, effects=Effect.STATE)
ABS, FLOAT, MAX, MIN, LEN, RANGE = (
    Opcode(Function("builtins", name)) for name in ("abs", "float", "max", "min", "len", "range")
)

# The C library, by the names of Python's `math` module
_LIBM = "exp expm1 log log1p log2 log10 pow hypot erf erfc lgamma"
_LIBM += " sin cos tan sinh cosh tanh asin acos atan atan2 asinh acosh atanh"
_MATH_COSTS = dict.fromkeys(_LIBM.split(), COST_OF_LIBM) | {"sqrt": COST_OF_ELEMENTARY}
_MATH_COSTS |= dict.fromkeys(("fabs", "copysign", "isnan", "isinf", "isfinite"), 1)
MATH = {name: Opcode(Function("math", name), cost) for name, cost in _MATH_COSTS.items()}
IS_FINITE = MATH["isfinite"]

# runtime/elementary.py: functions of floats that vectorise
EXP, EXPM1, LOG, LOG1P, TANH, SIN, COS, SIGMOID, LOGADDEXP, SQRT = (
    _runtime(name, COST_OF_ELEMENTARY)
    for name in ("exp", "expm1", "log", "log1p", "tanh", "sin", "cos", "sigmoid", "logaddexp", "sqrt")
)
COMPLEX_EXP = _runtime("complex_exp", COST_OF_LIBM)
FLOOR, CEIL, TRUNC, RINT, SIGN = map(_runtime, ("floor", "ceil", "trunc", "rint", "sign"))
POWER, HALF_POWER, FLOAT_FLOOR_DIV, FLOAT_MOD = map(_runtime, ("power", "half_power", "floor_divide", "remainder"))
WHERE, LARGER, SMALLER, UNLESS_DISCARDED = map(_runtime, ("where", "larger", "smaller", "unless_discarded"))
REDUCE_ADD, REDUCE_MAX, REDUCE_MIN = map(_runtime, ("plus", "maximum", "minimum"))  # LLVM may reorder these

# runtime/guards.py
REQUIRE, CHECKED = _runtime("require", effects=Effect.GUARD), _runtime("checked", effects=Effect.GUARD)
CLAMPED = _runtime("clamped")

# runtime/views.py and runtime/memory.py
PART, TRANSPOSED, ON_STACK, NEW_ROOM = map(_runtime, ("part", "transposed", "small", "new_room"))
EMPTY, NEW_RESULT, REUSE, IN_NUMPY = map(_with_workspace, ("empty", "new_result", "reuse", "in_numpy"))
NEW_MARK, REWIND = map(_with_workspace, ("new_mark", "rewind"))

# runtime/lists.py
NEW_LIST, RESERVE, PUSH, EXTEND = map(_with_workspace, ("new_list", "reserve", "push", "extend"))
SHORTEN = _runtime("shorten", effects=Effect.STATE)
POP, GET_ENTRY = _runtime("pop", effects=Effect.STATE), Opcode(ITEM.spelling, effects=Effect.STATE)
SET_ENTRY = Opcode(
    lambda items, index, entry: trees.assign(gast.Subscript(items, index, gast.Store()), entry), effects=Effect.STATE
)

# runtime/algebra.py. The third operand of `MATMUL` is the inner length, from which polls count its multiplications.
MATMUL = formula(_with_workspace("multiply")(A, B, D))
ADD_MATMUL, SUB_MATMUL = (formula(_with_workspace("add_product")(A, B, D, sign)) for sign in (1.0, -1.0))
PRODUCTS = MATMUL, ADD_MATMUL, SUB_MATMUL
FACTORISE, SOLVE_FACTORISED, SUBSTITUTE, CHOLESKY = (
    _runtime(name, COST_OF_FACTORISATION, Effect.STATE)
    for name in ("factorise", "solve_factorised", "substitute", "cholesky")
)
COUNT_BEFORE = _runtime("count_before", COST_OF_LIBM)

# runtime/threads.py and runtime/signals.py
COUNT_SHARES, IN_THREADS, POLL = _runtime("count_shares"), _with_workspace("in_threads"), _with_workspace("poll")


def convert_to(dtype: Any) -> Opcode:
    return formula(NE(A, 0)) if dtype is np.bool_ else Opcode(Function("numpy", dtype.__name__))


def cast(expression: Expression, dtype: Any) -> Expression:
    """Convert to a dtype. A constant is folded."""
    if expression.dtype is dtype:
        return expression
    known = expression.constant if isinstance(expression, Linear) else getattr(expression, "value", None)
    if known is not None and np.can_cast(expression.dtype, dtype, "same_kind"):
        with np.errstate(over="ignore"):
            return Literal(known if np.dtype(dtype).kind == "f" else np.array(known).astype(dtype).item(), dtype)
    return convert_to(dtype)(expression, dtype=dtype)


def affine(index: Expression, step: int, start: Linear) -> Expression:
    """`start + step * index`, where the index may be an entry of an array."""
    if isinstance(index, Linear):
        return index * step + start
    scaled = index if step == 1 else MUL(step, index, dtype=np.int64)
    return scaled if start.same(0) else ADD(scaled, start, dtype=np.int64)


def flat_index(indices: Sequence[Expression], shape: Sequence[Linear]) -> Expression:
    """The place of an entry in C order."""
    flat: Expression = ZERO
    for index, length in zip(indices, shape, strict=True):
        if isinstance(flat, Linear) and isinstance(index, Linear) and (length.constant is not None or flat.same(0)):
            flat = flat * (length.constant or 0) + index
        else:
            flat = ADD(MUL(flat, length, dtype=np.int64), index, dtype=np.int64)
    return flat


def one_or_tuple(items: Iterable[Expression]) -> Expression:
    packed: Apply = TUPLE(*items)
    return packed.operands[0] if len(packed.operands) == 1 else packed
