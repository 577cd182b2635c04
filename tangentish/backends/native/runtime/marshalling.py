"""Convert a kernel's arguments and results, and keep the undo log for its bailouts."""

import ctypes
import functools
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from ....tuning import LARGE_ARGUMENT
from . import notation
from .notation import Array, Declared, Generator, List, Mixed, Number, Optional, Record, with_class
from .workspace import Bailout, Workspace, address, check_small, value_and_tag


class Packed:
    """A list in the kernels' own format, on its way from one to another."""

    def __init__(self, entry: Declared, handle: int, workspace: Workspace) -> None:
        self.entry, self.workspace = entry, workspace
        self.header = tuple((ctypes.c_int64 * 3).from_address(handle))

    def unpacked(self) -> list[Any]:
        start, count, _ = self.header
        layout = _layout(self.entry)
        if not count or not layout.itemsize:
            return [_assembled(self.entry, iter(())) for _ in range(count)]
        rows = np.frombuffer(ctypes.string_at(start, count * layout.itemsize), layout).tolist()
        owners, leaves = self.workspace.owners(), list(notation.leaves(self.entry))

        def restored(leaf: Any, field: Any) -> Any:
            if isinstance(leaf, Number):
                return leaf.cls(field)
            return self.workspace.array_at(field[0], tuple(map(int, field[1])), leaf.dtype, owners)

        return [_assembled(self.entry, map(restored, leaves, row)) for row in rows]


def copy_of_tape(tape: Any) -> Any:
    """One to pop from. A packed tape is its own copy, since each kernel is given a header of its own."""
    return tape if isinstance(tape, Packed) else list(tape)


@functools.cache
def _layout(entry: Declared) -> np.dtype[Any]:
    fields = [
        leaf.dtype if isinstance(leaf, Number) else [("data", np.intp), ("shape", np.intp, (leaf.rank,)), ("", np.intp)]
        for leaf in notation.leaves(entry)
    ]
    return np.dtype([("", each) for each in fields], align=True)


def _assembled(declared: Declared, leaves: Iterator[Any]) -> Any:
    if isinstance(declared, Record):
        return tuple([_assembled(item, leaves) for item in declared.items])
    if isinstance(declared, Optional):
        is_present, value = next(leaves), _assembled(declared.inner, leaves)
        return value if is_present else None
    if isinstance(declared, Mixed):
        return with_class(next(leaves), next(leaves))
    return None if declared is None else next(leaves)


class Options(NamedTuple):
    written: frozenset[int]
    undone: frozenset[int]
    loops: bool


class Marshaller:
    """The arguments of one call, and what is needed to undo it."""

    __slots__ = ("options", "originals", "workspace")

    def __init__(self, workspace: Workspace, options: Options) -> None:
        self.workspace, self.options = workspace, options
        self.originals: dict[int, tuple[Any, Any]] = {}  # arrays and bit generators, each with its earlier contents

    def give(self, declared: Declared, value: Any) -> Any:
        if type(declared) is Array:
            if type(value) is not np.ndarray or value.dtype != declared.dtype or value.ndim != declared.rank:
                raise Bailout.because(value)
            if not value.flags.carray:
                value = self._reordered(value, declared)
            if declared.group in self.options.undone:
                self._remember(value)
            self.workspace.held[id(value)] = value
            return value
        if type(declared) is Number:
            return value if type(value) is declared.cls is not int else _number(value, declared)
        if type(declared) is List:
            return address(self.workspace.hold(np.array(self._packed(declared.entry, value), np.int64)))
        if type(declared) is Generator:
            self.originals[id(value)] = value.bit_generator, value.bit_generator.state
            return value
        leaves = self._leaves(declared, value)
        return leaves[0] if len(leaves) == 1 else tuple(leaves)

    def _leaves(self, declared: Declared, value: Any) -> list[Any]:
        if isinstance(declared, Record):
            return [leaf for pair in zip(declared.items, value, strict=True) for leaf in self._leaves(*pair)]
        if isinstance(declared, Optional) and value is None:
            return [False, *(self.give(leaf, _blank(leaf)) for leaf in notation.leaves(declared.inner))]
        if isinstance(declared, Optional):
            return [True, *self._leaves(declared.inner, value)]
        if isinstance(declared, Mixed):
            return [*value_and_tag(value, declared)]
        if declared is None and value is not None:
            raise Bailout.because(value)
        return [] if declared is None else [self.give(declared, value)]

    def _reordered(self, array: Any, declared: Array) -> Any:
        """The array in C order. A large one is copied only for a kernel that has a loop to repay that."""
        if declared.group in self.options.written:
            raise Bailout("an array that it writes is read-only or not C-contiguous")
        if array.flags.c_contiguous and array.flags.aligned:
            return array
        if not self.options.loops and array.size > LARGE_ARGUMENT:
            raise Bailout("a large array is not C-contiguous")
        return array.copy()

    def _packed(self, entry: Declared, items: Any) -> tuple[int, ...]:
        if isinstance(items, Packed):
            assert _layout(items.entry) == _layout(entry)
            owners = [each for _, each in items.workspace.owners()]
            if any(isinstance(leaf, Array) and leaf.group in self.options.undone for leaf in notation.leaves(entry)):
                for each in owners:
                    self._remember(each)
            self.workspace.held.update({id(each): each for each in owners})
            return items.header
        rows = [
            tuple((address(v), v.shape, id(v)) if type(v) is np.ndarray else v for v in self._leaves(entry, item))
            for item in items
        ]
        return address(self.workspace.hold(np.array(rows, _layout(entry)))), len(rows), len(rows)

    def _remember(self, array: Any) -> None:
        """Add an array to the undo log. An adjoint is often still all zeros, and testing for that beats a copy."""
        if id(array) not in self.originals and array.flags.writeable:
            is_blank = array.size > LARGE_ARGUMENT and not array.reshape(-1).view(np.uint8).max()
            self.originals[id(array)] = array, 0 if is_blank else array.copy()

    def undo(self) -> None:
        for changed, original in self.originals.values():
            if isinstance(changed, np.ndarray):
                changed[...] = original
            else:
                changed.state = original

    def take(self, declared: Declared, leaves: list[Any], results: tuple[Any, ...]) -> Any:
        return _assembled(declared, map(self._taken, leaves, results))

    def _taken(self, leaf: Number | Array | List, result: Any) -> Any:
        workspace = self.workspace
        if isinstance(leaf, Number):
            return leaf.cls(result)
        if isinstance(leaf, List):
            workspace.is_lent |= leaf.stays_packed
            packed = Packed(leaf.entry, result, workspace)
            return packed if leaf.stays_packed else packed.unpacked()
        if result.flags.owndata or result.base is not None:
            return result
        return workspace.array_at(address(result), result.shape, result.dtype, workspace.owners())


def _blank(leaf: Number | Array) -> Any:
    return leaf.cls(0) if isinstance(leaf, Number) else np.empty((0,) * leaf.rank, leaf.dtype)


def _number(value: Any, declared: Number) -> Any:
    """Widen a number to its declared class, as is needed for a tape, which is declared with its widest entry's."""
    if type(value) is int:
        check_small(value)
    if (
        not isinstance(value, int | float | complex | np.generic)
        or np.result_type(value, declared.dtype) != declared.dtype
    ):
        raise Bailout.because(value)
    return declared.cls(value)
