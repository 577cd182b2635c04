"""Run a callee in the static form, as one entry on the tape.

The callee returns its result and then a copy of each operand that it wrote to. The steps: run it, make the varied
parts of that value active, record its pullback or seed its tangents, and store the copies back.
"""

import operator
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from ..errors import Unsupported
from ..objects.arrays import ARRAY
from ..objects.callables import is_from_signal_handler
from ..runtime import detached, shadow_of_view, shares_memory, snapshot
from ..runtime.discarding import AtPole
from ..runtime.memory import overlaps_itself, root_of
from ..runtime.structures import Path, is_inexact, leaves_by_path, map_leaves
from ..syntax.reachability import reachable
from .context import DECLINED, TapeContext


@dataclass(frozen=True, slots=True)
class StaticCall:
    """One call that is ready to run."""

    run: Callable[[list[Any] | None], tuple[Any, Any]]  # its value with its pullback or, given tangents, its tangent
    inputs: Sequence[Any]
    operands: list[Any]  # what it is differentiated in
    written: list[Any]  # those of them that it changes
    varied: frozenset[Path]  # the parts of its value that depend on the operands
    borrowed: Sequence[Any]  # the inputs whose memory its result may be in
    compared: Sequence[Any]  # the inputs that it may match against a differentiated value
    is_repeatable: bool


def call(tape: TapeContext, function: Any, args: Sequence[Any], kwargs: dict[str, Any], is_loop: bool = False) -> Any:
    static = tape.find_static and tape.find_static(function, args, kwargs, tape.table.holds)
    if not static or tape.escapes.sources_of(static.inputs) or tape.caches.is_remembered(static.compared):
        return DECLINED
    tape.escapes.require_tracked(static.inputs)
    try:
        value, derived = static.run(tape.tape.tangents_of(static.operands))
    except Exception as error:
        if isinstance(error, AtPole) or (static.is_repeatable and not is_from_signal_handler(error)):
            return DECLINED  # the tape raises it again at the user's line, or runs a handler
        if static.written or is_loop:
            cause = f"the program goes on after {error!r} has ended a loop that has effects"
            tape.refuse(Unsupported(cause, "Catch it inside the loop."))
        raise
    value, outputs = _admitted(tape, static, value)
    tape.tape.add_call(static.operands, value, outputs, derived)
    for original, copy in zip(static.written, value[1:], strict=True):
        if isinstance(original, list):
            original[:] = map_leaves(lambda leaf: _in_originals(static, value, leaf), copy)
        else:
            tape.call(operator.setitem, original, ..., copy)
    return map_leaves(lambda leaf: _in_originals(static, value, leaf), value[0])


def _admitted(tape: TapeContext, static: StaticCall, value: Any) -> tuple[Any, list[bool]]:
    """The value with its varied leaves active, and for each leaf whether this call is what made it so."""
    given = {id(root_of(each)) for each in reachable(static.borrowed) if isinstance(each, ARRAY)}
    parts, outputs = [], []
    for path, leaf in leaves_by_path(value):
        is_varied = is_inexact(leaf) and any(path[:length] in static.varied for length in range(len(path) + 1))
        is_given = tape.table.is_active(leaf) or (isinstance(leaf, ARRAY) and id(root_of(leaf)) in given)
        outputs.append(is_varied and not is_given)
        needs_copy = outputs[-1] and (not isinstance(leaf, ARRAY) or overlaps_itself(leaf))
        parts.append((snapshot if isinstance(leaf, ARRAY) else detached)(leaf) if needs_copy else leaf)
    for leaf, is_output in zip(parts, outputs, strict=True):
        if is_output:
            tape.table.activate(leaf)
    remaining = iter(parts)
    return map_leaves(lambda _: next(remaining), value), outputs


def _in_originals(static: StaticCall, value: Any, leaf: Any) -> Any:
    """A result that is in the copy of an operand, as the same view of the operand itself."""
    for original, copy in zip(static.written, value[1:], strict=True):
        if shares_memory(leaf, copy):
            return original if leaf is copy else shadow_of_view(original, leaf, copy)
    return leaf
