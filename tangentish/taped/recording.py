"""Run a function on a tape, and then pull cotangents back through it or read its tangents."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from ..errors import Location, Unsupported
from ..objects.arrays import ARRAY, boxed
from ..runtime import copy_of, copy_with_strides, finish_gradient, finish_tangent, snapshot
from ..runtime.memory import root_of
from ..runtime.overlap import shared_views
from ..runtime.overwriting import check_no_scratch
from ..runtime.structures import descendants, expose_parts, is_inexact, leaves, map_leaves
from .anomalies import Watch, is_watched
from .context import FindStatic
from .forward import ForwardTape
from .interpreter import Interpreter
from .poles import with_undefined_slopes
from .table import Run
from .tape import Seeds, Tape

_SHARED = Unsupported(
    "this writes into memory that a differentiated argument shares with another array", "Pass a copy of one of the two."
)


class Recording:
    """One taped call.

    `wrt` has the differentiated positions and keywords, and in forward mode `tangents` has theirs.
    """

    def __init__(
        self,
        function: Any,
        args: Sequence[Any],
        kwargs: Mapping[str, Any],
        wrt: Sequence[int | str],
        tangents: Sequence[Any] | None,
        entry: Location,
        run: Run,
        find_static: FindStatic | None,
    ) -> None:
        tape = (Tape if tangents is None else ForwardTape)(run, Watch() if is_watched.get() else None)
        arguments: dict[Any, Any] = {**dict(enumerate(args)), **kwargs}
        constants = [value for key, value in arguments.items() if key not in wrt]
        self.interpreter, self.run = Interpreter(tape, entry, find_static, [function, *constants]), run
        self.shared = _shared_arrays([arguments[key] for key in wrt], constants)
        expose_parts([arguments[key] for key in wrt], run)
        self.inputs = {key: map_leaves(self.admit, arguments[key]) for key in wrt}
        if isinstance(tape, ForwardTape):
            tape.seed(list(self.inputs.values()), tangents)
        self.interpreter.follow_kinks(self.inputs)
        # The function gets containers of its own, which it may change.
        arguments |= copy_of(self.inputs)
        positional = [arguments.pop(position) for position in range(len(args))]
        self.value = self.interpreter.call(function, *positional, **arguments)
        if self.interpreter.refusal:
            raise self.interpreter.refusal.error
        expose_parts(self.value, self.interpreter.call)
        self.outputs = copy_of(self.value)
        try:
            self.interpreter.escapes.require_tracked([self.outputs])
        except Unsupported as problem:
            raise problem.at(entry) from None
        if refusal := self.interpreter.caches.verify(self.inputs):
            raise refusal
        self.check_assumptions()

    def check_assumptions(self) -> None:
        """Refuse if a value that was given to `assume_constant` has a slope. One sweep tests them all."""

        def have_slope(values: list[Any]) -> bool:
            weights = [np.random.default_rng(seed).uniform(1, 2, np.shape(each)) for seed, each in enumerate(values)]
            return any(map(np.any, leaves(self.interpreter.tape.slopes(values, weights, self.inputs))))

        if (assumed := self.interpreter.assumed) and have_slope([value for value, _ in assumed]):
            raise next((error for value, error in assumed if have_slope([value])), assumed[0][1])

    def admit(self, leaf: Any) -> Any:
        """Make an active copy of a float or an array of floats."""
        if not is_inexact(leaf):
            return boxed(snapshot(leaf)) if isinstance(leaf, ARRAY) else leaf
        if not isinstance(leaf, ARRAY):
            return self.interpreter.tape.register(leaf, [])
        copy = self.run(copy_with_strides, leaf)
        self.interpreter.table.activate(copy)
        for array in (leaf, copy) if id(leaf) in self.shared else (leaf,):
            self.interpreter.forbid_writes(array, _SHARED)
        return copy

    def tangent(self) -> Any:
        tape = self.interpreter.tape
        tangent = self.run(finish_tangent, self.outputs, map_leaves(tape.adjoint_of, self.outputs))
        if isinstance(tape, ForwardTape) and tape.overwritten:
            check_no_scratch(tangent, *tape.overwritten.location)
        if tape.watch:
            tape.watch.check_result(tangent)
        return tangent

    def pull_back(self, cotangent: Any) -> dict[Any, Any]:
        tape = self.interpreter.tape
        seeds: Seeds = []

        def seed_leaf(leaf: Any, seed: Any) -> None:
            if seed is not None and (ref := tape.table.ref(leaf)):
                seeds.append((ref, seed))

        def gradient() -> Any:
            return self.run(finish_gradient, self.inputs, map_leaves(tape.adjoint_of, self.inputs))

        map_leaves(seed_leaf, self.outputs, cotangent)
        tape.sweep(seeds)
        return with_undefined_slopes(tape, seeds, gradient)  # type: ignore[no-any-return]

    def close(self) -> None:
        """Free the saved values now. They hang on reference cycles, which the collector may leave for many calls."""
        interpreter, tape = self.interpreter, self.interpreter.tape
        saved = tape.entries, tape.poles, tape.snapshots, tape.table.slots, tape.table.buffers
        for each in (*saved, interpreter.bound, interpreter.memos, interpreter.read_only, interpreter.caches.stored):
            each.clear()


def _shared_arrays(differentiated: list[Any], constants: list[Any]) -> set[int]:
    """The ids of the differentiated arrays that have an entry in common with another array among the arguments."""
    views: dict[int, list[tuple[Any, bool]]] = {}
    for values, is_differentiated in ((differentiated, True), (constants, False)):
        for array in (boxed(part) for part in descendants(values) if isinstance(part, ARRAY)):
            views.setdefault(id(root_of(array)), []).append((array, is_differentiated))
    return {
        id(array)
        for group in views.values()
        for (array, _), is_shared in zip([each for each in group if each[1]], shared_views(group), strict=True)
        if is_shared
    }
