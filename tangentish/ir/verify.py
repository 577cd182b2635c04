"""Check that a program is well formed. A fault here is a bug in a pass, caught before it can become a wrong number."""

from collections.abc import Iterable

from . import walk
from .nodes import Block, If, Loop, Program, Var, variables_in


def verify(program: Program) -> None:
    defined = {*program.parameters, *variables_in([program.cotangent])}
    for block in program.blocks:
        _verify(block, defined)


def _verify(block: Block, defined: set[Var]) -> None:
    for statement in block.statements:
        _require(variables_in(statement.operands), defined)
        if isinstance(statement, Loop):
            assert len(statement.params) == len(statement.inits) == len(statement.targets)
            inside = defined | set(statement.bound)
            _verify(statement.body, inside)
            _require(variables_in([statement.stop, statement.test]), inside)
        elif isinstance(statement, If):
            # As in Python, what a branch defines lasts: the branch that undoes it reads it.
            for branch in walk.blocks_of(statement):
                _verify(branch, defined)
        assert all(len(each.results) == len(statement.targets) for each in walk.blocks_of(statement))
        assert defined.isdisjoint(statement.targets), "a variable is assigned twice"
        defined.update(statement.targets)
    _require(variables_in(block.results), defined)


def _require(variables: Iterable[Var], defined: set[Var]) -> None:
    for var in variables:
        assert var in defined, f"{var.name or 'a temporary'} is used where it is not defined"
