"""Roughly how many operations an expression takes."""

import re
from collections.abc import Iterable

from ..loops.code import Apply, Expression

_WEIGHTS = {
    re.compile(r"^(factorise|solve_factorised|substitute|cholesky)\("): 1000,
    re.compile(r"^math\.(?!is|sqrt|fabs|copysign)"): 40,  # a call of the C library
    re.compile(r"exp|log|tanh|sin|cos|sigmoid|sqrt| / "): 8,
}


def weight_of(parts: Iterable[Expression]) -> int:
    """Of each of these by itself, without its operands."""
    templates = (each.template for each in parts if isinstance(each, Apply))
    return sum(next((weight for pattern, weight in _WEIGHTS.items() if pattern.search(each)), 1) for each in templates)
