"""Tapes and lists in compiled code: the address of the entries, their count, and the capacity."""

import dataclasses
from collections.abc import Iterator
from typing import Any

from ..llvm.builder import Builder, Intrinsic
from ..llvm.translate import cold
from ..llvm.values import BIT, NULL, POINTER, VOID, WORD, Container, Number, Single, View
from . import notation
from .memory import allocate, words_at

_ENTRIES, _COUNT, _CAPACITY = range(3)


@dataclasses.dataclass(frozen=True)
class Stack(Single, Container):
    entry: notation.Declared

    @property
    def header(self) -> View:
        return words_at(self.value, "lists")

    @property
    def entry_size(self) -> int:
        return notation.layout_of(self.entry).itemsize

    def _fields(self, b: Builder, index: Any) -> Iterator[tuple[Any, Any]]:
        """Each leaf of an entry, with its address."""
        layout, first = notation.layout_of(self.entry), b.inttoptr(b.get(self.header, _ENTRIES).value, POINTER)
        start = b.offset(first, b.mul(b.word(index), WORD(self.entry_size), flags=["nsw"]))
        for leaf, (_, offset, *_) in zip(notation.leaves(self.entry), (layout.fields or {}).values(), strict=True):
            yield leaf, b.offset(start, offset)

    def load(self, b: Builder, index: Any) -> Any:
        values: list[Any] = []
        for leaf, pointer in self._fields(b, index):
            if isinstance(leaf, notation.Number):
                values.append(b.read(pointer, leaf.dtype.type, "entries"))
                continue
            model = View(leaf.dtype.type, NULL, (WORD(0),) * leaf.rank, leaf.group)
            loads = (b.load(b.offset(pointer, 8 * k), typ=each.type) for k, each in enumerate(model.parts()))
            values.append(model.with_parts(b.tagged(each, "entries") for each in loads))
        return values[0] if len(values) == 1 else tuple(values)

    def store(self, b: Builder, index: Any, value: Any) -> None:
        values = value if isinstance(value, tuple) else (value,)
        for (leaf, pointer), each in zip(self._fields(b, index), values, strict=True):
            if isinstance(leaf, notation.Number):
                b.write(pointer, b.number(each, leaf.dtype.type), "entries")
                continue
            for k, part in enumerate(each.parts()):
                b.tagged(b.store(part, b.offset(pointer, 8 * k)), "entries")

    def length(self, b: Builder) -> Number:
        return b.get(self.header, _COUNT)


@Intrinsic
def _copy_bytes(b: Builder, target: Any, source: Any, count: Any) -> None:
    pointers = (b.inttoptr(each.value, POINTER) for each in (target, source))
    b.call_c("llvm.memcpy.p0.p0.i64", VOID, *pointers, count.value, BIT(0))


@cold
def _moved(memory: Any, entries: Any, used: Any, size: Any) -> Any:
    start = allocate(memory, size)
    _copy_bytes(start, entries, used)
    return start


@Intrinsic
def new_list(b: Builder, memory: View, declared: str) -> Stack:
    stack = Stack(b.inttoptr(allocate.emit(b, memory, 24).value, POINTER), notation.parse(declared))
    for place in (_ENTRIES, _COUNT, _CAPACITY):
        b.set(stack.header, place, 0)
    return stack


@Intrinsic
def reserve(b: Builder, memory: View, stack: Stack, more: Any) -> None:
    """Make room at once for that many more entries."""
    count, header = stack.length(b).value, stack.header
    needed = b.add(count, b.word(more))
    with b.rarely(b.icmp_signed(">", needed, b.get(header, _CAPACITY).value)):
        capacity = b.add(b.add(needed, count), WORD(3))
        sizes = (Number(b.mul(each, WORD(stack.entry_size))) for each in (count, capacity))
        b.set(header, _ENTRIES, _moved.emit(b, memory, b.get(header, _ENTRIES), *sizes))
        b.set(header, _CAPACITY, Number(capacity))
        b.set(header, _COUNT, Number(count))  # tells LLVM that the call has left it alone


@Intrinsic
def extend(b: Builder, memory: View, stack: Stack, more: Any) -> Number:
    """Add that many entries, which the caller has to set. Returns the earlier length."""
    reserve.emit(b, memory, stack, more)
    count = stack.length(b)
    b.set(stack.header, _COUNT, Number(b.add(count.value, b.word(more))))
    return count


@Intrinsic
def shorten(b: Builder, stack: Stack, fewer: Any) -> Number:
    """Drop that many entries, which can still be read. Returns the earlier length."""
    count = stack.length(b)
    b.fail_unless(b.icmp_signed(">=", count.value, b.word(fewer)))
    b.set(stack.header, _COUNT, Number(b.sub(count.value, b.word(fewer))))
    return count


@Intrinsic
def push(b: Builder, memory: View, stack: Stack, entry: Any) -> None:
    stack.store(b, extend.emit(b, memory, stack, 1), entry)


@Intrinsic
def pop(b: Builder, stack: Stack) -> Any:
    return stack.load(b, Number(b.sub(shorten.emit(b, stack, 1).value, WORD(1))))
