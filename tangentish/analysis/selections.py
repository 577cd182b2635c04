"""Follow a result through its block, for as long as the program may yet leave out some of its entries."""

import functools
import itertools
import operator
from collections import defaultdict
from typing import NamedTuple

import numpy as np

from ..ir import calls, walk
from ..ir.nodes import Block, If, Op, Statement, Var, variables_in
from ..runtime import drop_discarded
from ..templates.kinks import is_tie
from .activity import Activity


class Step(NamedTuple):
    """A statement that uses the result, or values that were made from it entry by entry or by selecting."""

    statement: Op | If
    sources: tuple[Var, ...]
    is_last: bool  # whatever it keeps is taken to be used
    factor: Var | None = None  # of a product: a constant array, which may serve as a mask


class Uses:
    def __init__(self, activity: Activity) -> None:
        forward, self.activity = activity.program.forward, activity
        self.home = {each: block for block in walk.all_blocks(forward) for each in block.statements}
        self.users: defaultdict[Var, list[Statement]] = defaultdict(list)  # in the block that defines it
        self.exposed: set[Var] = set()  # those of which some use takes every entry
        for block in walk.all_blocks(forward):
            self._visit(block)

    def steps_after(self, source: Op) -> list[Step]:
        """In order. The first is the operation itself."""
        steps = [Step(source, (), source.targets[-1] in self.exposed)]
        sources: defaultdict[Statement, list[Var]] = defaultdict(list)

        def follow(var: Var) -> None:
            for user in () if var in self.exposed else self.users[var]:
                sources[user].append(var)

        follow(source.targets[-1])
        for statement in filter(sources.__contains__, self.home[source].statements):
            used = tuple(sources[statement])
            if isinstance(statement, If):
                steps.append(Step(statement, used, True))
            elif not isinstance(statement, Op) or statement.function is drop_discarded:
                continue  # an inner derivative has its own checks
            elif statement.function is operator.setitem:
                steps.append(Step(statement, used, statement is self.users[used[0]][-1]))
            else:
                steps.append(Step(statement, used, statement.target in self.exposed, self._constant_factor(statement)))
                follow(statement.target)
        return steps

    def _visit(self, block: Block) -> None:
        results, active = set(variables_in(block.results)), self.activity.active
        own = [var for each in block.statements if isinstance(each, Op) for var in each.targets]
        defined = set(own)
        for statement in block.statements:
            if not isinstance(statement, Op) or statement.written or not active.isdisjoint(statement.targets):
                for var in defined.intersection(_read_by(statement)):
                    self.users[var].append(statement)
        for var in reversed(own):
            users = self.users[var]
            if self.activity.aliases.is_written(var):
                users[:] = itertools.takewhile(functools.partial(_overwrites, var), users)
            elif var in results or not all(map(self._may_leave_out, users)):
                self.exposed.add(var)
            if not users:
                self.exposed.add(var)

    def _may_leave_out(self, user: Statement) -> bool:
        if not isinstance(user, Op):
            return isinstance(user, If)
        if user.move or not user.rule or len(user.targets) != 1:
            return False
        selects = user.function in (operator.getitem, np.where, drop_discarded) or self._constant_factor(user)
        return bool(selects or (user.rule.elementwise and (is_tie(user.rule) or user.target not in self.exposed)))

    def _constant_factor(self, op: Op) -> Var | None:
        factors = variables_in(op.args if op.function is operator.mul else ())
        return next((var for var in factors if calls.is_array(var) and var not in self.activity.varied), None)


def _read_by(statement: Statement) -> list[Var]:
    return walk.free_variables(Block([statement]))


def _overwrites(var: Var, statement: Statement) -> bool:
    is_store = isinstance(statement, Op) and statement.function is operator.setitem
    return is_store and statement.operands[0] is var and var not in variables_in(statement.operands[1:])
