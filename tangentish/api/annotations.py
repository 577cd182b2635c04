"""Compile a derivative without example arguments, from its function's annotations."""

import dataclasses
import typing
from collections.abc import Mapping
from inspect import Parameter
from typing import Any

import numpy as np

from ..driver.cache import Specialisation
from ..driver.request import parameters_of, resolve
from ..frontend.signatures import TypeSignature, describe
from ..objects import callables
from .derivative import Derivative

ANY_ARRAY = (np.ndarray, np.dtype(np.float64), None)


def as_annotated(df: Derivative) -> Specialisation:
    """The specialisation for a call that passes only the required and the differentiated arguments."""
    chosen = df._transform.chosen
    arguments = {
        each.name: (each, describe_parameter(each, df._function))
        for position, each in enumerate(parameters_of(df._function))
        if each.kind not in (each.VAR_POSITIONAL, each.VAR_KEYWORD)
        and (each.default is each.empty or each.name in chosen or position in chosen)
    }
    return specialise(df, arguments)[0]


def specialise(
    df: Derivative, arguments: Mapping[str, tuple[Parameter, TypeSignature]]
) -> tuple[Specialisation, list[Any]]:
    """The specialisation for these parameters, given in the function's order, and the values of its captures."""
    positional = [name for name, (each, _) in arguments.items() if _is_passed_by_position(each)]
    keywords = dict.fromkeys(name for name in arguments if name not in positional)
    descriptions = [description for _, description in arguments.values()]
    call = resolve(df._function, df._transform, positional, keywords)
    return df._compiled.add(df._function, (*keywords, *descriptions), call, descriptions, len(positional))


def _is_passed_by_position(parameter: Parameter) -> bool:
    is_required = parameter.default is parameter.empty
    return parameter.kind is parameter.POSITIONAL_ONLY or (is_required and parameter.kind is not parameter.KEYWORD_ONLY)


def describe_parameter(parameter: Parameter, function: Any) -> TypeSignature:
    annotation = parameter.annotation
    if annotation is parameter.empty and parameter.default is not parameter.empty:
        return describe(parameter.default)
    if isinstance(annotation, str):
        try:
            annotation = eval(annotation, getattr(callables.underlying_function(function), "__globals__", {}))
        except Exception:  # it names something that is imported only for a type checker
            return ANY_ARRAY
    return describe_annotation(annotation)


def describe_annotation(annotation: Any) -> TypeSignature:
    origin, arguments = typing.get_origin(annotation), typing.get_args(annotation)
    if annotation in (bool, int, float, complex, str):
        return annotation
    if origin is tuple and ... not in arguments:
        return tuple, tuple(enumerate(map(describe_annotation, arguments)))
    if origin in (list, tuple, dict) and arguments:
        return origin, frozenset({describe_annotation(arguments[origin is dict])})
    if isinstance(annotation, type) and (dataclasses.is_dataclass(annotation) or hasattr(annotation, "_fields")):
        hints = typing.get_type_hints(annotation)
        names = getattr(annotation, "_fields", None) or [each.name for each in dataclasses.fields(annotation)]
        fields = {name: describe_annotation(hints.get(name)) for name in names}
        return annotation, tuple(enumerate(fields.values()) if issubclass(annotation, tuple) else fields.items())
    return _describe_array(arguments) if arguments else ANY_ARRAY


def _describe_array(arguments: tuple[Any, ...]) -> TypeSignature:
    """The type that `NDArray[np.float32]` or `np.ndarray[tuple[int, int], np.dtype[np.float32]]` describes."""
    dtype, *_ = typing.get_args(arguments[-1]) or arguments[-1:]
    if not (isinstance(dtype, type) and issubclass(dtype, np.generic) and not dtype.__subclasses__()):
        return ANY_ARRAY
    axes = typing.get_args(arguments[0]) if typing.get_origin(arguments[0]) is tuple else (...,)
    return np.ndarray, np.dtype(dtype), None if ... in axes else len(axes)
