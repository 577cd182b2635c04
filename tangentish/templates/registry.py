"""The table from operations to rules, and `adjoint`, which fills it."""

import dataclasses
import functools
import importlib.metadata
import sys
import threading
import types
from collections.abc import Callable
from typing import Any, TypeVar

import gast

from ..errors import TangentishError, Unsupported, refusal
from ..syntax import callables, source, trees
from .rule import Rule, derivative_of

Template = TypeVar("Template", bound=Callable[..., Any])

_rules: dict[object, Rule] = {}
ADVICE: dict[str, str] = {}  # by dotted name: why an operation has no rule, and what to use instead
_loading = threading.RLock()
_modules_seen = 0

# Counts the users' registrations, so that derivatives compiled before one can be dropped.
version = 0


class _Derivatives:
    """In a template, `d[x]` is the derivative with respect to `x`."""

    def __getitem__(self, variable: object) -> Any:
        raise TangentishError("d[...] has a meaning only inside a template, and a template is never called directly.")

    def __setitem__(self, variable: object, derivative: object) -> None:
        self[variable]


d = _Derivatives()


def adjoint(*operations: Any, **declarations: Any) -> Callable[[Template], Template]:
    """Register a template as the derivative rule of one or more operations.

        @adjoint(np.tanh, elementwise=True)
        def tanh(y, x):
            d[x] = d[y] * (1.0 - y * y)

    The template takes the result and then the operation's own parameters. An operation declared
    `constant=True` needs no template. docs/writing-rules.md lists the other declarations.
    """
    rule = Rule(**declarations)
    built_in = sys._getframe(1).f_globals.get("__name__", "").startswith("tangentish_rules")

    def register(rule: Rule) -> None:
        global version
        if not built_in:
            _load_rules()  # first, so that the user's rule is the one that stays
            version += 1
        _rules.update(dict.fromkeys(operations, rule))

    def decorate(template: Template) -> Template:
        assert isinstance(template, types.FunctionType)
        completed = dataclasses.replace(rule, template=template)
        if not built_in:  # the tests check those, and reading them all would slow every first call
            validate(completed)
            completed = dataclasses.replace(completed, results=completed.results or completed.unpacked_results)
        register(completed)
        return template

    if rule.constant:
        register(rule)
    return decorate


def validate(rule: Rule) -> None:
    if not rule.template or rule.constant:
        return
    location = source.location_of(rule.template)
    try:
        names = trees.parameter_names(rule.tree.args)
    except Unsupported as problem:
        raise problem.at(location) from None
    if not rule.has_formula:
        return
    example = "A template takes the result, then the arguments, and assigns each d[argument] from d[result]."
    if not names or not rule.operands:
        raise refusal(location, "the template gives no derivative for any argument", example)
    for node in trees.walk_scope(rule.tree.body):
        here = location._replace(line=getattr(node, "lineno", location.line))
        if isinstance(node, gast.Return | gast.Yield):
            raise refusal(here, "a template cannot return or yield", example)
        if (name := derivative_of(node)) and name not in names:
            raise refusal(here, f"d[{name}] names no parameter of the template", example)
        if name == rule.result and isinstance(node.ctx, gast.Store):
            raise refusal(here, f"d[{name}] is the template's input and cannot be assigned", example)


def rule_for(operation: object) -> Rule | None:
    if len(sys.modules) != _modules_seen:
        _load_rules()
    try:
        return _rules.get(operation)
    except TypeError:  # an unhashable callable
        return None


def all_rules() -> dict[object, Rule]:
    _load_rules()
    return dict(_rules)


def missing_rule(operation: object, spelling: str | None = None) -> Unsupported:
    name = spelling or callables.display_name(operation)
    advice = ADVICE.get(name, "")
    return Unsupported(
        f"{name} has no derivative rule, and it is given a value that depends on a differentiated argument",
        f"""
        {advice or "Write this step with supported operations."} Or register a rule:

            @tangentish.adjoint({name})
            def rule(y, x):  # the result, then the arguments
                d[x] = d[y] * ...

        If no derivative should flow through it, say so: tangentish.adjoint({name}, constant=True)
        """,
    )


@functools.cache
def _unloaded() -> list[importlib.metadata.EntryPoint]:
    return list(importlib.metadata.entry_points(group="tangentish.rules"))


def _load_rules() -> None:
    """Load the rules of each library that the program has imported."""
    global _modules_seen
    with _loading:
        while ready := next((entry for entry in _unloaded() if entry.name in sys.modules), None):
            _unloaded().remove(ready)
            ready.load()
        _modules_seen = len(sys.modules)
