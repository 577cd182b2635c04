"""Refuse a malformed template when it is registered."""

import types
from typing import Any

import gast

from ..errors import TangentishError, Unsupported, refusal
from ..syntax import source, trees
from .rule import Rule, derivative_of

_ADJOINT = "A template takes the result, then the arguments, and assigns each d[argument] from d[result]."
_TANGENT = "A tangent template takes the result, then the arguments, and assigns d[result] from each d[argument]."


def validate(rule: Rule) -> None:
    if rule.template and rule.has_adjoint and not rule.constant:
        names, read, assigned = _derivatives_in(rule.template, _ADJOINT if rule.has_formula else None)
        if rule.has_formula:
            _require(rule.operands, rule.template, "the template gives no derivative for any argument", _ADJOINT)
            cause = f"d[{names[0]}] is the template's input and cannot be assigned"
            _require(names[0] not in assigned, rule.template, cause, _ADJOINT, assigned.get(names[0]))
    if rule.pole:
        is_usable = {*rule.operands, "result"}.issuperset(rule.pole_inputs or [""])
        cause = "pole= needs a function of the operands or the result"
        _require(is_usable, rule.template, cause, "Name each parameter as the template does, or `result`.")
    if rule.tangent:
        names, read, assigned = _derivatives_in(rule.tangent, _TANGENT)
        _require(read.keys() - names[:1], rule.tangent, "the template reads the derivative of no argument", _TANGENT)
        _require(rule.writes or names[0] in assigned, rule.tangent, f"d[{names[0]}] is never assigned", _TANGENT)
        for name in assigned.keys() - names[:1]:
            cause = f"d[{name}] is the template's input and cannot be assigned"
            _require(False, rule.tangent, cause, _TANGENT, assigned[name])
        expected = [rule.result, *rule.signature.parameters]
        cause = f"the template must have the parameters of the adjoint's: ({', '.join(expected)})"
        _require(len(names) == len(expected), rule.tangent, cause, _TANGENT)


def _derivatives_in(template: Any, example: str | None) -> tuple[list[str], dict[str, int], dict[str, int]]:
    """The parameters, and the line of each `d[x]` that is read or assigned. `example` is None for a composition."""
    if not isinstance(template, types.FunctionType):
        raise TangentishError(f"A template must be a Python function, and {template!r} is not.")
    try:
        tree = source.definition(template)
    except Unsupported as problem:
        raise problem.at(source.location_of(template)) from None
    names, read, assigned = trees.parameter_names(tree.args), dict[str, int](), dict[str, int]()
    for node in trees.walk_scope(tree.body):
        if example and isinstance(node, gast.Return | gast.Yield):
            _require(False, template, "a template cannot return or yield", example, node.lineno)
        if example and (name := derivative_of(node)):
            _require(name in names, template, f"d[{name}] names no parameter of the template", example, node.lineno)
            (assigned if isinstance(node.ctx, gast.Store) else read)[name] = node.lineno
    return names, read, assigned


def _require(holds: object, template: types.FunctionType, cause: str, remedy: str, line: int | None = None) -> None:
    if not holds:
        location = source.location_of(template)
        raise refusal(location._replace(line=line or location.line), cause, remedy)
