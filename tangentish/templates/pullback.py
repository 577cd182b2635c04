"""Turn an adjoint template into a function, for one set of active operands.

The input is a rule. Each `d[x]` in its template becomes a variable; the code that its declarations imply is added
(`keepdims`, conjugation, guards for discarded entries); and the body is sliced to the active operands.
"""

import functools
import types
from dataclasses import dataclass
from typing import Any

import gast

from ..syntax import trees
from ..syntax.trees import Node
from . import transposing
from .functions import (
    METADATA,
    DerivativesAsVariables,
    as_function,
    derivative_name,
    names_in,
    resolve,
    returning,
    update,
)
from .linearity import is_plainly_linear
from .registry import rule_for
from .rule import Rule
from .tangent_templates import from_template


@dataclass(frozen=True)
class Pullback:
    """`function(d[result], *inputs, *accumulators)` returns a contribution for each of `outputs`."""

    function: Any
    inputs: tuple[str, ...]
    accumulators: tuple[str, ...]
    outputs: tuple[str, ...]
    reads: frozenset[str]  # the inputs whose entries it reads, and not only their metadata


@functools.cache
def pullback(rule: Rule, active: frozenset[str], guarded: bool = False, is_complex: bool = False) -> Pullback:
    """The rule's adjoint. If `guarded`, a zero in the result's adjoint cancels an infinite or NaN slope."""
    accumulators = tuple(name for name in rule.operands if name in active and name in rule.accumulators)
    outputs = tuple(name for name in rule.operands if name in active and name not in rule.accumulators)
    if not rule.has_adjoint:
        term = from_template(rule, outputs)
        inputs = (*outputs, *term.inputs)
        function = transposing.adjoint_from(term.function, len(outputs), is_plainly_linear(rule.tangent))
        return Pullback(function, inputs, (), outputs, frozenset(inputs))

    template: types.FunctionType = rule.template
    rewriter = _GuardProducts(template) if guarded and rule.multilinear else DerivativesAsVariables()
    body = rewriter.visit(trees.clone(rule.tree)).body
    seed, contributions = derivative_name(rule.result), [derivative_name(name) for name in outputs]
    if rule.reduction and "axis" in rule.signature.parameters:
        keepdims = trees.load("keepdims") if "keepdims" in rule.signature.parameters else trees.constant(False)
        body[:0] = [update("<keep>", name, trees.load("axis"), keepdims) for name in (rule.result, seed)]
    if guarded and (rule.elementwise or rule.reduction) and not rule.linear:
        body += [update("<drop>", name, trees.load(seed)) for name in contributions]
    if is_complex and rule.elementwise and rule.holomorphic and not rule.linear:
        body = [update("<conj>", seed), *body, *(update("<conj>", name) for name in contributions)]
    assigned = {derivative_name(name) for name in rule.operands if name not in rule.accumulators}
    body = returning(body, contributions, assigned, {derivative_name(name) for name in rule.accumulators - active})
    if guarded and rule.is_general and rule.trusted and not (rule.discards or rule.accumulators):
        body[:0] = _fills(rule, _read_by_value(body))

    mentioned = names_in(body)
    inputs = tuple(name for name in trees.parameter_names(rule.tree.args) if name in mentioned)
    function = as_function(template, [seed, *inputs, *map(derivative_name, accumulators)], body)
    return Pullback(function, inputs, accumulators, outputs, frozenset(inputs) & _read_by_value(body))


def _fills(rule: Rule, reads: set[str]) -> list[Node]:
    """Statements that replace discarded NaNs in the inputs. The result is last, since the others read its NaNs."""
    names = (name for name in (*rule.operands, rule.result) if name in reads)
    return [update("<fill>", name, trees.load(rule.result), trees.load(derivative_name(rule.result))) for name in names]


class _GuardProducts(DerivativesAsVariables):
    """Also turn each product into a `guarded_product`, in which a zero factor cancels a NaN."""

    def __init__(self, template: types.FunctionType) -> None:
        self.template = template

    def visit_BinOp(self, node: Node) -> Node:
        self.generic_visit(node)
        if isinstance(node.op, gast.Mult | gast.MatMult):
            name = "mul" if isinstance(node.op, gast.Mult) else "matmul"
            return trees.call(trees.load("<product>"), trees.constant(name), node.left, node.right)
        return node

    def visit_Call(self, node: Node) -> Node:
        self.generic_visit(node)
        if (rule := rule_for(resolve(node.func, self.template))) and rule.multilinear:
            return gast.Call(trees.load("<product>"), [node.func, *node.args], node.keywords)
        return node


def _read_by_value(body: list[Node]) -> set[str]:
    nodes = [each for statement in body for each in gast.walk(statement)]
    measured = {id(node.value) for node in nodes if isinstance(node, gast.Attribute) and node.attr in METADATA}
    return {node.id for node in nodes if isinstance(node, gast.Name) and id(node) not in measured}
