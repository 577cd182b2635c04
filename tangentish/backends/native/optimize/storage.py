"""Buffer placement. Each `Allocate` of the input becomes a runtime call, so that loops allocate only what tapes keep.

A result becomes a NumPy array, and a small private array goes on the stack. Any other comes from the workspace: before
the loops if it can be hoisted, or else from a *room*, a set of buffers that one statement reuses on each iteration.
A loop that makes lists, and keeps nothing from one iteration to the next, frees all that the last one has allocated.
"""

import collections
import math
from collections.abc import Collection

from ....ir.nodes import Origin
from ....tuning import MAX_ENTRIES_ON_STACK
from ..loops import code
from ..loops import opcodes as ops
from ..loops.code import Allocate, Assign, Declaration, For, Statement, Whole
from ..loops.integers import Variable
from .aliasing import Aliasing


def place_arrays(
    body: list[Statement], aliasing: Aliasing, kept: Collection[Variable], results: Collection[Variable]
) -> None:
    """Arrays that flow into the `kept` variables must last to the end of the call, and the `results` beyond it."""

    def placed(site: Allocate, before_loops: list[Statement]) -> Statement | None:
        variable, unquoted = site.variable, Origin(site.origin.location)
        lengths = variable.kept_shape
        operands = Declaration(variable), ops.TUPLE(*lengths)
        if variable in results and not site.scope.parent:
            return Assign((variable,), ops.NEW_RESULT(*operands), unquoted)
        size = math.prod(each.constant or math.inf for each in lengths)
        if aliasing.is_private(variable) and 0 < size <= MAX_ENTRIES_ON_STACK:
            return Assign((variable,), ops.ON_STACK(*operands, size), unquoted)
        in_workspace = Assign((variable,), ops.EMPTY(*operands), unquoted)
        if not any(each.is_loop for each in site.scope.chain) or any(each in kept for each in aliasing.reach(variable)):
            return in_workspace
        if not (holders := aliasing.holders(site)) and not any(each.depth for each in lengths):
            before_loops.append(in_workspace)
            return None
        room = Variable(f"{variable.hint}_room", None)
        before_loops.append(Assign((room,), ops.NEW_ROOM(), unquoted))
        return Assign((variable,), ops.REUSE(Whole(room), *operands, ops.TUPLE(*map(Whole, holders))), unquoted)

    def visit(statements: list[Statement], before_loops: list[Statement] | None) -> None:
        done: list[Statement] = []
        for statement in statements:
            hoisted = done if before_loops is None else before_loops
            frees = isinstance(statement, For) and _can_free_lists(statement, uses)
            for inner in code.bodies_of(statement):
                visit(inner, None if frees else hoisted)
            done += _reservations(statement)
            if frees and isinstance(statement, For):
                mark, unquoted = Variable("mark", None), Origin(statement.origin.location)
                done.append(Assign((mark,), ops.NEW_MARK(), unquoted))
                statement.body.insert(0, Assign((), ops.REWIND(Whole(mark)), unquoted))
            done += filter(None, [placed(statement, hoisted) if isinstance(statement, Allocate) else statement])
        statements[:] = done

    uses = code.access_counts(body)
    visit(body, None)


def _can_free_lists(loop: For, uses: collections.Counter[Variable]) -> bool:
    """Whether the loop makes lists, and no memory that an iteration allocates is reachable after it."""
    values = [each.value for each in code.statements_in(loop.body) if isinstance(each, Assign)]
    if not any(code.applies(each, ops.NEW_LIST) for each in values):
        return False
    inside, defined = code.access_counts([loop]), code.defined_in(loop)
    changed_lists = (each for each in code.written_by(loop) if each.dtype is None)
    stay_inside = all(each.is_scalar or inside[each] == uses[each] for each in defined)
    return stay_inside and defined.issuperset(changed_lists)


def _reservations(loop: Statement) -> list[Statement]:
    """Statements that reserve capacity in each list that the loop pushes to a known number of times."""
    if not isinstance(loop, For) or not loop.bounds[2].same(1) or any(map(code.breaks, loop.body)):
        return []
    made_inside = {variable for each in code.statements_in(loop.body) for variable in getattr(each, "targets", ())}
    values = (each.value for each in loop.body if isinstance(each, Assign))
    return [
        Assign((), ops.RESERVE(each, loop.bounds[1] - loop.bounds[0]), loop.origin)
        for each in (value.operands[0] for value in values if code.applies(value, ops.PUSH))
        if isinstance(each, Whole) and each.variable not in made_inside
    ]
