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
from .table import AdjointRef, AdjointSlot, Run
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
    gradient = read_gradient()
    with np.errstate(all="ignore"):
        poles = list(_cancelled_poles(tape))
        if not (kept := poles and _not_discarded(tape, seeds, poles)):
            return gradient
    entries = tape.entries[: kept[-1].position]
    for pole in reversed(kept):
        entries.insert(pole.position, functools.partial(_pass_back, tape, pole))
    tape.with_entries(entries, tape.run).sweep([], with_insertions=False)

    def mark(leaf: Any, reached: Any) -> Any:
        if leaf is None:
            return None
        undefined = tape.run(nan_unless_zero, reached)
        if tape.watch:
            tape.watch.check(undefined, kept[-1].entry.application.name, kept[-1].entry.moment)
        return tape.run(np.add, leaf, undefined)

    return tape.run(finish_gradient, gradient, map_leaves(mark, gradient, read_gradient()))


def _cancelled_poles(tape: Tape) -> Iterator[_Pole]:
    run = tape.plainly
    for position, result in tape.poles:
        if result.adjoint is None:
            continue
        recorded = tape.entries[position]
        if isinstance(recorded, OperationEntry) and recorded.application.function is nan_unless_zero:
            yield _Pole(position, recorded, "value", np.True_)  # from an inner derivative
        if run(np.count_nonzero, result.adjoint) == np.size(result.adjoint):
            continue
        entry = in_full(recorded)
        assert isinstance(entry, OperationEntry)
        slopes = run(entry.pullback.function, run(np.ones_like, entry.value), *entry.inputs)
        for name, slope in zip(entry.pullback.outputs, slopes, strict=True):
            if slope is not None and run(np.any, at := run(np.isinf, slope) & (_adjoint(entry) == 0)):
                if run(np.any, at := at & ~_overflows(entry, name, run)):
                    yield _Pole(position, entry, name, at)


def _overflows(entry: OperationEntry, operand: str, run: Run) -> Any:
    """Where the result stays infinite as the operand moves, as for `exp(1000)` or the numerator of `x / 0`."""
    application, saved = entry.application, dict(zip(entry.pullback.inputs, entry.inputs, strict=True))
    result, given = saved.pop(application.rule.result, 0.0), application.arguments
    given = given | {name: saved[name] for name in given if name in entry.pullback.reads}
    try:
        here = application.call_with(given)
        nearby = application.call_with(given | {operand: _perturbed(given[operand], 0)})
    except ValueError:  # `math` says that the domain ends here
        return np.False_
    is_stale = run(np.isinf, result) & run(np.isfinite, here)  # the operand was not saved, and has been overwritten
    return run(np.isinf, nearby) | is_stale


def _not_discarded(tape: Tape, seeds: Seeds, poles: list[_Pole]) -> list[_Pole]:
    start, at_poles = poles[0].position, {pole.position for pole in poles}
    moved: set[AdjointSlot] = set()
    trial = tape.with_entries([], tape.plainly)
    for position, entry in enumerate(map(in_full, tape.entries[start:]), start):
        sources, results = _refs(tape, entry)
        if position in at_poles or any(ref.slot in moved for ref in sources):
            if isinstance(entry, OperationEntry):
                entry = _with_perturbed_inputs(entry, moved, position, tape.plainly)
            elif isinstance(entry, CallEntry):
                entry = dataclasses.replace(entry, pullback=functools.partial(_entries_used, entry.pullback))
            trial.entries.append(functools.partial(_reverse, trial, entry, position))
            moved.update(ref.slot for ref in results)
    trial.sweep(seeds)
    kept = (dataclasses.replace(pole, at=pole.at & (_adjoint(pole.entry) != 0)) for pole in poles)
    return [pole for pole in kept if tape.plainly(np.any, pole.at)]


def _reverse(trial: Tape, entry: Any, seed: int) -> None:
    """A rule may refuse the perturbed numbers, as those for eigenvectors do. Then it counts as using every entry."""
    sources, results = _refs(trial, entry)
    if not any(trial.run(np.any, adjoint) for ref in results if (adjoint := ref.read()) is not None):
        return
    try:
        (trial.reverse if isinstance(entry, OperationEntry) else trial.reverse_call)(entry)
    except TangentishError:
        for ref in sources:
            ref.add(_random_like(ref.value, seed), trial.run)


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


def _with_perturbed_inputs(entry: OperationEntry, moved: set[AdjointSlot], seed: int, run: Run) -> OperationEntry:
    """An operation that discards entries keeps its inputs, since they decide which."""
    rule = entry.application.rule
    if rule.discards:
        return entry
    names = {name for name, refs in entry.operands.items() for ref in _flat(refs) if ref.slot in moved} | {rule.result}

    def perturb(place: int, leaf: Any) -> Any:
        return _perturbed(run(np.where, run(np.isinf, leaf), 0, leaf), (seed, place)) if is_inexact(leaf) else leaf

    inputs = [
        map_leaves(functools.partial(perturb, place), value) if name in names else value
        for place, (name, value) in enumerate(zip(entry.pullback.inputs, entry.inputs, strict=True))
    ]
    return dataclasses.replace(entry, inputs=inputs)


def _entries_used(pullback: Callable[[Any, Any], Any], value: Any, cotangent: Any) -> Any:
    """What the static form has saved cannot be perturbed. But a NaN passes its computed zeros, and no selection."""
    found = pullback(value, map_leaves(lambda leaf: None if leaf is None else nan_unless_zero(leaf), cotangent))
    return map_leaves(lambda leaf: None if leaf is None else (leaf != 0) * _random_like(leaf, 0), found)


def _perturbed(value: Any, seed: Any) -> Any:
    return value + _STEP * _random_like(value, seed)


def _random_like(value: Any, seed: Any) -> Any:
    numbers = np.random.default_rng(seed).uniform(1, 2, np.shape(value))
    return beside(numbers.astype(np.result_type(value)), value)[()]


def _adjoint(entry: OperationEntry) -> Any:
    assert isinstance(entry.result, AdjointRef)
    return 0.0 if (found := entry.result.read()) is None else found


def _pass_back(tape: Tape, pole: _Pole) -> None:
    """The numbers vary with the operand, so that a derivative of the gradient is NaN where the gradient is."""
    entry, run = pole.entry, tape.run
    operand = run(np.where, pole.at, entry.application.arguments[pole.operand], 0)
    numbers = run(np.multiply, pole.at * _random_like(entry.value, pole.position), run(np.add, 2, run(np.sin, operand)))
    tape.distribute(entry, pole.operand, entry.operands[pole.operand], numbers)
