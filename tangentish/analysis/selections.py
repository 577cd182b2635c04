"""Follow a result through elementwise operations, to where the program first chooses among its entries."""

import functools
import itertools
import operator
from collections import defaultdict
from typing import NamedTuple

import numpy as np

from ..ir import walk
from ..ir.nodes import If, Op, Statement, Var, variables_in
from ..runtime import drop_discarded
from ..templates.kinks import is_tie
from .activity import Activity


class Selection(NamedTuple):
    """A `where`, a subscript, an overwrite, a `maximum` or the like; or a branch, which takes all entries or none."""

    statement: Op | If
    source: Var
    is_then: bool = True


Way = tuple[Selection, ...]  # one after the other


class Uses:
    def __init__(self, activity: Activity) -> None:
        forward, self.aliases = activity.program.forward, activity.aliases
        self.results = set(variables_in(forward.results))
        self.home = {each: block for block in walk.all_blocks(forward) for each in block.statements}
        self.users: defaultdict[Var, list[Statement]] = defaultdict(list)
        for statement in walk.statements(forward):
            if not isinstance(statement, Op) or statement.written or not activity.active.isdisjoint(statement.targets):
                for var in dict.fromkeys(walk.inputs(statement)):
                    self.users[var].append(statement)
        branches = (each for each in walk.statements(forward) if isinstance(each, If))
        self.arms = {
            (self.home[branch], inner): (branch, arm is branch.then)
            for branch in branches
            for arm in walk.blocks_of(branch)
            for inner in walk.statements(arm)
        }

    def first_selections(self, source: Op) -> list[Way]:
        """Those on each way that the operation's result takes in its block. One empty way if some way has none."""
        found: list[Way] = []
        reached = [source.target]
        for var in reached:
            users = self._users_beside(var, source)
            if self.aliases.is_written(var):
                overwrites = itertools.takewhile(functools.partial(_overwrites, var), users)
                found.append(tuple(Selection(op, var) for op in overwrites if op))
                continue
            for user, op in itertools.zip_longest(self.users[var], users):
                if arm := self.arms.get((self.home[source], user)):
                    found.append((Selection(arm[0], var, arm[1]),))
                elif op and _selects(op):
                    found.append(self._with_enclosing(op, var))
                elif op and op.rule and op.rule.elementwise and len(op.targets) == 1:
                    reached += [] if op.target in reached else [op.target]
                elif not op or op.function is not drop_discarded:  # an inner derivative has its own checks
                    found.append(())
        return list(dict.fromkeys(found)) if all(found) else [()]

    def _users_beside(self, var: Var, other: Op) -> list[Op | None]:
        """The variable's users in order, with None for any that is not an operation in the other's block."""
        block = self.home[other]
        users = [each if isinstance(each, Op) and self.home[each] is block else None for each in self.users[var]]
        return [*users, None] if var in self.results or not users else users

    def _with_enclosing(self, op: Op, var: Var) -> Way:
        """The selection, and any calls of `where` that it is nested in."""
        if op.args.count(var) != 1:
            return ()
        outer, *others = self._users_beside(op.target, op)
        is_nested = outer and outer.function is np.where and not (others or self.aliases.is_written(op.target))
        return Selection(op, var), *(self._with_enclosing(outer, op.target) if outer and is_nested else ())


def _selects(op: Op) -> bool:
    is_extreme = op.rule and op.rule.elementwise and is_tie(op.rule)
    return bool(is_extreme or (op.function in (operator.getitem, np.where) and not op.move))


def _overwrites(var: Var, op: Op | None) -> bool:
    return bool(op and op.function is operator.setitem and op.args[0] is var and var not in variables_in(op.args[1:]))
