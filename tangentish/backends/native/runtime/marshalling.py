"""Convert a kernel's arguments and results, and keep the undo log for its bailouts."""

import ctypes
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from ....tuning import LARGE_ARGUMENT
from . import notation
from .notation import Array, Declared, Generator, List, Mixed, Number, Optional, Record, with_class
from .workspace import Bailout, Workspace, address, check_small, value_and_tag

_NOT_CONTIGUOUS = "an array that it writes is not C-contiguous, and has another name"


class Packed:
    """A list in the kernels' own format, on its way from one to another."""

    def __init__(self, entry: Declared, handle: int, workspace: Workspace) -> None:
        self.entry, self.workspace = entry, workspace
        self.header = tuple((ctypes.c_int64 * 3).from_address(handle))

    def unpacked(self) -> list[Any]:
        start, count, _ = self.header
        layout = notation.layout_of(self.entry)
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
    multiplied: frozenset[int]
    listed: frozenset[int]  # the alias groups of the arrays in the lists that it returns


class Marshaller:
    """The arguments of one call, and what is needed to undo it."""

    def __init__(self, workspace: Workspace, options: Options) -> None:
        self.workspace, self.options = workspace, options
        self.originals: dict[int, tuple[Any, Any]] = {}  # arrays and bit generators, each with its earlier contents
        self.written: list[Any] = []
        self.stand_ins: dict[int, tuple[Any, Any]] = {}  # the written arrays that are not in C order, each with a copy

    def call(self, run: Callable[..., Any], parameters: Sequence[Declared], args: Sequence[Any]) -> tuple[Any, ...]:
        """The leaves of the result."""
        given = list(map(self.give, parameters, args))
        if self.stand_ins:
            self._check_stand_ins()
        try:
            found = run(self.workspace.handle, *given)
        finally:
            for original, copy in self.stand_ins.values():
                original[...] = copy
        if found is NotImplemented:
            raise Bailout("it was not compiled for the arguments that it met")
        found = found if type(found) is tuple else (found,)
        return tuple(map(self._original_of, found)) if self.stand_ins else found

    def give(self, declared: Declared, value: Any) -> Any:
        if type(declared) is Array:
            if type(value) is not np.ndarray or value.dtype != declared.dtype or value.ndim != declared.rank:
                raise Bailout.because(value)
            if declared.group in self.options.undone:
                self._remember(value)
            if declared.group in self.options.written:
                self.written.append(value)
            return self.workspace.hold(value if value.flags.carray else self._reordered(value, declared))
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
        """The array in C order. NumPy multiplies a large one where it is, in less time than a copy takes."""
        if declared.group in self.options.written:
            if not array.flags.writeable:
                raise Bailout("an array that it writes is read-only")
            if declared.group in self.options.listed:
                raise Bailout(_NOT_CONTIGUOUS)
            if id(array) not in self.stand_ins:
                self.stand_ins[id(array)] = array, array.copy()
            return self.stand_ins[id(array)][1]
        if array.flags.c_contiguous and array.flags.aligned:
            return array
        if declared.group in self.options.multiplied and array.size > LARGE_ARGUMENT:
            raise Bailout("a large factor of a matrix product is not contiguous")
        return array.copy()

    def _check_stand_ins(self) -> None:
        """A copy is written back afterwards, which is right only if nothing else can see that memory meanwhile."""
        for original, _ in self.stand_ins.values():
            others = (each for each in self.written if each is not original)
            if _may_overlap_itself(original) or any(np.may_share_memory(original, each) for each in others):
                raise Bailout(_NOT_CONTIGUOUS)
        for each in self.written:  # a result may yet turn out to be a view of a copy
            self._remember(each)

    def _packed(self, entry: Declared, items: Any) -> tuple[int, ...]:
        if isinstance(items, Packed):
            assert notation.layout_of(items.entry) == notation.layout_of(entry)
            owners = [each for _, each in items.workspace.owners()]
            groups = {leaf.group for leaf in notation.leaves(entry) if isinstance(leaf, Array)}
            if groups & self.options.undone:
                for each in owners:
                    self._remember(each)
            if groups & self.options.written:
                self.written += owners
            self.workspace.held += owners
            return items.header
        rows = [
            tuple((address(v), v.shape, id(v)) if type(v) is np.ndarray else v for v in self._leaves(entry, item))
            for item in items
        ]
        return address(self.workspace.hold(np.array(rows, notation.layout_of(entry)))), len(rows), len(rows)

    def _remember(self, array: Any) -> None:
        """Add an array to the undo log. An adjoint is often still all zeros, and testing for that beats a copy."""
        if id(array) not in self.originals and array.flags.writeable:
            is_blank = (
                array.size > LARGE_ARGUMENT and array.flags.c_contiguous and not array.ravel().view(np.uint8).max()
            )
            self.originals[id(array)] = array, 0 if is_blank else array.copy()

    def undo(self) -> None:
        for changed, original in self.originals.values():
            if isinstance(changed, np.ndarray):
                changed[...] = original
            else:
                changed.state = original

    def _original_of(self, result: Any) -> Any:
        for original, copy in self.stand_ins.values():
            if result is copy:
                return original
            if getattr(result, "base", None) is copy:
                raise Bailout(_NOT_CONTIGUOUS)
        return result

    def take(self, declared: Declared, results: tuple[Any, ...]) -> Any:
        return _assembled(declared, map(self._taken, notation.leaves(declared), results))

    def _taken(self, leaf: Number | Array | List, result: Any) -> Any:
        if not isinstance(leaf, List):
            return result
        self.workspace.is_lent |= leaf.stays_packed
        packed = Packed(leaf.entry, result, self.workspace)
        return packed if leaf.stays_packed else packed.unpacked()


def _may_overlap_itself(array: Any) -> bool:
    """Whether two entries may lie in the same memory, as after `as_strided`."""
    extent = array.itemsize
    for stride, length in sorted((abs(s), n) for s, n in zip(array.strides, array.shape, strict=True) if n > 1):
        if stride < extent:
            return True
        extent += stride * (length - 1)
    return False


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
