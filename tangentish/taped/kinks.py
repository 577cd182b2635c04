"""Correct a function's curvature at its kinks while it runs on a tape, as `templates/kinks.py` describes."""

import contextlib
import dataclasses
import itertools
from collections.abc import Callable, Iterator, Mapping
from typing import Any

import numpy as np

from ..errors import TangentishError, Unsupported
from ..runtime import stop_gradient, zero_tangent
from ..runtime.kinks import probe_for
from ..runtime.structures import is_inexact, leaves, map_leaves
from ..templates import kinks
from ..templates.pushforward import pushforward
from ..templates.rule import Rule
from ..templates.tangent_templates import Term
from .anomalies import Moment
from .forward import ForwardTape
from .hooks import Hooks
from .table import Run, Table
from .tape import Application, Tape

# Repeats the recorded call through a given executor, with some arguments replaced.
Again = Callable[[Run, Mapping[str, Any]], Any]


class _Probe:
    """Follows a direction of the arguments, off the tape. Few functions meet a kink, so it waits until one does."""

    def __init__(self, plainly: Run, inputs: Any, steps: list[Callable[["_Probe"], None]], with_bends: bool) -> None:
        self.tangents, self.steps, self.done = ForwardTape(plainly, None), steps, 0
        self.bends = ForwardTape(plainly, None) if with_bends else None  # half the second derivatives along it
        for seed, leaf in enumerate(leaves(inputs)):
            _seed(self.tangents, leaf, probe_for(leaf, seed))

    def catch_up(self) -> None:
        for step in self.steps[self.done :]:
            with contextlib.suppress(Unsupported, TangentishError, np.linalg.LinAlgError):  # it may lead to no kink
                step(self)
        self.done = len(self.steps)

    def push(self, application: Application, again: Again, result: Any, moment: Moment, before: dict[str, Any]) -> None:
        tangents = self.tangents
        _push(tangents, application, again, result, moment, before)
        if not self.bends:
            return
        _push(self.bends, application, again, result, moment, before)
        moving, power = _moving(application, tangents)
        for term in _terms(application, again, result, before, moving, tangents, tangents) if power > 1 else ():
            _seed(self.bends, result, map_leaves(lambda part: tangents.run(kinks.bent_further, 0.0, part)[0], term))


class Kinks:
    """Propagates the roots' factors, beside a probe."""

    def __init__(self, hooks: Hooks, tape: Tape, order: int, inputs: Any) -> None:
        self.hooks, self.call, self.tape, self.order, self.plainly = hooks, hooks.call, tape, order, tape.plainly
        self.sizes, self.rests = ForwardTape(self.call, None), ForwardTape(self.call, None)
        self.past_products = Table()  # the values whose roots go on through a matrix product, as those of ties do not
        self.steps: list[Callable[[_Probe], None]] = []
        self.probe, self.bending = (_Probe(tape.plainly, inputs, self.steps, bends) for bends in (False, True))
        self.is_paused = False

    def follow(self, application: Application, again: Again, result: Any, moment: Moment) -> Any:
        """Propagate through an operation that has just been recorded, and return its result with any correction."""
        if self.is_paused:
            return result
        rule, named = application.rule, application.named(result)
        unread = (*rule.operands, rule.result) if rule.linear and not rule.elementwise else ()
        before = {name: self.tape.shared_copy(named[name]) for name in named if name not in unread}
        self.steps.append(lambda probe: probe.push(application, again, result, moment, before))
        corrected = result
        if self.sizes.table.slots:
            corrected = self._follow_roots(application, again, result, moment)
        if rule.kink and is_inexact(result):
            return self._at_kink(application, named, corrected)
        return corrected

    def _follow_roots(self, application: Application, again: Again, result: Any, moment: Moment) -> Any:
        rule, arguments = application.rule, application.arguments
        (moving, power), order = _moving(application, self.sizes), self.order
        if power > 1 and order == 2 and not self._has_root(arguments, moving):
            return result  # it has been squared or discarded. For a higher order, the slope of its size would count
        if power > 2 and order > 3 and self._has_root(arguments, moving):  # the operation's fourth derivative counts
            cause = "past the third derivative, only sums, products and squares may follow a kink"
            raise Unsupported(cause, "Write it in terms of the square, as in np.sum(x * x) for norm(x) ** 2.")
        if power > 1 or self.past_products.holds(arguments.get(name) for name in moving):
            _activate(self.past_products, arguments[rule.writes] if rule.writes else result)
        elif rule.multilinear or not moving:
            return result
        with self._paused():
            _push(self.sizes, application, again, result, moment, {})
            _push(self.rests, application, again, result, moment, {})
            terms = _terms(application, again, result, {}, moving, self.sizes, self.rests) if power > 1 else []

        def correct(part: Any, *of_part: Any) -> Any:
            return self.call(kinks.corrected, part, *of_part)[0] if is_inexact(part) else part

        return map_leaves(correct, result, *terms) if terms else result

    def _has_root(self, arguments: dict[str, Any], names: list[str]) -> bool:
        sizes = [self.sizes.tangent_of(arguments[name]) for name in names]
        return any(self.plainly(np.any, part) for part in leaves(sizes))

    def _at_kink(self, application: Application, named: dict[str, Any], result: Any) -> Any:
        rule, plainly = application.rule, self.plainly
        if not plainly(kinks.is_at_kink, rule.kink, *kinks.kink_arguments(rule, named, lambda operand: operand)):
            return result
        self.probe.catch_up()
        probed = kinks.kink_arguments(rule, named, lambda each: stop_gradient(self.probe.tangents.tangent_of(each)))
        root = None
        if plainly(np.any, plainly(kinks.split_root, rule.kink, result, *probed)[-1]):  # not if the operand stays at 0
            result, size, rest, _ = self.call(kinks.split_root, rule.kink, result, *probed)
            root = self._root(rule, result, size, rest)
        if plainly(kinks.may_touch, rule.kink, *probed):
            result = self._on_touched_side(rule, named, result, probed)
        return result if root is None else self.call(kinks.like, result, self.hooks.operate("add", result, root))

    def _root(self, rule: Rule, result: Any, size: Any, rest: Any) -> Any:
        root, rate = kinks.like(result, zero_tangent(result)), stop_gradient(size)
        with self._paused():
            _seed(self.sizes, root, size)
            _seed(self.rests, root, rest)
        self.steps.append(lambda probe: _seed(probe.tangents, root, rate))
        if not kinks.is_tie(rule):
            self.past_products.activate(root)
        return root

    def _on_touched_side(self, rule: Rule, named: dict[str, Any], result: Any, probed: list[Any]) -> Any:
        bends = self.bending.bends
        assert bends

        def bent(leaf: Any) -> Any:
            bend = stop_gradient(bends.tangent_of(leaf))
            return self.call(kinks.bent, leaf, bend)[0] if self.tape.refs(leaf) else bend

        self.bending.catch_up()
        if not any(bends.refs(named[name]) for name in rule.differentiable_operands):
            return result
        if self.order > 3:
            raise Unsupported("past the third derivative, an operand may not rest on a kink", "Leave out the kink.")
        arguments = kinks.kink_arguments(rule, named, lambda operand: map_leaves(bent, operand))
        return self.call(kinks.on_touched_side, rule.kink, result, tuple(probed), tuple(arguments))[0]

    @contextlib.contextmanager
    def _paused(self) -> Iterator[None]:
        self.is_paused = True
        try:
            yield
        finally:
            self.is_paused = False


