"""What kind of thing a callable is, whose it is, and what it is called."""

import dis
import functools
import os
import signal
import site
import sys
import sysconfig
import traceback
import types
from typing import Any

from .registry import fields_of

_INSTALLED = tuple(
    os.path.join(folder, "")
    for folder in (sysconfig.get_path("stdlib"), *site.getsitepackages(), site.getusersitepackages())
)
_OURS = ("tangentish", "tangentish_rules")
_BUILTIN_METHODS = (types.BuiltinMethodType, types.MethodWrapperType)
_BUILTIN_MEMBERS = (types.MethodDescriptorType, types.WrapperDescriptorType)

MISSING: Any = object()
GENERATED = "<derivative>"  # the `__name__` of every generated module


def package_of(thing: object) -> str:
    if type(thing) is types.FunctionType:
        module = thing.__globals__.get("__name__")  # functools.wraps overwrites __module__
    else:
        module = thing.__name__ if isinstance(thing, types.ModuleType) else getattr(thing, "__module__", None)
    return str(module).partition(".")[0]


def is_ours(thing: object) -> bool:
    return package_of(thing) in _OURS


def is_ours_by_name(module: object) -> bool:
    return str(module).partition(".")[0] in _OURS


def is_library(thing: types.FunctionType | types.ModuleType | type) -> bool:
    """Whether a function, class or module is part of Python or of an installed package."""
    return _owner_of(thing) == "library"


def is_users_own(thing: types.FunctionType | types.ModuleType | type) -> bool:
    """Whether a function, class or module belongs neither to a library nor to this package."""
    return _owner_of(thing) == "user"


def _owner_of(thing: Any) -> str:
    if type(thing) is types.FunctionType:
        return _owner(thing.__globals__.get("__file__"), thing.__globals__.get("__name__"))
    if isinstance(thing, types.ModuleType):
        return _owner(getattr(thing, "__file__", None), thing.__name__)
    return _owner(getattr(sys.modules.get(name := thing.__module__), "__file__", None), name)


@functools.lru_cache(maxsize=4096)
def _owner(file: str | None, module: object) -> str:
    if (package := str(module).partition(".")[0]) in _OURS:
        return "us"
    is_installed = package in sys.stdlib_module_names if file is None else _is_installed(file) and package != "__main__"
    return "library" if is_installed else "user"


def is_users(namespace: dict[str, Any], entry_file: str) -> bool:
    """Whether errors should point into the module with these globals. `entry_file` has the differentiated function."""
    file = namespace.get("__file__") or ""
    return not is_ours_by_name(namespace.get("__name__")) and (file == entry_file or not _is_installed(file))


@functools.cache
def _is_installed(file: str) -> bool:
    return file.startswith(_INSTALLED)


def underlying_function(function: Any) -> types.FunctionType | None:
    """The Python function behind a method, a partial application, a derivative or a callable object."""
    if isinstance(function, types.FunctionType):
        return function
    if isinstance(function, types.MethodType):
        return underlying_function(function.__func__)
    if isinstance(function, functools.partial):
        return underlying_function(function.func)
    if isinstance(function, classmethod | staticmethod):
        return underlying_function(function.__func__)
    if not isinstance(function, type) and "__wrapped__" in (fields := fields_of(function)):
        return underlying_function(fields["__wrapped__"])
    method = class_attribute(type(function), "__call__")
    return method if isinstance(method, types.FunctionType) else None


def has_stores(code: types.CodeType) -> bool:
    """Whether the code assigns to anything but its own local variables."""
    stores = ("STORE_ATTR", "STORE_SUBSCR", "STORE_SLICE", "STORE_GLOBAL", "STORE_DEREF")
    return any(each.opname in stores for each in dis.get_instructions(code))


def in_cell(position: int, function: Any) -> Any:
    try:
        return function.__closure__[position].cell_contents
    except ValueError:
        return MISSING


class ByIdentity:
    """A hashable wrapper for an unhashable callable, such as a ctypes function."""

    def __init__(self, function: Any) -> None:
        self.function, self.__name__ = function, getattr(function, "__name__", type(function).__name__)

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        return self.function(*args, **kwargs)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, ByIdentity) and self.function is other.function

    def __hash__(self) -> int:
        return id(self.function)


def hashable(function: Any) -> Any:
    try:
        hash(function)
    except TypeError:
        return ByIdentity(function)
    return function


def class_attribute(cls: type, name: str) -> Any:
    """The attribute as the class body stored it, before any descriptor runs; else `MISSING`."""
    for base in cls.__mro__:
        if name in base.__dict__:
            return base.__dict__[name]
    return MISSING


def unbind(function: Any) -> tuple[Any, Any] | None:
    """Split a bound method into the function in its class and its instance. None for anything else."""
    if isinstance(function, types.MethodType):
        return function.__func__, function.__self__
    if isinstance(function, _BUILTIN_METHODS) and not isinstance(function.__self__, types.ModuleType | type | None):
        is_method = hasattr(type(function.__self__), function.__name__)  # pybind11 binds its functions to a record
        return (_builtin_behind(function), function.__self__) if is_method else None
    return None


def _builtin_behind(method: Any) -> Any:
    """The descriptor of a bound built-in method. It may come from a base class, if `super()` bound it."""
    found = getattr(type(method.__self__), method.__name__)
    if not isinstance(found, types.FunctionType):
        return found
    members = (vars(base).get(method.__name__) for base in type(method.__self__).__mro__)
    return next((each for each in members if isinstance(each, _BUILTIN_MEMBERS)), found)


def import_path(thing: object) -> tuple[str, str] | None:
    """The shortest public module that offers `thing`, and the dotted name that it has there."""
    if (bound := unbind(thing)) and (owner := import_path(bound[1])):
        return owner[0], f"{owner[1]}.{bound[0].__name__}"
    name = getattr(thing, "__qualname__", None) or getattr(thing, "__name__", None)
    if not isinstance(name, str):
        return None
    declared = str(getattr(getattr(thing, "__objclass__", thing), "__module__", None)).split(".")
    parents = [".".join(declared[: depth + 1]).lstrip("_") for depth in range(len(declared))]
    # Ufuncs do not say where they come from.
    for module in (*parents, "numpy", "scipy.special"):
        found: object = sys.modules.get(module, MISSING)
        for part in name.split("."):
            found = getattr(found, "__dict__", {}).get(part, MISSING)
        if found is thing:
            return module, name
    return None


def display_name(thing: object) -> str:
    if path := import_path(thing):
        module, name = path
        return name if module in ("builtins", "__main__") else f"{module}.{name}"
    return str(getattr(thing, "__qualname__", None) or getattr(thing, "__name__", type(thing).__name__))


def is_from_signal_handler(error: BaseException) -> bool:
    """Whether a handler raised it, such as that of a timeout. Starting the call again would lose it."""
    handlers = (underlying_function(signal.getsignal(number)) for number in signal.valid_signals())
    codes = {each.__code__ for each in handlers if each}
    return any(frame.f_code in codes for frame, _ in traceback.walk_tb(error.__traceback__))
