"""Write a differentiated program as a module."""

import ast
from collections.abc import Iterator, Mapping
from dataclasses import dataclass

import gast
import numpy as np

from ...ir import walk
from ...ir.nodes import Op, Origin, Program, Var, variables_in
from ...syntax import trees
from ...syntax.trees import Node
from .constants import Constants, PathFinder
from .expressions import Expressions
from .names import Names
from .nesting import Nesting
from .printer import Comment, comment, to_source, wrap_long_tuples
from .statements import Statements


@dataclass(frozen=True)
class Module:
    text: str
    function: str
    handed_in: Mapping[str, object]  # the globals that it needs and cannot import
    origins: Mapping[int, Origin]  # for the first line of a statement, the user's statement that it comes from


def write_module(program: Program, name: str, defaults: Mapping[Var, tuple[str, str]], path_of: PathFinder) -> Module:
    """Print the program. `defaults` has the module and name of each captured global that can be imported."""
    constants = Constants(path_of)
    constants.names[name] = program
    function = _define(program, name, constants, reserved={name, "pullback"})
    # Defaults are evaluated outside the function, where nothing hides them.
    function.args.defaults = [constants.from_module(*defaults[var]) for var in program.parameters if var in defaults]
    subroutines = [node for definition in constants.subroutines.values() for node in definition]
    text = wrap_long_tuples(to_source([*constants.imports(), *subroutines, function]))
    return Module(text, name, constants.handed_in, _origins(function, text))


def define_function(program: Program, name: str, constants: Constants) -> list[Node]:
    """A program as a subroutine of the module that the constants belong to."""
    return [_define(program, name, constants, reserved={"pullback"})]


def _define(program: Program, name: str, constants: Constants, reserved: set[str]) -> Node:
    nesting = Nesting(program)
    while True:  # a variable may turn out to hide a global that the code needs
        names = Names(program, nesting, reserved)
        function = _function(program, name, Expressions(names, constants))
        if not (hidden := names.ever_used & constants.names.keys()):
            return function
        reserved |= hidden


def _origins(function: Node, text: str) -> dict[int, Origin]:
    def statements(node: Node) -> Iterator[Node]:
        for each in (*getattr(node, "body", ()), *getattr(node, "orelse", ())):
            if not isinstance(each, Comment):
                yield each
                yield from statements(each)

    pairs = zip(statements(function), statements(ast.parse(text).body[-1]), strict=True)
    return {printed.lineno: written.origin for written, printed in pairs if hasattr(written, "origin")}


def _function(program: Program, name: str, expressions: Expressions) -> Node:
    names = expressions.names
    forward = Statements(expressions, quotes=program.is_forward_mode, outer=set()).block(program.forward)
    outer = set(walk.free_variables(program.reverse)) if program.cotangent else set()
    reverse = Statements(expressions, quotes=True, outer=outer).block(program.reverse)
    (result,) = program.reverse.results
    ending = gast.Return(expressions.value(result))
    body = [*reverse, ending]
    if any(map(_may_warn, walk.operations(program.reverse))):
        quietly = gast.Call(expressions.spell(np.errstate), [], [gast.keyword("all", trees.constant("ignore"))])
        returns_names = reverse and not any(var in expressions.inline for var in variables_in([result]))
        inside, after = (reverse, [ending]) if returns_names else (body, [])
        body = [gast.With([gast.withitem(quietly, None)], inside, None), *after]
    if program.cotangent:
        values = list(map(expressions.value, program.forward.results))
        body = [
            trees.function("pullback", [names.of[program.cotangent]], body),
            gast.Return(trees.tuple_of([*values, trees.load("pullback")])),
        ]
    gap = [comment("")] if forward and reverse and not program.cotangent else []
    return trees.function(name, [names.of[var] for var in program.parameters], forward + gap + body)


def _may_warn(op: Op) -> bool:
    computes = not op.rule or op.rule.template or op.rule.composite or op.written
    return bool(computes) and not op.move and op.function not in (np.zeros, np.asarray)
