"""Keep NumPy's value semantics for scalars. In CuPy they are arrays of rank 0, and `x[i]` is a view.

Input and output: a rewritten program. Each function here is a pass that adds copies or marks, or widens types.
"""

import collections
import dataclasses
import operator
from collections.abc import Iterable

import numpy as np

from ... import runtime
from ...analysis.aliases import AliasClass
from ...analysis.effects import effects_of
from ...ir import calls, walk
from ...ir.builder import Builder
from ...ir.nodes import Aggregate, Const, Method, Op, Origin, Program, Statement, Value, Var, variables_in
from ...ir.types import Numeric
from ...objects.arrays import boxed
from ...runtime.transfers import to_host
from ...tuning import MAX_LOOKAHEAD
from .placement import Placement
from .residency import Residency


def users_of(program: Program) -> dict[Var, set[Statement | None]]:
    """The statements that read each variable. None stands for the program's results."""
    users: dict[Var, set[Statement | None]] = collections.defaultdict(set)
    for statement in walk.statements(*program.blocks):
        for var in walk.inputs(statement):
            users[var].add(statement)
    for var in variables_in(each for block in program.blocks for each in block.results):
        users[var].add(None)
    return users


def copy_elements(program: Program, placement: Placement) -> None:
    """Copy each element that is still live when its array changes, or that may escape to the caller."""
    aliases, users = placement.aliases, users_of(program)

    def needs_copy(op: Op, following: list[Statement]) -> bool:
        array, readers = op.args[0], users[op.target]
        if not isinstance(array, Var) or not calls.numeric(array) or not placement.may_be_on_device(array):
            return False
        is_consumed = all(isinstance(each, Op) and _only_reads(each) for each in readers)
        alias_class = aliases.class_of(array)
        if not aliases.changes_after(array, op) and not (alias_class.is_external and program.cotangent):
            return alias_class.is_external and not is_consumed
        waiting = set(readers)
        for statement in following if is_consumed else ():
            waiting.discard(statement)
            if not isinstance(statement, Op) or effects_of(statement, aliases).may_write([alias_class]):
                break
        return bool(waiting)

    for block in walk.all_blocks(*program.blocks):
        reads = ((k + 1, op) for k, op in enumerate(block.statements) if isinstance(op, Op) and _reads_element(op))
        chosen = [op for after, op in reads if needs_copy(op, block.statements[after : after + MAX_LOOKAHEAD])]
        walk.replace(block, {op: _with_copy(op, placement) for op in chosen})


def copy_results(program: Program, placement: Placement, origin: Origin) -> None:
    """Copy the device scalars among the results, since the caller may change one that the pullback reads."""
    builder = Builder(origin)
    builder.block = program.forward

    def copy(value: Value) -> Value:
        if isinstance(value, Aggregate):
            return value.map(copy)
        if not isinstance(value, Var) or not placement.of(value) & Residency.DEVICE_SCALAR:
            return value
        placement.places[kept := value.clone()] = placement.of(value)
        if calls.numeric(value):
            return builder.emit(runtime.snapshot, [value], kept)
        return builder.emit(runtime.copy_of, [value, Const(runtime.snapshot)], kept)

    program.forward.results = list(map(copy, program.forward.results))


_FETCH = (bool, int, float, to_host)


def _reads_element(op: Op) -> bool:
    return op.function is operator.getitem and not op.move and calls.is_scalar(op.target)


def _only_reads(op: Op) -> bool:
    return bool(op.rule and not op.rule.view and op.rule is not calls.PLAIN and not op.move) or op.function in _FETCH


def _with_copy(op: Op, placement: Placement) -> list[Statement]:
    element, view = op.target, Var(op.target.type, ())
    op.targets, placement.places[view] = (view,), placement.of(element)
    return [op, Op(Method("copy"), (view,), op.origin, targets=(element,), rule=calls.PLAIN)]


def tested_for_arrays(placement: Placement) -> set[AliasClass]:
    """The alias classes of the values that the program tests with `isinstance` or `np.isscalar`."""
    asking = (op for op in walk.operations(*placement.program.blocks) if op.function in (isinstance, np.isscalar))
    asked = variables_in(op.args[0] for op in asking if placement.may_be_on_device(op.args[0]))
    return set(map(placement.aliases.class_of, asked))


def mark_arrays(program: Program, placement: Placement, tested: set[AliasClass]) -> None:
    """Mark the tested arrays of rank 0 as `boxed`, so that those tests answer as in NumPy."""

    def marks(variables: Iterable[Var], origin: Origin) -> list[Statement]:
        boxes = (var for var in variables if calls.is_array(var) and not var.type.rank)
        chosen = (var for var in boxes if placement.aliases.class_of(var) in tested)
        return [Op(boxed, (var,), origin, rule=calls.EFFECTFUL, keep=True) for var in chosen]

    for block in walk.all_blocks(program.forward) if tested else ():
        first = marks(program.parameters, block.statements[0].origin) if block is program.forward else []
        block.statements = first + [each for op in block.statements for each in (op, *marks(op.targets, op.origin))]


def retype_scalars(program: Program, placement: Placement) -> None:
    """Type device scalars as possible arrays, so that later passes neither use `+=` on one nor assume it immutable."""
    for op in walk.statements(*program.blocks):
        for var in walk.bound_by(op):
            if isinstance(var.type, Numeric) and calls.is_scalar(var) and placement.may_be_on_device(var):
                var.type = dataclasses.replace(var.type, is_array=None)
                if isinstance(op, Op) and op.function is operator.getitem and op.rule is calls.PLAIN:
                    op.rule = calls.MAY_ALIAS
