"""Python objects in compiled code, through the C interfaces of CPython and NumPy.

Making or releasing an object needs the GIL. Reading one that is kept alive does not.
"""

import contextlib
import ctypes
import itertools
from collections.abc import Iterator
from typing import Any

import numpy as np

from ..llvm.builder import Builder
from ..llvm.values import BYTE, DOUBLE, INT, NULL, POINTER, VOID, WORD, Number, Single, View, parts_of
from . import notation, symbols

_HEAD = object.__basicsize__  # a scalar's value follows it, and so do these fields of an array
_DATA, _RANK, _SHAPE, _, _, _DTYPE, _FLAGS = itertools.islice(itertools.count(_HEAD, 8), 7)
_IN_C_ORDER, _ALIGNED, _WRITEABLE = 0x1, 0x100, 0x400

_NUMPY_FUNCTIONS = {
    "PyArray_Scalar": 60,
    "PyArray_NewFromDescr": 94,
    "PyArray_EquivTypes": 182,
}  # by place in its table
_table = ctypes.PYFUNCTYPE(ctypes.POINTER(ctypes.c_void_p), ctypes.py_object, ctypes.c_char_p)(
    ("PyCapsule_GetPointer", ctypes.pythonapi)
)(np._core._multiarray_umath._ARRAY_API, None)  # type: ignore[attr-defined]
_NUMPY = {name: symbols.at_address(name, _table[place]) for name, place in _NUMPY_FUNCTIONS.items()}
_CLASSES = {cls: symbols.of_object(f"{cls.__module__}_{cls.__name__}", cls) for cls in (*notation.CLASSES, np.ndarray)}
_CLASSES[tuple] = symbols.of_object("tuple", tuple)
_DTYPES = {np.dtype(cls).type: symbols.of_object(f"dtype_{np.dtype(cls)}", np.dtype(cls)) for cls in notation.CLASSES}
_TRUE = symbols.of_object("True", True)


@contextlib.contextmanager
def holding_gil(b: Builder) -> Iterator[None]:
    state = b.call_c("PyGILState_Ensure", INT)
    yield
    b.call_c("PyGILState_Release", VOID, state)


def retained(b: Builder, pointer: Any) -> Any:
    b.call_c("Py_IncRef", VOID, pointer)
    return pointer


def release(b: Builder, pointer: Any) -> None:
    """Drop a reference, which may be null."""
    b.call_c("Py_DecRef", VOID, pointer)


def exists(b: Builder, pointer: Any) -> Any:
    return b.icmp_unsigned("!=", pointer, NULL)


def _field(b: Builder, pointer: Any, offset: int, of: Any) -> Any:
    return b.load(b.offset(pointer, offset), typ=of)


def _is_a(b: Builder, pointer: Any, cls: type) -> Any:
    return b.icmp_unsigned("==", _field(b, pointer, _HEAD - 8, POINTER), b.symbol(_CLASSES[cls]))


def items_of(b: Builder, pointer: Any, count: int) -> list[Any]:
    """The objects for that many leaves. One leaf stands for itself, and any other number of them is a tuple."""
    return [pointer] if count == 1 else [b.call_c("PyTuple_GetItem", POINTER, pointer, WORD(k)) for k in range(count)]


def is_tuple(b: Builder, pointer: Any, count: int) -> Iterator[Any]:
    yield _is_a(b, pointer, tuple)
    yield b.icmp_signed("==", b.call_c("PyTuple_Size", WORD, pointer), WORD(count))


def matches(b: Builder, pointer: Any, leaf: notation.Number | notation.Array, is_written: bool) -> Iterator[Any]:
    """The conditions under which an object can be unboxed. Each may be emitted only where those before it hold."""
    yield _is_a(b, pointer, leaf.cls if isinstance(leaf, notation.Number) else np.ndarray)
    if isinstance(leaf, notation.Array):
        dtypes = _field(b, pointer, _DTYPE, POINTER), b.symbol(_DTYPES[leaf.dtype.type])
        flags = INT(_IN_C_ORDER | _ALIGNED | _WRITEABLE * is_written)
        yield b.all(
            [
                b.icmp_signed("==", _field(b, pointer, _RANK, INT), INT(leaf.rank)),
                b.icmp_signed("==", b.and_(_field(b, pointer, _FLAGS, INT), flags), flags),
                b.icmp_signed("!=", b.call_c(_NUMPY["PyArray_EquivTypes"], BYTE, *dtypes), BYTE(0)),
            ]
        )
    elif leaf.cls is int:
        value = b.call_c("PyLong_AsLongLongAndOverflow", WORD, pointer, overflow := b.slot(INT))
        is_small = b.icmp_unsigned(
            "<", b.add(value, WORD(notation.LARGEST_INTEGER)), WORD(2 * notation.LARGEST_INTEGER)
        )
        yield b.and_(is_small, b.icmp_signed("==", b.load(overflow, typ=INT), INT(0)))


