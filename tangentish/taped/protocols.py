"""Operators, conversions and iteration on objects, reimplemented so that special methods run on the tape."""

import operator
import types
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from ..errors import Unsupported
from ..ir.dtypes import as_ufunc
from ..objects import callables, classes
from ..objects.arrays import ARRAY, DeviceArray
from ..objects.callables import MISSING, class_attribute
from ..objects.registry import is_extension_container, is_python_class
from ..runtime.checks import NUMBERS, is_number_class, is_numeric, kind_of
from ..semantics.operators import OUT_OF_PLACE, QUERY_METHODS, SPECIAL_METHODS, Function
from ..templates.registry import rule_for
from . import containers, subclasses
from .context import TapeContext
from .instrument import is_instrumented
from .object_arrays import is_object_array
from .subclasses import is_subclass_array

_IN_NUMPY = (np.generic, ARRAY)
_SEQUENCES = (list, tuple, range)
_UNARY = {function for function, names in SPECIAL_METHODS.items() if len(names) == 1} - OUT_OF_PLACE.keys()


def method_of(owner: object, name: str) -> Any:
    """A special method that is written in Python or has a rule; else None."""
    method = class_attribute(type(owner), name)
    if method is not MISSING and isinstance(owner, DeviceArray) and callables.is_library(type(owner)):
        return None
    if type(method) is types.FunctionType:
        return None if name == "__setattr__" and classes.is_generated(method) else method
    if method is MISSING or type(method) is types.WrapperDescriptorType:
        return method if rule_for(method) else None
    is_wrapped = callables.underlying_function(method) is not None  # by a decorator, or by `partialmethod`
    return _bound_later(name) if is_wrapped or is_python_class(type(method)) else method if rule_for(method) else None


def _bound_later(name: str) -> Callable[..., Any]:
    return lambda owner, *args, **kwargs: getattr(owner, name)(*args, **kwargs)


def is_arithmetic(function: Function, args: tuple[Any, ...]) -> bool:
    """Whether an operator has its NumPy meaning on these operands."""
    if function in _UNARY:
        return _is_number_or_array(args[0])
    if all(map(_is_number_or_array, args)):
        return True
    if isinstance(args[0], list) and function in OUT_OF_PLACE:
        return False
    numpy_leads = any(isinstance(each, (np.inexact, ARRAY)) for each in args)
    return numpy_leads and all(_is_number_or_array(each) or type(each) in _SEQUENCES for each in args)


def _is_number_or_array(value: object) -> bool:
    """Whether it is a number or an array. NumPy's own subclasses count, so that a rule can refuse them by name."""
    cls = type(value)
    if cls is np.ndarray or is_number_class(cls):
        return True
    return isinstance(value, ARRAY) and not is_subclass_array(value)


def operate(tape: TapeContext, function: Function, args: tuple[Any, ...]) -> Any:
    """Apply an operator to operands that are not all numbers."""
    first, *rest = args
    if function is next and rest:
        try:
            return tape.call(next, first)
        except StopIteration:
            return rest[0]
    if function is complex and not method_of(first, "__complex__") and method_of(first, "__float__"):
        return tape.call(complex, tape.call(float, first), *rest)
    binary = OUT_OF_PLACE.get(function, function)
    if _ufunc_behind(binary) and rest and isinstance(first, _IN_NUMPY) and _is_number_or_array(first):
        if classes.is_numpy_operand(type(rest[0])):
            return _in_numpy(tape, function, args)
    if (result := _by_methods(tape, SPECIAL_METHODS[function], args, method_of)) is not NotImplemented:
        return result
    if function in OUT_OF_PLACE:
        (name,) = SPECIAL_METHODS[function]
        if method_of(first, name) or class_attribute(type(first), name) is MISSING:  # it declined, or there is none
            return tape.call(binary, *args)
    return without_methods(tape, function, args)


