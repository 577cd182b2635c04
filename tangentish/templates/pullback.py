"""Turn a template into a plain function. The taped form calls it and the static form inlines it."""

import functools
import types
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import gast
import numpy as np

from .. import runtime
from ..syntax import operators, source, trees
from ..syntax.trees import Node
from .registry import rule_for
from .rule import Rule, derivative_of

_METADATA = ("shape", "ndim", "size", "dtype")

# What the engine adds to a template calls these, under names that no template can have.
_HELPERS: dict[str, Any] = {
    "<product>": runtime.guarded_product,
    "<drop>": runtime.drop_discarded,
    "<conj>": np.conj,
    "<keep>": runtime.keep_axes,
}


@dataclass(frozen=True)
class Pullback:
    """`function(d[result], *inputs, *accumulators)` returns a contribution for each of `outputs`."""

    function: types.FunctionType
    inputs: tuple[str, ...]
    accumulators: tuple[str, ...]
    outputs: tuple[str, ...]
    reads: frozenset[str]  # the inputs whose entries matter, and not only their shape


@functools.cache
def pullback(rule: Rule, active: frozenset[str], guarded: bool = False, is_complex: bool = False) -> Pullback:
    """The part of the template that the `active` operands need.

    If `guarded`, a zero in the result's adjoint cancels an infinite or NaN slope.
    """
    assert rule.template
    template = rule.template
    accumulators = tuple(name for name in rule.operands if name in active and name in rule.accumulators)
    outputs = tuple(name for name in rule.operands if name in active and name not in rule.accumulators)
    absent = {_adjoint_name(name) for name in rule.accumulators - active}

    body = _Rewriter(template.__globals__, guarded and rule.multilinear).visit(trees.clone(rule.tree)).body
    seed, contributions = _adjoint_name(rule.result), [_adjoint_name(name) for name in outputs]
    if rule.reduction and "axis" in rule.signature.parameters:
        keepdims = trees.load("keepdims") if "keepdims" in rule.signature.parameters else trees.constant(False)
        body[:0] = [_update("<keep>", name, trees.load("axis"), keepdims) for name in (rule.result, seed)]
    if guarded and (rule.elementwise or rule.reduction) and not rule.linear:
        body += [_update("<drop>", name, trees.load(seed)) for name in contributions]
    if is_complex and rule.elementwise and rule.holomorphic and not rule.linear:
        body = [_update("<conj>", seed), *body, *(_update("<conj>", name) for name in contributions)]
    body.append(gast.Return(trees.tuple_of(map(trees.load, contributions))))
    body = _slice(body, set(), absent)
    body[:0] = _initialisers(body, rule)

    mentioned = _names(body)
    inputs = tuple(name for name in trees.parameter_names(rule.tree.args) if name in mentioned)
    parameters = [seed, *inputs, *map(_adjoint_name, accumulators)]
    tree = trees.placed(trees.function(template.__name__, parameters, body), rule.tree)

    cells = dict(zip(template.__code__.co_freevars, template.__closure__ or (), strict=True))
    cells |= {name: types.CellType(helper) for name, helper in _HELPERS.items()}
    code = trees.compile_function(tree, template.__code__.co_filename, cells)
    source.remember(code, tree)
    function = types.FunctionType(code, template.__globals__, closure=tuple(cells[name] for name in code.co_freevars))
    return Pullback(function, inputs, accumulators, outputs, frozenset(inputs) & _read_by_value(body))


def _adjoint_name(name: str) -> str:
    return f"d[{name}]"


def _update(helper: str, name: str, *args: Node) -> Node:
    return trees.assign(trees.store(name), trees.call(trees.load(helper), trees.load(name), *args))


class _Rewriter(gast.NodeTransformer):  # type: ignore[misc]
    """Make each `d[x]` a variable, and guard the products if asked."""

    def __init__(self, namespace: dict[str, Any], guarded: bool) -> None:
        self.namespace, self.guarded = namespace, guarded

    def visit_Subscript(self, node: Node) -> Node:
        if name := derivative_of(node):
            return gast.copy_location(gast.Name(_adjoint_name(name), node.ctx, None, None), node)
        return self.generic_visit(node)

    def visit_AugAssign(self, node: Node) -> Node:
        self.generic_visit(node)
        if isinstance(node.target, gast.Name):  # out of place, for the value may be the caller's
            updated = gast.BinOp(trees.load(node.target.id), node.op, node.value)
            return gast.copy_location(trees.assign(node.target, updated), node)
        return node

    def visit_BinOp(self, node: Node) -> Node:
        self.generic_visit(node)
        if self.guarded and isinstance(node.op, gast.Mult | gast.MatMult):
            name = operators.BINARY[type(node.op)].__name__
            return trees.call(trees.load("<product>"), trees.constant(name), node.left, node.right)
        return node

    def visit_Call(self, node: Node) -> Node:
        self.generic_visit(node)
        if self.guarded and (rule := rule_for(self.resolve(node.func))) and rule.multilinear:
            return gast.Call(trees.load("<product>"), [node.func, *node.args], node.keywords)
        return node

    def resolve(self, node: Node) -> object:
        if isinstance(node, gast.Attribute):
            return getattr(self.resolve(node.value), node.attr, None)
        return self.namespace.get(node.id) if isinstance(node, gast.Name) else None


def _names(nodes: Iterable[Node]) -> set[str]:
    return {each.id for node in nodes for each in gast.walk(node) if isinstance(each, gast.Name)}


def _slice(block: list[Node], needed: set[str], absent: set[str]) -> list[Node]:
    """The statements that the `needed` names depend on, or that have an effect; `needed` grows on the way."""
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
                keep = bool(_names(targets) & needed)
            case _:
                keep = True
        if keep and not _names([statement]) & absent:
            needed |= _names([statement])
            kept.append(statement)
    return kept[::-1]


def _initialisers(body: list[Node], rule: Rule) -> list[Node]:
    """Start at zero the adjoints that are not simply assigned: those of `d[x] += ...`, or of one branch."""
    unset = {_adjoint_name(name) for name in rule.operands if name not in rule.accumulators} & _names(body)
    for statement in body:
        if isinstance(statement, gast.Assign):
            unset -= _names(statement.targets) - _names([statement.value])
    return [trees.assign(trees.store(name), trees.constant(0.0)) for name in sorted(unset)]


def _read_by_value(body: list[Node]) -> set[str]:
    nodes = [each for statement in body for each in gast.walk(statement)]
    measured = {id(node.value) for node in nodes if isinstance(node, gast.Attribute) and node.attr in _METADATA}
    return {node.id for node in nodes if isinstance(node, gast.Name) and id(node) not in measured}
