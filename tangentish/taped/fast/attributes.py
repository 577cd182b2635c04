"""Read and assign the attributes that run no code: fields, methods, and the measures of an array."""

import functools
import types
from typing import Any

import numpy as np

from ...objects.arrays import DeviceArray
from ...objects.callables import MISSING, class_attribute
from ...objects.extensions import EXTENSIONS
from ...objects.registry import is_python_class
from ...runtime.checks import NUMBERS
from ..context import DECLINED, TapeContext

_DESCRIPTORS = (types.MethodDescriptorType, types.WrapperDescriptorType)
_INERT_MEMBERS = frozenset(
    {
        *(types.FunctionType, classmethod, staticmethod, types.MemberDescriptorType, *_DESCRIPTORS),
        *(object, types.NoneType, bool, int, float, str, tuple, list, dict, set, frozenset, type, np.ndarray),
    }
)
_OF_ARRAY = frozenset(
    {
        *("shape", "ndim", "size", "dtype", "flags", "itemsize", "nbytes", "strides", "device", "__class__"),
        *(name for name, member in vars(np.ndarray).items() if isinstance(member, _DESCRIPTORS)),
    }
)
_HOLD_NO_NUMBERS = frozenset(
    {
        *(str, int, bool, tuple, list, dict, set, frozenset, slice, range, types.NoneType, type(np.empty(0).flags)),
        *(type(np.dtype(code)) for code in "?bhilqBHILQefdFD"),
    }
)
_CODE = (types.FunctionType, types.BuiltinFunctionType, np.ufunc, type(np.sum), type, types.ModuleType)


def read(tape: TapeContext, owner: Any, name: str) -> Any:
    """Raises AttributeError only if the attribute is certainly missing."""
    cls: Any = type(owner)
    if cls is types.ModuleType:
        found = owner.__dict__.get(name, DECLINED)
        return found if type(found) in _CODE or found is DECLINED else tape.escapes.attribute_read(owner, found)
    if cls is np.ndarray or cls is np.float64 or cls is np.complex128:
        is_inert = name in _OF_ARRAY or (name == "T" and cls is np.ndarray)  # a view needs no entry
        return getattr(owner, name) if is_inert or not tape.table.is_active(owner) else DECLINED
    if id(owner) in tape.escapes.tainted:
        return DECLINED
    if cls in _HOLD_NO_NUMBERS:
        return getattr(owner, name)
    if cls.__getattribute__ is not object.__getattribute__ or not _is_record(cls, len(EXTENSIONS)):
        return DECLINED
    if type(member := class_attribute(cls, name)) is property and member.fget:
        return DECLINED if hasattr(cls, "__getattr__") else tape.call(member.fget, owner)
    if type(member) not in _INERT_MEMBERS and name not in ("__class__", "__dict__"):
        return DECLINED
    try:
        return object.__getattribute__(owner, name)
    except AttributeError:
        if class_attribute(cls, "__getattr__") is MISSING:
            raise
        return DECLINED


def assign(tape: TapeContext, owner: Any, name: str, value: Any) -> Any:
    cls: Any = type(owner)
    if cls.__setattr__ is not object.__setattr__ or not _is_record(cls, len(EXTENSIONS)):
        return DECLINED
    if type(class_attribute(cls, name)) not in _INERT_MEMBERS:
        return DECLINED
    setattr(owner, name, value)
    return tape.caches.note_store(owner, value)


@functools.lru_cache(maxsize=1024)
def _is_record(cls: type, extensions: int) -> bool:
    """Whether it is a Python class with no special meaning to the tape. `extensions` only dates the answer."""
    is_special = issubclass(cls, (type, types.ModuleType, np.ndarray, NUMBERS, *EXTENSIONS, DeviceArray))
    return is_python_class(cls) and not is_special
