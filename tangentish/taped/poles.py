"""Tell a zero adjoint that was computed from one that stands for a discarded entry, where it meets an infinite slope.

The sweep lets both cancel the slope, which is right only for the second: `sqrt(x) ** 2` does not have slope 0 at 0. So
if any zero has met a pole, up to two more sweeps follow.

1. The values that depend on the poles are perturbed. The adjoint of a discarded entry stays zero, and no other does.
2. The entries that were not discarded pass a random number to their operands. Where that reaches the gradient, the
   slope is undefined. It reaches nothing from an operand whose own slope is zero, such as a squared distance.
"""

import dataclasses
import functools
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..errors import TangentishError
from ..runtime.discarding import nan_unless_zero
from ..runtime.structures import finish_gradient, is_inexact, leaves, map_leaves
from ..runtime.transfers import beside
from .fast.entries import in_full
from .table import AdjointRef, AdjointSlot
from .tape import AdjointRefs, CallEntry, Entry, OperationEntry, Seeds, Tape

_STEP = 2.0**-10


@dataclass(frozen=True)
class _Pole:
    """The entries of one operation at which a zero has cancelled an infinite slope in one operand."""

    position: int
    entry: OperationEntry
    operand: str
    at: Any


def with_undefined_slopes(tape: Tape, seeds: Seeds, read_gradient: Callable[[], Any]) -> Any:
    """The gradient of the sweep that has just run from these seeds, with NaN where a computed zero has met a pole."""
    gradient, search = read_gradient(), _Search(tape)
    with np.errstate(all="ignore"):
        poles = list(search.cancelled_poles())
        if not (kept := poles and search.not_discarded(poles, seeds)):
            return gradient
    search.pass_back(kept)

    def mark(leaf: Any, reached: Any) -> Any:
        if leaf is None:
            return None
        undefined = tape.run(nan_unless_zero, reached)
        if tape.watch:
            tape.watch.check(undefined, kept[-1].entry.application.name, kept[-1].entry.moment)
        return tape.run(np.add, leaf, undefined)

    return tape.run(finish_gradient, gradient, map_leaves(mark, gradient, read_gradient()))


