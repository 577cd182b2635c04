"""Python's built-in functions and methods that need more on the tape than a rule."""

import operator
import types
from collections.abc import Callable
from typing import Any

import numpy as np

from ..errors import Unsupported
from ..objects.arrays import is_array
from ..objects.devices import library_of_class
from ..objects.registry import is_python_class
from ..runtime.markers import insert_grad_of
from ..semantics import operators
from ..semantics.calls import Callee, reads_locals
from ..templates.registry import rule_for
from . import attributes, construction, containers, operations, protocols, subclasses
from .context import DECLINED, TapeContext

_DESCRIPTORS = (types.WrapperDescriptorType, types.MethodDescriptorType)

_BINDING = (
    *(property, classmethod, staticmethod, types.FunctionType),
    *(types.MemberDescriptorType, types.GetSetDescriptorType, *_DESCRIPTORS),
)

# The built-ins behind attribute syntax and class calls, each with its version for the tape.
_PROTOCOLS: dict[Any, Callable[..., Any]] = {
    getattr: attributes.get,
    hasattr: attributes.has,
    setattr: attributes.assign,
    delattr: attributes.delete,
    operator.truth: TapeContext.truth,
    operator.not_: lambda tape, value: not tape.truth(value),
    **{cls.__getattribute__: attributes.look_up for cls in (object, type, types.ModuleType, dict, list, tuple)},
    **{cls.__setattr__: attributes.store for cls in (object, type, types.ModuleType)},
    type.__call__: construction.construct,
    **{cls.__get__: attributes.bind for cls in _BINDING},
    property.__set__: lambda tape, member, owner, value: tape.call(member.fset or member.__set__, owner, value),
    np.ndarray.__array__: lambda tape, array, *args, **kwargs: tape.call(np.asarray, array, *args, **kwargs),
    np.ndarray.__array_finalize__: lambda tape, array, source: None,
    np.ndarray.__array_ufunc__: subclasses.array_ufunc,
    np.ndarray.__array_function__: subclasses.array_function,
    np.ndarray.__iter__: lambda tape, array: iter(tape.iterate(array)),
}

# The operator behind each special method of `float`, which a subclass reaches through `super()`, and its direction.
_OPERATORS = {
    name: (function, -1 if place else 1)
    for function, names in operators.SPECIAL_METHODS.items()
    for place, name in enumerate(names)
}


def call(tape: TapeContext, kind: Callee, function: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    result = DECLINED
    if kind is Callee.OPERATOR and args:
        result = _operator(tape, function, args, kwargs)
    elif kind is Callee.QUERY:
        result = _query(tape, function, args, kwargs)
    elif kind is Callee.READS_FRAME and reads_locals(function, args):
        raise Unsupported(f"{function.__name__} hides what the code does", "Write the expression out.")
    elif isinstance(function, (types.BuiltinFunctionType, *_DESCRIPTORS)) and function in _PROTOCOLS:
        return _PROTOCOLS[function](tape, *args, **kwargs)
    elif isinstance(function, _DESCRIPTORS):
        result = _method(tape, function, args, kwargs)
    elif type(function) is types.MethodWrapperType and function.__objclass__ is type:  # from a metaclass's `super()`
        return tape.dispatch(getattr(type, function.__name__), (function.__self__, *args), kwargs)
    elif function is insert_grad_of:
        return function(*args, **kwargs)
    has_kink = tape.order > 1 and (function is min or function is max)  # which their rules allow for
    if result is DECLINED and containers.only_moves(function) and not has_kink:
        return containers.move(tape, function, list(args), kwargs)
    return result


def _operator(tape: TapeContext, function: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    if function is reversed and (method := protocols.method_of(args[0], "__reversed__")):
        return tape.call(method, *args)
    if function in (iter, reversed):
        return DECLINED
    if not protocols.is_arithmetic(function, args):
        return protocols.operate(tape, function, args)
    if function in operators.OUT_OF_PLACE:
        if is_array(args[0]):
            return operations.update_in_place(tape, function, *args)
        return tape.dispatch(operators.OUT_OF_PLACE[function], args, kwargs)
    if function in (operator.getitem, operator.setitem) and (library := library_of_class(type(args[0]))):
        return operations.apply(tape, function, rule_for(function), library.subscript_operands(*args), kwargs)  # type: ignore[arg-type]
    return DECLINED


def _query(tape: TapeContext, function: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    if any(is_python_class(type(each)) for each in args):
        if (result := protocols.query(tape, function, (*args, *kwargs.values()))) is not NotImplemented:
            return result
    return tape.observe(function, args, kwargs) if function is operator.contains else DECLINED


def _method(tape: TapeContext, function: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    if function.__objclass__ in (str, bytes):
        args = (args[0], list(tape.iterate(args[1]))) if function.__name__ == "join" else args
        return tape.observe(function, args, kwargs)
    if function is np.ndarray.view and subclasses.changes_only_class(args, kwargs):
        return subclasses.view(tape, *args, **kwargs)
    behind = None if rule_for(function) else _OPERATORS.get(function.__name__)
    if function.__objclass__ is np.ndarray and behind:
        operands = args[:: behind[1]]
        is_own = subclasses.is_subclass_array(args[0])
        return protocols.on_subclass(tape, behind[0], operands) if is_own else tape.call(behind[0], *operands)
    if function.__objclass__ is float and behind:
        operands = tuple(map(protocols.as_builtin, args))
        if all(isinstance(each, float | int) for each in operands):
            return tape.dispatch(behind[0], operands[:: behind[1]], kwargs)
    return DECLINED
