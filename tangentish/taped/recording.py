"""Run a function on a tape, and pull cotangents back through what was recorded, or follow tangents through it."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from ..errors import Location
from ..runtime import copy_of, copy_with_strides, finish_gradient, finish_tangent, snapshot
from ..runtime.arrays import ARRAY, boxed
from ..runtime.shadows import root_of, share_entries
from ..runtime.structures import children, is_inexact, map_leaves
from .anomalies import Watch, is_watched
from .following import Follower
from .interpreter import Compiled, Interpreter
from .table import Place, Run
from .tape import Tape


class Recording:
    """`wrt` holds the positions and keywords of the differentiated arguments. Forward mode has `tangents` for them."""

    def __init__(
        self,
        function: Any,
        args: Sequence[Any],
        kwargs: Mapping[str, Any],
        wrt: Iterable[int | str],
        tangents: Sequence[Any] | None,
        entry: Location,
        run: Run,
        compiled: Compiled | None,
    ) -> None:
        tape = (Tape if tangents is None else Follower)(run, Watch() if is_watched.get() else None)
        self.interpreter, self.run = Interpreter(tape, entry, compiled), run
        arguments: dict[Any, Any] = {**dict(enumerate(args)), **kwargs}
        self.arrays = [boxed(leaf) for leaf in _parts_of(arguments) if isinstance(leaf, ARRAY)]
        self.inputs = {key: map_leaves(self.admit, arguments[key]) for key in wrt}
        if isinstance(tape, Follower):
            tape.seed(list(self.inputs.values()), tangents)
        self.interpreter.follow_kinks(self.inputs)
        # The function gets containers of its own, which it may change.
        arguments |= copy_of(self.inputs)
        positional = [arguments.pop(position) for position in range(len(args))]
        self.value = self.interpreter.call(function, *positional, **arguments)
        if self.interpreter.refusal:
            raise self.interpreter.refusal[1]
        self.outputs = copy_of(self.value)

    def admit(self, leaf: Any) -> Any:
        """An active copy of a float or an array of them."""
        if not is_inexact(leaf):
            return boxed(snapshot(leaf)) if isinstance(leaf, ARRAY) else leaf
        if not isinstance(leaf, ARRAY):
            return self.interpreter.tape.register(leaf, [])
        copy = self.run(copy_with_strides, leaf)
        self.interpreter.table.activate(copy)
        relatives = (each for each in self.arrays if root_of(each) is root_of(leaf))
        is_shared = sum(share_entries(each, leaf) for each in relatives) > 1
        for array in (leaf, copy) if is_shared else (leaf,):
            self.interpreter.shared.setdefault(id(root_of(array)), []).append(array)
        return copy

    def tangent(self) -> Any:
        tape = self.interpreter.tape
        tangent = self.run(finish_tangent, self.outputs, map_leaves(tape.adjoint_of, self.outputs))
        if tape.watch:
            tape.watch.check_result(tangent)
        return tangent

    def pull_back(self, cotangent: Any) -> dict[Any, Any]:
        table = self.interpreter.table
        seeds: list[tuple[Place, Any]] = []

        def plant(leaf: Any, seed: Any) -> None:
            if seed is not None and (place := table.place(leaf)):
                seeds.append((place, seed))

        map_leaves(plant, self.outputs, cotangent)
        self.interpreter.tape.sweep(seeds)
        adjoints = map_leaves(self.interpreter.tape.adjoint_of, self.inputs)
        return self.run(finish_gradient, self.inputs, adjoints)  # type: ignore[no-any-return]


def _parts_of(value: Any) -> list[Any]:
    """Everything in it, at any depth. A constant may hold itself."""
    parts, entered = [value], set()
    for part in parts:
        if id(part) not in entered and (items := children(part)):
            entered.add(id(part))
            parts += items.values()
    return parts