def _moving(application: Application, follower: ForwardTape) -> tuple[list[str], float]:
    """The operands that have a tangent, and the operation's degree in them."""
    rule, arguments = application.rule, application.arguments
    moving = [name for name in rule.differentiable_operands if follower.refs(arguments.get(name))]
    return moving, kinks.degree(application.function, rule, moving, [None, *arguments.values()][-1])


def _terms(
    application: Application,
    again: Again,
    result: Any,
    before: dict[str, Any],
    moving: list[str],
    sizes: ForwardTape,
    rests: ForwardTape,
) -> list[Any]:
    """The terms of an operation's second derivative along two tangents."""
    rule, named, dtype = application.rule, application.named(result), ForwardTape.dtype_of(application)
    size, known = {name: sizes.tangent_of(named[name]) for name in (*moving, rule.result)}, named | before

    def along_size(term: Term) -> Any:
        others = tuple(rests.tangent_of(named[name]) for name in term.operands)
        inputs = tuple(rests.as_numpy(known[k], dtype) if k in size else known[k] for k in term.inputs)
        return rests.run(kinks.along_size, term.function, others, inputs, tuple(map(size.get, term.inputs)))[0]

    if kinks.is_product(application.function, rule):
        pairs = itertools.permutations(moving, 2)
        return [again(rests.run, before | {one: size[one], k: rests.tangent_of(named[k])}) for one, k in pairs]
    is_complex = dtype.kind == "c" or any(map(np.iscomplexobj, leaves(result)))
    terms = pushforward(rule, frozenset(moving), False, is_complex)
    return [along_size(term) for term in terms if not size.keys().isdisjoint(term.inputs)]


def _activate(table: Table, value: Any) -> None:
    for leaf in filter(is_inexact, leaves(value)):
        table.activate(leaf)


def _seed(follower: ForwardTape, value: Any, tangent: Any) -> None:
    _activate(follower.table, value)
    follower.seed(value, tangent)


def _push(
    follower: ForwardTape, application: Application, again: Again, result: Any, moment: Moment, before: dict[str, Any]
) -> None:
    """Push one follower's tangents through an operation. `before` has copies of what may have changed since it ran."""
    rule, arguments = application.rule, application.arguments
    is_view = bool(rule.view and follower.refs(result))
    if not is_view and any(follower.refs(arguments.get(name)) for name in rule.differentiable_operands):
        _activate(follower.table, arguments[rule.writes] if rule.writes else result)
        repeated = dataclasses.replace(application, call_with=lambda given: again(follower.run, {**before, **given}))
        follower.follow(repeated, before, result, moment)
