"""Passes that remove temporaries from a body in place: dead code elimination, array contraction and inlining."""

import collections

from ....tuning import MAX_OPCODES_IN_LINE
from ..loops import code
from ..loops.code import Allocate, Apply, Assign, Branch, Element, Expression, For, Statement, Store, Use, While
from ..loops.integers import Variable
from .aliasing import Aliasing


def _written(statement: Statement) -> tuple[Variable, ...]:
    if isinstance(statement, Store):
        return (statement.target.variable,)
    if isinstance(statement, Allocate):
        return (statement.variable,)
    return statement.targets if isinstance(statement, Assign) else ()


def remove_unused(body: list[Statement], aliasing: Aliasing) -> None:
    """Mark and sweep, from the effects, the `while` loops, the breaks and the stores that an alias could see."""
    writers: collections.defaultdict[Variable, list[Statement]] = collections.defaultdict(list)
    parents: dict[Statement, Statement] = {}
    pending: list[Statement] = []
    for statement in code.statements_in(body):
        parents.update((each, statement) for inner in code.bodies_of(statement) for each in inner)
        for variable in _written(statement):
            writers[variable].append(statement)
        is_seen = isinstance(statement, Store) and not aliasing.is_private(statement.target.variable)
        if is_seen or code.has_effects(statement) or isinstance(statement, While) or code.breaks(statement):
            pending.append(statement)
    live: set[Statement] = set()
    while pending:
        if (statement := pending.pop()) not in live:
            live.add(statement)
            pending += [parents[statement]] if statement in parents else []
            pending += [each for access in code.own_accesses(statement) for each in writers.pop(access.variable, ())]
    for each_body in code.all_bodies(body):
        each_body[:] = [statement for statement in each_body if statement in live]


def contract(body: list[Statement], aliasing: Aliasing) -> None:
    """Array contraction: drop each axis along which one nest both fills and uses a private array, entry by entry."""
    uses: collections.defaultdict[Variable, list[tuple[tuple[Statement, ...], object]]] = collections.defaultdict(list)
    depths: dict[Variable, int] = {}

    def visit(statements: list[Statement], around: tuple[Statement, ...]) -> None:
        for statement in statements:
            if isinstance(statement, Allocate) and aliasing.is_private(statement.variable):
                depths[statement.variable] = len(around)
            for access in code.own_accesses(statement):
                uses[access.variable].append((around, access.indices))
            for inner in code.bodies_of(statement):
                visit(inner, (*around, statement))

    visit(body, ())
    written = {each.target.variable for each in code.statements_in(body) if isinstance(each, Store)}
    for variable, depth in depths.items():
        paths, indices = [path[depth:] for path, _ in uses[variable]], [each for _, each in uses[variable]]
        if None in indices or variable.shape is None or variable not in written:  # an empty array is never written
            continue
        variable.dropped = {axis for axis, length in enumerate(variable.shape) if length.same(1)}
        for loop, *others in zip(*paths, strict=False):
            if not (isinstance(loop, For) and loop.is_nest) or any(each is not loop for each in others):
                break
            axes = [axis for axis, along in enumerate(zip(*indices, strict=True)) if code.all_count(along, loop)]
            if not axes:
                break
            variable.dropped.add(axes[0])
        if len(variable.dropped) == len(variable.shape):
            variable.shape = None
    for each_body in code.all_bodies(body):
        each_body[:] = [each for each in each_body if not (isinstance(each, Allocate) and each.variable.is_scalar)]


def inline(body: list[Statement], aliasing: Aliasing) -> dict[Variable, Expression]:
    """Remove the stores of single-use scalars, and return the expression to print in the place of each."""
    counts = collections.Counter((access.variable, access.use is Use.READ) for access in code.accesses(body))
    inlined: dict[Variable, Expression] = {}
    for each_body in code.all_bodies(body):
        waiting: dict[Variable, tuple[Store, set[Variable], int]] = {}  # with what it reads, and its size
        gone = set()
        for statement in each_body:
            parts = list(code.expressions_of(statement)) if isinstance(statement, Store | Assign | Branch) else []
            reads = {each.variable for each in code.own_accesses(statement) if each.use is Use.READ}
            size = sum(isinstance(each, Apply) for each in parts)
            for variable in [each.variable for each in parts if isinstance(each, Element)]:
                store, inner, inner_size = waiting.pop(variable, (None, set(), 0))
                fits = size + inner_size <= MAX_OPCODES_IN_LINE
                if store and fits and (store.origin == statement.origin or inner_size < 2):
                    inlined[variable], size = store.value, size + inner_size
                    reads |= inner
                    gone.add(store)
            changed = set(code.written_by(statement))
            changed.update(each for inner in code.statements_in([statement]) for each in getattr(inner, "targets", ()))
            for variable, (_, inner, _) in list(waiting.items()):
                if any(aliasing.may_share(one, other) for one in changed for other in inner):
                    del waiting[variable]
            if isinstance(statement, Store) and not statement.update and not code.has_effects(statement):
                variable = statement.target.variable
                is_single = counts[variable, True] == counts[variable, False] == 1
                if variable.is_scalar and is_single and (not variable.is_named or not size):
                    waiting[variable] = statement, reads, size
        each_body[:] = [statement for statement in each_body if statement not in gone]
    return inlined