def without_methods(tape: TapeContext, function: Function, args: tuple[Any, ...]) -> Any:
    """Apply an operator that no Python method has handled, with Python's or NumPy's own meaning."""
    first = args[0]
    if isinstance(first, str | bytes) or (isinstance(first, NUMBERS) and isinstance(args[-1], str | bytes | None)):
        return tape.observe(function, args, {})
    if any(map(is_subclass_array, args)) and (is_subclass_array(first) or _is_number_or_array(first)):
        return on_subclass(tape, function, args)
    in_place = function in OUT_OF_PLACE and isinstance(first, containers.CONTAINERS)
    if not in_place and is_arithmetic(function, plain := tuple(map(as_builtin, args))):
        if any(map(operator.is_not, plain, args)):
            return tape.call(function, *plain)
    container = args[-1] if function is operator.mul and isinstance(first, int | np.integer) else first
    mixes_numbers = function in SPECIAL_METHODS and function not in _UNARY and not in_place
    if containers.holds_items(container) and not (mixes_numbers and any(map(_may_compute, args))):
        return containers.operate(tape, function, args)
    if function in OUT_OF_PLACE and isinstance(first, ARRAY) and method_of(args[1], "__array_ufunc__"):
        return _in_numpy(tape, function, args)
    if len(args) == 2 and _ufunc_behind(function) and isinstance(args[1], _IN_NUMPY):
        return _in_numpy(tape, function, args)
    return tape.call_library(function, args, {})


def on_subclass(tape: TapeContext, function: Function, args: tuple[Any, ...]) -> Any:
    """An operator as `ndarray` defines it, for a subclass that does not, or that hands it on to `super()`."""
    if _ufunc_behind(OUT_OF_PLACE.get(function, function)):
        return _in_numpy(tape, function, args)
    method = getattr(np.ndarray, SPECIAL_METHODS[function][0])
    return subclasses.apply(tape, function, args, {}, method, writes=function is operator.setitem)


def _may_compute(operand: Any) -> bool:
    return isinstance(operand, (np.inexact, ARRAY)) and not (np.ndim(operand) == 0 and operand.dtype.kind in "iu")


def as_builtin(value: Any) -> Any:
    """An instance of a subclass of a number or a sequence, as compiled code sees it."""
    if isinstance(value, NUMBERS) and not is_number_class(type(value)):
        convert: Any = next((each for each in (float, int, complex) if isinstance(value, each)), None)
        return getattr(convert, f"__{convert.__name__}__")(value) if convert else value
    return tuple(value) if isinstance(value, tuple) and not method_of(value, "__iter__") else value


def _in_numpy(tape: TapeContext, function: Function, args: tuple[Any, ...]) -> Any:
    options = {"out": (args[0],)} if function in OUT_OF_PLACE and isinstance(args[0], ARRAY) else {}
    return tape.call(_ufunc_behind(OUT_OF_PLACE.get(function, function)), *args, **options)


def _ufunc_behind(function: Function) -> np.ufunc | None:
    return np.matmul if function is operator.matmul else as_ufunc(function)


def _by_methods(tape: TapeContext, names: tuple[str, ...], args: tuple[Any, ...], find: Any) -> Any:
    """Try the operands' special methods in Python's order."""
    name, *reflected = names
    attempts = [(find(args[0], name), args)]
    if reflected and (type(args[1]) is not type(args[0]) or not reflected[0].startswith("__r")):
        is_first = classes.reflects_first(type(args[0]), type(args[1]), reflected[0])
        attempts.insert(0 if is_first else 1, (find(args[1], reflected[0]), args[::-1]))
    for method, operands in attempts:
        if method and (result := tape.call(method, *operands)) is not NotImplemented:
            return result
    return NotImplemented


def query(tape: TapeContext, function: Function, args: tuple[Any, ...]) -> Any:
    """Run a comparison, a rounding or the like through the user's own method. `NotImplemented` if there is none."""

    def users_method(owner: object, name: str) -> Any:
        method = method_of(owner, name)
        if type(method) is not types.FunctionType or classes.is_generated(method):
            return None
        is_mixin = method.__globals__ is vars(np.lib.mixins)  # which hands on to the user's `__array_ufunc__`
        return method if is_mixin or not callables.is_library(method) or rule_for(method) else None

    if len(args) == 2 and isinstance(args[0], _IN_NUMPY) and as_ufunc(function):
        if classes.is_numpy_operand(type(args[1])) and classes.has_own_methods(type(args[1])):
            return _in_numpy(tape, function, args)
    if function in (str, repr, format) and not tape.escapes.may_store(args[:1]):
        return NotImplemented  # text carries no derivative, so only a method that keeps something must be followed
    if function is str and class_attribute(type(args[0]), "__str__") is object.__str__:
        function = repr
    if function is format:
        args = (*args, "")[:2]
        if class_attribute(type(args[0]), "__format__") is object.__format__ and not args[1]:
            return tape.call(str, args[0])
    if function is bool and class_attribute(type(args[0]), "__bool__") is MISSING and users_method(args[0], "__len__"):
        return tape.call(len, args[0]) > 0
    if function is operator.ne and class_attribute(type(args[0]), "__ne__") is object.__ne__:
        if (equal := _by_methods(tape, ("__eq__",), args, users_method)) is not NotImplemented:
            return not tape.truth(equal)
    result = _by_methods(tape, QUERY_METHODS[function], args, users_method)
    return hash(result) if function is hash and result is not NotImplemented else result


