"""Where a kernel gets its arrays, and how it calls back into NumPy.

A kernel's `memory` is the header of its workspace, as an array of words.
"""

import dataclasses
from typing import Any

import numpy as np

from ..llvm.builder import RAISED, Builder, Intrinsic
from ..llvm.translate import Subroutine, cold
from ..llvm.values import DOUBLE, INT, POINTER, WORD, Number, View, llvm_type, parts_of
from . import notation, objects
from .workspace import ALIGNMENT, Header

_MAX_BYTES = 2.0**46
_START, _STEP = range(2)  # the words of a room
_FREE, _END = range(2)  # those of a mark


def words_at(pointer: Any, group: str | None = None) -> View:
    return View(np.int64, pointer, (WORD(0),), group)


def memory_at(pointer: Any) -> View:
    return words_at(pointer, "memory")


def _object_in(b: Builder, memory: View, place: int) -> Any:
    return b.inttoptr(b.get(memory, place).value, POINTER)


def ask_with_gil(b: Builder, memory: View, method: str, *args: Any) -> Any:
    """Call a method of the workspace. Returns a new reference, or null."""
    return objects.call_method(b, _object_in(b, memory, Header.OBJECT), method, *args)


@Intrinsic
def ask(b: Builder, memory: View, method: str, *args: Any) -> Any:
    """Call a method of the workspace, which keeps its result alive. Returns that as an LLVM pointer."""
    with objects.holding_gil(b):
        objects.release(b, answer := ask_with_gil(b, memory, method, *args))
    b.fail_unless(objects.exists(b, answer), INT(RAISED))
    return answer


@cold
def _grow(memory: Any, size: Any) -> None:
    ask(memory, "grow", size)


@Subroutine
def allocate(memory: Any, wanted: Any) -> Any:
    """The address of that many bytes, which last until the call ends."""
    size = (wanted + (ALIGNMENT - 1)) & -ALIGNMENT
    if size > memory[Header.END] - memory[Header.FREE]:
        _grow(memory, size)
    start = memory[Header.FREE]
    memory[Header.FREE] = start + size
    return start


def _bytes(b: Builder, of: notation.Array, shape: tuple[Any, ...]) -> Number:
    size, roughly = WORD(of.dtype.itemsize), DOUBLE(1)
    for length in map(b.word, shape):
        size, roughly = b.mul(size, length), b.fmul(roughly, b.uitofp(length, DOUBLE))
    b.fail_unless(b.fcmp_ordered("<", roughly, DOUBLE(_MAX_BYTES)))
    return Number(size)


def _view(b: Builder, of: notation.Array, data: Any, shape: tuple[Any, ...]) -> View:
    data = b.inttoptr(data.value, POINTER) if isinstance(data, Number) else data
    return View(of.dtype.type, data, tuple(map(b.word, shape)), of.group)


@Intrinsic
def empty(b: Builder, memory: View, declared: str, shape: tuple[Any, ...]) -> View:
    """An array that lasts until the call ends."""
    of = notation.parse(declared)
    return _view(b, of, allocate.emit(b, memory, _bytes(b, of, shape)), shape)


@Intrinsic
def small(b: Builder, declared: str, shape: tuple[Any, ...], size: int) -> View:
    """An array of a constant size on the stack, which LLVM can keep in registers."""
    of = notation.parse(declared)
    return _view(b, of, b.slot(llvm_type(np.int8 if of.dtype == bool else of.dtype.type), size), shape)


@Intrinsic
def new_result(b: Builder, memory: View, declared: str, shape: tuple[Any, ...]) -> Any:
    """A NumPy array with memory of its own, for the caller to keep. The workspace holds it until the call ends."""
    of = notation.parse(declared)
    with objects.holding_gil(b):
        array = objects.new_array(b, of.dtype.type, tuple(map(b.word, shape)))
        b.store(INT(RAISED), status := b.slot(INT))
        with b.if_then(objects.exists(b, array)):
            b.store(b.call_c("PyList_Append", INT, _object_in(b, memory, Header.HELD), array), status)
        objects.release(b, array)
    b.fail_unless(b.icmp_signed("==", b.load(status, typ=INT), INT(0)), INT(RAISED))
    return dataclasses.replace(objects.unbox(b, array, of), shape=tuple(map(b.word, shape)))


@Intrinsic
def new_room(b: Builder) -> View:
    """A *room*: buffers that one statement reuses on each iteration. It holds their address and the size of each."""
    room = words_at(b.slot(WORD, 2))
    for place in (_START, _STEP):
        b.set(room, place, 0)
    return room


@Intrinsic
def reuse(b: Builder, memory: View, room: View, declared: str, shape: tuple[Any, ...], busy: tuple[View, ...]) -> View:
    """An array in a buffer of the room that none of the `busy` arrays occupies."""
    of = notation.parse(declared)
    size = _bytes(b, of, shape).value
    with b.rarely(b.icmp_signed(">", size, b.get(room, _STEP).value)):
        wanted = b.and_(b.add(b.add(size, b.get(room, _STEP).value), WORD(ALIGNMENT - 1)), WORD(-ALIGNMENT))
        b.set(room, _START, allocate.emit(b, memory, Number(b.mul(wanted, WORD(len(busy) + 1)))))
        b.set(room, _STEP, Number(wanted))
    start, step = parts_of((b.get(room, _START), b.get(room, _STEP)))
    taken = [b.ptrtoint(each.data, WORD) for each in busy]
    for _ in taken:
        is_free = b.all([b.icmp_unsigned(">=", b.sub(each, start), step) for each in taken])
        start = b.select(is_free, start, b.add(start, step))
    return _view(b, of, Number(start), shape)


@Intrinsic
def new_mark(b: Builder, memory: View) -> View:
    """How much of the workspace is in use."""
    mark = words_at(b.slot(WORD, 2))
    for place, word in ((_FREE, Header.FREE), (_END, Header.END)):
        b.set(mark, place, b.get(memory, word))
    return mark


@Subroutine
def rewind(memory: Any, mark: Any) -> None:
    """Free all that was allocated since the mark."""
    if memory[Header.END] != mark[_END]:
        _rewind_chunks(memory, mark[_FREE], mark[_END])
        mark[_FREE], mark[_END] = memory[Header.FREE], memory[Header.END]
    memory[Header.FREE] = mark[_FREE]


@cold
def _rewind_chunks(memory: Any, free: Any, end: Any) -> None:
    ask(memory, "rewind", free, end)


@Intrinsic
def in_numpy(b: Builder, memory: View, name: str, operands: tuple[Any, ...], declared: str) -> Any:
    """Call the module's function of this name. It borrows the operands, and its result has to be as declared."""
    leaves = list(notation.leaves(notation.parse(declared)))
    answer = ask.emit(b, memory, "call", declared, name, *operands)
    values = [objects.unbox(b, *pair) for pair in zip(objects.items_of(b, answer, len(leaves)), leaves, strict=True)]
    return values[0] if len(values) == 1 else tuple(values)
