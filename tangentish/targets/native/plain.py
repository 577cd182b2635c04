"""The functions of the generated module that are ordinary NumPy code."""

from ...emit.constants import Constants, Subroutine
from ...emit.module import write_function
from ...ir.nodes import Program
from ...syntax.trees import Node


def plain_function(name: str, program: Program) -> Subroutine:
    def define(name: str, constants: Constants) -> list[Node]:
        return [write_function(program, name, constants)]

    return Subroutine(name, define)
