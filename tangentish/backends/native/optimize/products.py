"""Passes over a body's matrix products."""

import collections
from collections.abc import Iterator

from ..loops import code
from ..loops import opcodes as ops
from ..loops.code import Allocate, Assign, Branch, Element, For, Statement, Store, Use, Whole
from ..loops.integers import Linear, Variable, all_same
from .aliasing import Aliasing


def accumulate_products(body: list[Statement], aliasing: Aliasing) -> None:
    """Have BLAS add a product to a matrix, where that is all that the product is for. This runs before fusion."""
    uses = code.access_counts(body)
    for statements in code.all_bodies(body):
        for call, nest, store in list(_sums_of_products(statements)):
            assert code.applies(call.value, ops.MATMUL) and isinstance(store.value, Element)
            (*operands, _), product, total = call.value.operands, store.value.variable, store.target.variable
            factors = [each.variable for each in code.parts_of(*operands) if isinstance(each, Whole)]
            between = statements[statements.index(call) + 1 : statements.index(nest)]
            changed = [total, *(variable for each in between for variable in code.written_by(each))]
            if uses[product] == 2 and not any(aliasing.may_share(one, other) for one in factors for other in changed):
                opcode = ops.ADD_MATMUL if store.update is ops.ADD else ops.SUB_MATMUL
                statements[statements.index(nest)] = Assign((), opcode(*operands, Whole(total, Use.ADD)), call.origin)
                statements[:] = [each for each in statements if each is not call and not _allocates(each, product)]


def _allocates(statement: Statement, variable: Variable) -> bool:
    return isinstance(statement, Allocate) and statement.variable is variable


def _sums_of_products(statements: list[Statement]) -> Iterator[tuple[Assign, For, Store]]:
    """Each product, with a later nest that adds all of it to all of a matrix."""
    calls: dict[Variable, Assign] = {}
    for statement in statements:
        match statement:
            case Assign((), code.Apply(ops.MATMUL, (*_, Whole(product)))):
                calls[product] = statement
            case For(body=[For(body=[Store(Element(total, at), Element(product, source)) as store]) as inner]):
                if product in calls and store.update and total.dtype is product.dtype and statement.is_nest:
                    counters = [Linear.of(each.counter) for each in (statement, inner)]
                    lengths = [each.bounds[1] for each in (statement, inner)]
                    is_whole = all(all_same(each.shape or (), lengths) for each in (total, product))
                    if is_whole and all(isinstance(each, Linear) for each in (*at, *source)):
                        if all_same(at, counters) and all_same(source, counters):  # type: ignore[arg-type]
                            yield calls[product], statement, store


def skip_last_products(body: list[Statement], aliasing: Aliasing) -> None:
    """On a loop's last iteration, skip a matrix product that only the next would read, as in backpropagation."""
    uses = collections.Counter[object](each.variable for each in code.accesses(body))
    for loop in [each for each in body if isinstance(each, For) and abs(each.bounds[2].constant or 0) == 1]:
        inside = collections.Counter[object](each.variable for each in code.accesses([loop]))
        for place, statement in enumerate(loop.body):
            call = statement.value if isinstance(statement, Assign) else None
            if not code.applies(call, ops.MATMUL):
                continue
            product, *carried = aliasing.reach(call.operands[-1].variable)  # type: ignore[union-attr]
            # The product is only written and carried, and its carrier is not read after the loop.
            if uses[product] == 2 and len(carried) == 1 and uses[carried[0]] == inside[carried[0]] + 1:
                if all(flow.around for flow in aliasing.onward[product]):
                    is_needed = ops.NE(Linear.of(loop.counter), loop.bounds[1] - loop.bounds[2])
                    loop.body[place] = Branch(is_needed, statement.origin, [statement])
