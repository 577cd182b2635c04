"""Where a kernel gets its arrays, and how it calls back into NumPy."""

from collections.abc import Callable, Sequence
from typing import Any

from llvmlite import ir
from numba.core import cgutils, types
from numba.extending import NativeValue, box, models, register_model, unbox
from numba.np.numpy_support import as_dtype

from . import notation
from .guards import bail_out_unless
from .views import WORD, View, data_of, integers, intrinsic, make_view, tagged, type_of
from .workspace import ALIGNMENT, Header

_MAX_BYTES = 2.0**46


class Words(types.Type):  # type: ignore[misc]
    """The address of a few integers. Python passes and receives it as an integer."""

    def __init_subclass__(cls) -> None:
        pointer = WORD.as_pointer()
        register_model(cls)(lambda manager, of: models.PrimitiveModel(manager, of, pointer))
        unbox(cls)(lambda of, value, c: NativeValue(c.builder.bitcast(c.pyapi.long_as_voidptr(value), pointer)))
        box(cls)(lambda of, value, c: c.pyapi.long_from_longlong(c.builder.ptrtoint(value, WORD)))


class _Handle(Words):
    pass


class _Borrowed(types.Type):  # type: ignore[misc]
    """A Python object that the caller keeps alive."""


register_model(_Borrowed)(models.OpaqueModel)
unbox(_Borrowed)(lambda of, value, c: NativeValue(value))
box(_Borrowed)(lambda of, value, c: c.pyapi.incref(value) or value)
OBJECT = _Borrowed("object")
MEMORY, _ROOM = _Handle("memory"), _Handle("room")


def read(builder: Any, words: Any, place: int, group: str | None = None) -> Any:
    return tagged(builder, builder.load(builder.gep(words, [WORD(place)])), group)


def write(builder: Any, words: Any, place: int, value: Any, group: str | None = None) -> None:
    tagged(builder, builder.store(value, builder.gep(words, [WORD(place)])), group)


def ask(context: Any, builder: Any, memory: Any, method: str, box_args: Callable[[Any], Sequence[Any]], of: Any) -> Any:
    """Call a method of the workspace, which keeps its result alive. Returns the result and a success flag."""
    python = context.get_python_api(builder)
    state = python.gil_ensure()
    args = box_args(python)
    answer = python.call_method(builder.inttoptr(read(builder, memory, Header.OBJECT), python.pyobj), method, args)
    for each in args:
        python.decref(each)
    succeeded, result = cgutils.is_not_null(builder, answer), cgutils.alloca_once(builder, context.get_value_type(of))
    with builder.if_then(succeeded):
        builder.store(python.to_native_value(of, answer).value, result)
        python.decref(answer)
    python.gil_release(state)
    return builder.load(result), succeeded


def _text(python: Any, text: str) -> Any:
    return python.string_from_string(python.context.insert_const_string(python.module, text))


def allocate(context: Any, builder: Any, memory: Any, size: Any) -> Any:
    """The address of that many bytes, which last until the call ends."""
    size = builder.and_(builder.add(size, WORD(ALIGNMENT - 1)), WORD(-ALIGNMENT))
    free = builder.sub(read(builder, memory, Header.END), read(builder, memory, Header.FREE))
    with builder.if_then(builder.icmp_signed(">", size, free), likely=False):
        grow = internal_function(context, builder.module, "grow_workspace", _grow, memory.type, WORD)
        bail_out_unless(context, builder, builder.call(grow, [memory, size]), python_raised=True)
    start = read(builder, memory, Header.FREE)
    write(builder, memory, Header.FREE, builder.add(start, size), "memory")
    return start


def _grow(context: Any, builder: Any, memory: Any, size: Any) -> Any:
    return ask(context, builder, memory, "grow", lambda python: [python.long_from_longlong(size)], types.none)[1]


def internal_function(context: Any, module: Any, name: str, write_body: Callable[..., Any], *parameters: Any) -> Any:
    """An LLVM function for a cold path, emitted once in each module. It returns whether it succeeded."""
    function = cgutils.get_or_insert_function(module, ir.FunctionType(ir.IntType(1), parameters), name)
    if function.is_declaration:
        function.linkage = "internal"
        function.attributes.add("noinline")
        function.attributes.add("cold")
        builder = ir.IRBuilder(function.append_basic_block())
        builder.ret(write_body(context, builder, *function.args))
    return function


