"""Decide which temporaries are written inline, where they are used."""

import bisect
import collections
from collections.abc import Iterable, Iterator

from ...analysis.aliases import AliasAnalysis, AliasClass
from ...analysis.effects import effects_of
from ...ir import calls, walk
from ...ir.nodes import Aggregate, Block, If, Loop, Method, Op, Program, Statement, Value, Var, variables_in
from ...ir.types import is_reference

# The operations in one line. The user's own expressions may be longer than those that we make up.
LONGEST_FORWARD, LONGEST_REVERSE = 40, 7


class Nesting:
    def __init__(self, program: Program) -> None:
        self.aliases = AliasAnalysis(program)
        self.inline: dict[Value, Op | If] = {}
        self.uses = walk.use_counts(*program.blocks)
        self.uses.update(var for block in program.blocks for var in variables_in(block.results))
        self.read_later = set(walk.free_variables(program.reverse))
        # In the reverse sweep, the next value of a loop's adjoint may as well be computed as it is assigned.
        loops = (each for each in walk.statements(program.reverse) if isinstance(each, Loop))
        self.handed_on = {
            result
            for loop in loops
            for param, result in zip(loop.params, loop.body.results, strict=True)
            if _is_outlived(param, result, loop.body)
        }
        self.sizes: dict[Var, int] = {}
        for block, longest in zip(program.blocks, (LONGEST_FORWARD, LONGEST_REVERSE), strict=True):
            for inner in reversed(walk.all_blocks(block)):
                self._block(inner, longest)

    def is_inline(self, statement: Statement) -> bool:
        return len(statement.targets) == 1 and statement.targets[0] in self.inline

    def reads(self, values: Iterable[Value | None]) -> Iterator[Var]:
        """The variables whose names appear when these values are written out."""
        for var in variables_in(values):
            if var in self.inline:
                yield from self.reads(walk.inputs(self.inline[var]))
            else:
                yield var

    def is_expression(self, statement: Statement) -> bool:
        """Whether a branch can be written `a if test else b`."""
        if not isinstance(statement, If) or len(statement.targets) != 1:
            return False
        inside = [each for block in walk.blocks_of(statement) for each in block.statements]
        return all(map(self.is_inline, inside)) and self._size(statement) <= 2 * LONGEST_REVERSE

    def _size(self, statement: Op | If) -> int:
        own = 0 if isinstance(statement, Op) and calls.is_trivial(statement) else 1
        return own + sum(self.sizes.get(var, 0) for var in walk.inputs(statement) if var in self.inline)

    def _block(self, block: Block, longest: int) -> None:
        statements, end, barriers = block.statements, len(block.statements), _Barriers(block, self.aliases)
        user = dict.fromkeys(variables_in(block.results), end)
        user.update((var, place) for place, each in enumerate(statements) for var in variables_in(each.operands))
        limits: dict[Var, int] = {}  # how far down each value could move
        for place, statement in enumerate(statements):
            if not isinstance(statement, Op | If) or len(statement.targets) != 1:
                continue
            if not self.uses[var := statement.targets[0]]:
                continue
            if var.is_named and not (var in self.handed_on and user.get(var) == end):
                continue
            if isinstance(statement, Op) and not var.is_named and self._is_repeatable(statement):
                self.inline[var], self.sizes[var] = statement, self._size(statement)
            elif self._is_nestable(statement):
                nested = (limits[each] for each in walk.inputs(statement) if each in self.inline and each in limits)
                limits[var] = min([barriers.limit(place), *nested])
                used_at = user.get(var, -1)
                moves = self.uses[var] == 1 and place < used_at <= limits[var]
                if (
                    moves
                    and not (used_at < end and _pushes_entry(statements[used_at]))
                    and self._size(statement) < longest
                ):
                    self.inline[var], self.sizes[var] = statement, self._size(statement)

    def _is_nestable(self, statement: Op | If) -> bool:
        if isinstance(statement, If):
            return self.is_expression(statement)
        return not statement.unpacks and not statement.written

    def _is_repeatable(self, op: Op) -> bool:
        """Whether it is so slight that writing it out each time reads better than a name, as with `i - 1`."""
        nested = [each for each in variables_in(op.operands) if each in self.inline]
        if (
            op.target in self.read_later
            or op.keep
            or not calls.is_trivial(op)
            or any(self.sizes[each] for each in nested)
        ):
            return False
        is_arithmetic = calls.is_integer(op.target.type) and len(op.args) == 2 and not op.move
        return not is_arithmetic or len(nested) + sum(1 for _ in self.reads(op.operands)) <= 2


def _is_outlived(param: Var, result: Value, body: Block) -> bool:
    """Whether a value called like the result is still read after the result is computed."""
    made = next((k for k, each in enumerate(body.statements) if result in each.targets), None)
    later = () if made is None else walk.free_variables(Block(body.statements[made + 1 :]))
    return any(var.name == param.name for var in later if var is not result)


def _pushes_entry(statement: Statement) -> bool:
    """Whether it appends a tuple to a tape. Such an entry reads better as names only."""
    return (
        isinstance(statement, Op)
        and statement.function == Method("append")
        and isinstance(statement.args[-1], Aggregate)
    )


class _Barriers:
    """The places in a block that a computation must not be moved past."""

    def __init__(self, block: Block, aliases: AliasAnalysis) -> None:
        self.statements, self.aliases = block.statements, aliases
        self.writes: collections.defaultdict[AliasClass, list[int]] = collections.defaultdict(list)
        self.effects: list[int] = []  # which an operation that may raise must not pass
        self.fences: list[int] = []  # which nothing may pass
        for place, statement in enumerate(self.statements):
            effects = effects_of(statement, aliases)
            for alias_class in effects.writes:
                self.writes[alias_class].append(place)
            if not effects.is_pure:
                self.effects.append(place)
            if effects.is_fence:
                self.fences.append(place)

    def limit(self, place: int) -> int:
        """The last statement in which the one at `place` could be evaluated instead."""
        op = self.statements[place]
        if not isinstance(op, Op) or not op.is_pure:
            return place + 1
        references = (var for var in variables_in(op.operands) if is_reference(var.type))
        read = {alias_class for var in references for alias_class in self.aliases.class_of(var).with_descendants()}
        barriers = [self.fences, self.effects if op.keep else [], *(self.writes[alias_class] for alias_class in read)]
        following = ((places, bisect.bisect_right(places, place)) for places in barriers)
        return min((places[k] for places, k in following if k < len(places)), default=len(self.statements))
