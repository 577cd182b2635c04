"""Track what a function reads from outside itself: globals, closure cells, defaults, attributes of modules and classes.

Any of these may change between calls. Code is compiled in, under a guard; data becomes an extra parameter.
"""

import builtins
import functools
import operator
import sys
import types
from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from ..ir import calls
from ..ir.nodes import Const, Var
from ..ir.types import Opaque, Progress, SingletonType
from ..objects import callables
from ..objects.arrays import DeviceArray
from ..objects.callables import MISSING
from ..objects.devices import DeviceLibrary, defining_library, library_named
from ..objects.registry import is_python_class
from ..templates.registry import rule_for
from .signatures import TypeSignature, describe, describe_in_full, devices_in, is_library_record, is_record, type_of
from .transforms import Transformed
from .values import Partial


@dataclass(eq=False)
class Reference:
    """A path to a captured value, which guards follow again on each call: `read(the parent's value)`."""

    parent: "Reference | None"
    read: Callable[[Any], Any]
    value: Any
    name: str
    summarise: Callable[[Any], Hashable] = describe  # what must stay the same about the value
    module: str | None = None  # where the generated module can import it from
    pins: set[Hashable] = field(default_factory=set)  # the sites at which generated code holds this very object

    @property
    def guarded_by(self) -> Callable[[Any], Hashable]:
        return id if self.pins else self.summarise  # the reference keeps it alive


def code_of(function: Any) -> Hashable:
    return (function.__code__, id(function.__globals__)) if type(function) is types.FunctionType else None


def _literally(value: Any) -> Any:
    return type(value), repr(value) if _is_literal(value) else None


def _is_literal(value: Any) -> bool:
    if type(value) is tuple:
        return all(map(_is_literal, value))
    return type(value) in (bool, int, float, complex, str, type(None))


def _partial_shape(value: Any) -> Hashable:
    return (len(value.args), tuple(value.keywords)) if type(value) is functools.partial else None


def _transform_of(value: Any) -> Hashable:
    return value._transform if isinstance(value, Transformed) else None


def _global(name: str, namespace: dict[str, Any], _: object) -> Any:
    return namespace[name] if name in namespace else getattr(builtins, name, MISSING)


def _given(module: Any, *arrays: Any) -> Any:
    return module


