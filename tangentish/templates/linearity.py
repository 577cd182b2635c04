"""A conservative, syntactic test of whether a template is linear in the derivatives that it is given."""

import functools
import types

import gast
import numpy as np

from ..syntax import source
from ..syntax.trees import Node
from .functions import METADATA, names_in, resolve
from .registry import rule_for
from .rule import derivative_of


@functools.cache
def is_plainly_linear(template: types.FunctionType) -> bool:
    """Whether only linear operations touch a derivative. A branch on one, or an undeclared call, gives False."""
    nodes, carriers = list(gast.walk(source.definition(template))), set[str]()

    def carries(node: Node) -> bool:
        if derivative_of(node) or (isinstance(node, gast.Name) and node.id in carriers):
            return True
        return getattr(node, "attr", None) not in METADATA and any(map(carries, gast.iter_child_nodes(node)))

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
                    getattr(np.ndarray, node.func.attr, None) if is_method else resolve(node.func, template)
                )
                return bool(rule and (rule.linear or rule.multilinear or rule.view == "always"))
            case gast.BinOp() | gast.AugAssign() | gast.Compare() | gast.BoolOp():
                return not carries(node)
        return True

    return all(map(is_linear, nodes))


def _binding(node: Node) -> tuple[set[str], Node] | None:
    """The local names that a node assigns or writes into, and the expression that it assigns."""
    targets = getattr(node, "targets", None) or [getattr(node, "target", None)]
    value = getattr(node, "iter", None) or getattr(node, "value", None)
    owners = [each.value if isinstance(each, gast.Subscript) else each for each in targets if each]
    return (names_in(owners), value) if owners and value else None