def _bytes(context: Any, builder: Any, of: View, lengths: list[Any]) -> Any:
    size, roughly = WORD(as_dtype(of.dtype).itemsize), ir.DoubleType()(1)
    for length in lengths:
        size, roughly = builder.mul(size, length), builder.fmul(roughly, builder.uitofp(length, roughly.type))
    bail_out_unless(context, builder, builder.fcmp_ordered("<", roughly, roughly.type(_MAX_BYTES)))
    return size


def _declared(literal: Any) -> Any:
    return type_of(notation.parse(literal.literal_value))


@intrinsic
def empty(typing: Any, memory: Any, declared: Any, shape: Any) -> Any:
    """An array that lasts until the call ends."""
    of = _declared(declared)

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        lengths = integers(context, builder, shape, args[2])
        start = allocate(context, builder, args[0], _bytes(context, builder, of, lengths))
        return make_view(context, builder, of, builder.inttoptr(start, cgutils.voidptr_t), lengths)

    return of(memory, declared, shape), generate


@intrinsic
def small(typing: Any, declared: Any, shape: Any, size: Any) -> Any:
    """An array of a constant size on the stack, which LLVM can keep in registers."""
    of = _declared(declared)

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        slot = cgutils.alloca_once(builder, ir.ArrayType(context.get_data_type(of.dtype), size.literal_value))
        lengths = integers(context, builder, shape, args[1])
        return make_view(context, builder, of, builder.bitcast(slot, cgutils.voidptr_t), lengths)

    return of(declared, shape, size), generate


@intrinsic
def new_result(typing: Any, memory: Any, declared: Any, shape: Any) -> Any:
    """A NumPy array with memory of its own, for the caller to keep."""
    of = _declared(declared)

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        def box_args(python: Any) -> list[Any]:
            lengths = integers(context, builder, shape, args[2])
            return [_text(python, as_dtype(of.dtype).char), *map(python.long_from_longlong, lengths)]

        array, succeeded = ask(context, builder, args[0], "result", box_args, of)
        bail_out_unless(context, builder, succeeded, python_raised=True)
        return array

    return of(memory, declared, shape), generate


@intrinsic
def new_room(typing: Any) -> Any:
    """A *room*: buffers that one statement reuses on each iteration. It holds their address and the size of each."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        room = cgutils.alloca_once(builder, WORD, size=2)
        write(builder, room, 0, WORD(0))
        write(builder, room, 1, WORD(0))
        return room

    return _ROOM(), generate


@intrinsic
def reuse(typing: Any, memory: Any, room: Any, declared: Any, shape: Any, busy: Any) -> Any:
    """An array in a buffer of the room that none of the `busy` arrays occupies."""
    of = _declared(declared)

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        slots, lengths = args[1], integers(context, builder, shape, args[3])
        size = _bytes(context, builder, of, lengths)
        with builder.if_then(builder.icmp_signed(">", size, read(builder, slots, 1)), likely=False):
            wanted = builder.add(size, read(builder, slots, 1))
            wanted = builder.and_(builder.add(wanted, WORD(ALIGNMENT - 1)), WORD(-ALIGNMENT))
            write(builder, slots, 0, allocate(context, builder, args[0], builder.mul(wanted, WORD(len(busy) + 1))))
            write(builder, slots, 1, wanted)
        start, step = read(builder, slots, 0), read(builder, slots, 1)
        taken = [builder.ptrtoint(data_of(builder, each), WORD) for each in cgutils.unpack_tuple(builder, args[4])]
        for _ in taken:
            is_taken = cgutils.false_bit
            for each in taken:
                is_taken = builder.or_(is_taken, builder.icmp_unsigned("<", builder.sub(each, start), step))
            start = builder.select(is_taken, builder.add(start, step), start)
        return make_view(context, builder, of, builder.inttoptr(start, cgutils.voidptr_t), lengths)

    return of(memory, room, declared, shape, busy), generate


@intrinsic
def in_numpy(typing: Any, memory: Any, name: Any, operands: Any, declared: Any) -> Any:
    """Call the module's function of this name. It borrows the operands, and its result has to be as declared."""
    of = _declared(declared) if declared.literal_value != "None" else types.none
    operands = types.Tuple([types.unliteral(each) for each in operands])

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        def box_args(python: Any) -> list[Any]:
            values = map(python.from_native_value, operands, cgutils.unpack_tuple(builder, args[2]))
            return [_text(python, declared.literal_value), _text(python, name.literal_value), *values]

        value, succeeded = ask(context, builder, args[0], "call", box_args, of)
        bail_out_unless(context, builder, succeeded, python_raised=True)
        return value

    return of(memory, name, operands, declared), generate