class Captures:
    def __init__(self, progress: Progress, arguments: Iterable[TypeSignature] = ()) -> None:
        self.progress = progress
        self.devices = {number for each in arguments for number in devices_in(each)}  # the GPUs that have inputs
        self.device_functions: list[Any] = []  # those read from a device library, translated to NumPy's
        self.has_operands = False  # some of the values are differentiated, and belong to the outermost function
        self.references: dict[Hashable, Reference] = {}
        self.values: dict[Reference, Any] = {}
        self.variables: dict[Var, Reference] = {}  # the data, each passed in as a parameter
        self.paths: dict[int, tuple[object, str, str]] = {}  # how the user reached each library object, by its id
        # Guards on attributes of modules and classes: a lookup function, the name, and the value found or `MISSING`.
        self.bindings: dict[tuple[int, str], tuple[Callable[[str, Any], Any], str, Any]] = {}

    def enter(self, function: Any, arguments: Sequence[Any]) -> Any:
        """Capture the differentiated callable. On each call, a reference with no parent reads (callable, arguments)."""
        self.references[None, "call"] = Reference(None, lambda call: call, (function, arguments), "", len)
        return self.follow(self.references[None, "call"], "function", operator.itemgetter(0), "self")

    def read_argument(self, position: int, name: str) -> Any:
        """Capture an argument that is a callable."""
        return self.follow(self.references[None, "call"], position, lambda call: call[1][position], name)

    def guard_binding(self, owner: Any, name: str) -> None:
        namespace = vars(owner)
        self.bindings[id(owner), name] = namespace.get, name, namespace.get(name, MISSING)

    def bases_of(self, cls: type) -> tuple[type, ...]:
        """The class's method resolution order, guarded against an assignment to `__bases__`."""
        if is_python_class(cls):
            self.bindings[id(cls), "__mro__"] = functools.partial(getattr, cls), "__mro__", cls.__mro__
        return cls.__mro__

    def defining_class(self, bases: Iterable[type], name: str) -> type | None:
        """The first of the classes that defines the attribute, with guards that the earlier ones do not."""
        for base in bases:
            if is_python_class(base) and hasattr(type(vars(base).get(name, property())), "__get__"):
                self.guard_binding(base, name)  # plain data is read anew on each call
            if name in vars(base):
                return base
        return None

    def member(self, cls: type, name: str) -> Any:
        """The attribute as the class body stored it, before any descriptor runs; else `MISSING`."""
        return vars(base)[name] if (base := self.defining_class(self.bases_of(cls), name)) else MISSING

    def follow(
        self, parent: Reference | None, key: Hashable, read: Callable[[Any], Any], name: str, fixed: bool = False
    ) -> Any:
        """Capture the value that `read` finds. A `fixed` number is compiled in, as strings and flags always are."""
        if (parent, key) not in self.references:
            reference = Reference(parent, read, read(parent and parent.value), name)
            self.references[parent, key] = reference
            self.values[reference] = self._value(reference, fixed)
        return self.values[self.references[parent, key]]

    def _value(self, reference: Reference, fixed: bool) -> Any:
        value = reference.value
        if type(value) in (str, bool) or (fixed and _is_literal(value)):
            reference.summarise = _literally
            return calls.constant(value)
        if (library := callable(value) and defining_library(value)) or rule_for(value):
            reference.summarise = (lambda value: (value,)) if callables.unbind(value) else id
            return self._as_numpy(value, library) if library else Const(value)
        if type(value) is types.FunctionType:
            reference.summarise = code_of
            return Const(value, reference)
        if type(value) is types.MethodType:
            reference.summarise = type
            function = self.follow(reference, "function", lambda method: method.__func__, reference.name)
            return Partial(function, (self.follow(reference, "self", lambda method: method.__self__, "self"),), {})
        if type(value) is functools.partial:
            reference.summarise = _partial_shape
            return self._partial(reference)
        if isinstance(value, Transformed):
            reference.summarise = _transform_of
            function = self.follow(reference, "function", lambda each: each._function, reference.name)
            return Partial(Const(value._transform), (function,), {})
        is_singleton = value is MISSING or value is NotImplemented
        if is_singleton or (isinstance(describe(value), SingletonType) and not is_record(type(value))):
            reference.summarise = id
            return Const(value)
        return self._variable(reference)

    def look_into(self, variable: Any) -> bool:
        """From now on, follow the attributes of this variable, if it is a library's object. Return whether it is."""
        reference = self.variables.get(variable)
        if not (reference and isinstance(variable.type, Opaque) and is_library_record(type(reference.value))):
            return False
        del self.variables[variable]
        reference.summarise = describe_in_full
        self.values[reference] = self._variable(reference)
        return True

    def _variable(self, reference: Reference) -> Var:
        known, description = self.progress.changes, reference.summarise(reference.value)
        variable = Var.of(type_of(description, self.progress), reference.name)
        self.progress.changes = known  # a new variable invalidates no earlier inference
        self.variables[variable] = reference
        self.devices |= devices_in(description)
        return variable

    def _as_numpy(self, value: Any, library: DeviceLibrary) -> Any:
        """Read a device library's function or class as NumPy's. Whether the arrays are on a device is known by now."""
        if module := library.selected_module(value, bool(self.devices)):
            return Partial(Const(_given), (Const(module),), {})
        if isinstance(value, type) and issubclass(value, DeviceArray):
            return Const(np.ndarray if self.devices else value)
        self.device_functions.append(function := library.as_numpy(value))
        return Const(function)

    def _partial(self, reference: Reference) -> Partial:
        def part(group: str, key: Any, name: str) -> Any:
            return self.follow(reference, (group, key), lambda partial: getattr(partial, group)[key], name)

        function = self.follow(reference, "function", lambda partial: partial.func, reference.name)
        args = tuple(part("args", position, "bound") for position in range(len(reference.value.args)))
        return Partial(function, args, {name: part("keywords", name, name) for name in reference.value.keywords})

    def _of_function(self, function: Const) -> Reference:
        if not function.reference:
            self.follow(None, id(function.value), lambda _: function.value, function.value.__name__)
        return function.reference or self.references[None, id(function.value)]

    def read_global(self, namespace: dict[str, Any], name: str) -> Any:
        if callables.is_ours_by_name(namespace.get("__name__")) or namespace.get("__name__") == callables.GENERATED:
            return calls.constant(_global(name, namespace, None))
        key = id(namespace), name
        value = self.follow(None, key, functools.partial(_global, name, namespace), name)
        module = str(namespace.get("__name__"))
        if getattr(sys.modules.get(module), "__dict__", None) is namespace and all(
            map(str.isidentifier, module.split("."))
        ):
            self.references[None, key].module = module
        return value

    def read_cell(self, function: Const, name: str) -> Any:
        position = function.value.__code__.co_freevars.index(name)
        if (callables.is_ours(function.value) and not function.reference) or not name.isidentifier():
            return calls.constant(callables.in_cell(position, function.value))
        return self.follow(self._of_function(function), name, functools.partial(callables.in_cell, position), name)

    def read_default(self, function: Const, name: str, position: int | None) -> Any:
        def read(function: Any) -> Any:
            return function.__kwdefaults__[name] if position is None else function.__defaults__[position]

        if callables.is_ours(function.value):
            return calls.constant(read(function.value))
        return self.follow(self._of_function(function), ("default", name), read, name, fixed=True)

    def read_class_attribute(self, cls: type, name: str, part: str | None = None) -> Any:
        """Capture an attribute as the class body stored it. `part` picks the function out of a property or the like."""

        def read(_: object) -> Any:
            found = callables.class_attribute(cls, name)
            return getattr(found, part, MISSING) if part else found

        return self.follow(None, (cls, name, part), read, name)

    def read_library_attribute(self, owner: Any, name: str, is_guarded: bool) -> Any:
        value = getattr(owner, name, MISSING)
        if is_guarded and isinstance(owner, type):
            self.member(owner, name)
        elif is_guarded and hasattr(owner, "__dict__"):
            self.guard_binding(owner, name)
            self.member(type(owner), name)
        path = (owner.__name__, "") if isinstance(owner, types.ModuleType) else self.path_of(owner)
        library, is_array = defining_library(value), isinstance(value, DeviceArray)
        if path and not _is_literal(value) and (library or not library_named(path[0])):
            self.paths.setdefault(id(value), (value, path[0], f"{path[1]}.{name}".lstrip(".")))
        return self._as_numpy(value, library) if library and not is_array else calls.constant(value)

    def path_of(self, value: object) -> tuple[str, str] | None:
        """A module, and the dotted name of the value in it."""
        if id(value) in self.paths:
            return self.paths[id(value)][1:]
        return callables.import_path(value)
