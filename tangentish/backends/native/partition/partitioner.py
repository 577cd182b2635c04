"""Partitioning. The input is a program with its tapes placed; the output has kernel calls in place of partitions.

Steps, for each block: rule out the statements with an evident obstacle; take the longest run of the others; hoist its
loads from unchanging containers; and build its kernel. If lowering meets an obstacle, rule that statement out and try
again. The blocks inside a statement that is ruled out are partitioned in turn.
"""

import collections
import dataclasses
import itertools

import numpy as np

from .... import tuning
from ....analysis.aliases import AliasAnalysis
from ....errors import Location, Note
from ....ir import calls, walk
from ....ir.nodes import Block, Form, If, Loop, Move, Op, Origin, Program, Statement, Var, With, variables_in
from ....ir.types import ANY_KEY, INTERNAL, UNKNOWN, Opaque
from ....objects import callables
from ...python.constants import Subroutine
from ..kernels import KernelBuilder, Obstacle, Partition, ProgramInfo
from ..lower import callbacks
from ..runtime.marshalling import copy_of_tape
from ..unit_axes import UnitAxes
from . import obstacles
from .factors import transpose_factors
from .tapes import localise, tapes_of


class Partitioner:
    def __init__(self, program: Program, units: UnitAxes, by_columns: list[Var]) -> None:
        transposes = transpose_factors(program, by_columns)
        self.program, aliases = program, AliasAnalysis(program)
        self.made = walk.definitions(*program.blocks)
        self.info = ProgramInfo(aliases, units, tapes_of(program, units), obstacles.views_matter(program, aliases))
        self.uses = _uses(*program.blocks)
        self.conditional = _defined_in_branches(program, self.uses)
        self.left: dict[Statement, tuple[Origin, str]] = {}  # left to NumPy, with the obstacle's place and reason
        self.left.update((each, (each.origin, "")) for each in transposes)
        self.called: list[Op] = []
        self.kernels: list[KernelBuilder] = []
        self.names: collections.Counter[str] = collections.Counter()
        self.handed_to: dict[Var, Var] = {}  # each localised tape's variable in the reverse sweep
        self.reversed = set(walk.statements(program.reverse))

    def compile(self) -> None:
        program = self.program
        if program.cotangent:
            for block in program.blocks:
                block.statements = self._statements(block.statements, in_loop=False)
        else:
            done = self._statements(program.forward.statements + program.reverse.statements, in_loop=False)
            first = next((k for k, each in enumerate(done) if each in self.reversed), len(done))
            program.forward.statements, program.reverse.statements = done[:first], done[first:]
        given = collections.Counter(var for kernel in self.kernels for var in kernel.partition.inputs)
        uses = _uses(*program.blocks)
        self.info.packed.update(
            var for var in self.info.tapes if given[each := self.handed_to.get(var, var)] == uses[each]
        )
        for op in walk.operations(program.reverse):  # a pullback's copy of a tape
            if (
                op.function is list
                and op.target in self.info.packed
                and all(given[var] + 1 == uses[var] for var in variables_in(op.args))
            ):
                op.function = copy_of_tape
                self.info.packed.update(variables_in(op.args))

    def _statements(self, statements: list[Statement], in_loop: bool) -> list[Statement]:
        self._rule_out(statements)
        done: list[Statement] = []
        pending = collections.deque(statements)
        while pending:
            run = self._run(pending)
            if not run:
                done.append(statement := pending.popleft())
                for block in walk.blocks_of(statement):
                    if in_loop or not isinstance(statement, With):
                        self._localise_tapes(block)
                    block.statements = self._statements(block.statements, in_loop or isinstance(statement, Loop))
                continue
            done += (loads := self._hoist_loads(run))
            if run and run[0] not in self.reversed:
                self.reversed.difference_update(loads)
            try:
                done += self._compiled(run, in_loop)
            except Obstacle as obstacle:
                self.left[obstacle.statement] = obstacle.origin, obstacle.reason
                pending.extendleft(reversed(run))
        return done

    def _localise_tapes(self, block: Block) -> None:
        for loop in [each for each in block.statements if isinstance(each, Loop)]:
            if not obstacles.first_obstacle(loop, self.made, self.info.views_matter):
                for outer, filled, emptied in localise(loop, block, self.program, self.info.tapes, self.info.aliases):
                    self.handed_to[filled] = emptied
                    self.info.tapes[filled] = self.info.tapes[emptied] = self.info.tapes.pop(outer)
                    self.info.own_tapes.add(emptied)
                    self.uses[filled] = self.uses[emptied] = self.uses[outer]

    def _rule_out(self, statements: list[Statement]) -> None:
        for statement in statements:
            found = obstacles.first_obstacle(statement, self.made, self.info.views_matter)
            if any(map(self._needs_freeing, walk.statements(Block([statement])))):
                found = found or (statement.origin, "")
            if any(
                isinstance(each, If) and self._uses_conditional_variables(each) for each in walk.in_scope([statement])
            ):
                found = found or (statement.origin, "")
            if found:
                self.left[statement] = found
            if found and isinstance(statement, With) and not obstacles.silences(statement, self.made):
                self.left.update(dict.fromkeys(walk.in_scope(statement.body.statements), found))

    def _needs_freeing(self, loop: Statement) -> bool:
        """Whether it is a loop that starts a tape on each iteration, as at a checkpoint, which a kernel would keep."""
        if not isinstance(loop, Loop) or obstacles.keeps_nothing(loop):
            return False
        return any(op.function is Form.NAME and op.target in self.info.tapes for op in walk.operations(loop.body))

    def _uses_conditional_variables(self, branches: If) -> bool:
        """Whether the arms define or read a variable that is defined on only some paths."""
        arms = walk.blocks_of(branches)
        defined = (var for each in walk.statements(*arms) for var in walk.bound_by(each))
        return not self.conditional.isdisjoint([*defined, *(var for arm in arms for var in walk.free_variables(arm))])

    def _run(self, pending: collections.deque[Statement]) -> list[Statement]:
        """Take statements up to the first obstacle."""
        run: list[Statement] = []
        size = 0
        for statement in itertools.takewhile(lambda each: each not in self.left, pending):
            size += sum(1 for _ in walk.statements(Block([statement])))
            if size > tuning.MAX_KERNEL_OPERATIONS:
                if not run:
                    self.left[statement] = statement.origin, f"over {tuning.MAX_KERNEL_OPERATIONS} operations"
                break
            run.append(statement)
        for _ in run:
            pending.popleft()
        return run

    def _hoist_loads(self, run: list[Statement]) -> list[Statement]:
        """Remove and return the loads from containers that the run does not change. The kernel gets the items."""
        aliases, block, loads = self.info.aliases, Block(run), list[Statement]()
        defined = {var for each in walk.statements(block) for var in walk.bound_by(each)}
        written = {alias_class for each in run for alias_class in aliases.written_classes(each)}
        for op in walk.operations(block):
            container = op.args[0] if obstacles.is_fixed_load(op) else None
            if isinstance(container, Var) and container not in defined and aliases.class_of(container) not in written:
                loads.append(op)
                defined.difference_update(op.targets)
        for each in walk.all_blocks(block):
            each.statements[:] = [statement for statement in each.statements if statement not in loads]
        return loads

    def _compiled(self, run: list[Statement], in_loop: bool) -> list[Statement]:
        """The statements to put in the place of the run."""
        inside = walk.statements(Block(run))
        if not any(isinstance(each, Loop) or any(map(calls.is_array, each.operands)) for each in inside):
            return run
        partition, after = self._partition(run, in_loop)
        kernel = KernelBuilder(partition, self.info)
        self.called += kernel.w.called
        if not kernel.has_loop and kernel.nest_count < (tuning.MIN_NESTS_IN_LOOP if in_loop else tuning.MIN_NESTS):
            return run
        kernel.optimise()
        if not kernel.has_loop and in_loop and kernel.undone:
            return run
        self.kernels.append(kernel)
        for var, entry in kernel.entries().items():
            if var in self.info.tapes:
                self.info.tapes[var] = self.info.tapes[self.handed_to.get(var, var)] = entry
        call = _call(kernel.subroutine(self._name("loops" if kernel.has_loop else "fused")), partition)
        self.reversed.update(call if run[0] in self.reversed else ())
        return [*call, *after]

    def _name(self, kind: str) -> str:
        self.names[kind] += 1
        return kind if self.names[kind] == 1 else f"{kind}_{self.names[kind]}"

    def _partition(self, run: list[Statement], in_loop: bool) -> tuple[Partition, list[Statement]]:
        """The partition, and statements to follow it. Views, ranges and error states are rematerialised, not passed."""
        inside, after, outputs = _uses(Block(run)), list[Statement](), list[Var]()
        for statement in reversed(list(walk.in_scope(run))):
            needed = [var for var in statement.targets if self.uses[var] > inside[var]]
            if needed and isinstance(statement, Op) and _is_rematerialised(statement):
                after.insert(0, dataclasses.replace(statement, keep=False))
                inside.subtract(walk.inputs(statement))
            else:
                outputs[:0] = needed
        pulled: list[Statement] = []
        while True:
            inputs = walk.free_variables(Block(pulled + run))
            if not (
                remade := {op for op in map(self.made.get, inputs) if _is_rematerialised(op) and op not in self.left}
            ):
                break
            pulled = [each for each in self.made.values() if each in remade or each in pulled]
        is_joined = run[0] not in self.reversed
        reverse = [each for each in run if is_joined and each in self.reversed]
        forward = pulled + run[: len(run) - len(reverse)]
        return Partition(forward, reverse, inputs, outputs, in_loop), after

    def notes(self) -> list[Note]:
        found: dict[Location, str] = {}
        for statement, (origin, reason) in self.left.items():
            if (
                reason
                and isinstance(statement, Loop)
                and statement.mirrors not in self.left
                and not _schedules(statement)
            ):
                line = statement.origin.location.line
                found.setdefault(origin.location, f"the loop at line {line} is not compiled, because of {reason}")
        for statement, (origin, reason) in self.left.items():
            if reason and isinstance(statement, Op) and not (_is_bookkeeping(statement) or _schedules(statement)):
                found.setdefault(origin.location, f"this line is not compiled, because of {reason}")
        for op in self.called:
            name = callbacks.name_of(op)
            found.setdefault(op.origin.location, f"{name} is not compiled, and is called through NumPy")
        return [Note(*each) for each in sorted(found.items())]


