"""The derivative of an operation as another operation, which a framework can differentiate in turn.

Its inputs are the original's inputs, the original's outputs, and the seeds: cotangents or tangents. The outputs serve
only to check a second run.
"""

import functools
from collections.abc import Callable
from typing import Any

from ..api.tangents import jvp
from ..runtime.structures import Path, leaf_at, map_leaves
from .operation import Arrays, Operation, Placeholder, Wanted, unflatten


class _Derived(Operation):
    """Its function takes the seeds, and then all the original's arguments by position."""

    def __init__(self, original: Operation, count: int, function: Callable[..., Any], seeds: Any) -> None:
        keys = list(original.arguments)
        skeletons: dict[int | str, Any] = {
            keys.index(key) + 1: skeleton for key, skeleton in original.skeletons.items()
        }
        names = tuple(key for key in keys if isinstance(key, str))
        arguments: dict[int | str, Any] = dict(enumerate([seeds, *original.arguments.values()]))
        super().__init__(functools.partial(function, names), arguments, {0: seeds, **skeletons})
        self.original, self.location = original, original.location
        self.inputs, self.earlier = slice(count), slice(count, count + len(original.specs or ()))

    def start(self, arrays: Arrays, wanted: Wanted) -> list[Any]:
        return self.run(arrays)  # a record is slow to make, and seldom used


class Pulled(_Derived):
    """The VJP: from the cotangents of all the outputs to the gradients of the wanted arrays."""

    def __init__(self, original: Operation, wanted: Wanted, count: int) -> None:
        chosen, outputs = original.chosen(wanted), len(original.specs or ())
        self.pulled = wanted
        self.paths = [(chosen.index(original.input_paths[each][0]), *original.input_paths[each][1:]) for each in wanted]
        cotangent = unflatten(original.result, [Placeholder(count + outputs + k) for k in range(outputs)])
        super().__init__(original, count, functools.partial(_pull, original.derivative(wanted), self.paths), cotangent)
        self.result = [Placeholder(k) for k in range(len(wanted))]

    def run(self, arrays: Arrays) -> list[Any]:
        original = self.original
        if not original.recorded or original.recorded[0] != self.pulled:
            original = original.fresh()
            original.check_repeat(original.record(arrays[self.inputs], self.pulled), arrays[self.earlier])
        assert original.recorded
        gradients = original.recorded[1](unflatten(self.skeletons[0], arrays))
        return self.outputs([leaf_at(gradients, path) for path in self.paths], arrays)


class Pushed(_Derived):
    """The JVP: from the tangents of the wanted arrays to the outputs, followed by the tangents of the inexact ones."""

    def __init__(self, original: Operation, wanted: Wanted, count: int) -> None:
        paths, specs, chosen = original.output_paths(), original.specs or (), original.chosen(wanted)
        seeds = {place: Placeholder(count + len(specs) + k) for k, place in enumerate(wanted)}
        tangents = tuple(
            map_leaves(lambda leaf: seeds.get(leaf) if isinstance(leaf, Placeholder) else None, skeleton)
            if key in chosen
            else None
            for key, skeleton in original.arguments.items()
        )
        inexact = [path for path, spec in zip(paths, specs, strict=True) if spec.dtype.kind in "fc"]
        super().__init__(original, count, functools.partial(_push, original.function, paths, inexact), tangents)

    def run(self, arrays: Arrays) -> list[Any]:
        outputs, earlier = super().run(arrays), arrays[self.earlier]
        self.check_repeat(outputs[: len(earlier)], earlier)
        return outputs


def _push(
    function: Any, paths: list[Path], inexact: list[Path], names: tuple[str, ...], tangents: Any, *values: Any
) -> list[Any]:
    value, tangent = jvp(functools.partial(_call, function, names) if names else function, values, tangents)
    return [leaf_at(value, path) for path in paths] + [leaf_at(tangent, path) for path in inexact]


def _pull(derivative: Any, paths: list[Path], names: tuple[str, ...], cotangent: Any, *values: Any) -> list[Any]:
    """What `Pulled.run` computes, as a function that can be differentiated."""
    _, pullback = _call(derivative, names, *values)
    gradients = pullback(cotangent)
    return [leaf_at(gradients, path) for path in paths]


def _call(function: Any, names: tuple[str, ...], *values: Any) -> Any:
    """Call the function, passing the last of the values as keywords with these names."""
    count = len(values) - len(names)
    return function(*values[:count], **dict(zip(names, values[count:], strict=True)))