def iterate(tape: TapeContext, source: Any) -> Any:
    """An iterable over `source` whose items are produced on the tape."""
    if type(source) in _SEQUENCES:
        return source
    if (is_numeric(source) and np.ndim(source)) or isinstance(source, np.flatiter):
        return (tape.call(operator.getitem, source, position) for position in range(len(source)))
    if type(source) is np.broadcast and not source.index:
        arrays = [tape.call(np.broadcast_to, each.base, source.shape) for each in source.iters]
        return zip(*(iterate(tape, tape.call(np.ravel, each)) for each in arrays), strict=True)
    if is_subclass_array(source) and source.ndim and not method_of(source, "__iter__"):
        return (tape.call(operator.getitem, source, position) for position in range(len(source)))
    if method := method_of(source, "__iter__"):
        if (source := tape.call(method, iterable := source)) is not iterable:
            return iterate(tape, source)
    elif class_attribute(type(source), "__iter__") is MISSING and method_of(source, "__getitem__"):
        return _until(IndexError, lambda position: tape.call(operator.getitem, source, position))
    if method := method_of(source, "__next__"):
        return _until(StopIteration, lambda _: tape.call(method, source))
    if not _only_forwards(source) and hasattr(type(source), "__iter__") and tape.table.holds((source,)):
        raise Unsupported(
            f"{kind_of(source)} that can reach differentiated values is iterated over, and its code is not followed",
            "Make it inside the function, or loop over a list or a plain array.",
        )
    return containers.iterator_over(source) if is_extension_container(type(source)) else tape.escapes.items_of(source)


def _only_forwards(source: Any) -> bool:
    """Whether an iterable only yields objects that it was given, or that instrumented code produces."""
    if type(source) is types.GeneratorType:
        frame = source.gi_frame
        return (
            not frame or is_instrumented(source.gi_code) or callables.is_ours_by_name(frame.f_globals.get("__name__"))
        )
    if is_object_array(source):
        return True
    is_array_iterator = type(source) is type(iter(np.empty(0)))
    return containers.holds_items(source) and not is_array_iterator


def _until(end: type[Exception], item: Callable[[int], Any]) -> Iterator[Any]:
    position = 0
    while True:
        try:
            value = item(position)
        except end:
            return
        yield value
        position += 1


def as_array_like(tape: TapeContext, value: Any) -> Any:
    """Convert an object that NumPy would unpack to an array or a list, on the tape. Others are returned unchanged."""
    if type(value) in (list, tuple):
        items = [as_array_like(tape, item) for item in value]
        return value if all(map(operator.is_, items, value)) else type(value)(items)
    if not (is_python_class(type(value)) or type(value) in containers.SEQUENCES) or isinstance(value, ARRAY):
        return value
    if isinstance(value, NUMBERS):
        return as_builtin(value)
    if method_of(value, "__array__"):
        return as_array(tape, value)
    if callables.is_library(type(value)) and not containers.holds_items(value):
        return value
    if not classes.is_sequence(type(value)) or (isinstance(value, tuple) and callables.is_ours(type(value))):
        return value
    plain = tuple if isinstance(value, tuple) else list  # as an index, a tuple means something else than a list
    return as_array_like(tape, plain(iterate(tape, value)))


def as_array(tape: TapeContext, value: Any) -> Any:
    """Convert an object that has `__array__`, such as a column of a table. Others are returned unchanged."""
    if type(value) in (list, tuple) and any(is_python_class(type(item)) for item in value):
        items = [as_array(tape, item) for item in value]
        return value if all(map(operator.is_, items, value)) else type(value)(items)
    is_converted = is_python_class(type(value)) and not (isinstance(value, ARRAY) or callable(value))
    return tape.call(method, value) if is_converted and (method := method_of(value, "__array__")) else value
