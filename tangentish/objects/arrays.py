"""What counts as an array: NumPy's, or that of a device library (`devices.py`)."""

import weakref
from typing import TYPE_CHECKING, Any

import numpy as np

from .devices import library_of_class


class _ByName(type):
    """Tests `type(value)`, since reading an object's `__class__` may run its code."""

    def __instancecheck__(cls, value: object) -> bool:
        return library_of_class(type(value)) is not None

    def __subclasscheck__(cls, other: type) -> bool:
        return library_of_class(other) is not None


class DeviceArray(metaclass=_ByName):
    """Matches any device library's array in `isinstance` and `issubclass`."""

    if TYPE_CHECKING:

        def __array__(self) -> np.ndarray[Any, Any]: ...
        def __getattr__(self, name: str) -> Any: ...


# For `isinstance`. On a GPU a scalar is an array too, of rank 0.
ARRAY: Any = (np.ndarray, DeviceArray)
_ON_HOST = (np.ndarray, np.generic, bool)


def array_module(*values: object) -> Any:
    """The module that creates arrays where these values are: a device library's if any is on a device, else NumPy."""
    for value in values:
        if library := library_of_class(type(value)):
            return library.module
    return np


_boxes: weakref.WeakValueDictionary[int, Any] = weakref.WeakValueDictionary()


def boxed(value: Any) -> Any:
    """Mark a device value of rank 0 as an array. Device libraries represent scalars in the same way."""
    if isinstance(value, DeviceArray) and not np.ndim(value):
        _boxes[id(value)] = value
    return value


def is_array(value: Any) -> bool:
    """Whether NumPy would have an array here, which `+=` changes in place."""
    if isinstance(value, np.ndarray):
        return True
    return isinstance(value, DeviceArray) and (np.ndim(value) > 0 or id(value) in _boxes)


def may_have_any(mask: Any) -> bool:
    """Whether a mask may have a true entry. On a device this is always true, since finding out would synchronise."""
    return not isinstance(mask, _ON_HOST) or bool(np.count_nonzero(mask))
