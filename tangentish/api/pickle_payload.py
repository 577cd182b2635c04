"""What must be sent with functions that are pickled by value: their source, and the user's rules."""

import ast
import collections
import contextlib
import dataclasses
import functools
import gc
import linecache
import os
import sys
import types
import warnings
import weakref
from collections.abc import Iterable
from typing import Any

from ..errors import Unsupported
from ..objects import callables
from ..syntax import bytecode, remote_source, source
from ..templates import registry
from ..templates.rule import Rule

Excerpt = tuple[str, str, list[bytes]]  # a file's name, its definitions, and the fingerprints of their code
Registration = tuple[Any, dict[str, Any]]  # an operation, and the fields of its rule

_senders: weakref.WeakKeyDictionary[Rule, int] = weakref.WeakKeyDictionary()  # the process that last sent each rule


def is_named(thing: Any) -> bool:
    """Whether the thing's module and qualified name lead back to it."""
    found: object = sys.modules.get(getattr(thing, "__module__", ""))
    for part in getattr(thing, "__qualname__", "").split("."):
        found = getattr(found, part, None)
    return found is thing


class PicklePayload:
    def __init__(self, modules_by_value: set[str]) -> None:
        self.modules_by_value = modules_by_value
        self.seen: dict[int, object] = {}
        self.functions: list[types.FunctionType] = []
        self.rules: list[Registration] = []

    def is_by_value(self, module: object) -> bool:
        return any(f"{module}.".startswith(f"{each}.") for each in self.modules_by_value)

    def goes_by_name(self, thing: Any) -> bool:
        return is_named(thing) and not self.is_by_value(thing.__module__)

    def pack(self, root: object) -> None:
        self._visit([root])
        # Include the script's other code too: a model or a callback may arrive later, as an argument.
        for namespace in {id(each.__globals__): each.__globals__ for each in self.functions}.values():
            if self.is_by_value(namespace.get("__name__")):
                self._visit(namespace.values(), only_code=True)
        waiting = dict(registry.by_users)
        while needed := [each for each, rule in waiting.items() if self._may_call(each, rule)]:
            for operation in needed:
                rule = waiting.pop(operation)
                _senders[rule] = os.getpid()
                fields = {each.name: getattr(rule, each.name) for each in dataclasses.fields(rule)}
                self.rules.append((operation, fields))
                self._visit([operation, fields])  # a template may call another function that has a rule

    def _may_call(self, operation: Any, rule: Rule) -> bool:
        """Whether the pickled code may call the operation.

        Code that is sent by name is not searched, so it may call any library, and anything with a script's rule.
        """
        if id(operation) in self.seen:
            return True
        is_users = isinstance(operation, types.FunctionType) and not callables.is_library(operation)
        is_scripts = not rule.template or self.is_by_value(rule.template.__module__)
        return bool(callables.import_path(operation)) and (is_scripts or not is_users)

    def _visit(self, roots: Iterable[Any], only_code: bool = False) -> None:
        pending = list(roots)
        while pending:
            thing = pending.pop()
            if id(thing) not in self.seen and (not only_code or _holds_code(thing)):
                self.seen[id(thing)] = thing
                pending += self._parts(thing)

    def _parts(self, thing: Any) -> list[Any]:
        """The objects that a pickle of this one would refer to."""
        if isinstance(thing, types.ModuleType):
            return list(vars(thing).values()) if self.is_by_value(thing.__name__) else []
        if isinstance(thing, type):
            return [] if self.goes_by_name(thing) else [*vars(thing).values(), *thing.__bases__]
        if isinstance(thing, types.FunctionType):
            if self.goes_by_name(thing):
                return []
            self.functions.append(thing)
            names = {name for code in _codes(thing) for name in code.co_names}
            used = [thing.__globals__[name] for name in sorted(names) if name in thing.__globals__]
            defaults = *(thing.__defaults__ or ()), *(thing.__kwdefaults__ or {}).values()
            return [*used, *defaults, *(thing.__closure__ or ()), *vars(thing).values()]
        if callables.is_ours(type(thing)):  # a derivative: its compiled code is not sent
            return [getattr(thing, "_function", None)]
        return gc.get_referents(thing)

    def excerpts(self) -> list[Excerpt]:
        running: collections.defaultdict[str, set[bytes]] = collections.defaultdict(set)
        for function in self.functions:
            with contextlib.suppress(Unsupported):  # it may never be differentiated
                source.definition(function)
                running[source.file_of(function)].update(map(remote_source.fingerprint, _codes(function)))
        texts = {file: _definitions("".join(linecache.getlines(file))) for file in running}
        return [
            (remote_source.send(file, text), text, sorted(running[file] | others))
            for file, (text, others) in texts.items()
        ]


def register(operation: Any, fields: dict[str, Any]) -> None:
    """Register an unpickled rule. The process that sent it keeps the original, since a copy has frozen globals."""
    fields, known = _migrated(fields), registry.by_users.get(callables.hashable(operation))
    was_sent_from_here = known is not None and _senders.get(known) == os.getpid()
    if not (was_sent_from_here and all(_is_copy(value, getattr(known, name)) for name, value in fields.items())):
        registry.store(operation, Rule(**fields))


def _migrated(fields: dict[str, Any]) -> dict[str, Any]:
    """A rule's fields under their present names. Older releases trusted the built-in rules, and declared nothing."""
    if "trusted" in fields:
        return fields
    is_built_in = callables.is_ours(fields["template"])  # a user may have added a tangent to a built-in adjoint
    kept = {name: value for name, value in fields.items() if name != "is_built_in"}
    return kept | dict.fromkeys(("trusted", "numpy_like", "packaged"), is_built_in)


def _is_copy(value: Any, original: Any) -> bool:
    if isinstance(value, types.FunctionType) and isinstance(original, types.FunctionType):
        return remote_source.fingerprint(value.__code__) == remote_source.fingerprint(original.__code__)
    return bool(value == original)


def _holds_code(thing: object) -> bool:
    return callable(thing) or isinstance(thing, property | classmethod | functools.cached_property | types.CellType)


def _codes(function: types.FunctionType) -> list[types.CodeType]:
    return [function.__code__, *bytecode.nested_in(function.__code__)]


@functools.lru_cache(maxsize=256)
def _definitions(text: str) -> tuple[str, frozenset[bytes]]:
    """The script's imports and function definitions, each at its own line, and the functions' fingerprints.

    The other statements are not sent: they may hold passwords, or a great deal of data.
    """
    try:
        with warnings.catch_warnings(action="ignore"):  # Python has already shown them
            tree = ast.parse(text)
            module = compile(tree, "", "exec", ast.PyCF_ALLOW_TOP_LEVEL_AWAIT, dont_inherit=True)
    except SyntaxError:  # the file is being edited
        return "", frozenset()
    kept: set[int] = set()
    for statement in tree.body:
        nodes = list(ast.walk(statement))
        if any(isinstance(node, ast.FunctionDef | ast.Lambda | ast.Import | ast.ImportFrom) for node in nodes):
            first = min(node.lineno for node in nodes if isinstance(node, ast.stmt | ast.expr))  # of a decorator
            kept.update(range(first, (statement.end_lineno or first) + 1))
    lines = [line if number in kept else "" for number, line in enumerate(text.split("\n"), 1)]
    return "\n".join(lines).rstrip(), frozenset(map(remote_source.fingerprint, bytecode.nested_in(module)))
