"""Tests that need no lowering: which statements cannot be compiled, and which loads can be hoisted out of a kernel."""

import operator
from typing import Any

import numpy as np

from .... import runtime
from ....analysis.aliases import AliasAnalysis
from ....ir import calls, walk
from ....ir.nodes import Attribute, Block, Const, Form, If, Loop, Method, Op, Origin, Program, Statement, Var, With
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
    made = walk.definitions(*program.blocks)
    uses = walk.use_counts(*program.blocks)
    uses.subtract(op.args[0] for op in made.values() if calls.is_measure(op) and isinstance(op.args[0], Var))

    def is_settled(op: Op, block: Block) -> bool:
        """Whether its operand is new memory that is contiguous, or that has no other name."""
        source = made.get(op.args[0])
        if not source or not source.rule or source.unpacks or calls.view_kind(source):
            return False
        return source.target.type.rank == 1 or (uses[source.target] == 1 and source in block.statements)

    def matters(op: Op, block: Block) -> bool:
        if op.function in _FLATTEN and any(calls.is_constant(each, order) for each in op.operands for order in "KA"):
            return True
        is_written = op.function in _MAY_COPY and bool(op.targets) and aliases.changes_after(op.target, op)
        return op.function in _READ_LAYOUT or (is_written and not is_settled(op, block))

    blocks = walk.all_blocks(*program.blocks)
    return any(matters(op, block) for block in blocks for op in block.statements if isinstance(op, Op))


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


def keeps_nothing(loop: Loop) -> bool:
    """Whether a counted loop carries only numbers, and changes no container from outside it."""
    outside = walk.free_variables(loop.body)
    changed = (op.args[0] for op in walk.operations(loop.body) if op.move and op.written)
    return bool(loop.item) and all(map(calls.is_scalar, loop.params)) and not any(each in outside for each in changed)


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
