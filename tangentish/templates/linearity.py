"""Whether a template can be seen, from its text, to be linear in the derivatives that it is given."""

import functools
import types
from typing import Any

import gast
import numpy as np

from ..syntax import source
from ..syntax.trees import Node
from .functions import names_in
from .registry import rule_for
from .rule import derivative_of

_METADATA = ("shape", "ndim", "size", "dtype")


@functools.cache
def is_plainly_linear(template: types.FunctionType) -> bool:
    """False where it tests a derivative, or gives one to a function that is not declared linear."""
    nodes, carriers = list(gast.walk(source.definition(template))), set[str]()

    def carries(node: Node) -> bool:
        if derivative_of(node) or (isinstance(node, gast.Name) and node.id in carriers):
            return True
        return getattr(node, "attr", None) not in _METADATA and any(map(carries, gast.iter_child_nodes(node)))

    bindings = [each for each in map(_binding, nodes) if each]
    while new := {name for names, value in bindings if carries(value) for name in names} - carriers - {"d"}:
        carriers |= new

    def is_linear(node: Node) -> bool:
        match node:
            case gast.BinOp(op=gast.Add() | gast.Sub()) | gast.AugAssign(op=gast.Add() | gast.Sub()):
                return True
            case gast.BinOp(op=gast.Mult() | gast.MatMult()):
                return not (carries(node.left) and carries(node.right))
            case gast.BinOp(op=gast.Div(), right=other) | gast.AugAssign(op=gast.Mult() | gast.Div(), value=other):
                return not carries(other)
            case gast.If() | gast.IfExp() | gast.While():
                return not carries(node.test)
            case gast.Call() if carries(node):
                is_method = isinstance(node.func, gast.Attribute) and carries(node.func.value)
                rule = rule_for(
                    getattr(np.ndarray, node.func.attr, None) if is_method else _resolve(node.func, template)
                )
                return bool(rule and (rule.linear or rule.multilinear or rule.view == "always"))
            case gast.BinOp() | gast.AugAssign() | gast.Compare() | gast.BoolOp():
                return not carries(node)
        return True

    return all(map(is_linear, nodes))


def _binding(node: Node) -> tuple[set[str], Node] | None:
    """The local names that a node assigns to or into, and what from."""
    targets = getattr(node, "targets", None) or [getattr(node, "target", None)]
    value = getattr(node, "iter", None) or getattr(node, "value", None)
    owners = [each.value if isinstance(each, gast.Subscript) else each for each in targets if each]
    return (names_in(owners), value) if owners and value else None


def _resolve(node: Node, template: types.FunctionType) -> Any:
    if isinstance(node, gast.Attribute):
        return getattr(_resolve(node.value, template), node.attr, None)
    return template.__globals__.get(node.id) if isinstance(node, gast.Name) else None
