"""Find the syntax tree of the code that a function really runs."""

import __future__

import ast
import dis
import functools
import inspect
import linecache
import types
import weakref
from collections import defaultdict
from collections.abc import Iterator
from typing import Any

import gast

from ..errors import Location, Unsupported
from . import trees
from .trees import Node

_definitions: weakref.WeakKeyDictionary[types.CodeType, Node] = weakref.WeakKeyDictionary()


def location_of(function: types.FunctionType) -> Location:
    return Location(function.__code__.co_filename, function.__code__.co_firstlineno)


def result_location(function: types.FunctionType) -> Location:
    """The function's last `return`, where a complaint about its result belongs."""
    location = location_of(function)
    try:
        returns = (node for node in trees.walk_scope(definition(function).body) if isinstance(node, gast.Return))
        return location._replace(line=max((node.lineno for node in returns), default=location.line))
    except Unsupported:
        return location


def has_loop(function: types.FunctionType) -> bool:
    return _jumps_back(function.__code__)


@functools.lru_cache(maxsize=1024)
def _jumps_back(code: types.CodeType) -> bool:
    return any("BACKWARD" in each.opname for each in dis.get_instructions(code))


def future_flags(code: types.CodeType) -> int:
    return code.co_flags & __future__.annotations.compiler_flag


def remember(code: types.CodeType, tree: Node) -> None:
    """Record the tree of a function that was compiled from it and so has no text of its own."""
    _definitions[code] = tree


def definition(function: types.FunctionType) -> Node:
    """The function as a `def` without decorators, private names mangled. The tree is shared: do not edit it."""
    code = function.__code__
    if code not in _definitions:
        _definitions[code] = _search(code, function.__globals__)
    return _definitions[code]


def as_definition(node: Node) -> Node:
    """A `def` or a lambda as a bare `def`."""
    if isinstance(node, gast.Lambda):
        body = [gast.copy_location(gast.Return(node.body), node.body)]
        return gast.copy_location(trees.function("<lambda>", node.args, body), node)
    return gast.copy_location(trees.function(node.name, node.args, node.body), node)


def _search(code: types.CodeType, namespace: dict[str, Any]) -> Node:
    if code.co_flags & (inspect.CO_COROUTINE | inspect.CO_ASYNC_GENERATOR):
        raise Unsupported(f"{code.co_name} is asynchronous", "Move the arithmetic into a plain function.")
    text = ""
    for _ in ("as cached", "as on disk"):
        text = "".join(linecache.getlines(code.co_filename, namespace))
        for node, owner in _index(text).get((code.co_name, code.co_firstlineno), ()):
            tree = as_definition(_Mangler(owner).visit(gast.ast_to_gast(node)))
            if _compiles_to(tree, code):
                return tree
        linecache.checkcache(code.co_filename)
    if text:
        raise Unsupported(
            f"the source of {code.co_name} has changed since it was loaded",
            "Reload its module or restart Python, so that the text matches the code that runs.",
        )
    raise Unsupported(
        f"the source of {code.co_name} cannot be found",
        "Define the function in a file or a notebook cell, or give it a rule with tangentish.adjoint.",
    )


@functools.lru_cache(maxsize=32)
def _index(text: str) -> dict[tuple[str, int], list[tuple[ast.AST, str]]]:
    """Each function in the text with its enclosing class, by name and first line."""
    try:
        pending: list[tuple[ast.AST, str]] = [(ast.parse(text), "")]
    except SyntaxError:
        return {}
    found: defaultdict[tuple[str, int], list[tuple[ast.AST, str]]] = defaultdict(list)
    while pending:
        node, owner = pending.pop()
        match node:
            case ast.FunctionDef():
                found[node.name, min([node.lineno, *(each.lineno for each in node.decorator_list)])].append(
                    (node, owner)
                )
            case ast.Lambda():
                found["<lambda>", node.lineno].append((node, owner))
            case ast.ClassDef():
                owner = node.name
        pending.extend((child, owner) for child in ast.iter_child_nodes(node))
    return found


class _Mangler(gast.NodeTransformer):  # type: ignore[misc]
    """Spell `__name` inside a class as the compiler does, so that the tree stands without its class."""

    def __init__(self, owner: str) -> None:
        self.owner = owner.lstrip("_")

    def mangle(self, name: str) -> str:
        private = self.owner and name.startswith("__") and not name.endswith("__")
        return f"_{self.owner}{name}" if private else name

    def visit_Name(self, node: Node) -> Node:
        node.id = self.mangle(node.id)
        return node

    def visit_Attribute(self, node: Node) -> Node:
        node.attr = self.mangle(node.attr)
        return self.generic_visit(node)

    def visit_ClassDef(self, node: Node) -> Node:
        return _Mangler(node.name).generic_visit(node)


def _compiles_to(tree: Node, code: types.CodeType) -> bool:
    """This tells apart lambdas on one line, and notices a file that was edited after it was imported."""
    try:
        candidate = trees.compile_function(tree, code.co_filename, code.co_freevars, future_flags(code))
    except SyntaxError:
        return False
    # pytest rewrites assertions as it imports.
    asserts = (node for node in gast.walk(tree) if isinstance(node, gast.Assert))
    skipped = {line for node in asserts for line in range(node.lineno, node.end_lineno + 1)}
    return set(_tokens(candidate, skipped)) == set(_tokens(code, skipped))


_NAMED = {*dis.hasname, *dis.hasfree, *dis.hascompare}


def _tokens(code: types.CodeType, skipped: set[int]) -> Iterator[object]:
    """The names, constants and operators in the code, each with its position."""
    yield tuple(name for name in code.co_varnames if not name.startswith("@"))
    for instruction in dis.get_instructions(code):
        value, position = instruction.argval, instruction.positions
        if not position or position.lineno is None or position.lineno in skipped:
            continue
        end = position.end_lineno, position.end_col_offset  # the start depends on how a call is compiled
        if instruction.opname == "KW_NAMES":
            yield code.co_consts[instruction.arg or 0]
        elif isinstance(value, types.CodeType):
            if value.co_flags & inspect.CO_OPTIMIZED:  # a class body also holds its qualified name
                yield from _tokens(value, skipped)
        elif instruction.opcode in dis.haslocal:
            names = value if isinstance(value, tuple) else (value,)
            yield from ((position.lineno, name) for name in names if not name.startswith("@"))
        elif instruction.opcode in dis.hasconst:
            if value is not None:
                is_keywords = isinstance(value, tuple)  # or may be, and those are placed as the call is compiled
                yield None if is_keywords else end, value if isinstance(value, frozenset) else repr(value)
        elif instruction.opcode in _NAMED or instruction.opname.startswith(("BINARY", "UNARY")):
            yield end, instruction.opname if value is None else value
