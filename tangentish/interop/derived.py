"""The derivative of an operation is an operation too, so a framework can differentiate that in turn.

Its arrays are the original's, then the original's outputs, then the cotangents. The outputs are there only to check a
second run against.
"""

import functools
from typing import Any

from .operation import Arrays, Operation, Path, Slot, Wanted, put_together


class Pulled(Operation):
    """From the cotangents of all the outputs to the gradients of the wanted arrays."""

    def __init__(self, original: Operation, wanted: Wanted, count: int) -> None:
        assert original.specs is not None
        self.original, self.pulled = original, wanted
        self.inputs, self.earlier = slice(count), slice(count, count + len(original.specs))
        chosen = original.chosen(wanted)
        self.paths = [(chosen.index(original.places[each][0]), *original.places[each][1:]) for each in wanted]
        cotangent = put_together(original.result, [Slot(self.earlier.stop + k) for k in range(len(original.specs))])
        names = tuple(key for key in original.arguments if isinstance(key, str))
        frames = {k: original.frames[key] for k, key in enumerate(original.arguments, 1) if key in original.frames}
        super().__init__(
            functools.partial(_pull, original.derivative(wanted), names, self.paths),
            dict(enumerate([cotangent, *original.arguments.values()])),
            {0: cotangent, **frames},
        )
        self.location, self.result = original.location, [Slot(k) for k in range(len(wanted))]

    def start(self, arrays: Arrays, wanted: Wanted) -> list[Any]:
        return self.run(arrays)  # a record is slow to make, and seldom used

    def run(self, arrays: Arrays) -> list[Any]:
        original = self.original
        if not original.recorded or original.recorded[0] != self.pulled:
            original = original.fresh()
            original.check_repeat(original.record(arrays[self.inputs], self.pulled), arrays[self.earlier])
        assert original.recorded
        gradients = original.recorded[1](put_together(self.frames[0], arrays))
        return self.outputs([_at(gradients, path) for path in self.paths], arrays)


def _pull(derivative: Any, names: tuple[str, ...], paths: list[Path], cotangent: Any, *values: Any) -> list[Any]:
    """What `Pulled.run` computes, as a function that can be differentiated."""
    count = len(values) - len(names)
    _, pullback = derivative(*values[:count], **dict(zip(names, values[count:], strict=True)))
    gradients = pullback(cotangent)
    return [_at(gradients, path) for path in paths]


def _at(value: Any, path: Path) -> Any:
    for key in path:
        value = value[key] if isinstance(value, list | tuple | dict) else getattr(value, key)
    return value
