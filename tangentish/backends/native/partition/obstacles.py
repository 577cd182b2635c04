"""Tests that need no lowering: which statements cannot be compiled, and which loads can be hoisted out of a kernel."""

import operator
from typing import Any

import numpy as np

from .... import runtime
from ....analysis.aliases import AliasAnalysis
from ....ir import calls, walk
from ....ir.nodes import Attribute, Const, Form, If, Method, Op, Origin, Program, Statement, Var, With
from ....ir.types import ANY_KEY, ContainerType, TupleOf
from ..library.table import lowering_for
from ..lower import callbacks
from ..lower.statements import always_raises

_FLATTEN = (np.reshape, np.ravel, Method("reshape"), Method("ravel"), Method("flatten"))
_MAY_COPY = (*_FLATTEN[:-1], np.ascontiguousarray, np.asfortranarray)
_READ_LAYOUT = (
    *(runtime.shadow_of_view, runtime.shares_memory, np.shares_memory, np.may_share_memory),
    *map(Attribute, ("strides", "flags", "base", "ctypes", "data")),
)
_SYNTAX = (Form.NAME, Form.UNPACK, np.errstate, operator.is_, operator.is_not, operator.add)


def views_matter(program: Program, aliases: AliasAnalysis) -> bool:
    """Whether the program can tell how NumPy lays out its arrays, as by writing through a reshaped one."""
    return any(
        op.function in _READ_LAYOUT
        or (op.function in _MAY_COPY and op.targets and aliases.changes_after(op.target, op))
        or (op.function in _FLATTEN and any(calls.is_constant(each, order) for each in op.operands for order in "KA"))
        for op in walk.operations(*program.blocks)
    )


def is_fixed_load(op: Op) -> bool:
    """Whether the operation loads an item that is certainly present in an object, a dict or a tuple."""
    if not op.args or not isinstance(container := op.args[0], Var) or container.measures is not None or op.written:
        return False
    of = container.type
    has_constant_key = all(isinstance(each, Const) for each in op.operands[1:])
    if not isinstance(of, ContainerType | TupleOf) or of.optional or not has_constant_key:
        return False
    if not op.move:  # as when an argument is taken apart
        return op.rule is calls.PLAIN and (op.function is operator.getitem or isinstance(op.function, Attribute))
    if not op.move.loads or isinstance(of, TupleOf):
        return op.move.loads and (op.unpacks or op.move.key is not ANY_KEY)
    cell = of.cell.find()
    has_key = op.move.key is not ANY_KEY and op.move.key in cell.entries
    return has_key and of.cls not in (list, tuple) and not cell.is_mixed


def silences(region: With, made: dict[Any, Op]) -> bool:
    state = made.get(region.manager)
    return bool(state and state.function is np.errstate and all(calls.is_constant(v, "ignore") for v in state.operands))


def first_obstacle(statement: Statement, made: dict[Any, Op], views_matter: bool) -> tuple[Origin, str] | None:
    if isinstance(statement, Op):
        makes_array = any(var.type.rank != 0 and calls.numeric(var) for var in statement.targets)
        is_new = makes_array and not statement.move and calls.view_kind(statement) != "always"
        if views_matter and (is_new or statement.function in _READ_LAYOUT):
            return statement.origin, "a new array, in a function that depends on the layout of arrays"
        return (statement.origin, reason) if (reason := _reason(statement)) else None
    if isinstance(statement, With) and not silences(statement, made):
        return statement.origin, "a with statement"
    blocks = (each for each in walk.blocks_of(statement) if not (isinstance(statement, If) and always_raises(each)))
    inner = (first_obstacle(each, made, views_matter) for block in blocks for each in block.statements)
    return next(filter(None, inner), None)


def _reason(op: Op) -> str:
    name = callbacks.name_of(op)
    if op.function is Form.RAISE or op.function is runtime.unsupported:
        return "a raise statement"
    if op.function in _SYNTAX or is_fixed_load(op):
        return ""
    if op.move:
        is_list = getattr(op.args[0].type, "cls", None) is list
        return "" if lowering_for(op.function) and (is_list or not op.written) else f"{name} on a container"
    if not op.rule or (op.rule.effects and not lowering_for(op.function) and not callbacks.can_call(op)):
        return f"{name}, which may have effects"
    return f"{name}, which has a rule of its own" if op.rule.is_checked else ""
