"""Turn a template's body into a plain function, which the taped form calls and the static form inlines."""

import types
from collections.abc import Iterable, Sequence
from typing import Any

import gast
import numpy as np

from .. import runtime
from ..runtime.structures import is_inexact
from ..syntax import source, trees
from ..syntax.trees import Node
from .rule import derivative_of


def _fill_each(value: Any, result: Any, adjoint: Any) -> Any:
    if isinstance(value, list | tuple):
        return tuple([_fill_each(each, result, adjoint) for each in value])
    return runtime.fill_discarded(value, result, adjoint) if is_inexact(value) else value


# The helpers that rewritten templates call. Their names are not identifiers, so no template can shadow them.
_HELPERS: dict[str, Any] = {
    "<product>": runtime.guarded_product,
    "<drop>": runtime.drop_discarded,
    "<fill>": _fill_each,
    "<conj>": np.conj,
    "<keep>": runtime.keep_axes,
    "<zero>": runtime.zero_tangent,
}
METADATA = ("shape", "ndim", "size", "dtype")  # attributes that read none of an array's entries


def resolve(node: Node, template: types.FunctionType) -> Any:
    """The object that a dotted name in a template refers to, if it is a global. Otherwise None."""
    if isinstance(node, gast.Attribute):
        return getattr(resolve(node.value, template), node.attr, None)
    return template.__globals__.get(node.id) if isinstance(node, gast.Name) else None


def derivative_name(name: str) -> str:
    return f"d[{name}]"


def update(helper: str, name: str, *args: Node) -> Node:
    """`name = None if name is None else helper(name, *args)`, since a template may give None for a slope of zero."""
    is_none = gast.Compare(trees.load(name), [gast.Is()], [trees.constant(None)])
    updated = trees.call(trees.load(helper), trees.load(name), *args)
    return trees.assign(trees.store(name), gast.IfExp(is_none, trees.constant(None), updated))


def names_in(nodes: Iterable[Node]) -> set[str]:
    return {each.id for node in nodes for each in gast.walk(node) if isinstance(each, gast.Name)}


class DerivativesAsVariables(gast.NodeTransformer):  # type: ignore[misc]
    def visit_Subscript(self, node: Node) -> Node:
        if name := derivative_of(node):
            return gast.copy_location(gast.Name(derivative_name(name), node.ctx, None, None), node)
        return self.generic_visit(node)

    def visit_AugAssign(self, node: Node) -> Node:
        self.generic_visit(node)
        if isinstance(node.target, gast.Name):  # out of place, since the array may belong to the caller
            updated = gast.BinOp(trees.load(node.target.id), node.op, node.value)
            return gast.copy_location(trees.assign(node.target, updated), node)
        return node


def returning(body: list[Node], results: Sequence[str], optional: set[str], absent: set[str]) -> list[Node]:
    """Slice the body backwards from the results, and return them.

    Statements that mention an `absent` name are dropped. An `optional` name that may be unset starts at zero.
    """
    body = _slice([*body, gast.Return(trees.tuple_of(map(trees.load, results)))], set(), absent)
    unset = optional & names_in(body)
    for statement in body:
        if isinstance(statement, gast.Assign):
            unset -= names_in(statement.targets) - names_in([statement.value])
    return [*(trees.assign(trees.store(name), trees.constant(0.0)) for name in sorted(unset)), *body]


def _slice(block: list[Node], needed: set[str], absent: set[str]) -> list[Node]:
    """The statements that have an effect or that the `needed` names depend on. Adds their names to `needed`."""
    kept = []
    for statement in reversed(block):
        match statement:
            case gast.If():
                statement.body = _slice(statement.body, needed, absent)
                statement.orelse = _slice(statement.orelse, needed, absent)
                keep = bool(statement.body or statement.orelse)
                statement.body = statement.body or [gast.Pass()]
            case gast.Delete() | gast.Pass() | gast.Expr(value=gast.Constant()):
                keep = False
            case gast.Assign(targets=targets) if not any(isinstance(each, gast.Subscript) for each in targets):
                keep = bool(names_in(targets) & needed)
            case _:
                keep = True
        if keep and not names_in([statement]) & absent:
            needed |= names_in([statement])
            kept.append(statement)
    return kept[::-1]


def as_function(template: types.FunctionType, parameters: list[str], body: list[Node]) -> types.FunctionType:
    """Compile a function with this body, and with the template's globals and closure."""
    tree = trees.placed(trees.function(template.__name__, parameters, body), source.definition(template))
    cells = dict(zip(template.__code__.co_freevars, template.__closure__ or (), strict=True))
    cells |= {name: types.CellType(helper) for name, helper in _HELPERS.items()}
    code = trees.compile_function(tree, template.__code__.co_filename, cells)
    source.remember(code, tree)
    return types.FunctionType(code, template.__globals__, closure=tuple(cells[name] for name in code.co_freevars))
