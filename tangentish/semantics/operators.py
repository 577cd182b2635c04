"""Python's operators as functions, and the special methods behind them."""

import cmath
import math
import operator
from collections.abc import Callable
from typing import Any

import gast
import numpy as np

Function = Callable[..., Any]

_BINARY_NAMES = {
    gast.Add: "add",
    gast.Sub: "sub",
    gast.Mult: "mul",
    gast.Div: "truediv",
    gast.FloorDiv: "floordiv",
    gast.Mod: "mod",
    gast.Pow: "pow",
    gast.MatMult: "matmul",
    gast.LShift: "lshift",
    gast.RShift: "rshift",
    gast.BitAnd: "and",
    gast.BitOr: "or",
    gast.BitXor: "xor",
}

BINARY: dict[type, Function] = {node: getattr(operator, f"__{name}__") for node, name in _BINARY_NAMES.items()}
AUGMENTED: dict[type, Function] = {node: getattr(operator, f"__i{name}__") for node, name in _BINARY_NAMES.items()}
UNARY: dict[type, Function] = {
    gast.USub: operator.neg,
    gast.UAdd: operator.pos,
    gast.Invert: operator.invert,
    gast.Not: operator.not_,
}
COMPARISONS: dict[type, Function] = {
    gast.Eq: operator.eq,
    gast.NotEq: operator.ne,
    gast.Lt: operator.lt,
    gast.LtE: operator.le,
    gast.Gt: operator.gt,
    gast.GtE: operator.ge,
    gast.Is: operator.is_,
    gast.IsNot: operator.is_not,
}

# What `a += b` falls back on when `a` cannot change in place.
OUT_OF_PLACE: dict[Function, Function] = {AUGMENTED[node]: BINARY[node] for node in BINARY}

# The special method of the first operand, and the reflected one of the second.
SPECIAL_METHODS: dict[Function, tuple[str, ...]] = {
    **{BINARY[node]: (f"__{name}__", f"__r{name}__") for node, name in _BINARY_NAMES.items()},
    **{AUGMENTED[node]: (f"__i{name}__",) for node, name in _BINARY_NAMES.items()},
    operator.neg: ("__neg__",),
    operator.pos: ("__pos__",),
    operator.invert: ("__invert__",),
    operator.getitem: ("__getitem__",),
    operator.setitem: ("__setitem__",),
    operator.delitem: ("__delitem__",),
    abs: ("__abs__",),
    float: ("__float__",),
    complex: ("__complex__",),
    len: ("__len__",),
    iter: ("__iter__",),
    next: ("__next__",),
    reversed: ("__reversed__",),
    divmod: ("__divmod__", "__rdivmod__"),
}

# The same for the functions whose result, on numbers, has no slope. A class may give them any meaning.
QUERY_METHODS: dict[Function, tuple[str, ...]] = {
    **{
        getattr(operator, name): (f"__{name}__", f"__{mirrored}__")
        for name, mirrored in {"lt": "gt", "le": "ge", "gt": "lt", "ge": "le", "eq": "eq", "ne": "ne"}.items()
    },
    **{
        function: (f"__{function.__name__}__",)
        for function in (operator.contains, operator.index, bool, int, round, hash, str, repr, format)
    },
    **{function: (f"__{function.__name__}__",) for function in (math.floor, math.ceil, math.trunc)},
}

# These look at what an object is, and run none of its code.
INSPECTIONS = frozenset[Any]({isinstance, issubclass, callable, type, id, operator.is_, operator.is_not})

# How a program finds that it has seen a value before: by a match, by a difference of zero, or by a rounded key.
MATCHES = frozenset[Any](
    {operator.eq, operator.ne, operator.contains, np.equal, np.not_equal, np.array_equal, np.array_equiv}
    | {np.allclose, np.isclose, math.isclose, cmath.isclose}
)
SUBTRACTIONS = frozenset[Any]({operator.sub, np.subtract})
ROUNDINGS = frozenset[Any]({round, np.round, np.around, np.ndarray.round})

# The names of the operations that hand on a key's entries as they are.
CONVERSIONS = frozenset(
    [
        "array",
        "asarray",
        "astype",
        "copy",
        "flatten",
        "float",
        "getitem",
        "item",
        "ravel",
        "reshape",
        "tobytes",
        "tolist",
    ]
)


def is_fine_rounding(digits: object) -> bool:
    """Whether rounding to so many digits only makes a key of a number. Coarser rounding is a step function."""
    return isinstance(digits, int | np.integer) and bool(digits >= 5)
