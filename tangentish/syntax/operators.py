"""Python's operators as functions, and the special methods behind them."""

import operator
from collections.abc import Callable
from typing import Any

import gast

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
}
