"""The function that Python calls for a kernel: it checks and unboxes the arguments, and boxes the results.

It returns NotImplemented if an argument is not exactly as declared. The kernel itself runs without the GIL.
"""

import ctypes
from collections.abc import Callable, Collection, Iterable, Sequence
from typing import Any

from ..llvm.builder import RAISED, Builder, Module
from ..llvm.translate import Subroutine
from ..llvm.values import INT, NULL, POINTER, VOID, WORD, Number, Single, View
from . import notation, objects, symbols
from .lists import Stack
from .memory import ask_with_gil, memory_at
from .workspace import GuardFailed

NAME = "entry"

_NOT_IMPLEMENTED, _GUARD_FAILED = (
    symbols.of_object("NotImplemented", NotImplemented),
    symbols.of_object("failed", GuardFailed),
)
_FASTCALL = 0x80


def define(
    kernel: Subroutine, parameters: Sequence[Any], result: notation.Declared, written: Collection[int]
) -> Module:
    """The module of a kernel. Its first argument is the address of a workspace, and the others are as declared."""
    b = Builder(Module(), NAME, [POINTER, POINTER, WORD], POINTER)
    b.function.linkage = "external"
    handle, *given = (b.load(b.offset(b.function.args[1], k, POINTER), typ=POINTER) for k in range(len(parameters) + 1))
    memory = memory_at(_address(b, handle))
    args = [_argument(b, *pair, written) for pair in zip(given, parameters, strict=True)]

    state = b.call_c("PyEval_SaveThread", POINTER)
    status, results = kernel.attempt(b, memory, *args)
    b.call_c("PyEval_RestoreThread", VOID, state)
    if status:
        with b.rarely(b.icmp_signed("!=", status, INT(0))):
            with b.if_then(b.icmp_signed("!=", status, INT(RAISED))):
                line = objects.box_number(b, Number(b.sext(status, WORD)))
                b.call_c("PyErr_SetObject", VOID, b.symbol(_GUARD_FAILED), line)
                objects.release(b, line)
            b.ret(NULL)

    leaves = list(notation.leaves(result))
    found = [results()] if len(leaves) == 1 else results() or ()
    boxed = [_result(b, memory, *pair) for pair in zip(found, leaves, strict=True)]
    b.ret(boxed[0] if len(boxed) == 1 else objects.tuple_of(b, boxed))
    return b.module  # type: ignore[no-any-return]


def _address(b: Builder, integer: Any) -> Any:
    return b.call_c("PyLong_AsVoidPtr", POINTER, integer)


def _expect(b: Builder, conditions: Iterable[Any]) -> None:
    for condition in conditions:
        if _NOT_IMPLEMENTED not in b.known:
            with b.goto_block(b.known.setdefault(_NOT_IMPLEMENTED, b.append_basic_block())):
                b.ret(objects.retained(b, b.symbol(_NOT_IMPLEMENTED)))
        b.cbranch(condition, onward := b.append_basic_block(), b.known[_NOT_IMPLEMENTED])
        b.position_at_end(onward)


def _argument(b: Builder, pointer: Any, declared: notation.Declared, written: Collection[int]) -> Any:
    if isinstance(declared, notation.List):
        return Stack(_address(b, pointer), declared.entry)
    if isinstance(declared, notation.Generator):
        return Single(pointer)
    leaves, values = list(notation.leaves(declared)), []
    if len(leaves) != 1:
        _expect(b, objects.is_tuple(b, pointer, len(leaves)))
    for item, leaf in zip(objects.items_of(b, pointer, len(leaves)), leaves, strict=True):
        _expect(b, objects.matches(b, item, leaf, getattr(leaf, "group", None) in written))
        values.append(objects.unbox(b, item, leaf))
    return values[0] if len(values) == 1 else tuple(values)


def _result(b: Builder, memory: View, value: Any, leaf: Any) -> Any:
    if isinstance(leaf, notation.Number):
        return objects.box_number(b, b.number(value), leaf.cls)
    if isinstance(leaf, notation.List):
        return b.call_c("PyLong_FromVoidPtr", POINTER, value.value)
    place = Number(b.ptrtoint(value.data, WORD)), leaf.dtype.char, *map(Number, value.shape)
    return objects.owner_or(b, value, lambda: ask_with_gil(b, memory, "result_at", *place))


class _MethodDef(ctypes.Structure):
    _fields_ = [("name", ctypes.c_char_p), ("code", ctypes.c_void_p), ("flags", ctypes.c_int), ("doc", ctypes.c_char_p)]


_new_function = ctypes.PYFUNCTYPE(ctypes.py_object, ctypes.c_void_p, ctypes.py_object, ctypes.c_void_p)(
    ("PyCFunction_NewEx", ctypes.pythonapi)
)


def as_builtin(library: Any) -> Callable[..., Any]:
    """A built-in function for the entry of a loaded library, which it keeps alive."""
    definition = _MethodDef(NAME.encode(), library[NAME], _FASTCALL, None)
    return _new_function(ctypes.addressof(definition), (definition, library), None)  # type: ignore[no-any-return]
