"""Give a whole program a batch axis.

Input: a program, and its parameters that will come with one value for each example. Output: the same program, with
all its results stacked. For a derivative the examples are seeds, so the function's own work is done once.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np

from .. import runtime
from ..analysis.aliases import AliasAnalysis
from ..errors import NotStatic
from ..frontend.context import Facts
from ..frontend.entry import Entry
from ..frontend.lowering import Lowering
from ..ir import calls, walk
from ..ir.cloning import Cloner
from ..ir.nodes import Aggregate, Attribute, Block, Checkpoint, Const, Insertion, Method, Op, Program, Var
from ..ir.types import INTERNAL, Numeric
from .analysis import batched_variables
from .batch import Batch, Unbatchable
from .loops import loop_over_examples
from .preaccumulation import preaccumulate
from .vectorise import Vectoriser


def batch_seeds(entry: Entry, program: Program, seeds: Sequence[Var]) -> None:
    """Batch the tangents, or else the cotangent. Raises NotStatic if the derivative has to run for each seed."""
    block = program.reverse if program.cotangent else program.forward
    batch = _start(entry)
    given = _admit(batch, block, seeds)
    if not program.cotangent:
        block.results += program.reverse.results
    if not entry.goal.has_sparse_seeds:  # a coefficient may be infinite where the seeds' zeros must cancel it
        preaccumulate(batch.cx, block, *_analyse(program, given))
    _vectorise(batch, program, block, given)
    derived = block.results if program.cotangent else [block.results.pop()]
    program.reverse.results = _finish(batch, block, derived)


def gather_entries(entry: Entry, program: Program) -> Var:
    """Keep only some entries of the batched tangent, and return the parameter that gives their flat places.

    Their sum takes the place of the function's value, and is NaN if any of them is.
    """
    cx, (tangents,) = _start(entry).cx, program.reverse.results
    places = Var.of(Numeric(frozenset({np.int32}), 1, True), "places")
    program.parameters.append(places)
    with cx.inside(program.forward):
        entries = cx.run(np.take, cx.run(np.ravel, tangents), places, mode=Const("clip"))  # which needs no check
        program.forward.results, program.reverse.results = [cx.run(np.sum, entries)], [entries]
    return places


def batch_examples(entry: Entry, program: Program, examples: Sequence[Var], is_repeatable: bool) -> None:
    """Batch a function that is not differentiated. With effects, or where examples take different paths, it loops."""
    if any(isinstance(op.function, Insertion) for op in walk.operations(program.forward)):
        raise NotStatic("it uses insert_grad_of")
    regions = (each for each in walk.statements(program.forward) if isinstance(each, Checkpoint))
    walk.replace(program.forward, {each: each.body.statements for each in regions})
    batch = _start(entry)
    given = _admit(batch, program.forward, examples)
    original = Cloner().block(program.forward)
    try:
        if not is_repeatable:
            raise batch.refuse("it has effects")
        _vectorise(batch, program, program.forward, given)
    except Unbatchable:
        with batch.cx.inside(Block()) as program.forward:
            program.forward.results = loop_over_examples(batch, original, given, is_regular=False)
    program.reverse.results, program.forward.results = _finish(batch, program.forward, program.forward.results), []
    program.is_forward_mode = True


def _start(entry: Entry) -> Batch:
    facts = Facts(assigned_globals=entry.facts.assigned_globals)
    return Batch(Lowering(entry.origin, facts, entry.captures, entry.order, differentiates=False))


def _admit(batch: Batch, block: Block, parameters: Sequence[Var]) -> dict[Var, Var]:
    """Give the numbers among the parameters the axis, after taking any containers apart.

    The block goes on reading a stand-in for each. The new statements are left in the context, for `_finish`.
    """
    cx, leaves = batch.cx, [var for var in parameters if calls.numeric(var)]
    containers = {var for var in parameters if var not in leaves}
    for op in list(block.statements):
        if isinstance(op, Op) and op.args and op.args[0] in containers and _takes_apart(op):
            block.statements.remove(op)
            cx.append(op)
            leaves += filter(calls.numeric, op.targets)
            containers.update(var for var in op.targets if var not in leaves)
    if not leaves or containers.intersection(walk.free_variables(block)):
        raise batch.refuse("a container that differs between examples is used as a whole")
    for var in containers:
        var.type = INTERNAL
    stand_ins = {var: var.clone() for var in leaves}
    walk.substitute(block, stand_ins)
    for var in leaves:
        lifted = batch.lifted(var)
        var.type, var.shape = lifted.type, lifted.shape
        batch.marked(var)
    cx.emit(len, leaves[:1], batch.size)
    return {stand_in: var for var, stand_in in stand_ins.items()}


def _takes_apart(op: Op) -> bool:
    is_copy = op.function in (runtime.copy_of, runtime.tangent_like, runtime.finish_gradient)
    return (
        op.rule in (calls.PLAIN, calls.MAY_ALIAS) and not is_copy and all(isinstance(k, Const) for k in op.operands[1:])
    )


def _analyse(program: Program, given: dict[Var, Var]) -> tuple[AliasAnalysis, set[Var]]:
    whole = Program([*program.parameters, *given], program.forward, program.reverse)
    return (aliases := AliasAnalysis(whole)), batched_variables(whole, aliases, given)


def _vectorise(batch: Batch, program: Program, block: Block, given: dict[Var, Var]) -> None:
    aliases, batched = _analyse(program, given)
    inside = {var for statement in walk.statements(block) for var in walk.bound_by(statement)}
    if not batched <= inside | set(given):
        raise batch.refuse("values that differ between examples are written into memory that is shared")
    Vectoriser(batch, aliases, batched, given).block(block)


def _finish(batch: Batch, block: Block, results: list[Any]) -> list[Any]:
    """Put the entry's statements in front of the block, and return the results, each stacked in new memory."""
    cx, taken = batch.cx, set()
    block.statements[:0] = cx.block.statements
    cx.definitions = walk.definitions(block)

    def stacked(value: Any) -> Any:
        if isinstance(value, Aggregate):
            return value.map(stacked)
        if not batch.has(value):
            return batch.repeated(value)
        *_, root = cx.bases(value)
        made = cx.definitions.get(root)
        is_own = made and not made.move and not made.unpacks and not isinstance(made.function, Attribute)
        if is_own and root not in taken:
            taken.add(root)
            return value
        return cx.emit(Method("copy"), [value], value.clone())

    with cx.inside(block):
        return list(map(stacked, results))
