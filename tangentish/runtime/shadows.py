"""Shadows: adjoint buffers laid out like the memory that they belong to, so that views of the two correspond."""

import types
from typing import Any

import numpy as np

from ..objects.arrays import ARRAY, library_of
from ..objects.registry import RECORD, as_plain, parts_of, schema_of
from .structures import children, is_inexact
from .transfers import beside


def address(array: Any) -> int:
    return int(array.__array_interface__["data"][0] if isinstance(array, np.ndarray) else array.data.ptr)


def extent(array: Any) -> tuple[int, int]:
    """In bytes from the first entry: where the memory under the array begins, and where it ends."""
    reaches = [stride * (length - 1) for stride, length in zip(array.strides, array.shape, strict=True)]
    return sum(min(reach, 0) for reach in reaches), sum(max(reach, 0) for reach in reaches) + array.itemsize


def root_of(array: Any) -> Any:
    """What all the views of an allocation have in common: the outermost array, or on a GPU the memory itself."""
    if not isinstance(array, np.ndarray):
        return array.data.mem  # some of CuPy's views have no base
    root, owner = array, array.base
    while owner is not None:
        if isinstance(owner, np.ndarray):
            root = owner
        owner = owner.obj if isinstance(owner, memoryview) else getattr(owner, "base", None)
    return root


def allocation(array: Any) -> Any:
    """An array that covers all the memory of which this one is a view."""
    root = root_of(array)
    if isinstance(root, np.ndarray):
        return root
    return type(array)((root.size // array.itemsize,), array.dtype, array.data + (root.ptr - address(array)))


def view_at(array: Any, offset: int, like: Any) -> Any:
    """A view of the array's allocation from this many bytes on, with the dtype, shape and strides of another."""
    if not isinstance(array, np.ndarray):
        return type(array)(like.shape, like.dtype, array.data + offset, like.strides)
    memory = root_of(array)
    return np.ndarray(
        like.shape, like.dtype, memory.ravel("K"), address(array) - address(memory) + offset, like.strides
    )


def shares_memory(one: Any, other: Any) -> bool:
    return isinstance(one, ARRAY) and isinstance(other, ARRAY) and root_of(one) is root_of(other)


def share_entries(one: Any, other: Any) -> bool:
    """Whether two views of one allocation have an entry in common. Their layouts tell, without a look at the GPU."""
    one, other = (each if isinstance(each, np.ndarray) else layout_of(each) for each in (one, other))
    return bool(np.shares_memory(one, other))


def layout_of(array: Any) -> Any:
    """A NumPy array with the addresses of a CuPy one. It must never be read."""
    interface = {"shape": array.shape, "strides": array.strides, "typestr": array.dtype.str, "version": 3}
    return np.asarray(types.SimpleNamespace(__array_interface__={**interface, "data": (address(array) or 1, True)}))


def zeros_with_strides(array: Any, library: Any = None) -> Any:
    library = library or (np if isinstance(array, np.ndarray) else library_of(array))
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


def shadow_like(value: Any, depth: int = 8, library: Any = np) -> Any:
    """Zeros for every float in the value. A scalar gets a 0-d array, which can be added to in place."""
    if is_inexact(value):
        is_array = isinstance(value, ARRAY)
        return zeros_with_strides(value, library) if is_array else library.zeros((), np.result_type(value))
    if isinstance(value, (int, np.integer, ARRAY)):  # its place may hold a float at another time
        return library.zeros(np.shape(value))
    if (schema := schema_of(type(value))) and (depth > 0 or schema is not RECORD):
        return as_plain(
            schema, {key: shadow_like(part, depth - 1, library) for key, part in schema.parts(value).items()}
        )
    return library.zeros(())


def shadow_of_view(shadow: Any, result: Any, base: Any) -> Any:
    """The shadow of what `reshape` or the like returned: the same view of the shadow, or zeros if it copied."""
    if result is base and isinstance(base, ARRAY):  # a scalar that is passed through counts as copied
        return shadow
    if not shares_memory(result, base) or not result.size:
        return shadow_like(result, library=library_of(shadow))
    return view_at(shadow, address(result) - address(base), result)


def add_items(shadow: Any, adjoint: Any) -> None:
    """Add to a container's shadow an adjoint that is indexed like it, such as that of an array made from a list."""
    if shadow is None or adjoint is None:
        return
    if isinstance(shadow, ARRAY):
        shadow += beside(adjoint if shadow.dtype.kind == "c" else np.real(adjoint), shadow)
    elif isinstance(shadow, types.SimpleNamespace):
        add_items(vars(shadow), children(adjoint))
    else:
        for key in shadow if isinstance(shadow, dict) else range(len(shadow)):
            add_items(shadow[key], adjoint.get(key) if isinstance(adjoint, dict) else adjoint[key])


def buffers_in(shadow: Any) -> list[Any]:
    if isinstance(shadow, ARRAY):
        return [shadow]
    return [buffer for part in (parts_of(shadow) or {}).values() for buffer in buffers_in(part)]


def clear(buffers: list[Any]) -> None:
    for buffer in buffers:
        buffer[...] = 0.0


def snapshot(value: Any) -> Any:
    """The value as it is now, safe from later writes."""
    if isinstance(value, ARRAY):
        return value.copy("K")
    if isinstance(value, list):
        return [snapshot(item) for item in value]
    if isinstance(value, tuple):
        return tuple([snapshot(item) for item in value])
    return value.copy() if hasattr(value, "tocsr") else value  # a sparse matrix
