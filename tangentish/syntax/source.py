"""Find the syntax tree of the code that a function runs.

Each candidate text is parsed, and a definition is accepted only if it compiles to the function's bytecode.
"""

import __future__

import ast
import dis
import functools
import inspect
import io
import types
import warnings
import weakref
from collections.abc import Iterator
from typing import NamedTuple

import gast

from .. import limits
from ..errors import Location, Unsupported
from . import bytecode, remote_source, texts, trees
from .trees import Node

_definitions: weakref.WeakKeyDictionary[types.CodeType, Node] = weakref.WeakKeyDictionary()
_files: weakref.WeakKeyDictionary[types.CodeType, str] = weakref.WeakKeyDictionary()
_parsing = limits.fork_safe_lock()  # the warning filters belong to the whole process


def file_of(function: types.FunctionType) -> str:
    """The name under which `linecache` has the function's source, once `definition` has found it."""
    return _files.get(function.__code__) or remote_source.file_of(function)


def location_of(function: types.FunctionType) -> Location:
    return Location(file_of(function), function.__code__.co_firstlineno)


def result_location(function: types.FunctionType) -> Location:
    """The location of the function's last `return`, for errors about its result."""
    try:
        tree = definition(function)
    except Unsupported:
        return location_of(function)
    returns = (node for node in trees.walk_scope(tree.body) if isinstance(node, gast.Return))
    return Location(file_of(function), max((node.lineno for node in returns), default=location_of(function).line))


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
    if (tree := _definitions.get(code)) is None:
        with limits.deep_stack():
            tree = _definitions[code] = _search(function)
    return tree


def as_definition(node: Node) -> Node:
    """A `def` or a lambda as a bare `def`."""
    if isinstance(node, gast.Lambda):
        body = [gast.copy_location(gast.Return(node.body), node.body)]
        return gast.copy_location(trees.function("<lambda>", node.args, body), node)
    return gast.copy_location(trees.function(node.name, node.args, node.body), node)


def _search(function: types.FunctionType) -> Node:
    code = function.__code__
    if code.co_flags & (inspect.CO_COROUTINE | inspect.CO_ASYNC_GENERATOR):
        raise Unsupported(f"{code.co_name} is asynchronous", "Move the arithmetic into a plain function.")
    if bytecode.last_line(code) - code.co_firstlineno >= limits.MAX_LINES:
        raise Unsupported(
            f"{code.co_name} has more than {limits.MAX_LINES:,} lines",
            "Split it into helpers, or write the repetition as a loop.",
        )
    own_file, has_text = remote_source.file_of(function), False
    with _parsing, warnings.catch_warnings(action="ignore"):  # Python has already shown the text's warnings
        for file, text in texts.candidates(function):
            has_text |= bool(text) and file == own_file
            if site := _find(code, text):
                texts.keep(file, text)
                if file != own_file:
                    _files[code] = file
                return as_definition(_Mangler(site.owner).visit(gast.ast_to_gast(site.node)))
    if code.co_filename == remote_source.NAMELESS:
        raise Unsupported(
            f"the source of {code.co_name} was not sent to this process",
            "Make the derivative where the function is defined, and send that: its pickle carries the source.",
        )
    if has_text:
        raise Unsupported(
            f"the source of {code.co_name} has changed since it was loaded",
            "Reload its module or restart Python, so that the text matches the code that runs.",
        )
    raise Unsupported(
        f"the source of {code.co_name} cannot be found",
        "Define the function in a file or a notebook cell, or give it a rule with tangentish.adjoint.",
    )


class _Site(NamedTuple):
    """A function's definition in a text, with the context that affects its bytecode."""

    node: ast.FunctionDef | ast.Lambda
    line: int
    owner: str  # the innermost class around it
    statement: ast.stmt  # the outermost statement around it
    imports: list[ast.stmt]  # those of the module


def _find(code: types.CodeType, text: str) -> _Site | None:
    """The function that compiles to this code. An edit elsewhere in its file may have moved it."""
    sites = _index(text).get(code.co_name, [])
    for site in sorted(sites, key=lambda site: abs(site.line - code.co_firstlineno)):
        namesakes = [each for each in sites if each.line == site.line]
        if any(bytecode.is_same(each, code, site.node) for each in _compilations(site, namesakes, code)):
            return site
    return None


def _compilations(site: _Site, namesakes: list[_Site], like: types.CodeType) -> Iterator[types.CodeType]:
    """Each way to compile the definition: as in a module, as in a notebook cell, and alone, as `%autoreload` does."""
    flags = future_flags(like)
    for imports in (site.imports, []):  # `np.sin(x)` compiles differently where `np` is seen to be imported
        for code in _compile((*imports, site.statement), flags):
            if (code.co_name, code.co_firstlineno) == (like.co_name, site.line):
                if len(namesakes) == 1 or _innermost(namesakes, code) is site:
                    yield code
    if not any(isinstance(each, ast.Lambda) for each in ast.walk(site.node.args)) or like.co_name != "<lambda>":
        reprinted = ast.parse(ast.unparse(site.node)).body[0]
        yield from [code for code in _compile((reprinted,), flags) if code.co_name == like.co_name][:1]


def _innermost(lambdas: list[_Site], code: types.CodeType) -> _Site | None:
    """Of several lambdas on one line, the one that the code was compiled from."""
    around = [
        site for site in lambdas if isinstance(site.node, ast.Lambda) and bytecode.lies_within(code, site.node.body)
    ]
    return max(around, key=lambda site: site.node.col_offset, default=None)


@functools.lru_cache(maxsize=32)
def _compile(statements: tuple[ast.stmt, ...], flags: int) -> list[types.CodeType]:
    module = ast.Module(list(statements), [])
    try:
        code = compile(module, "", "exec", flags | ast.PyCF_ALLOW_TOP_LEVEL_AWAIT, dont_inherit=True)
    except SyntaxError:
        return []
    return list(bytecode.nested_in(code))


@functools.lru_cache(maxsize=128)
def _index(text: str) -> dict[str, list[_Site]]:
    """The functions in the text, by name."""
    try:
        statements = ast.parse(text).body
    except (SyntaxError, ValueError):
        return {}
    found: dict[str, list[_Site]] = {}
    imports: list[ast.stmt] = []
    lambdas = {number for number, line in enumerate(io.StringIO(text, None), 1) if "lambda" in line}
    for statement in statements:
        pending: list[tuple[ast.AST, str, bool]] = [(statement, "", True)]
        while pending:
            node, owner, is_global = pending.pop()
            match node:
                case ast.FunctionDef():
                    line = min([node.lineno, *(each.lineno for each in node.decorator_list)])
                    found.setdefault(node.name, []).append(_Site(node, line, owner, statement, imports))
                case ast.Lambda():
                    found.setdefault("<lambda>", []).append(_Site(node, node.lineno, owner, statement, imports))
                case ast.ClassDef():
                    owner = node.name
                case ast.Import() | ast.ImportFrom() if is_global:
                    imports.append(node)
                case ast.expr() if lambdas.isdisjoint(range(node.lineno, (node.end_lineno or 0) + 1)):
                    continue
            is_global &= not isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef)
            pending.extend((child, owner, is_global) for child in ast.iter_child_nodes(node))
    return found


class _Mangler(gast.NodeTransformer):  # type: ignore[misc]
    """Mangle private names as Python does in a class, so that the tree is valid outside its class."""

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
