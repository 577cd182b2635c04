"""Follow a result through elementwise operations, to where the program first chooses among its entries."""

import functools
import itertools
import operator
from collections import defaultdict

import numpy as np

from ..ir import walk
from ..ir.nodes import If, Op, Statement, Var, variables_in
from ..runtime import drop_discarded
from .activity import Activity

_SELECTIONS = (operator.getitem, np.where)

# Operations that choose among entries, one after the other, each with the operand that it chooses from.
# Any operation in a branch counts as one, since it may not run.
Selections = tuple[tuple[Op, Var], ...]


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

    def first_selections(self, source: Op) -> list[Selections]:
        """Those on each way that the operation's result takes. A single empty one if some way has none."""
        found: list[Selections] = []
        reached = [source.target]
        for var in reached:
            if self.aliases.is_written(var):
                overwrites = itertools.takewhile(functools.partial(_overwrites, var), self._beside(var, source))
                found.append(tuple((op, var) for op in overwrites if op))
                continue
            for op in self._beside(var, source, or_in_branches=True):
                if op and self.home[op] is not self.home[source] and op.function not in _SELECTIONS:
                    found.append(((op, var),))
                elif op and op.function in _SELECTIONS and not op.move:
                    found.append(self._with_enclosing(op, var))
                elif op and op.rule and op.rule.elementwise and len(op.targets) == 1:
                    reached += [] if op.target in reached else [op.target]
                elif not op or op.function is not drop_discarded:  # an inner derivative has its own checks
                    found.append(())
        return found if all(found) else [()]

    def _beside(self, var: Var, other: Op, or_in_branches: bool = False) -> list[Op | None]:
        """The variable's users in order, with None for any that is not an operation in the other's block."""
        blocks = [self.home[other]]
        for block in blocks if or_in_branches else ():
            blocks += (arm for each in block.statements if isinstance(each, If) for arm in walk.blocks_of(each))
        users = [each if isinstance(each, Op) and self.home[each] in blocks else None for each in self.users[var]]
        return [*users, None] if var in self.results or not users else users

    def _with_enclosing(self, op: Op, var: Var) -> Selections:
        """The selection, and any calls of `where` that it is nested in."""
        if op.args.count(var) > 1:
            return ()
        outer, *others = self._beside(op.target, op)
        is_nested = outer and outer.function is np.where and not (others or self.aliases.is_written(op.target))
        return (op, var), *(self._with_enclosing(outer, op.target) if outer and is_nested else ())


def _overwrites(var: Var, op: Op | None) -> bool:
    return bool(op and op.function is operator.setitem and op.args[0] is var and var not in variables_in(op.args[1:]))
