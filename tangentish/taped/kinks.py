"""Correct a function's curvature at its kinks while it runs on a tape, as `templates/kinks.py` describes."""

import contextlib
import dataclasses
import functools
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
from ..templates.tangent_templates import Term
from .anomalies import Moment
from .forward import ForwardTape
from .hooks import Hooks
from .table import Run, Table
from .tape import Application, Tape

# Repeats the recorded call through a given executor, with some arguments replaced.
Again = Callable[[Run, Mapping[str, Any]], Any]


class Kinks:
    """Propagates a probe direction and the roots' factors.

    The probe is constant, so it runs `plainly`, off the tape.
    """

    def __init__(self, hooks: Hooks, tape: Tape, order: int, plainly: Run, inputs: Any) -> None:
        self.hooks, self.call, self.tape, self.order = hooks, hooks.call, tape, order
        self.probe, self.sizes, self.rests = (ForwardTape(run, None) for run in (plainly, self.call, self.call))
        self.past_products = Table()  # the values whose roots go on through a matrix product, as those of ties do not
        self.unprobed: list[Callable[[], None]] = []  # few functions meet a kink, so the probe waits for one
        self.is_paused = False
        for seed, leaf in enumerate(leaves(inputs)):
            _seed(self.probe, leaf, probe_for(leaf, seed))

    def follow(self, application: Application, again: Again, result: Any, moment: Moment) -> Any:
        """Propagate through an operation that has just been recorded, and return its result with any correction."""
        if self.is_paused:
            return result
        rule, named = application.rule, application.named(result)
        unread = (*rule.operands, rule.result) if rule.linear and not rule.elementwise else ()
        before = {name: self.tape.shared_copy(named[name]) for name in named if name not in unread}
        self.unprobed.append(functools.partial(_push, self.probe, application, again, result, moment, before))
        corrected = result
        if self.sizes.table.slots:
            corrected = self._follow_roots(application, again, result, moment)
        if rule.kink and is_inexact(result):
            return self._split_root(application, named, corrected)
        return corrected

    def _follow_roots(self, application: Application, again: Again, result: Any, moment: Moment) -> Any:
        rule, arguments = application.rule, application.arguments
        moving = [name for name in rule.differentiable_operands if self.sizes.refs(arguments.get(name))]
        power = kinks.degree(application.function, rule, moving, [None, *arguments.values()][-1])
        order = self.order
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
            terms = self._second_derivative(application, again, result, moving) if power > 1 else []

        def correct(part: Any, *of_part: Any) -> Any:
            return self.call(kinks.corrected, part, *of_part)[0] if is_inexact(part) else part

        return map_leaves(correct, result, *terms) if terms else result

    def _has_root(self, arguments: dict[str, Any], names: list[str]) -> bool:
        sizes = [self.sizes.tangent_of(arguments[name]) for name in names]
        return any(self.probe.run(np.any, part) for part in leaves(sizes))

    def _second_derivative(self, application: Application, again: Again, result: Any, moving: list[str]) -> list[Any]:
        rule, named, dtype = application.rule, application.named(result), ForwardTape.dtype_of(application)
        size = {name: self.sizes.tangent_of(named[name]) for name in (*moving, rule.result)}

        def along_size(term: Term) -> Any:
            rests = tuple(self.rests.tangent_of(named[name]) for name in term.operands)
            inputs = tuple(self.rests.as_numpy(named[k], dtype) if k in size else named[k] for k in term.inputs)
            return self.call(kinks.along_size, term.function, rests, inputs, tuple(map(size.get, term.inputs)))[0]

        if kinks.is_product(application.function, rule):
            pairs = itertools.permutations(moving, 2)
            return [again(self.call, {one: size[one], k: self.rests.tangent_of(named[k])}) for one, k in pairs]
        is_complex = dtype.kind == "c" or any(map(np.iscomplexobj, leaves(result)))
        terms = pushforward(rule, frozenset(moving), False, is_complex)
        return [along_size(term) for term in terms if not size.keys().isdisjoint(term.inputs)]

    def _split_root(self, application: Application, named: dict[str, Any], result: Any) -> Any:
        rule, plainly = application.rule, self.probe.run
        if not plainly(kinks.is_at_kink, rule.kink, *kinks.kink_arguments(rule, named, lambda operand: operand)):
            return result
        self._catch_up()
        arguments = kinks.kink_arguments(rule, named, lambda operand: stop_gradient(self.probe.tangent_of(operand)))
        if not plainly(np.any, plainly(kinks.split_root, rule.kink, result, *arguments)[-1]):
            return result  # as for a point's distance from itself, which stays 0
        without, size, rest, _ = self.call(kinks.split_root, rule.kink, result, *arguments)
        root = kinks.like(result, zero_tangent(result))
        with self._paused():
            for follower, tangent in ((self.probe, stop_gradient(size)), (self.sizes, size), (self.rests, rest)):
                _seed(follower, root, tangent)
        if not kinks.is_tie(rule):
            self.past_products.activate(root)
        return self.call(kinks.like, result, self.hooks.operate("add", without, root))

    def _catch_up(self) -> None:
        for push in self.unprobed:
            with contextlib.suppress(Unsupported, TangentishError, np.linalg.LinAlgError):  # it may lead to no kink
                push()
        self.unprobed.clear()

    @contextlib.contextmanager
    def _paused(self) -> Iterator[None]:
        self.is_paused = True
        try:
            yield
        finally:
            self.is_paused = False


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
