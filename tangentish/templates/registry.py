"""The registry: the tables from operations to rules, and the functions that fill them."""

import dataclasses
import functools
import importlib.metadata
import sys
from collections.abc import Callable
from typing import Any, Protocol, TypeVar

from ..errors import TangentishError, Unsupported
from ..limits import fork_safe_lock, without_collections
from ..objects import callables
from .rule import Rule
from .validation import validate

Template = TypeVar("Template", bound=Callable[..., Any])

_packaged: dict[object, Rule] = {}  # registered again by an import, in every process
by_users: dict[object, Rule] = {}  # these take precedence, and pickles carry them
_advice: dict[str, str] = {}  # by dotted name
NOT_FOLLOWED: set[str] = set()  # the dotted names of operations whose source must not be differentiated
_last_names: set[str] = set()  # of those, which are quicker to test
_loading = fork_safe_lock()
_is_loading = False
_modules_seen = 0

# Counts registrations, so that a derivative compiled before one is dropped.
version = 0


class Register(Protocol):
    """The type of `adjoint` and `tangent`."""

    def __call__(self, *operations: Any, **declarations: Any) -> Callable[[Template], Template]: ...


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
    declared = Rule(**declarations)

    def decorate(template: Template) -> Template:
        rule = dataclasses.replace(declared, template=template)
        if not rule.trusted:  # this reads the template's source, which is too slow for hundreds of rules at import
            validate(rule)
            rule = dataclasses.replace(rule, results=rule.results or rule.unpacked_results)
        for operation in operations:
            store(operation, _with_earlier_rule(operation, rule), rule.packaged)
        return template

    for operation in operations if declared.constant else ():
        store(operation, declared, declared.packaged)
    return decorate


def tangent(*operations: Any, **declarations: Any) -> Callable[[Template], Template]:
    """Register a template as the forward-mode rule of one or more operations.

        @tangent(np.linalg.inv)
        def inv(y, a):
            d[y] = -y @ d[a] @ y

    It has the parameters of the adjoint's template, and takes the same declarations.
    """
    return _tangent({}, *operations, **declarations)


def _tangent(defaults: dict[str, Any], *operations: Any, **declarations: Any) -> Callable[[Template], Template]:
    """Add a tangent to each operation's adjoint, if it has one. The adjoint keeps its own trust and its defaults."""
    alone = Rule(**defaults | declarations)
    declarations.pop("trusted", None)

    def decorate(template: Template) -> Template:
        for operation in operations:
            rule = _packaged.get(callables.hashable(operation)) if alone.packaged else rule_for(operation)
            changes = declarations
            if not (rule and rule.has_formula and rule.has_adjoint):
                # The adjoint will be the transpose, whose shapes need no help from the engine.
                rule, changes = alone, {"template": template, "elementwise": False, "reduction": False}
            rule = dataclasses.replace(rule, tangent=template, trusted_tangent=alone.trusted, **changes)
            if not alone.trusted:
                validate(rule)
            store(operation, rule, alone.packaged)
        return template

    return decorate


def with_defaults(**defaults: Any) -> tuple[Register, Register]:
    """`adjoint` and `tangent` with default declarations, for a package that registers many rules."""
    return functools.partial(adjoint, **defaults), functools.partial(_tangent, defaults)


def advise(advice: str, *names: str, follow_source: bool = True) -> None:
    """Say what to do about operations that have no rule, given by their dotted names. Their refusals show the text.

    With `follow_source=False`, an operation that is written in Python is refused too, and not differentiated.
    """
    _advice.update(dict.fromkeys(names, advice))
    NOT_FOLLOWED.update(() if follow_source else names)
    _last_names.update(name.rpartition(".")[2] for name in NOT_FOLLOWED)


def may_follow(function: Any) -> bool:
    """Whether the source of a library's function that has no rule may be differentiated."""
    return function.__name__ not in _last_names or callables.display_name(function) not in NOT_FOLLOWED


def _with_earlier_rule(operation: object, rule: Rule) -> Rule:
    """Let the two templates come in either order. A packaged tangent is dropped with the adjoint that it belongs to.

    Likewise, a package's dynamic rule joins the one that it has for the static form.
    """
    known = (_packaged if rule.packaged else by_users).get(callables.hashable(operation))
    if known and rule.packaged and rule.dynamic != known.dynamic:
        static, dynamic = (known, rule) if rule.dynamic else (rule, known)
        return dataclasses.replace(static, fallback=dynamic)
    if known and known.tangent and rule.has_formula and not (rule.packaged and known.has_adjoint):
        if len(known.tangent_names) == len(rule.signature.parameters) + 1:
            results = rule.results or known.results
            return dataclasses.replace(
                rule, tangent=known.tangent, trusted_tangent=known.trusted_tangent, results=results
            )
    return rule


def store(operation: object, rule: Rule, is_packaged: bool = False) -> None:
    global version
    (_packaged if is_packaged else by_users)[callables.hashable(operation)] = rule
    if not (is_packaged and _is_loading):  # no compiled derivative can have used a library whose rules are loading
        version += 1


def rule_for(operation: object) -> Rule | None:
    if len(sys.modules) != _modules_seen:
        _load_rules()
    try:
        return by_users.get(operation) or _packaged.get(operation)
    except TypeError:
        return rule_for(callables.ByIdentity(operation))


def static_rule_for(operation: object) -> Rule | None:
    """To the static form, an operation with a dynamic rule is opaque code."""
    rule = rule_for(operation)
    return None if rule and rule.dynamic else rule


def all_rules() -> dict[object, Rule]:
    _load_rules()
    return _packaged | by_users


def missing_rule(operation: object, spelling: str | None = None) -> Unsupported:
    name = spelling or callables.display_name(operation)
    return Unsupported(
        f"{name} has no derivative rule, and it is given a value that depends on a differentiated argument",
        f"""
        {_advice.get(name, "Write this step with supported operations.")} Or register a rule:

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
    global _modules_seen, _is_loading
    with _loading:
        while ready := next((entry for entry in _unloaded() if entry.name in sys.modules), None):
            _unloaded().remove(ready)
            was_loading, _is_loading = _is_loading, True
            try:
                with without_collections():
                    ready.load()
            except BaseException:  # such as an interrupt: retry later, or the library would never get its rules
                _unloaded().insert(0, ready)
                raise
            finally:
                _is_loading = was_loading
        _modules_seen = len(sys.modules)
