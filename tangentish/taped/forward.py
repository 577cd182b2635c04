"""Forward mode on the tape's table: each operation's tangent is computed at once, and nothing is recorded."""

import functools
import operator
from collections.abc import Callable
from typing import Any

import numpy as np

from ..errors import Unsupported
from ..objects.arrays import ARRAY, may_have_any
from ..runtime import check_shape, snapshot, zero_tangent
from ..runtime.checks import is_numeric
from ..runtime.discarding import nan_unless_zero
from ..runtime.overwriting import with_scratch
from ..runtime.structures import is_inexact, leaves, map_leaves
from ..runtime.transfers import to_host
from ..templates import kinks, poles
from ..templates.pullback import pullback
from ..templates.pushforward import pushforward
from ..templates.rule import Rule
from ..templates.tangent_templates import Term
from .anomalies import Moment
from .table import Table
from .tape import Application, Tape


class ForwardTape(Tape):
    """A tape whose slots hold tangents, in their `adjoint` field."""

    overwritten: Moment | None = None  # when an array was last left with scratch in it

    @functools.cached_property
    def flat(self) -> Table:
        return Table()

    def record(self, application: Application, moment: Moment) -> Any:
        rule, arguments = application.rule, application.arguments
        if rule.writes:
            self.table.activate(arguments[rule.writes])
        overwrites = not rule.linear and (rule.writes or any(name.startswith("overwrite") for name in arguments))
        before = {name: self.run(snapshot, value) for name, value in arguments.items()} if overwrites else arguments
        result, is_view = self.execute(application, moment)
        if not is_view and (rule.writes or self.refs(result)):
            self.overwritten = moment if application.function is with_scratch else self.overwritten
            self.follow(application, before, result, moment)
            self._mark_poles(application, result, moment)
            self._note_flat(application, result)
        return result

    def _note_flat(self, application: Application, result: Any) -> None:
        """Remember the values in which a zero tangent may have been computed, and not stand for a constant."""
        rule, arguments = application.rule, application.arguments
        moving = {name: arguments[name] for name in rule.differentiable_operands if self.refs(arguments.get(name))}
        if not any(map(self.flat.slot, leaves(moving))):
            if kinks.degree(application.function, rule, moving, None) < 2 or not is_inexact(result):
                return
            if not may_have_any(is_zero := self.tangent_of(result) == 0):
                return
            sources = (self.tangent_of(each) != 0 for each in leaves(moving))
            if not any(may_have_any(is_zero & each if rule.elementwise else each) for each in sources):
                return
        for leaf in filter(is_inexact, leaves(arguments[rule.writes] if rule.writes else result)):
            self.flat.activate(leaf)

    def _mark_poles(self, application: Application, result: Any, moment: Moment) -> None:
        """Where a zero tangent has cancelled a pole, make the tangent NaN if that zero may have been computed."""
        if not (rule := application.rule).has_poles_by_entry or not rule.elementwise:
            return
        named = application.named(result)
        operands = [named[name] for name in rule.pole_operands if self.refs(named[name])]
        is_steep = kinks.is_steeper_than_sqrt(application.function, named.get("x2"))
        is_computed = is_steep and any(map(self.flat.slot, operands))
        if not (is_computed or self.is_nested):
            return
        at = self._at_pole(application, named, result)
        for tangent in map(self.tangent_of, operands) if may_have_any(at) else ():
            # Even a tangent that is rightly zero has no slope there, for an enclosing derivative.
            cancelled = self.run(np.where, at & (tangent == 0), self.run(np.add, tangent, is_computed), 0)
            self._credit(rule, result, self.run(nan_unless_zero, cancelled), moment)

    def _at_pole(self, application: Application, named: dict[str, Any], result: Any) -> Any:
        if (rule := application.rule).pole:
            return self.plainly(rule.pole, *rule.pole_arguments(named, result))
        slopes = pullback(rule, frozenset(name for name in rule.pole_operands if self.refs(named[name])))
        given = named | {name: self.as_numpy(named[name], self.dtype_of(application)) for name in rule.operands}
        ones = self.plainly(np.ones_like, result)
        return self.plainly(poles.by_template, slopes.function, result, ones, *map(given.get, slopes.inputs))[0]

    def follow(self, application: Application, before: dict[str, Any], result: Any, moment: Moment) -> None:
        """Compute the tangent of an active result. `before` has the arguments as they were before the operation."""
        rule, arguments = application.rule, application.arguments
        active = frozenset(name for name in rule.operands if self.refs(arguments.get(name)))
        dtype = self.dtype_of(application)
        is_complex = dtype.kind == "c" or any(map(np.iscomplexobj, leaves(result)))
        known = application.named(result) | before
        with np.errstate(all="ignore"):
            for term in pushforward(rule, active, True, is_complex):
                tangent = self._evaluate(application, term, known, dtype)
                if self.watch:
                    self.watch.suspect(tangent, application.name, moment)
                if not rule.writes:
                    self._credit(rule, result, tangent, moment)

    def _evaluate(self, application: Application, term: Term, known: dict[str, Any], dtype: Any) -> Any:
        rule, arguments = application.rule, application.arguments
        tangents = {name: self.tangent_of(arguments.get(name, rule.default(name))) for name in term.operands}
        if not term.function:
            return application.call_with(tangents)
        inputs = [self.as_numpy(known[name], dtype) if name in rule.operands else known[name] for name in term.inputs]
        inputs = [
            self.promoted(application, *each, known[rule.result]) for each in zip(term.inputs, inputs, strict=True)
        ]
        try:
            return self.run(term.function, *tangents.values(), *inputs)[0]
        except NotImplementedError as error:
            raise Unsupported.case(error) from None

    def tangent_of(self, value: Any) -> Any:
        if isinstance(value, list | tuple):
            return (tuple if type(value) is tuple else list)(map(self.tangent_of, value))
        if not (ref := self.table.ref(value)):
            if not is_numeric(value):  # None, say, or a range in a list of arrays
                return np.zeros(np.shape(value)) if np.ndim(value) else value
            return zero_tangent(value)[()]
        found = ref.buffer() if isinstance(value, ARRAY) else ref.read()
        return zero_tangent(value)[()] if found is None else found

    def _credit(self, rule: Rule, result: Any, tangent: Any, moment: Moment) -> None:
        if tangent is None:
            return
        if isinstance(result, list | tuple):
            for position, part in enumerate(result):
                self._credit(rule, part, self.run(operator.getitem, tangent, position), moment)
        elif ref := self.table.ref(result):
            if not rule.elementwise:
                check_shape(tangent, np.shape(result), rule.describe_tangent(), *moment.location)
            is_boxed = isinstance(tangent, ARRAY) and not isinstance(result, ARRAY)
            ref.add(self.run(operator.getitem, tangent, ()) if is_boxed else tangent, self.run)

    def seed(self, value: Any, tangent: Any) -> None:
        def seed_leaf(leaf: Any, part: Any) -> None:
            if part is not None and (ref := self.table.ref(leaf)):
                ref.add(part, self.run)

        map_leaves(seed_leaf, value, tangent)

    def tangents_of(self, values: list[Any]) -> list[Any]:
        return map_leaves(self.adjoint_of, values)  # type: ignore[no-any-return]

    def add_call(self, operands: list[Any], value: Any, outputs: list[bool], derived: Any) -> None:
        """Give the leaves that a call in the static form made their tangents. Two of them may overlap."""
        for leaf, tangent, is_output in zip(leaves(value), leaves(derived), outputs, strict=True):
            if is_output and (ref := self.table.ref(leaf)):
                ref.clear(self.run)
                ref.add(tangent, self.run)

    def slopes(self, values: list[Any], weights: list[Any], inputs: Any) -> list[Any]:
        return [to_host(self.tangent_of(each)) for each in values]

    def insert(self, subject: Any, body: Callable[[Any], Any], moment: Moment) -> None:
        """Ignore `insert_grad_of`, since there is no reverse sweep."""
