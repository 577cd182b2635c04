"""What a callback holds, in its closure, its globals, its object and its arguments: to copy it, or to put it back."""

import collections
import contextlib
import functools
import sys
import types
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

_ATOMS = (int, float, complex, str, types.NoneType, np.generic, np.ndarray, np.ufunc, types.BuiltinFunctionType)
_SEQUENCES = (list, tuple, collections.deque)
_LIBRARIES = ("numpy", "scipy", "pandas", "numba", "matplotlib", "tangentish", "tangentish_rules")


class Snapshot:
    """The state of callbacks before they run: the parts of each object that they reach, and the arrays' entries."""

    def __init__(self, *callbacks: Any) -> None:
        self.objects: dict[int, tuple[Any, dict[Any, Any]]] = {}
        self.arrays: dict[int, tuple[Any, bytes]] = {}
        pending = list(callbacks)
        while pending:
            if isinstance(value := pending.pop(), types.BuiltinMethodType):  # such as `history.append`
                value = value.__self__
            if isinstance(value, _ATOMS) or id(value) in self.objects:
                continue
            if _may_sort_itself(value) or _is_programs(value):
                self.objects[id(value)] = value, (parts := parts_of(value))
                pending += parts.values()
                self.arrays |= {id(each): (each, each.tobytes()) for each in filter(_is_buffer, parts.values())}

    def changed(self) -> Iterator[tuple[Any, dict[Any, Any], dict[Any, Any]]]:
        """Each object that has been assigned to since, with its parts then and now."""
        for value, parts in self.objects.values():
            now = parts_of(value)
            if now.keys() != parts.keys() or any(now[key] is not part for key, part in parts.items()):
                yield value, parts, now

    def written(self) -> Iterator[tuple[Any, Any]]:
        """Each array that has been written to since, with its entries then."""
        for array, entries in self.arrays.values():
            if array.tobytes() != entries:
                yield array, np.frombuffer(entries, array.dtype).reshape(array.shape)

    def restore(self) -> None:
        for value, parts, _ in self.changed():
            assign_parts(value, parts)
        for array, entries in self.written():
            array[...] = entries


@contextlib.contextmanager
def undoing_stores(*callbacks: Any) -> Iterator[Snapshot]:
    """Take back what the callbacks assign and write in the block, where they run on plain numbers.

    Otherwise a value that one keeps, as a cache or a warm start, would be a constant to the derivative.
    """
    before = Snapshot(*callbacks)
    try:
        yield before
    finally:
        before.restore()


def leaving_no_caches(helper: Callable[..., Any]) -> Callable[..., Any]:
    """For a helper that runs callbacks off the tape, before they run on it. They then compute again what they cache."""

    @functools.wraps(helper)
    def wrapper(*args: Any, **kwargs: Any) -> Any:
        with undoing_stores(args, kwargs):
            return helper(*args, **kwargs)

    return wrapper


def parts_of(value: Any) -> dict[Any, Any]:
    """The values that it refers to. A function refers to the globals that its code names."""
    if isinstance(value, _ATOMS):
        return {}
    if isinstance(value, types.FunctionType):
        module = str(value.__globals__.get("__name__"))
        if module.startswith("tangentish_rules."):  # a rule's closure may hold the user's callback
            return {key: part for key, part in _variables_of(value) if key not in _names_in(value.__code__)}
        return dict(_variables_of(value)) if _is_outside_libraries(module) else {}
    if isinstance(value, types.MethodType):
        return {0: value.__func__, 1: value.__self__}
    if isinstance(value, functools.partial):
        return {0: value.func, 1: value.args, 2: value.keywords}
    if isinstance(value, (*_SEQUENCES, dict)):
        return dict(value if isinstance(value, dict) else enumerate(value))
    if isinstance(value, type | types.ModuleType):
        owners = getattr(value, "__mro__", [value])[::-1] if _is_programs(value) else []
        members = (member for owner in owners for member in vars(owner).items())
        return {name: each for name, each in members if name == "__call__" or not name.startswith("__")}
    if type(value).__module__.partition(".")[0] in sys.stdlib_module_names and type(value) is not types.SimpleNamespace:
        return {}
    slots = (name for cls in type(value).__mro__ for name in vars(cls).get("__slots__", ()))
    filled = {name: getattr(value, name) for name in slots if not name.startswith("__") and hasattr(value, name)}
    return filled | getattr(value, "__dict__", {}) | {"__class__": type(value)}


