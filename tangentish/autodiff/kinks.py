"""Correct a function's curvature at its kinks, as `templates/kinks.py` describes, or else stop there."""

import functools
import itertools
import operator
from collections.abc import Iterable
from typing import Any

import numpy as np

from .. import runtime
from ..analysis.activity import Activity, is_container
from ..analysis.aliases import AliasAnalysis
from ..analysis.discards import guarded_tangents
from ..analysis.kinks import curved_kinks, degree, reached_by_roots, touched_kinks
from ..errors import NotStatic
from ..frontend.context import Context, Facts
from ..frontend.entry import Entry, Lowered
from ..frontend.lowering import Lowering
from ..frontend.shortcuts import Shortcuts
from ..ir import calls, walk
from ..ir.nodes import Aggregate, Const, Form, Insertion, Op, Program, Value, Var, tuple_of, variables_in
from ..ir.types import may_carry
from ..runtime.kinks import probe_for
from ..templates import kinks
from ..templates.registry import rule_for
from ..templates.tangent_templates import Term
from . import expansion
from .forward.operations import OperationTangent
from .forward.sweep import Sweep
from .forward.tangents import Tangents
from .naming import name_temporaries
from .preparing import drop_needless_entry_copies


class NeedsCorrection(NotStatic):
    """The function's curvature must be corrected first, and the corrected function differentiated."""


def stop_at_kinks(entry: Entry, program: Program, found: Iterable[Op]) -> None:
    """Raise `AtKink` wherever one of these operations is on its kink."""
    cx, wanted = _context(entry, differentiates=False), set(found)
    for op in _rewriting(cx, program):
        cx.append(op)
        if op in wanted and op.rule:
            arguments = kinks.kink_arguments(op.rule, _named(op), lambda operand: operand)
            expansion.expand(cx, op, kinks.stop_at_kink, [Const(op.rule.kink), *arguments], [])


def correct_curvature(entry: Entry, lowered: Lowered, activity: Activity) -> None:
    """Make the program return its own result, with second derivatives that allow for its kinks."""
    program = lowered.program
    if any(isinstance(op.function, Insertion) for op in walk.operations(program.forward)):
        raise NotStatic("insert_grad_of is beside a kink, in a function that is differentiated twice")
    correction = _Correction(entry, lowered)
    correction.rewrite_kinks(activity)
    correction.set_results_apart()
    correction.follow_roots()
    program.reverse.results, program.is_forward_mode = [lowered.result], True
    drop_needless_entry_copies(lowered, entry.goal, activity.aliases)
    name_temporaries(program.forward)


class _Correction:
    """The steps of the correction. The first two leave placeholders where the tangents will go."""

    def __init__(self, entry: Entry, lowered: Lowered) -> None:
        self.entry, self.lowered, self.program = entry, lowered, lowered.program
        self.probes: set[Op] = set()  # each is to give the probe's tangent of its argument
        self.bends: set[Op] = set()  # and each of these its second derivative along the probe
        self.roots: dict[Var, Op] = {}  # the zero that stands for each root, and the operation that it is from
        self.sizes: dict[Op, Var] = {}  # its two factors, by the operation that makes that zero
        self.rests: dict[Op, Var] = {}
        self.results: dict[Op, Op] = {}  # each is to give the corrected result of that operation

    def rewrite_kinks(self, activity: Activity) -> None:
        cx = _context(self.entry, differentiates=True)
        curved, touched = set(curved_kinks(activity)), set(touched_kinks(activity))

        def placeholder(kind: set[Op], operand: Any) -> Any:
            if isinstance(operand, Aggregate):
                return operand.map(functools.partial(placeholder, kind))
            if isinstance(operand, Var) and is_container(operand):
                operand = cx.run(np.asarray, operand)
            if not calls.numeric(operand):
                return operand
            step = cx.emit(runtime.stop_gradient, [operand], Var.of(operand.type, shape=operand.shape))
            kind.add(cx.definitions[step])
            return expansion.expand(cx, step, kinks.bent, [operand, step], [])[0][0] if kind is self.bends else step

        for op in _rewriting(cx, self.program):
            cx.append(op)
            if op.rule and (op in curved or op in touched):
                (result,), op.targets = op.targets, (_unnamed(op.target),)
                kink, value = Const(op.rule.kink), op.target
                probed = kinks.kink_arguments(op.rule, _named(op), functools.partial(placeholder, self.probes))
                root: Value = Const(0.0)
                if op in curved:
                    (value, size, rest, _), _ = expansion.expand(cx, op, kinks.split_root, [kink, value, *probed], [])
                    cx.emit(Form.NAME, [Const(0.0)], root := _unnamed(result))
                    self.roots[root] = op
                    self.sizes[cx.definitions[root]], self.rests[cx.definitions[root]] = size, rest
                if op in touched:
                    bent = kinks.kink_arguments(op.rule, _named(op), functools.partial(placeholder, self.bends))
                    arguments = [kink, value, tuple_of(probed), tuple_of(bent)]
                    (value,), _ = expansion.expand(cx, (op, "side"), kinks.on_touched_side, arguments, [])
                cx.append(_defining(result, op, operator.add, value, root))

    def set_results_apart(self) -> None:
        cx = _context(self.entry, differentiates=True)
        for op in _rewriting(cx, self.program):
            cx.append(op)
            if op.rule and op.rule.has_formula and not (op.rule.linear or op.rule.view):
                results = op.targets
                op.targets = tuple(_unnamed(var) if may_carry(var.type) else var for var in results)
                for result, plain in zip(results, op.targets, strict=True):
                    if result is not plain:
                        cx.append(copy := _defining(result, op, operator.pos, plain))
                        self.results[copy] = op

    def follow_roots(self) -> None:
        program, lowered, cx = self.program, self.lowered, _context(self.entry, differentiates=False)
        name_temporaries(program.forward)
        aliases, roots, sizes, rests = AliasAnalysis(program, lowered.copies), self.roots, self.sizes, self.rests
        wanted = tuple_of(op.args[0] for op in (*self.probes, *self.bends))
        probed = Activity(program, aliases, [*lowered.copies, *roots], wanted)
        rooted = Activity(program, aliases, roots, tuple_of([lowered.result, *rests.values()]))
        reached = reached_by_roots(rooted, roots)
        rooted.varied &= reached
        rooted.active &= reached

        directions: dict[Op, Var] = {}
        for seed, (leaf, copy) in enumerate(lowered.copies.items()):
            directions[copy] = direction = Var.of(leaf.type, "probe", leaf.shape)
            before = Op(probe_for, (copy.args[0], Const(seed)), copy.origin, targets=(direction,), rule=calls.PLAIN)
            program.forward.statements.insert(program.forward.statements.index(copy), before)
        sweeps = [
            Sweep(Tangents(cx, activity, name), guarded_tangents(activity, roots), seeds)
            for activity, name, seeds in (
                (probed, "{}_probe", directions | sizes),
                (rooted, "{}_size", sizes),
                (rooted, "{}_rest", rests),
            )
        ]
        for sweep in sweeps:
            sweep.run()
        bends = Tangents(cx, probed, "{}_bend")
        if self.bends:
            _BendSweep(bends, sweeps[0], self.results).run()
        self._fill_placeholders(bends, *(sweep.tangents for sweep in sweeps))

    def _fill_placeholders(self, bends: Tangents, probe: Tangents, sizes: Tangents, rests: Tangents) -> None:
        cx = probe.cx
        for op in _rewriting(cx, self.program):
            if op in self.probes or op in self.bends:
                op.args = ((probe if op in self.probes else bends).as_operand(op.args[0]),)
            elif op in self.results:
                op.function, op.rule = Form.NAME, calls.MAY_ALIAS
                plain = op.args[0]
                if op.target in rests.activity.active and (terms := _terms(self.results[op], plain, sizes, rests)):
                    op.args = (expansion.expand(cx, plain, kinks.corrected, [plain, *terms], [])[0][0],)
            cx.append(op)