def unbox(b: Builder, pointer: Any, leaf: notation.Number | notation.Array) -> Any:
    """The value of an object that is as declared. An array is borrowed."""
    if isinstance(leaf, notation.Array):
        lengths = _field(b, pointer, _SHAPE, POINTER)
        shape = tuple(_field(b, lengths, 8 * axis, WORD) for axis in range(leaf.rank))
        return View(leaf.dtype.type, _field(b, pointer, _DATA, POINTER), shape, leaf.group, pointer)
    if leaf.cls is int:
        return Number(b.call_c("PyLong_AsLongLong", WORD, pointer))
    if leaf.cls is bool:
        return Number(b.icmp_unsigned("==", pointer, b.symbol(_TRUE)), np.bool_)
    return b.read(b.offset(pointer, _HEAD), leaf.dtype.type)


def box_number(b: Builder, x: Number, cls: Any = None) -> Any:
    """A new object of this class, by default Python's for the number's kind. Null if that raised."""
    cls = cls or type(x.dtype().item())
    x = b.number(x, np.dtype(cls).type)
    if cls is complex:
        return b.call_c("PyComplex_FromDoubles", POINTER, *parts_of(b.real_and_imag(x)))
    if cls is bool:
        return b.call_c("PyBool_FromLong", POINTER, b.word(x))
    if cls in (int, float):
        return b.call_c("PyLong_FromLongLong" if cls is int else "PyFloat_FromDouble", POINTER, x.value)
    b.write(slot := b.slot(DOUBLE, 2), x)
    return b.call_c(_NUMPY["PyArray_Scalar"], POINTER, slot, b.symbol(_DTYPES[cls]), NULL)


def new_array(b: Builder, dtype: Any, shape: tuple[Any, ...], data: Any = NULL) -> Any:
    """A new NumPy array, which borrows `data` if that is given. Null if that raised."""
    kind = b.symbol(_CLASSES[np.ndarray]), retained(b, b.symbol(_DTYPES[dtype]))
    layout = INT(len(shape)), b.pack(tuple(map(Single, shape))), NULL
    flags = INT(0 if data is NULL else _WRITEABLE)
    return b.call_c(_NUMPY["PyArray_NewFromDescr"], POINTER, *kind, *layout, data, flags, NULL)


def owner_or(b: Builder, array: View, make: Any) -> Any:
    """A new reference to the view's owner if it has one, and otherwise what `make` emits."""
    b.store(retained(b, array.owner), found := b.slot(POINTER))
    with b.if_then(b.not_(exists(b, array.owner))):
        b.store(make(), found)
    return b.load(found, typ=POINTER)


def _borrowing(b: Builder, array: View) -> Any:
    stored = new_array(b, array.dtype, array.stored_shape, array.data)
    return call_method(b, stored, "swapaxes", -1, -2, steals=True) if array.flipped else stored


def box(b: Builder, value: Any) -> Any:
    """A new reference, or null. An array that has no owner lends its memory."""
    if isinstance(value, str):
        return b.call_c("PyUnicode_FromString", POINTER, b.text(value))
    if isinstance(value, View):
        return owner_or(b, value, lambda: _borrowing(b, value))
    return retained(b, value.value) if type(value) is Single else box_number(b, b.number(value))


def tuple_of(b: Builder, items: list[Any]) -> Any:
    """A tuple that takes over these references. It is null if any of them is."""
    return b.call_c("Py_BuildValue", POINTER, b.text(f"({'N' * len(items)})"), *items, fixed=1)


def call_method(b: Builder, owner: Any, name: str, *args: Any, steals: bool = False) -> Any:
    """A new reference to the result, or null. With `steals`, the reference to `owner` is dropped."""
    format_, boxed = b.text(f"({'N' * len(args)})"), [box(b, each) for each in args]
    result = b.call_c("PyObject_CallMethod", POINTER, owner, b.text(name), format_, *boxed, fixed=3)
    if steals:
        release(b, owner)
    return result
