"""The table from operations to rules, and `adjoint` and `tangent`, which fill it."""

import dataclasses
import functools
import importlib.metadata
import sys
from collections.abc import Callable
from typing import Any, TypeVar

from ..errors import TangentishError, Unsupported
from ..limits import fork_safe_lock
from ..objects import callables
from .rule import Rule
from .validation import validate

Template = TypeVar("Template", bound=Callable[..., Any])

_rules: dict[object, Rule] = {}
by_users: dict[object, Rule] = {}  # which a pickle takes along
ADVICE: dict[str, str] = {}  # by dotted name: why an operation has no rule, and what to use instead
NOT_FOLLOWED: set[str] = set()  # those of them whose source must not be differentiated either
_loading = fork_safe_lock()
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
    rule = Rule(
        **declarations, trusted=(is_built_in := _is_called_by_our_rules()), numpy_like=is_built_in, packaged=is_built_in
    )

    def decorate(template: Template) -> Template:
        completed = dataclasses.replace(rule, template=template)
        if is_built_in:  # the tests check those, and reading them all would slow every first call
            _rules.update(dict.fromkeys(operations, completed))
            return template
        validate(completed)
        completed = dataclasses.replace(completed, results=completed.results or completed.unpacked_results)
        for operation in operations:
            replace(operation, _with_own_tangent(completed, rule_for(operation)))
        return template

    for operation in operations if rule.constant else ():
        (_rules.__setitem__ if is_built_in else replace)(operation, rule)
    return decorate


def tangent(*operations: Any, **declarations: Any) -> Callable[[Template], Template]:
    """Register a template as the forward-mode rule of one or more operations.

        @tangent(np.linalg.inv)
        def inv(y, a):
            d[y] = -y @ d[a] @ y

    It has the parameters of the adjoint's template, and takes the same declarations.
    """
    alone = Rule(
        **declarations, trusted=(is_built_in := _is_called_by_our_rules()), numpy_like=is_built_in, packaged=is_built_in
    )

    def decorate(template: Template) -> Template:
        for operation in operations:
            if is_built_in:
                _rules[operation] = dataclasses.replace(_rules[operation], tangent=template)
                continue
            known = rule_for(operation)
            if known and known.has_formula and known.has_adjoint:
                rule = dataclasses.replace(known, tangent=template, **declarations)
            else:  # the adjoint will be the transpose, whose shapes need no help from the engine
                rule = dataclasses.replace(
                    alone, template=template, tangent=template, elementwise=False, reduction=False
                )
            validate(rule)
            replace(operation, rule)
        return template

    return decorate


def _is_called_by_our_rules() -> bool:
    return bool(sys._getframe(2).f_globals.get("__name__", "").startswith("tangentish_rules"))


def _with_own_tangent(rule: Rule, known: Rule | None) -> Rule:
    """A user's two templates may come in either order. A built-in tangent goes with the adjoint that is replaced."""
    if known and known.tangent and not callables.is_ours(known.tangent) and rule.has_formula:
        if len(known.tangent_names) == len(rule.signature.parameters) + 1:
            return dataclasses.replace(rule, tangent=known.tangent, results=rule.results or known.results)
    return rule


def replace(operation: object, rule: Rule) -> None:
    global version
    _load_rules()  # first, so that the user's rule is the one that stays
    operation = callables.hashable(operation)
    _rules[operation] = by_users[operation] = rule
    version += 1


def rule_for(operation: object) -> Rule | None:
    if len(sys.modules) != _modules_seen:
        _load_rules()
    try:
        return _rules.get(operation)
    except TypeError:
        return _rules.get(callables.ByIdentity(operation))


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
            try:
                ready.load()
            except BaseException:  # an interrupt, say: without this the library would have no rules from now on
                _unloaded().insert(0, ready)
                raise
        _modules_seen = len(sys.modules)