class _Search:
    def __init__(self, tape: Tape) -> None:
        self.tape, self.plainly = tape, tape.plainly

    @functools.cached_property
    def generator(self) -> np.random.Generator:
        return np.random.default_rng(0)

    def random_like(self, value: Any) -> Any:
        return beside(self.generator.uniform(1, 2, np.shape(value)).astype(np.result_type(value)), value)[()]

    def perturbed(self, value: Any) -> Any:
        return value + _STEP * self.random_like(value)

    # After the first sweep

    def cancelled_poles(self) -> Iterator[_Pole]:
        run = self.plainly
        for position, result in self.tape.poles:
            if result.adjoint is None:
                continue
            recorded = self.tape.entries[position]
            if isinstance(recorded, OperationEntry) and recorded.application.function is nan_unless_zero:
                yield _Pole(position, recorded, "value", np.True_)  # from an inner derivative
            if run(np.count_nonzero, result.adjoint) == np.size(result.adjoint):
                continue
            entry = in_full(recorded)
            assert isinstance(entry, OperationEntry)
            find = self._by_template if entry.application.rule.elementwise else self._declared
            yield from find(position, entry)

    def _declared(self, position: int, entry: OperationEntry) -> Iterator[_Pole]:
        rule, run = entry.application.rule, self.plainly
        arguments = rule.pole_arguments(entry.application.named(entry.value), entry.value)
        if run(np.any, at := run(rule.pole, *arguments) & (_adjoint(entry) == 0)):
            yield from (_Pole(position, entry, name, at) for name in rule.pole_operands if name in entry.operands)

    def _by_template(self, position: int, entry: OperationEntry) -> Iterator[_Pole]:
        """The saved inputs are used even where there is a `pole=`, whose arguments may have been overwritten."""
        rule, run = entry.application.rule, self.plainly
        slopes = run(entry.pullback.function, run(np.ones_like, entry.value), *entry.inputs)
        for name, slope in zip(entry.pullback.outputs, slopes, strict=True):
            if slope is None:
                continue
            is_steep = run(np.isinf, slope) if rule.pole else ~run(np.isfinite, slope)
            if run(np.any, at := is_steep & (_adjoint(entry) == 0)):
                if run(np.any, at := at & ~self._is_no_pole(entry, name)):
                    yield _Pole(position, entry, name, at)

    def _is_no_pole(self, entry: OperationEntry, operand: str) -> Any:
        """Where data are missing, or the result stays infinite as the operand moves, as `x / 0` does."""
        application, saved = entry.application, dict(zip(entry.pullback.inputs, entry.inputs, strict=True))
        result, given = saved.pop(application.rule.result, 0.0), application.arguments
        given = given | {name: saved[name] for name in given if name in entry.pullback.reads}
        try:
            here = application.call_with(given)
            nearby = application.call_with(given | {operand: self.perturbed(given[operand])})
        except ValueError:  # `math` says that the domain ends here
            return np.False_
        # An operand that was not saved may have been overwritten.
        is_stale = self.plainly(np.isinf, result) & self.plainly(np.isfinite, here)
        is_missing = (here != here) | ~self.plainly(np.isfinite, given[operand])
        return self.plainly(np.isinf, nearby) | is_stale | (is_missing & (not application.rule.pole))

    # The sweep with perturbed values

    def not_discarded(self, poles: list[_Pole], seeds: Seeds) -> list[_Pole]:
        start, at_poles = poles[0].position, {pole.position for pole in poles}
        moved: set[AdjointSlot] = set()
        trial = self.tape.with_entries([], self.plainly)
        for position, entry in enumerate(map(in_full, self.tape.entries[start:]), start):
            sources, results = _refs(trial, entry)
            if position in at_poles or any(ref.slot in moved for ref in sources):
                if isinstance(entry, OperationEntry):
                    reverse = functools.partial(trial.reverse, self._with_perturbed_inputs(entry, moved))
                else:
                    reverse = functools.partial(trial.reverse_call, self._with_entries_used(entry))
                trial.entries.append(functools.partial(self._attempt, reverse, sources, results))
                moved.update(ref.slot for ref in results)
        trial.sweep(seeds)
        kept = (dataclasses.replace(pole, at=pole.at & (_adjoint(pole.entry) != 0)) for pole in poles)
        return [pole for pole in kept if self.plainly(np.any, pole.at)]

    def _attempt(self, reverse: Callable[[], None], sources: list[AdjointRef], results: list[AdjointRef]) -> None:
        """A rule may refuse the perturbed numbers, as those for eigenvectors do. Then it uses every entry."""
        try:
            reverse()
        except TangentishError:
            is_used = any(self.plainly(np.any, adjoint) for ref in results if (adjoint := ref.read()) is not None)
            for ref in sources if is_used else ():
                ref.add(self.random_like(ref.value), self.plainly)

    def _with_perturbed_inputs(self, entry: OperationEntry, moved: set[AdjointSlot]) -> OperationEntry:
        """An operation that discards entries keeps its inputs, since they decide which."""
        rule, run = entry.application.rule, self.plainly
        if rule.discards or rule.linear:
            return entry

        def perturb(leaf: Any) -> Any:
            return self.perturbed(run(np.where, run(np.isinf, leaf), 0, leaf)) if is_inexact(leaf) else leaf

        names = {name for name, refs in entry.operands.items() for ref in _flat(refs) if ref.slot in moved}
        inputs = [
            map_leaves(perturb, value) if name in names or name == rule.result else value
            for name, value in zip(entry.pullback.inputs, entry.inputs, strict=True)
        ]
        return dataclasses.replace(entry, inputs=inputs)

    def _with_entries_used(self, entry: Any) -> Any:
        """What the static form has saved cannot be perturbed. But a NaN passes its computed zeros, and no selection."""

        def pullback(value: Any, cotangent: Any) -> Any:
            found = entry.pullback(value, map_leaves(lambda x: None if x is None else nan_unless_zero(x), cotangent))
            return map_leaves(lambda x: None if x is None else (x != 0) * self.random_like(x), found)

        return dataclasses.replace(entry, pullback=pullback)

    # The sweep from the poles

    def pass_back(self, poles: list[_Pole]) -> None:
        entries = self.tape.entries[: poles[-1].position]
        for pole in reversed(poles):
            entries.insert(pole.position, functools.partial(self._seed_operand, pole))
        self.tape.with_entries(entries, self.tape.run).sweep([], with_insertions=False)

    def _seed_operand(self, pole: _Pole) -> None:
        """The numbers vary with the operand, so that a derivative of the gradient is NaN where the gradient is."""
        entry, run = pole.entry, self.tape.run
        operand = entry.application.arguments[pole.operand]
        at, like = pole.at, entry.value
        if not entry.application.rule.elementwise:
            like = operand
            if np.shape(at) != np.shape(operand):  # the whole of each matrix of a stack, or the whole operand
                at = np.reshape(at, (*np.shape(at), 1, 1)) if np.ndim(at) == np.ndim(operand) - 2 else np.True_
        varying = run(np.add, 2, run(np.sin, run(np.where, at, operand, 0)))
        numbers = run(np.multiply, at * self.random_like(like), varying)
        self.tape.distribute(entry, pole.operand, entry.operands[pole.operand], numbers)


def _adjoint(entry: OperationEntry) -> Any:
    return 0.0 if (found := _flat(entry.result)[-1].read()) is None else found


def _refs(tape: Tape, entry: Entry) -> tuple[list[AdjointRef], list[AdjointRef]]:
    """What an entry reads, and what it makes or writes to."""
    if isinstance(entry, CallEntry):
        return _flat(tape.refs(list(leaves(entry.operands)))), _flat(tape.refs(list(leaves(entry.value))))
    if isinstance(entry, OperationEntry):
        return _flat(list(entry.operands.values())), _flat(entry.result)
    return [], []


def _flat(refs: AdjointRefs) -> list[AdjointRef]:
    if isinstance(refs, list):
        return [ref for each in refs for ref in _flat(each)]
    return [refs] if refs else []
