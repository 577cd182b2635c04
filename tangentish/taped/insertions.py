"""Turn the body of `with insert_grad_of(x) as dx:` into a function of `dx`, which the reverse sweep calls."""

import types
from collections.abc import Callable
from typing import Any

import gast

from ..errors import Unsupported
from ..runtime.markers import insert_grad_of
from ..syntax import source, trees
from ..syntax.trees import Node


def is_insertion(statement: Node, namespace: dict[str, Any]) -> bool:
    """Whether a `with` uses `insert_grad_of`. A name that is not global, as after a local import, goes by spelling."""
    match statement.items:
        case [gast.withitem(context_expr=gast.Call(func=callee, args=[_], keywords=[]))]:
            spelling = getattr(callee, "attr", None) or getattr(callee, "id", None)
            return namespace.get(spelling or "") is insert_grad_of or spelling == insert_grad_of.__name__
    return False


def as_function(statement: Node, name: str, gradient: str, function: Node) -> Node:
    """The statement's body as a definition inside the function, whose variables it shares."""
    if any(isinstance(node, gast.Return | gast.Yield | gast.YieldFrom) for node in trees.walk_scope(statement.body)):
        raise Unsupported("the body of insert_grad_of returns or yields", "It runs after the function has returned.")
    target, body = statement.items[0].optional_vars, list(statement.body)
    if isinstance(target, gast.Name):
        gradient = target.id
    elif target:
        raise Unsupported("the gradient of insert_grad_of is unpacked", "Give it one name, and subscript that.")
    scope = list(trees.walk_scope(function.body))
    inside = set(trees.walk_scope([statement]))
    outer = {*trees.parameter_names(function.args), *_assigned([each for each in scope if each not in inside])}
    outer.update(name for node in scope if isinstance(node, gast.Nonlocal) for name in node.names)
    in_module = {name for node in scope if isinstance(node, gast.Global) for name in node.names}
    assigned = _assigned(list(inside)) - {gradient}
    visible = outer - {gradient} if trees.enters_debugger(body) else assigned & outer
    for kind, names in ((gast.Global, assigned & in_module), (gast.Nonlocal, visible - in_module)):
        body[:0] = [kind(sorted(names))] if names else []
    ending = trees.placed(gast.Return(trees.load(gradient)), body[-1])
    return trees.placed(trees.function(name, [gradient], [*body, ending]), statement)


def _assigned(nodes: list[Node]) -> set[str]:
    hidden = {each for node in nodes if isinstance(node, gast.comprehension) for each in gast.walk(node.target)}
    names = (node for node in nodes if isinstance(node, gast.Name) and node not in hidden)
    return {node.id for node in names if isinstance(node.ctx, gast.Store)}


def frozen(body: types.FunctionType, tree: Node, shared: tuple[str, ...], keep: Callable[[Any], Any]) -> Any:
    """Bind the body to the current values of the function's variables. The `shared` variables stay live."""
    cells = []
    for name, cell in zip(body.__code__.co_freevars, body.__closure__ or (), strict=True):
        is_live = name in shared or cell == types.CellType()
        cells.append(cell if is_live else types.CellType(keep(cell.cell_contents)))
    source.remember(body.__code__, tree)
    return types.FunctionType(body.__code__, body.__globals__, closure=tuple(cells))
