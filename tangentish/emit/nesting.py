"""Decide which temporaries are written inline, where they are used."""

import bisect
import collections
from collections.abc import Iterable, Iterator

from ..analysis.memory import Family, Memory
from ..ir import calls, walk
from ..ir.nodes import Block, Display, Form, If, Loop, Method, Op, Program, Statement, Value, Var, variables_in
from ..ir.types import is_reference

# The operations in one line. The user's own expressions may be longer than those that we make up.
LONGEST_FORWARD, LONGEST_REVERSE = 40, 7


class Nesting:
    def __init__(self, program: Program) -> None:
        self.memory = Memory(program)
        self.inline: dict[Value, Op | If] = {}
        self.uses = collections.Counter(var for each in walk.statements(*program.blocks) for var in walk.inputs(each))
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
        statements = block.statements
        writes: collections.defaultdict[Family | None, list[int]] = collections.defaultdict(list)
        user = dict.fromkeys(variables_in(block.results), len(statements))
        for place, statement in enumerate(statements):
            user.update(dict.fromkeys(variables_in(statement.operands), place))
            families = set(self.memory.written_families(statement))
            for family in (*families, *([None] if families or _has_effects(statement) else ())):
                writes[family].append(place)
        fences = [
            k for k, each in enumerate(statements) if isinstance(each, Op) and each.function in (Form.ENTER, Form.EXIT)
        ]
        wild = [k for k, each in enumerate(statements) if any(op.runs_wild for op in walk.operations(Block([each])))]

        # How far down each value could move before something that it reads has changed.
        limit: dict[Var, int] = {}
        for place, statement in enumerate(statements):
            if len(statement.targets) != 1 or not self.uses[var := statement.targets[0]]:
                continue
            if var.is_named and not (
                var in self.handed_on and user.get(var) == len(statements) and longest == LONGEST_REVERSE
            ):
                continue
            if isinstance(statement, Op) and statement.is_pure and not statement.unpacks:
                if not var.is_named and self._is_repeatable(statement):
                    self.inline[var], self.sizes[var] = statement, self._size(statement)
                    continue
                reads = {
                    f
                    for each in variables_in(statement.operands)
                    if is_reference(each.type)
                    for f in self.memory.family(each).with_descendants()
                }
                obstacles = [writes[family] for family in (*reads, *([None] if statement.keep else ()))]
                furthest = min(_next(places, place, len(statements)) for places in (fences, wild, *obstacles))
            elif (
                isinstance(statement, Op)
                and not statement.unpacks
                and statement.function is not Form.ENTER
                and not statement.written
            ) or self.is_expression(statement):
                furthest = place + 1
            else:
                continue
            assert not isinstance(statement, Loop)
            limit[var] = min(
                [furthest, *(limit.get(each, furthest) for each in walk.inputs(statement) if each in self.inline)]
            )
            reader = statements[user[var]] if user.get(var, len(statements)) < len(statements) else None
            is_pushed = (
                isinstance(reader, Op) and reader.function == Method("append") and isinstance(reader.args[-1], Display)
            )
            moves = self.uses[var] == 1 and not is_pushed and place < user.get(var, -1) <= limit[var]
            if moves and (size := self._size(statement)) < longest:
                self.inline[var], self.sizes[var] = statement, size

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


def _next(places: list[int], after: int, default: int) -> int:
    position = bisect.bisect_right(places, after)
    return places[position] if position < len(places) else default


def _has_effects(statement: Statement) -> bool:
    return any(not op.is_pure for op in walk.operations(Block([statement])))
