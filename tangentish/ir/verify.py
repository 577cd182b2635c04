"""Check that a program is well formed, so that a bug in a pass is caught before it can become a wrong number.

Every variable is defined once and before its uses. Its shape has its type's rank. What flows into it from a branch or
round a loop has a type that its own allows.
"""

from collections.abc import Iterable

import numpy as np

from . import calls, walk
from .nodes import UNASSIGNED, Block, If, Loop, Program, Region, Value, Var, variables_in
from .types import Numeric, TupleOf, Type


def verify(program: Program, is_finished: bool = True) -> None:
    """Check definitions and uses. Until tapes are placed, the reverse sweep may read from inside loops."""
    defined = {*program.parameters, *variables_in([program.cotangent])}
    _verify(program.forward, defined)
    if not is_finished:
        defined.update(var for each in walk.statements(program.forward) for var in walk.bound_by(each))
    _verify(program.reverse, defined)


def _verify(block: Block, defined: set[Var]) -> None:
    for statement in walk.in_scope(block.statements):
        _require(variables_in(statement.operands), defined)
        if isinstance(statement, Loop):
            inside = defined | set(statement.bound)
            _verify(statement.body, inside)
            _require(variables_in([statement.stop, statement.test]), inside)
        elif isinstance(statement, If):
            # As in Python, what a branch defines lasts: the branch that undoes it reads it.
            for branch in walk.blocks_of(statement):
                _verify(branch, defined)
        assert not (isinstance(statement, Region) and statement.body.results), "a region has results"
        assert defined.isdisjoint(statement.targets), "a variable is assigned twice"
        defined.update(statement.targets)
    _require(variables_in(block.results), defined)


def _require(variables: Iterable[Var], defined: set[Var]) -> None:
    for var in variables:
        assert var in defined, f"{var.name or 'a temporary'} is used where it is not defined"


def verify_types(program: Program) -> None:
    for statement in walk.statements(*program.blocks):
        for var in walk.bound_by(statement):
            has_rank = var.type.rank is not None and isinstance(var.shape, tuple)
            assert not has_rank or len(var.shape) == var.type.rank, f"the shape of {var.name} has another rank"
        for var, value in walk.joins(statement):
            assert _may_hold(var, value), f"{var.name}, a {var.type}, is given a {value.type}"


def _may_hold(var: Var, value: Value) -> bool:
    """Whether the variable's type allows the value. A zero stands for the derivative of None."""
    return value is UNASSIGNED or calls.is_constant(value, 0.0) or _allows(var.type, value.type)


def _allows(wide: Type, narrow: Type) -> bool:
    if isinstance(wide, TupleOf) and isinstance(narrow, TupleOf):
        return len(wide.items) == len(narrow.items) and all(map(_allows, wide.items, narrow.items))
    if not isinstance(wide, Numeric) or not isinstance(narrow, Numeric):
        return not (isinstance(wide, Numeric) and isinstance(narrow, TupleOf))
    is_placeholder = narrow.rank == 0 and narrow.is_array  # as the shadow of an array that is still None
    has_rank = wide.rank is None or narrow.rank in (None, wide.rank) or bool(is_placeholder)
    has_kind = wide.is_array is None or narrow.is_array in (None, wide.is_array)
    return has_rank and has_kind and (wide.may_be_complex or not narrow.only(complex, np.complexfloating))
