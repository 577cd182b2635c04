"""Addresses, allocations and strides of arrays, on the host or on a device."""

import types
from typing import Any

import numpy as np

from ..objects.arrays import ARRAY, array_module
from ..objects.devices import library_of_class


def address(array: Any) -> int:
    if isinstance(array, np.ndarray):
        return int(array.__array_interface__["data"][0])
    return int(library_of_class(type(array)).data_pointer(array))


def extent(array: Any) -> tuple[int, int]:
    """The byte offsets, from the first entry, at which the array's memory begins and ends."""
    reaches = [stride * (length - 1) for stride, length in zip(array.strides, array.shape, strict=True)]
    return sum(min(reach, 0) for reach in reaches), sum(max(reach, 0) for reach in reaches) + array.itemsize


def root_of(array: Any) -> Any:
    """The object that identifies the array's allocation: the outermost base array, or a device's memory block."""
    if not isinstance(array, np.ndarray):
        return library_of_class(type(array)).memory_block(array)[0]
    root, owner = array, array.base
    if type(owner) is np.ndarray and owner.base is None:
        return owner
    while owner is not None:
        if isinstance(owner, np.ndarray):
            root = owner
        base = owner.obj if isinstance(owner, memoryview) else getattr(owner, "base", None)
        owner = None if base is owner else base  # a buffer that Cython allocated is its own base
    return root


def allocation(array: Any) -> Any:
    """An array that covers the whole allocation of which this one is a view."""
    if isinstance(array, np.ndarray):
        return root_of(array)
    _, start, size = (library := library_of_class(type(array))).memory_block(array)
    return library.strided_view(array, start - address(array), (size // array.itemsize,), array.dtype, None)


def view_at(array: Any, offset: int, like: Any) -> Any:
    """A view of the array's allocation, `offset` bytes from its first entry, with the layout and dtype of `like`."""
    if not isinstance(array, np.ndarray):
        return library_of_class(type(array)).strided_view(array, offset, like.shape, like.dtype, like.strides)
    if (memory := root_of(array)) is not array:
        offset += address(array) - address(memory)
    return np.ndarray(like.shape, like.dtype, memory.ravel("K"), offset, like.strides)


def shares_memory(one: Any, other: Any) -> bool:
    return isinstance(one, ARRAY) and isinstance(other, ARRAY) and root_of(one) is root_of(other)


def share_entries(one: Any, other: Any) -> bool:
    """Whether two views of one allocation have an entry in common. Only their layouts are read."""
    one, other = (each if isinstance(each, np.ndarray) else layout_of(each) for each in (one, other))
    return bool(np.shares_memory(one, other))


def layout_of(array: Any) -> Any:
    """A NumPy array with the address and strides of a device array. Its entries must never be read."""
    interface = {"shape": array.shape, "strides": array.strides, "typestr": array.dtype.str, "version": 3}
    return np.asarray(types.SimpleNamespace(__array_interface__={**interface, "data": (address(array) or 1, True)}))


def zeros_with_strides(array: Any, library: Any = None) -> Any:
    library = library or (np if isinstance(array, np.ndarray) else array_module(array))
    if array.flags.forc:
        return library.zeros(array.shape, array.dtype, "C" if array.flags.c_contiguous else "F")
    low, high = extent(array)
    return view_at(library.zeros(-((low - high) // array.itemsize), array.dtype), -low, array)


def copy_with_strides(array: Any) -> Any:
    """A copy on which `reshape` and `ravel` give a view exactly when they do on the original."""
    if array.flags.forc or overlaps_itself(array):
        return np.array(array) if isinstance(array, np.ndarray) else array.copy("K")
    copy = zeros_with_strides(array)
    copy[...] = array
    return copy


def overlaps_itself(array: Any) -> bool:
    """Whether two entries may have one address, as in a broadcast or a sliding window."""
    reach = array.itemsize
    for stride, length in sorted(zip(map(abs, array.strides), array.shape, strict=True)):
        if length > 1:
            if stride < reach:
                return True
            reach += stride * (length - 1)
    return False


def has_same_entries(array: Any, copy: Any) -> bool:
    return array.shape == copy.shape and not np.any((array != copy) & ((array == array) | (copy == copy)))