class _BendSweep(Sweep):
    """Propagates half the second derivative along the probe: a tangent, to which each curved operation adds."""

    def __init__(self, tangents: Tangents, probe: Sweep, results: dict[Op, Op]) -> None:
        super().__init__(tangents, probe.guarded, {})
        self.probe, self.results = probe.tangents, results

    def _tangent(self, op: Op) -> None:
        is_result = op in self.results and op.target in self.active
        if is_result and (terms := _terms(self.results[op], op.args[0], self.probe, self.probe)):
            arguments = [self.tangents.whole(op.args[0]), *terms]
            (bend,), _ = expansion.expand(self.cx, (op, "bend"), kinks.bent_further, arguments, [])
            self.tangents.settle(op.target, bend, is_fresh=False, may_change=False)
        else:
            super()._tangent(op)


def _terms(op: Op, result: Value, sizes: Tangents, rests: Tangents) -> list[Any]:
    """The terms of an operation's second derivative along two tangents."""
    assert op.rule
    if degree(op, rests.of) < 2:
        return []
    cx, tangent, named = rests.cx, OperationTangent(rests, op, is_guarded=False), _named(op)
    size = {name: sizes.as_operand(value) for name, value in named.items() if _has_tangent(sizes, value)}
    moving = [name for name in op.rule.differentiable_operands if name in size]

    def along_size(term: Term) -> Any:
        arguments = [
            Const(term.function),
            tuple_of(expansion.in_numpy(cx, rests.as_operand(named[name])) for name in term.operands),
            tuple_of(expansion.in_numpy(cx, named[name]) if name in size else named[name] for name in term.inputs),
            tuple_of(size.get(name, Const(None)) for name in term.inputs),
        ]
        (found,), _ = expansion.expand(cx, (result, term.operands, sizes.name), kinks.along_size, arguments, [])
        return found.items[op.targets.index(result)] if op.unpacks else found

    if kinks.is_product(op.function, op.rule):
        pairs = itertools.permutations(moving, 2)
        return [tangent.again({one: size[one], other: rests.as_operand(named[other])}) for one, other in pairs]
    return [along_size(term) for term in tangent.terms if not size.keys().isdisjoint(term.inputs)]


def _context(entry: Entry, differentiates: bool) -> Context:
    facts = Facts(shortcuts=Shortcuts(ignores_kinks=True), assigned_globals=entry.facts.assigned_globals)
    return Lowering(entry.origin, facts, entry.captures, entry.order, differentiates)


def _rewriting(cx: Context, program: Program) -> Iterable[Op]:
    """Take each operation out of its block, for the caller to put back there with whatever goes with it."""
    for block in walk.all_blocks(program.forward):
        statements, block.statements = block.statements, []
        with cx.inside(block):
            for statement in statements:
                cx.origin = statement.origin
                if isinstance(statement, Op):
                    yield statement
                else:
                    cx.append(statement)


def _named(op: Op) -> dict[str, Value]:
    assert op.rule
    return {**calls.arguments(op), op.rule.result: calls.result_of(op)}


def _unnamed(var: Var) -> Var:
    return Var.of(var.type, shape=var.shape)


def _defining(target: Var, beside: Op, function: Any, *args: Value) -> Op:
    return Op(function, args, beside.origin, targets=(target,), rule=rule_for(function))


def _has_tangent(tangents: Tangents, value: Value) -> bool:
    return any(var in tangents.of for var in variables_in([value]))
