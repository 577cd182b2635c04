"""Copy statements, with new variables for all that they define."""

import dataclasses
from collections.abc import Mapping
from typing import Any

from . import walk
from .nodes import Block, If, Loop, Region, Statement, Value, Var


class Cloner:
    def __init__(self, replacements: Mapping[Var, Value] | None = None) -> None:
        self.variables: dict[Var, Any] = dict(replacements or {})
        self.statements: dict[Statement, Any] = {}

    def block(self, block: Block) -> Block:
        self.variables.update((var, var.clone()) for each in walk.statements(block) for var in walk.bound_by(each))
        copy = self._block(block)
        walk.substitute(copy, self.variables)
        return copy

    def _block(self, block: Block) -> Block:
        return Block(list(map(self._statement, block.statements)), list(block.results))

    def _statement(self, statement: Statement) -> Statement:
        new = self.variables
        copy = self.statements[statement] = dataclasses.replace(
            statement, targets=tuple(new[var] for var in statement.targets)
        )
        if isinstance(copy, If):
            copy.then, copy.orelse = self._block(copy.then), self._block(copy.orelse)
        elif isinstance(copy, Loop):
            copy.body, copy.params, copy.inits = (
                self._block(copy.body),
                [new[var] for var in copy.params],
                [*copy.inits],
            )
            copy.item, copy.test = copy.item and new[copy.item], copy.test and new[copy.test]
        elif isinstance(copy, Region):
            copy.body = self._block(copy.body)
        return copy
