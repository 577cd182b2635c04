"""Build, walk and compile gast trees."""

import ast
import types
from collections.abc import Iterable, Iterator
from typing import Any, TypeAlias

import gast

Node: TypeAlias = Any

FUNCTIONS = (gast.FunctionDef, gast.AsyncFunctionDef, gast.Lambda)


def load(name: str) -> Node:
    return gast.Name(name, gast.Load(), None, None)


def store(name: str) -> Node:
    return gast.Name(name, gast.Store(), None, None)


def constant(value: object) -> Node:
    return gast.Constant(value, None)


def attribute(owner: Node, name: str) -> Node:
    return gast.Attribute(owner, name, gast.Load())


def call(function: Node, *args: Node) -> Node:
    return gast.Call(function, list(args), [])


def assign(target: Node, value: Node) -> Node:
    return gast.Assign([target], value, None)


def tuple_of(items: Iterable[Node]) -> Node:
    return gast.Tuple(list(items), gast.Load())


def parameter(name: str) -> Node:
    return gast.Name(name, gast.Param(), None, None)


def function(name: str, parameters: Iterable[str] | Node, body: list[Node]) -> Node:
    if not isinstance(parameters, gast.arguments):
        parameters = gast.arguments([parameter(each) for each in parameters], [], None, [], [], None, [])
    return gast.FunctionDef(name, parameters, body, [], None, None, [])


def placed(node: Node, like: Node) -> Node:
    return ast.fix_missing_locations(ast.copy_location(node, like))


def clone(node: Node) -> Node:
    """A deep copy of the fields and locations. Unlike `copy.deepcopy`, it keeps no node shared, and it is quick."""
    if type(node) is list:
        return [clone(each) for each in node]
    if not isinstance(node, ast.AST):
        return node
    copy, own = type(node).__new__(type(node)), vars(node)
    vars(copy).update({name: clone(own[name]) for name in (*node._fields, *node._attributes) if name in own})
    return copy


def parameter_names(arguments: Node) -> list[str]:
    every = [*arguments.posonlyargs, *arguments.args, arguments.vararg, *arguments.kwonlyargs, arguments.kwarg]
    return [each.id for each in every if each]


def walk_scope(nodes: Iterable[Node]) -> Iterator[Node]:
    """Every node under `nodes`, without entering nested functions and classes."""
    pending = list(nodes)
    while pending:
        node = pending.pop()
        yield node
        if not isinstance(node, (*FUNCTIONS, gast.ClassDef)):
            pending.extend(gast.iter_child_nodes(node))


def enters_debugger(body: Iterable[Node]) -> bool:
    names = (getattr(node, "attr", None) or getattr(node, "id", None) for node in walk_scope(body))
    return any(name in ("breakpoint", "set_trace") for name in names)


def compile_function(definition: Node, filename: str, free: Iterable[str] = (), flags: int = 0) -> types.CodeType:
    """The code object of `definition`, with the names in `free` read from closure cells."""
    enclosing = function("<enclosing>", free, [definition])
    enclosing.body.insert(0, gast.Global([definition.name]) if definition.name not in free else gast.Pass())
    module = gast.gast_to_ast(gast.Module([gast.copy_location(enclosing, definition)], []))
    code = compile(ast.fix_missing_locations(module), filename, "exec", flags, dont_inherit=True)
    for name in (enclosing.name, definition.name):
        code = [each for each in code.co_consts if isinstance(each, types.CodeType) and each.co_name == name][-1]
    assert isinstance(code, types.CodeType)
    return code
