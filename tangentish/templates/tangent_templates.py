"""Turn a `tangent` template into a function of the active operands' tangents."""

from dataclasses import dataclass
from typing import Any

import gast

from ..syntax import source, trees
from ..syntax.trees import Node
from .functions import DerivativesAsVariables, as_function, derivative_name, names_in, returning, update
from .rule import Rule


@dataclass(frozen=True)
class Term:
    """One term of a result's tangent: `function(*tangents of the operands, *inputs)` returns it in a 1-tuple.

    If `function` is None, the term is the operation itself, with those tangents in place of the operands.
    """

    operands: tuple[str, ...]
    function: Any = None
    inputs: tuple[str, ...] = ()


def from_template(rule: Rule, operands: tuple[str, ...], guarded: bool = False) -> Term:
    tree, own = source.definition(rule.tangent), rule.tangent_names
    idle = {derivative_name(own[name]): own[name] for name in rule.signature.parameters if name not in operands}
    body = DerivativesAsVariables().visit(trees.clone(tree)).body
    if rule.trusted_tangent:
        body = [_WithoutZeroTerms(set(idle)).visit(statement) for statement in body]
    zeros = [trees.assign(trees.store(zero), trees.call(trees.load("<zero>"), trees.load(idle[zero]))) for zero in idle]
    result, tangents = derivative_name(own[rule.result]), [derivative_name(own[name]) for name in operands]
    guards = [update("<drop>", result, trees.load(name)) for name in tangents if guarded]
    body = returning([*zeros, *body, *guards], [result], {result}, set())
    mentioned = names_in(body)
    inputs = tuple(name for name in own if own[name] in mentioned)
    return Term(operands, as_function(rule.tangent, [*tangents, *map(own.__getitem__, inputs)], body), inputs)


class _WithoutZeroTerms(gast.NodeTransformer):  # type: ignore[misc]
    """Drop the zero terms of sums. That can shrink a sum's shape, so it is done only to trusted templates."""

    def __init__(self, zeros: set[str]) -> None:
        self.zeros = zeros

    def visit_BinOp(self, node: Node) -> Node:
        self.generic_visit(node)
        if isinstance(node.op, gast.Add | gast.Sub) and self.is_zero(node.right):
            return node.left
        if isinstance(node.op, gast.Add | gast.Sub) and self.is_zero(node.left):
            negated = gast.copy_location(gast.UnaryOp(gast.USub(), node.right), node)
            return node.right if isinstance(node.op, gast.Add) else negated
        return node

    def is_zero(self, node: Node) -> bool:
        match node:
            case gast.BinOp(op=gast.Mult() | gast.MatMult()):
                return self.is_zero(node.left) or self.is_zero(node.right)
            case (
                gast.BinOp(op=gast.Div(), left=inner)
                | gast.UnaryOp(op=gast.USub(), operand=inner)
                | gast.Attribute(attr="T" | "mT", value=inner)
                | gast.Subscript(value=inner)
            ):
                return self.is_zero(inner)
        return isinstance(node, gast.Name) and node.id in self.zeros
