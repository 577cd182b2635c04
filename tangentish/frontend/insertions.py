"""`with insert_grad_of(x) as dx:`, whose body is lowered now and placed by the reverse sweep."""

from typing import Any

import gast

from ..ir import calls, dtypes, walk
from ..ir.nodes import UNASSIGNED, Block, Insertion, Value, Var, tuple_of
from ..ir.types import Numeric
from ..syntax.trees import Node, enters_debugger
from . import containers
from .context import Context, Diverged
from .leaves import map_leaves


def lower_insertion(cx: Context, subject: Any, target: Node | None, body: list[Node]) -> None:
    if target and not isinstance(target, gast.Name):
        raise cx.refuse("the gradient of insert_grad_of is unpacked")
    if enters_debugger(body):
        raise cx.refuse("a debugger needs the function's own lines and variables")
    adjoints: dict[Var, Any] = {}
    block, results = cx.block, list[Value]()

    def adjoint_of(leaf: Any) -> Any:
        if not isinstance(leaf.type, Numeric) or not leaf.type.inexact or cx.block is not block:
            raise cx.refuse("insert_grad_of is given something other than floats in a fixed structure")
        adjoint = Var.of(
            Numeric(dtypes.in_numpy(leaf.type.inexact), leaf.type.rank, leaf.type.is_array), "", leaf.shape
        )
        adjoints[adjoint] = leaf
        return adjoint

    def collect(_: Any, leaf: Any) -> Any:
        results.append(containers.concrete(cx, leaf))
        return leaf

    gradient, origin, before = map_leaves(cx, adjoint_of, subject), cx.origin, dict(cx.variables)
    if isinstance(gradient, Var) and gradient not in adjoints:
        raise cx.refuse("the gradient of insert_grad_of is a container that changes")
    differentiates, cx.differentiates = cx.differentiates, False
    try:
        with cx.inside(Block()) as inserted, cx.tentatively() as assigned:
            if target:
                cx.assign(target, gradient)
            cx.execute(body)
            changed = cx.evaluate(target) if target else gradient
            map_leaves(cx, collect, subject, changed)
    except Diverged:
        raise cx.refuse("the body of insert_grad_of always raises") from None
    finally:
        cx.differentiates, cx.origin = differentiates, origin
    own = cx.slot(target.id) if target else None
    if any(slot != own and before.get(slot, UNASSIGNED) is not UNASSIGNED for slot in assigned):
        raise cx.refuse("the body of insert_grad_of assigns to a variable of its function")
    inserted.results = results
    read = [var for var in walk.free_variables(inserted) if var not in adjoints]
    insertion = Insertion(tuple(adjoints), inserted)
    cx.emit(insertion, [tuple_of(adjoints.values()), *read], None, rule=calls.EFFECTFUL, keep=True)
