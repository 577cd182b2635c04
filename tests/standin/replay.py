"""Repeat the stand-in's calls on the real CuPy, with no driver.

An array that wraps an address needs no device. A call on such arrays runs CuPy's checks of its arguments, and then
fails where it first needs the device.
"""

import functools
import importlib
import sys
from typing import NamedTuple

import numpy as np

from .arrays import ndarray

calls = {}  # the distinct ones so far, each as a dotted name, arguments and keywords

_ADDRESS = 1 << 32
_REJECTIONS = (TypeError, ValueError, NotImplementedError, AttributeError, IndexError, AssertionError)


class _Layout(NamedTuple):
    shape: tuple
    dtype: np.dtype
    strides: tuple


def _mapped(convert, value):
    if type(value) in (list, tuple):
        return type(value)(_mapped(convert, each) for each in value)
    return {key: _mapped(convert, each) for key, each in value.items()} if type(value) is dict else convert(value)


def note(name, args, kwargs):
    def layout(value):
        return _Layout(value.shape, value.dtype, value.strides) if isinstance(value, ndarray) else value

    call = (name, *_mapped(layout, (args, kwargs)))
    calls.setdefault(repr(call), call)


def rejected():
    """A line for each call that the CuPy in `sys.modules` rejects before it gets to the device."""
    cupy, found = sys.modules["cupy"], []

    def array(value):
        if not isinstance(value, _Layout):
            return value
        memory = cupy.cuda.UnownedMemory(_ADDRESS, _ADDRESS, None, 0)
        pointer = cupy.cuda.MemoryPointer(memory, _ADDRESS // 2)
        return cupy.ndarray(value.shape, value.dtype, pointer, value.strides)

    cupy.cuda.set_allocator(lambda size: array(_Layout((), np.dtype(bool), ())).data)
    for text, (name, args, kwargs) in calls.items():
        module, _, path = name.partition(":")
        args, kwargs = _mapped(array, (args, kwargs))
        try:
            functools.reduce(getattr, path.split("."), importlib.import_module(module))(*args, **kwargs)
        except _REJECTIONS as error:
            found.append(f"{text}: {error!r}")
        except (RuntimeError, ImportError, OSError):  # there is no driver, or no cuBLAS
            continue
    cupy.cuda.set_allocator(cupy.get_default_memory_pool().malloc)
    return found
