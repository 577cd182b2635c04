"""The interface to array libraries that run on an accelerator. A backend implements it and adds itself to `LIBRARIES`.

A library is recognised by name, and is not touched until the program has imported it. Its arrays must have NumPy's
attributes and implement `__array_function__`.
"""

import sys
from typing import Any, Protocol

from .registry import per_class


class DeviceLibrary(Protocol):
    packages: tuple[str, ...]  # the first mirrors NumPy's namespace, and defines `ndarray`
    alias: str  # for that package, in generated code

    @property
    def module(self) -> Any:
        return sys.modules[self.packages[0]]

    def device_number(self, array: Any) -> int: ...

    def data_pointer(self, array: Any) -> int: ...

    def memory_block(self, array: Any) -> tuple[object, int, int]:
        """The object that owns the array's allocation, and the address and size of that allocation."""

    def strided_view(self, array: Any, offset: int, shape: Any, dtype: Any, strides: Any) -> Any:
        """A view of the array's allocation that starts `offset` bytes from its first entry."""

    def upload(self, value: Any) -> Any:
        """Move an array or a sequence to the device. A scalar may stay on the host."""

    def download(self, array: Any) -> Any: ...

    def filled_like(self, array: Any, entries: Any) -> Any:
        """A new array with this one's device, shape and dtype, into which `entries` are broadcast."""

    def subscript_operands(self, array: Any, index: Any, *values: Any) -> tuple[Any, ...]:
        """The operands of a subscript, in a form that the reverse sweep can reuse without synchronising."""

    def as_numpy(self, function: Any) -> Any:
        """NumPy's or SciPy's equivalent of one of the library's functions. Anything else is returned unchanged."""

    def selected_module(self, function: Any, is_on_device: bool) -> Any:
        """The result of a function that picks a module by where its arguments are. None for other functions."""


LIBRARIES: list[DeviceLibrary] = []
_BY_PACKAGE: dict[str, DeviceLibrary] = {}


def register_library(library: DeviceLibrary) -> DeviceLibrary:
    LIBRARIES.append(library)
    _BY_PACKAGE.update(dict.fromkeys(library.packages, library))
    return library


def library_named(module: object) -> DeviceLibrary | None:
    """The library that has a module of this name."""
    return _BY_PACKAGE.get(str(module).partition(".")[0])


@per_class
def library_of_class(cls: Any) -> Any:
    """The `DeviceLibrary` whose arrays have this class, or None."""
    bases = [(base.__module__, base.__name__) for base in cls.__mro__]
    return next((each for each in LIBRARIES if (each.packages[0], "ndarray") in bases), None)


def defining_library(value: object) -> DeviceLibrary | None:
    """The library that defines a function, a method, a class or an instance's class."""
    owners = (value, type(value), getattr(value, "__objclass__", None), type(getattr(value, "__self__", None)))
    return next(filter(None, (library_named(getattr(each, "__module__", "")) for each in owners)), None)


def numpy_counterpart(function: Any) -> Any:
    """Translate a device library's function to NumPy's or SciPy's, for which the rules are written."""
    for library in LIBRARIES:
        if library.packages[0] in sys.modules:
            function = library.as_numpy(function)
    return function
