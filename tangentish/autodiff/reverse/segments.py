"""Checkpoint loops within a budget.

Input: a differentiated program, before its tapes are placed. Output: one in which each chosen loop runs in segments and
saves nothing. Its adjoint becomes a loop over the segments, which runs copies of it again as a `Schedule` directs.
"""

import operator
from collections.abc import Iterator
from typing import Any

from ...analysis.aliases import AliasAnalysis
from ...analysis.effects import drawn_from, effects_of, has_side_effect
from ...errors import Note
from ...ir import calls, walk
from ...ir.builder import Builder
from ...ir.cloning import Cloner
from ...ir.nodes import (
    Attribute,
    Block,
    Const,
    If,
    Loop,
    Method,
    Move,
    Op,
    Program,
    Value,
    Var,
    With,
    tuple_of,
    variables_in,
)
from ...ir.types import ANY_KEY, BOOL, INT, INTERNAL, Opaque, is_reference
from ...optimize.dead_code import remove_dead_code
from ...runtime.checkpoints import copy_containers, copy_together
from ...runtime.schedules import Budget, Schedule, restored
from ...runtime.tapes import in_mebibytes
from .checkpoints import MustStore, changes_before_rerun, shadows_of, without_exit
from .metering import METER, meter_saved_values
from .saving import save_values

STORED = "the loop stores all its iterations"


def checkpoint_loops(program: Program, size: int, is_strict: bool) -> list[Note]:
    """Return a note for each loop that is checkpointed, and for each that cannot be."""
    notes: list[Note] = []
    mirrors = list(_chosen(program.reverse, AliasAnalysis(program)))
    if not mirrors:
        return notes
    entry, shadows = Builder(mirrors[0].origin), shadows_of(program) | _shadow_buffers(program)
    budget = _call(entry, Budget, [Const(size), Const(is_strict)], "budget")
    program.forward.statements[:0] = entry.block.statements
    for mirror in mirrors:
        try:
            if _Segments(program, mirror, shadows).rewrite(budget):
                notes.append(
                    Note(mirror.origin.location, f"the loop is recomputed, to stay within {in_mebibytes(size)}")
                )
        except MustStore as reason:
            notes.append(Note(mirror.origin.location, f"{STORED}: {reason}"))
    return notes


def _shadow_buffers(program: Program) -> set[Var]:
    """All names of the buffers that the compiler made, even those that get their adjoints through a container."""
    aliases = AliasAnalysis(Program(program.parameters, program.forward))
    ops = (op for op in walk.operations(program.forward) if op.rule is calls.EFFECTFUL)
    made = (var for op in ops for var in op.targets if is_reference(var.type) and not isinstance(var.type, Opaque))
    classes = {each for var in made for each in aliases.class_of(var).with_descendants()}
    defined = (
        var for each in walk.statements(program.forward) for var in walk.bound_by(each) if is_reference(var.type)
    )
    return {var for var in defined if not classes.isdisjoint(aliases.class_of(var).with_descendants())}


def _chosen(block: Block, aliases: AliasAnalysis) -> Iterator[Loop]:
    """The adjoints of the outermost loops that advance a state. A loop that only repeats such loops is passed over."""
    for statement in block.statements:
        inner = [loop for each in walk.blocks_of(statement) for loop in _chosen(each, aliases)]
        if isinstance(statement, Loop) and statement.mirrors:
            repeats = any(_has_state(each, aliases) for each in inner) and not _has_state(statement, aliases)
            yield from inner if repeats else [statement]
        else:
            yield from inner


def _has_state(mirror: Loop, aliases: AliasAnalysis) -> bool:
    loop = mirror.mirrors
    assert loop
    written = effects_of(loop, aliases).writes
    changing = (var for var in walk.free_variables(loop.body) if is_reference(var.type) and var not in loop.bound)
    return any(map(calls.is_array, loop.params)) or any(
        aliases.class_of(var) in written and not _is_only_written(loop, var, aliases) for var in changing
    )


def _is_only_written(loop: Loop, var: Var, aliases: AliasAnalysis) -> bool:
    """Whether it collects the loop's output, and no iteration reads it."""
    names = [each for each in (*walk.free_variables(loop.body), *loop.params) if is_reference(each.type)]
    if any(each is not var and aliases.class_of(each) is aliases.class_of(var) for each in names):
        return False
    users = (each for each in walk.statements(Block([loop])) if var in walk.inputs(each))
    return all(isinstance(op, Op) and (calls.is_measure(op) or (op.writes == [var] and not op.targets)) for op in users)


