"""Follow a result through its block, for as long as the program may yet leave out some of its entries."""

import functools
import itertools
import operator
from collections import defaultdict
from collections.abc import Iterator
from typing import Any, NamedTuple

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
        results = set(variables_in(block.results))
        own = dict.fromkeys(var for each in block.statements if isinstance(each, Op) for var in each.targets)
        for statement in filter(self._is_differentiated, block.statements):
            for var in filter(own.__contains__, _read_by(statement)):
                self.users[var].append(statement)
        for var in reversed(own):
            users = self.users[var]
            if self.activity.aliases.is_written(var):
                users[:] = itertools.takewhile(functools.partial(_overwrites, var), users)
            elif len(users) == 1 and var not in results and _stores_whole(var, store := users[0]):  # as `a **= b` does
                users[:] = self._overwrites_after(store, block)
            elif var in results or not all(map(self._may_leave_out, users)):
                self.exposed.add(var)
            if not users:
                self.exposed.add(var)

    def _overwrites_after(self, store: Any, block: Block) -> Iterator[Statement]:
        """The assignments to parts of the stored array, up to any other use of its memory."""
        array, class_of = store.args[0], self.activity.aliases.class_of
        later = filter(self._is_differentiated, block.statements[block.statements.index(store) + 1 :])
        users = (each for each in later if class_of(array) in map(class_of, _read_by(each)))
        return itertools.takewhile(functools.partial(_overwrites, array), users)

    def _is_differentiated(self, statement: Statement) -> bool:
        is_active = not self.activity.active.isdisjoint(statement.targets)
        return is_active or not isinstance(statement, Op) or bool(statement.written)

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


def _stores_whole(var: Var, statement: Statement) -> bool:
    if not isinstance(statement, Op) or statement.function is not operator.setitem:
        return False
    array, index, value = statement.args
    return value is var and calls.is_array(array) and calls.is_constant(index, ...)