def _is_rematerialised(op: Statement | None) -> bool:
    if not isinstance(op, Op) or op.function is Form.NAME:
        return False
    is_view_or_range = calls.is_trivial(op) and (calls.view_kind(op) == "always" or op.target.type == Opaque(range))
    return is_view_or_range or op.function is np.errstate


def _schedules(statement: Statement) -> bool:
    """Whether it only directs the segments of a checkpointed loop, which are compiled."""
    ops = statement.body.statements if isinstance(statement, Loop) else [statement]
    return any(
        isinstance(op, Op) and op.rule is calls.EFFECTFUL and op.args and op.args[0].type == INTERNAL for op in ops
    )


def _is_bookkeeping(op: Op) -> bool:
    is_syntax = isinstance(op.function, Form) or op.function is np.errstate or isinstance(op.function, type)
    return bool(op.move) or is_syntax or calls.is_trivial(op) or callables.package_of(op.function) == "tangentish"


def _defined_in_branches(program: Program, uses: collections.Counter[Var]) -> set[Var]:
    """The variables that are defined in an arm of a branch and read outside it, as by the branch's adjoint."""
    found: set[Var] = set()
    for branches in walk.statements(*program.blocks):
        if isinstance(branches, If):
            inside = _uses(Block([branches]))
            defined = (var for each in walk.statements(*walk.blocks_of(branches)) for var in walk.bound_by(each))
            found.update(var for var in defined if uses[var] > inside[var])
    return found


def _uses(*blocks: Block) -> collections.Counter[Var]:
    uses = walk.use_counts(*blocks)
    uses.update(var for block in blocks for var in variables_in(block.results))
    return uses


def _call(function: Subroutine, partition: Partition) -> list[Statement]:
    """The call of a kernel. To later passes it has unknown effects, and its results may alias its arguments."""
    origin, result = dataclasses.replace(partition.forward[0].origin, quote=()), Var.of(UNKNOWN, "results")
    call = Op(function, tuple(partition.inputs), origin, targets=(result,), keep=True, has_unknown_effects=True)
    outputs, move = tuple(partition.outputs), Move(ANY_KEY, loads=True)
    unpack = Op(Form.UNPACK, (result,), origin, targets=outputs, unpacks=len(outputs) > 1, move=move)
    return [call, unpack] if outputs else [call]