def _is_outside_libraries(module: Any) -> bool:
    package = str(module).partition(".")[0]
    return package not in _LIBRARIES and package not in sys.stdlib_module_names


def _may_sort_itself(value: Any) -> bool:
    """Whether it is a sparse matrix whose entries even a read may reorder in place."""
    is_compressed = hasattr(type(value), "sort_indices") and type(value).__module__.startswith("scipy.sparse")
    return is_compressed and not vars(value).get("_has_canonical_format")


def _is_buffer(value: Any) -> bool:
    return type(value) is np.ndarray and value.flags.writeable and not value.dtype.hasobject


def _is_programs(value: Any) -> bool:
    """Whether it is a container, a function, or the program's own object, class or module."""
    if isinstance(value, types.ModuleType):
        return _is_outside_libraries(value.__name__) and "-packages" not in str(vars(value).get("__file__"))
    plain = (*_SEQUENCES, dict, types.SimpleNamespace, types.FunctionType, types.MethodType, functools.partial)
    return isinstance(value, plain) or _is_outside_libraries(
        (value if isinstance(value, type) else type(value)).__module__
    )


def _variables_of(function: types.FunctionType) -> Iterator[tuple[Any, Any]]:
    """A global goes by its name, and a cell by its number."""
    yield from ((name, getattr(function, name)) for name in ("__defaults__", "__kwdefaults__", "__dict__"))
    names = sorted(name for name in _names_in(function.__code__) if name in function.__globals__)
    yield from ((name, function.__globals__[name]) for name in names)
    for place, cell in enumerate(function.__closure__ or ()):
        with contextlib.suppress(ValueError):  # it is empty
            yield place, cell.cell_contents


@functools.lru_cache(maxsize=1024)
def _names_in(code: types.CodeType) -> frozenset[str]:
    inner = (_names_in(each) for each in code.co_consts if isinstance(each, types.CodeType))
    return frozenset(name for name in code.co_names if not name.startswith("__")).union(*inner)


def assign_parts(value: Any, parts: dict[Any, Any]) -> None:
    now = parts_of(value)
    changed = {key: part for key, part in parts.items() if key not in now or now[key] is not part}
    if isinstance(value, list | collections.deque):
        value.clear()
        value.extend(parts.values())
    elif isinstance(value, dict):
        value.clear()
        value.update(parts)
    elif isinstance(value, types.FunctionType):
        value.__globals__.update({key: part for key, part in changed.items() if key in _names_in(value.__code__)})
        for place, cell in enumerate(value.__closure__ or ()):
            if place in changed:
                cell.cell_contents = changed[place]
    else:
        base = type if isinstance(value, type) else object
        for name in now.keys() - parts.keys():
            base.__delattr__(value, name)
        for name, part in changed.items():
            base.__setattr__(value, name, part)


def rebuilt(value: Any, parts: dict[Any, Any]) -> Any:
    """A value like the given one, with these parts."""
    if isinstance(value, types.FunctionType):
        namespace = value.__globals__ | {name: parts[name] for name in _names_in(value.__code__) & parts.keys()}
        cells = [types.CellType(parts[k]) if k in parts else cell for k, cell in enumerate(value.__closure__ or ())]
        function = types.FunctionType(value.__code__, namespace, None, parts["__defaults__"], tuple(cells))
        function.__kwdefaults__, function.__dict__ = parts["__kwdefaults__"], parts["__dict__"]
        return function
    if isinstance(value, types.MethodType):
        return types.MethodType(*parts.values())
    if isinstance(value, functools.partial):
        return functools.partial(parts[0], *parts[1], **parts[2])
    if isinstance(value, collections.deque):
        return collections.deque(parts.values(), value.maxlen)
    if isinstance(value, list | tuple):
        return getattr(value, "_make", type(value))(parts.values())
    if isinstance(value, dict):
        copy = value.copy()
        copy.update(parts)
        return copy
    if isinstance(value, type):
        return type(value.__name__, (value,), parts)
    if isinstance(value, types.ModuleType):
        return types.SimpleNamespace(**parts)
    cls = parts.pop("__class__")
    instance = cls.__new__(cls)
    for name, part in parts.items():
        object.__setattr__(instance, name, part)
    return instance
