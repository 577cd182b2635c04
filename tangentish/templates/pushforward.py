"""The tangent of an operation, as a sum of terms: from its tangent template, its declarations or its adjoint."""

import functools
from collections.abc import Callable, Mapping, Sequence
from typing import Any, TypeVar

import numpy as np

from ..runtime import drop_discarded
from ..runtime.discarding import times_tangent
from . import transposing
from .linearity import is_plainly_linear
from .pullback import Pullback, pullback
from .rule import Rule
from .tangent_templates import Term, from_template

T = TypeVar("T")


@functools.cache
def pushforward(rule: Rule, active: frozenset[str], guarded: bool, is_complex: bool) -> tuple[Term, ...]:
    """The terms of the rule's tangent. If `guarded`, a zero tangent cancels an infinite or NaN slope."""
    operands = tuple(name for name in rule.differentiable_operands if name in active)
    singly = [(name,) for name in operands]
    if not operands:
        return ()
    if rule.tangent and rule.tangent_operands.issuperset(operands):
        if guarded and rule.elementwise:
            return tuple(from_template(rule, each, guarded) for each in singly)
        return (from_template(rule, operands),)
    if rule.view == "always" or (rule.linear and (operands == rule.differentiable_operands or not rule.elementwise)):
        return (Term(rule.differentiable_operands),)
    if rule.multilinear:
        return tuple(map(Term, singly))
    is_linear = rule.trusted or is_plainly_linear(rule.template)
    if is_linear and rule.elementwise and not rule.accumulators and (rule.holomorphic or not is_complex):
        # The Jacobian is diagonal, and so its own transpose.
        adjoints = (pullback(rule, frozenset(each), guarded) for each in singly)
        return tuple(Term(each.outputs, each.function, each.inputs) for each in adjoints)
    adjoint = pullback(rule, frozenset(operands), False, is_complex and not is_linear)
    if is_linear and rule.reduction and adjoint.outputs == operands == rule.operands[:1] and not is_complex:
        options = tuple(name for name in ("axis", "keepdims") if name in rule.signature.parameters)
        if options in ((), ("axis",), ("axis", "keepdims")):
            function = _summed(adjoint, len(options), rule.discards)
            return (Term(operands, function, (rule.result, *options, *adjoint.inputs)),)
    operands = adjoint.outputs + adjoint.accumulators
    written = adjoint.accumulators.index(rule.writes) if rule.writes else None
    function = transposing.tangent_from(adjoint.function, len(adjoint.outputs), len(operands), written, is_linear)
    return (Term(operands, function, (rule.writes or rule.result, *adjoint.inputs)),)


def _summed(adjoint: Pullback, options: int, discards: bool) -> Callable[..., Any]:
    """A reduction's tangent. Each operand entry reaches one result entry, so one adjoint gives all the slopes."""
    function, mask = adjoint.function, options + adjoint.inputs.index("where") if "where" in adjoint.inputs else None

    def tangent(of_operand: Any, result: Any, *rest: Any) -> Any:
        (slopes,) = function(np.ones_like(result), *rest[options:])
        if discards:
            changes = drop_discarded(slopes * of_operand, slopes)
        else:
            changes = times_tangent(slopes, of_operand)
            changes = changes if mask is None or rest[mask] is True else np.where(rest[mask], changes, 0.0)
        return (np.sum(changes, axis=rest[0] if options else None, keepdims=rest[1] if options > 1 else False),)

    return tangent


def with_operands(
    rule: Rule,
    args: Sequence[T],
    kwargs: Mapping[str, T],
    replacements: Mapping[str, T],
    spread: Callable[[Any], Sequence[T]] = list,
) -> tuple[list[T], dict[str, T]]:
    """The arguments of a call, with some replaced by name. `spread` unpacks the replacement for `*args`."""
    positional = list(args)
    for position, (name, parameter) in enumerate(rule.signature.parameters.items()):
        if position >= len(args):
            break
        if parameter.kind is parameter.VAR_POSITIONAL:
            positional[position:] = spread(replacements[name]) if name in replacements else args[position:]
            break
        positional[position] = replacements.get(name, args[position])
    return positional, {name: replacements.get(name, value) for name, value in kwargs.items()}