def _call(builder: Builder, function: Any, args: list[Any], result: Any = None) -> Any:
    """A call on the schedule, which has to run exactly where it stands. A name stands for an internal object."""
    target = Var(INTERNAL, (), result, is_named=True) if isinstance(result, str) else result
    if isinstance(target, tuple):
        builder.append(Op(function, tuple(args), builder.origin, {}, target, True, calls.EFFECTFUL, keep=True))
        return target
    return builder.emit(function, args, target, rule=calls.EFFECTFUL, keep=True)


def _counter(name: str) -> Var:
    return Var(INT, (), name, is_named=True)


class _Segments:
    def __init__(self, program: Program, mirror: Loop, shadows: set[Var]) -> None:
        assert mirror.mirrors
        self.program, self.mirror, self.loop, self.all_shadows = program, mirror, mirror.mirrors, shadows
        self.aliases = aliases = AliasAnalysis(program)
        loop, written = self.loop, effects_of(self.loop, aliases).writes
        if loop.iterable and loop.iterable.type != Opaque(range):
            raise MustStore("it runs over something other than a range or an array")
        free = [var for var in walk.free_variables(loop.body) if var not in loop.bound and is_reference(var.type)]
        changing = [var for var in free if not written.isdisjoint(aliases.class_of(var).with_descendants())]
        self.outputs = [var for var in changing if var not in shadows and _is_only_written(loop, var, aliases)]
        state = [*loop.params, *(var for var in changing if var not in self.outputs)]
        self.data, self.shadows = ([var for var in state if (var in shadows) == wanted] for wanted in (False, True))
        self.fixed = [var for var in free if var not in changing and self._changes_later(var)]
        made = walk.definitions(program.forward).get(loop.iterable) if loop.iterable else None
        self.is_plain_range = bool(made and made.function is range and len(made.args) < 3)
        self.first: Value = made.args[0] if made and self.is_plain_range and len(made.args) == 2 else Const(0)
        self.copies: dict[Var, Value] = {}
        self.before, self.items = Builder(loop.origin), loop.iterable
        if made and made.function is reversed:  # that is an iterator, without a length
            backwards = [made.args[0], calls.constant(slice(None, None, -1))]
            self.items = self.before.emit(operator.getitem, backwards, Opaque(range))

    def _changes_later(self, var: Var) -> bool:
        return changes_before_rerun(self.program, self.aliases, var, self.loop, self.all_shadows)

    def rewrite(self, budget: Var) -> bool:
        """Whether the loop had anything to save."""
        before = self.before
        self._keep(copy_together, [var for var in self.fixed if var not in self.all_shadows])
        self._keep(copy_containers, [var for var in self.fixed if var in self.all_shadows])
        self.schedule = Var(INTERNAL, (), "schedule", is_named=True)
        adjoint, again, originals = self._adjoint()
        if not any(op.function == Method("pop") for op in walk.operations(again.reverse)):
            return False
        generators = tuple_of(self._generators())
        end: Any = Const(None)
        if self.items:
            end = before.emit(len, [self.items], INT)
            end = end if calls.is_constant(self.first, 0) else before.apply(operator.add, [self.first, end])
        location = map(Const, self.loop.origin.location)
        _call(before, Schedule, [budget, self.first, end, generators, *location], self.schedule)
        meter = _call(before, Attribute("meter"), [self.schedule], Var.of(METER, "meter"))
        meter_saved_values(self.loop, again.forward, originals, meter, self.aliases)
        self._first_run(before, end)
        _put_in_place(self.program.forward, self.loop, before.block)
        _put_in_place(self.program.reverse, self.mirror, adjoint)
        return True

    def _keep(self, copy: Any, inputs: list[Var]) -> None:
        """Copy inputs that change after the loop, for its later runs."""
        if not inputs:
            return
        whole = tuple_of(inputs)
        copies = self.before.emit(copy, [whole], Var.of(whole.type, "inputs"), move=Move(ANY_KEY))
        for place, var in enumerate(inputs):
            move = Move(place, loads=True)
            self.copies[var] = self.before.emit(operator.getitem, [copies, Const(place)], var.clone(), move=move)

    def _generators(self) -> list[Value]:
        """Those that the loop draws from. Their states go into the snapshots."""
        ops, inside = (
            list(walk.operations(self.loop.body)),
            {var for each in walk.statements(Block([self.loop])) for var in walk.bound_by(each)},
        )
        found = {id(getattr(each, "value", each)): each for op in ops if (each := drawn_from(op))}
        for op in ops:
            is_unseen = (
                not op.rule
                and not op.move
                and any(isinstance(each, Const) or each in op.operands for each in found.values())
            )
            if drawn_from(op) in inside or is_unseen:
                raise MustStore(f"line {op.origin.location.line} may draw random numbers that cannot be drawn again")
        return list(found.values())

    def _over(self, builder: Builder, loop: Loop, start: Value, stop: Value) -> None:
        """Make a loop run over a range of positions, whatever it ran over before."""
        items, item = self.items, loop.item
        loop.iterable, loop.test, loop.stop = builder.emit(range, [start, stop], Opaque(range)), None, None
        if not self.is_plain_range:
            loop.item = _counter("position")
            if items and item:
                read = Op(operator.getitem, (items, loop.item), loop.origin, targets=(item,), rule=calls.PLAIN)
                loop.body.statements.insert(0, read)

    # The forward sweep

    def _first_run(self, builder: Builder, end: Value) -> None:
        loop, stops = self.loop, Builder(self.loop.origin)
        going = Var(BOOL, (), "going", is_named=True)
        outer = Loop(Block(), loop.origin, test=going)
        stop: Any = loop.stop or Const(False)
        if loop.test:
            starts = loop.inits[place := loop.params.index(loop.test)]
            stop = stops.emit(operator.not_, [loop.body.results[place]], BOOL)
            stop = stops.emit(operator.or_, [stops.emit(bool, [loop.stop], BOOL), stop], BOOL) if loop.stop else stop
        else:
            starts = builder.emit(operator.lt, [self.first, end], BOOL)
        params, inits, targets = [each.clone() for each in loop.params], loop.inits, loop.targets
        loop.inits, loop.targets = list(params), tuple(each.clone() for each in targets)
        ends = loop.targets
        with builder.inside(outer.body):
            state = self._state(dict(zip(loop.params, params, strict=True)))
            start, limit = _call(
                builder, Method("start_segment"), [self.schedule, *state], (_counter("start"), _counter("stop"))
            )
            shadows = self._state(dict(zip(loop.params, ends, strict=True)))[1]
            self._over(builder, loop, start, limit)
            reached = limit
            has_stopped: Any = Const(False)
            if not calls.is_constant(stop, False):
                assert loop.item
                reached, has_stopped, loop.stop = _counter("reached"), Var(stop.type, (), "has_stopped", True), stop
                loop.carry(reached.clone(), start, stops.apply(operator.add, [loop.item, Const(1)]), reached)
                loop.carry(has_stopped.clone(), Const(False), stop, has_stopped)
                loop.body.statements += stops.block.statements
            builder.append(loop)
            goes_on = _call(
                builder, Method("end_segment"), [self.schedule, reached, has_stopped, shadows], going.clone()
            )
        outer.carry(going, starts, goes_on, going.clone())
        for carried in zip(params, inits, ends, targets, strict=True):
            outer.carry(*carried)
        builder.append(outer)

    def _state(self, current: dict[Var, Any]) -> list[Value]:
        return [tuple_of(current.get(var, var) for var in each) for each in (self.data, self.shadows)]

    # The reverse sweep

    def _adjoint(self) -> tuple[Block, Program, dict[Var, Var]]:
        """The statements in place of the adjoint, the taped copy with its own adjoint, and that copy's originals."""
        builder, mirror = Builder(self.mirror.origin), self.mirror
        count = _call(builder, Method("count_segments"), [self.schedule], Var.of(INT))
        segments = Loop(Block(), mirror.origin, builder.emit(range, [count], Opaque(range)), Var.of(INT, "_"))
        with builder.inside(segments.body):
            count = _call(builder, Method("count_advances"), [self.schedule], Var.of(INT))
            advances = Loop(Block(), mirror.origin, builder.emit(range, [count], Opaque(range)), Var.of(INT, "_"))
            with builder.inside(advances.body):
                _call(builder, Method("arrive"), [self.schedule, *self._run_again(builder)[1]])
            self._remove_effects(advances.body, [])
            builder.append(advances)
            with builder.inside(Block()) as forward:
                cloner, state = self._run_again(builder)
                if self._makes_shadows():
                    _call(builder, Method("hand_over"), [self.schedule, state[1]])
            originals = {new: old for old, new in cloner.variables.items()}
            with builder.inside(Block()) as reverse:
                undo = self._undo(builder, cloner)
            self._remove_effects(forward, walk.free_variables(reverse))
            save_values(again := Program(walk.free_variables(forward), forward, reverse), recomputes=True)
            builder.block.statements += [*forward.statements, *reverse.statements]
        for statement in walk.statements(segments.body):
            if isinstance(statement, If | Loop):
                statement.mirrors = None
            for var in statement.targets:
                var.name = "short_tape" if var.name == "tape" else var.name
        params = [each.clone() for each in undo.params]
        for carried in zip(params, undo.inits, undo.targets, mirror.targets, strict=True):
            segments.carry(*carried)
        undo.inits = list(params)
        builder.append(segments)
        _call(builder, Method("finish"), [self.schedule])
        return builder.block, again, originals

    def _makes_shadows(self) -> bool:
        ops = (op for op in walk.operations(self.loop.body) if not op.move and calls.view_kind(op) != "always")
        return bool(self.shadows) and any(var in self.all_shadows for op in ops for var in op.targets)

    def _run_again(self, builder: Builder) -> tuple[Cloner, list[Value]]:
        """Emit a copy of the loop that starts from a snapshot. Return its cloner, and the state that it ends in."""
        results = _counter("start"), _counter("stop"), *(Var(INTERNAL, (), name, True) for name in ("state", "shadows"))
        start, stop, data, shadows = _call(builder, Method("resume"), [self.schedule], results)
        current: dict[Var, Any] = {}
        for place, var in enumerate(self.data):  # the keys keep the alias classes apart
            move = Move(self.aliases.class_of(var), loads=True)
            current[var] = builder.emit(operator.getitem, [data, Const(place)], var.clone(), move=move)
        for place, var in enumerate(self.shadows):
            like = self.loop.inits[self.loop.params.index(var)] if var in self.loop.params else var
            link = (
                {"rule": calls.MAY_ALIAS} if calls.numeric(var) or isinstance(like, Const) else {"move": Move(ANY_KEY)}
            )
            current[var] = builder.emit(restored, [like, shadows, Const(place)], var.clone(), **link)
        cloner = Cloner({**self.copies, **current})
        (copy,) = cloner.block(Block([self.loop])).statements
        assert isinstance(copy, Loop)
        copy.inits = [current[var] for var in self.loop.params]
        dropped = (op for op in walk.operations(copy.body) if op.writes and op.writes[0] in self.outputs)
        walk.replace(copy.body, {op: [] for op in dropped})
        walk.replace(
            copy.body, {each: without_exit(each) for each in walk.statements(copy.body) if isinstance(each, With)}
        )
        self._over(builder, copy, start, stop)
        builder.append(copy)
        return cloner, self._state(current | dict(zip(self.loop.params, copy.targets, strict=True)))

    def _undo(self, builder: Builder, cloner: Cloner) -> Loop:
        """Emit a copy of the adjoint, which reads the cloner's copy of the loop."""
        inside = {var for each in walk.statements(self.loop.body) for var in walk.bound_by(each)} | set(self.loop.bound)
        second = Cloner({var: cloner.variables[var] for var in inside})
        (undo,) = second.block(Block([self.mirror])).statements
        for statement in walk.statements(Block([undo])):
            if isinstance(statement, If | Loop) and statement.mirrors:
                statement.mirrors = cloner.statements.get(statement.mirrors, statement.mirrors)  # it may have been dead
        assert isinstance(undo, Loop) and undo.mirrors and undo.mirrors.item and undo.mirrors.iterable
        undo.iterable = builder.emit(reversed, [undo.mirrors.iterable], Opaque(range))
        undo.item = undo.mirrors.item.clone()
        builder.append(undo)
        return undo

    def _remove_effects(self, block: Block, wanted: list[Var]) -> None:
        """Drop what a second run must not do again, such as printing. Draws stay, to keep their order."""
        loops = [each for each in block.statements if isinstance(each, Loop)]
        ops = [op for op in walk.operations(loops[0].body) if not drawn_from(op)]
        effects = set(filter(has_side_effect, ops))
        for op in ops:
            op.keep = False
        remove_dead_code(Program([], block), wanted)
        for op in walk.operations(block):
            reads_object = not op.move and any(
                isinstance(each.type, Opaque) and is_reference(each.type) for each in variables_in(op.operands)
            )
            if op in effects or (reads_object and op in ops and not (op.rule and op.rule.has_formula)):
                raise MustStore(
                    f"line {op.origin.location.line} has an effect or reads an object, and cannot run again"
                )


def _put_in_place(sweep: Block, old: Loop, new: Block) -> None:
    """Unlike `walk.replace`, this allows the old statement somewhere inside the new ones."""
    block = next(each for each in walk.all_blocks(sweep) if old in each.statements)
    place = block.statements.index(old)
    block.statements[place : place + 1] = new.statements
