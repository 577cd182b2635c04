"""Tapes and lists in compiled code: the address of the entries, their count, and the capacity."""

import operator
from typing import Any

from numba.core import cgutils, types
from numba.core.imputils import lower_builtin

from . import notation
from .guards import bail_out_unless
from .memory import Words, allocate, read, write
from .views import WORD, declare, intrinsic, tagged, type_of

_ENTRIES, _COUNT, _CAPACITY = range(3)


class StackType(Words):
    def __init__(self, entry: notation.Declared) -> None:
        self.entry = type_of(entry)
        super().__init__(f"stack({self.entry})")


def _size(context: Any, of: StackType) -> Any:
    return WORD(context.get_abi_sizeof(context.get_data_type(of.entry)))


def _entry(context: Any, builder: Any, of: StackType, stack: Any, index: Any) -> Any:
    first = builder.inttoptr(read(builder, stack, _ENTRIES, "lists"), context.get_data_type(of.entry).as_pointer())
    return builder.gep(first, [index], inbounds=True)


def _load(context: Any, builder: Any, of: StackType, stack: Any, index: Any) -> Any:
    stored = tagged(builder, builder.load(_entry(context, builder, of, stack, index)), "entries")
    return context.data_model_manager[of.entry].from_data(builder, stored)


def _store(context: Any, builder: Any, of: StackType, stack: Any, index: Any, entry: Any) -> Any:
    stored = context.data_model_manager[of.entry].as_data(builder, entry)
    tagged(builder, builder.store(stored, _entry(context, builder, of, stack, index)), "entries")


def _make_room(context: Any, builder: Any, of: StackType, memory: Any, stack: Any, more: Any) -> None:
    count = read(builder, stack, _COUNT, "lists")
    is_full = builder.icmp_signed(">", builder.add(count, more), read(builder, stack, _CAPACITY, "lists"))
    with builder.if_then(is_full, likely=False):
        capacity = builder.add(builder.add(count, count), builder.add(more, WORD(3)))
        start = allocate(context, builder, memory, builder.mul(capacity, _size(context, of)))
        new, old = (builder.inttoptr(each, cgutils.voidptr_t) for each in (start, read(builder, stack, _ENTRIES)))
        cgutils.raw_memcpy(builder, new, old, count, _size(context, of))
        write(builder, stack, _ENTRIES, start, "lists")
        write(builder, stack, _CAPACITY, capacity, "lists")


@intrinsic
def new_list(typing: Any, memory: Any, declared: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        stack = builder.inttoptr(allocate(context, builder, args[0], WORD(24)), WORD.as_pointer())
        for place in (_ENTRIES, _COUNT, _CAPACITY):
            write(builder, stack, place, WORD(0), "lists")
        return stack

    return StackType(notation.parse(declared.literal_value))(memory, declared), generate


@intrinsic
def reserve(typing: Any, memory: Any, stack: Any, count: Any) -> Any:
    """Make room at once for that many more entries."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        _make_room(context, builder, stack, *args)

    return types.none(memory, stack, types.int64), generate


@intrinsic
def push(typing: Any, memory: Any, stack: Any, entry: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        _make_room(context, builder, stack, args[0], args[1], WORD(1))
        count = read(builder, args[1], _COUNT, "lists")
        write(builder, args[1], _COUNT, builder.add(count, WORD(1)), "lists")
        return _store(context, builder, stack, args[1], count, args[2])

    return types.none(memory, stack, stack.entry), generate


@intrinsic
def pop(typing: Any, stack: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        last = builder.sub(read(builder, args[0], _COUNT, "lists"), WORD(1))
        bail_out_unless(context, builder, builder.icmp_signed(">=", last, WORD(0)))
        write(builder, args[0], _COUNT, last, "lists")
        return _load(context, builder, stack, args[0], last)

    return stack.entry(stack), generate


declare(len, lambda a: types.int64(a) if isinstance(a, StackType) else None)
declare(operator.getitem, lambda a, index: a.entry(a, types.int64) if isinstance(a, StackType) else None)
declare(
    operator.setitem, lambda a, index, entry: types.none(a, types.int64, a.entry) if isinstance(a, StackType) else None
)
lower_builtin(len, StackType)(lambda context, builder, signature, args: read(builder, args[0], _COUNT, "lists"))
lower_builtin(operator.getitem, StackType, types.Integer)(
    lambda context, builder, signature, args: _load(context, builder, signature.args[0], *args)
)
lower_builtin(operator.setitem, StackType, types.Integer, types.Any)(
    lambda context, builder, signature, args: _store(context, builder, signature.args[0], *args)
)
