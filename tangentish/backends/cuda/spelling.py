"""Translate one NumPy call to one CuPy call. The arguments are IR values, or the objects of a running call."""

import functools
import inspect
import operator
import types
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from ... import runtime
from ...ir import calls
from ...ir.nodes import Aggregate, Attribute, Const, Method, Var, tuple_of
from ...objects import callables
from . import differences
from .differences import ARRAY, AS_IS, HOST, INDEX, OPERAND, Role
from .runtime import discarding
from .runtime.counterparts import Counterpart, cupy_counterpart
from .runtime.uploads import cupy

_Parameter = inspect.Parameter


@dataclass(frozen=True)
class Spelling:
    function: Any
    args: list[tuple[Any, Role]]
    kwargs: dict[str, tuple[Any, Role]]
    counterpart: Counterpart | None = None


def respell(
    function: Any, args: Sequence[Any], kwargs: Mapping[str, Any], is_prepared: bool = False
) -> Spelling | None:
    """The CuPy call, or None if no single call does the job. A definition's own call `is_prepared` for CuPy."""
    if function in differences.OPERATORS or function in differences.AUGMENTED:
        return Spelling(function, [(each, OPERAND) for each in args], {})
    if (name := getattr(function, "name", getattr(function, "__name__", ""))) in ("__matmul__", "__rmatmul__"):
        return respell(operator.matmul, args[:: 1 if name == "__matmul__" else -1], {})  # of a sparse matrix
    if name == "repeat" and _rank([*args[1:], kwargs.get("repeats")][0]) != 0 and not is_prepared:
        return None
    if isinstance(function, Attribute):
        return Spelling(function, [(args[0], ARRAY)], {}) if hasattr(cupy().ndarray, function.name) else None
    if isinstance(function, Method):
        return _method(function, args, kwargs)
    if function is runtime.guarded_product and isinstance(_literal(args[0]), str):
        factors = [(each, OPERAND) for each in args[1:]]
        return Spelling(discarding.guarded_product, [(args[0], AS_IS), *factors], {})
    if function in differences.SUBSTITUTES:
        substitute, roles = differences.SUBSTITUTES[function]
        named = {name: (each, HOST) for name, each in kwargs.items() if name not in differences.IMMATERIAL}
        return Spelling(substitute, list(zip(args, roles, strict=False)), named) if len(args) <= len(roles) else None
    if isinstance(function, type) and issubclass(function, np.number | np.bool_) and len(args) == 1:
        return _conversion(function, args[0])
    if function in (np.maximum.at, np.minimum.at):
        at = Counterpart(getattr(cupy(), name := function.__self__.__name__).at, "cupy", f"{name}.at")
        return Spelling(at.function, list(zip(args, (ARRAY, INDEX, OPERAND), strict=True)), {}, at)
    if not (counterpart := cupy_counterpart(function)) or function in _NOT_THE_SAME:
        return None
    has_stacks = counterpart.name in differences.MATRICES_ONLY and not all(_rank(each) in (0, 1, 2) for each in args)
    if counterpart.name in differences.TOO_NARROW:
        return None
    if (has_stacks or counterpart.name in differences.NEED_PREPARING) and not is_prepared:
        return None
    if function is np.einsum and not isinstance(_literal(args[0]), str):
        return None
    if isinstance(function, np.ufunc) or isinstance(counterpart.function, cupy().ufunc):
        return _ufunc(counterpart, args, kwargs)
    return _by_signature(function, counterpart, args, kwargs)


_NOT_THE_SAME = (
    *(np.asarray, np.asanyarray, np.asarray_chkfinite, np.lib.stride_tricks.sliding_window_view),  # they alias, or wait
    *(np.apply_along_axis, np.apply_over_axes, np.piecewise),  # they call back
    np.linalg.cross,  # it does not broadcast
)
_UNKNOWN = object()


def package_behind(function: Any) -> str:
    """The package that defines a function. Unlike `package_of`, this handles ufuncs and methods."""
    owner = getattr(function, "__objclass__", None) or getattr(function, "__self__", None)
    owner = type(owner) if isinstance(function, types.MethodType) and not isinstance(owner, type) else owner
    is_ufuncs = isinstance(function, np.ufunc) or isinstance(owner, np.ufunc)
    return "numpy" if is_ufuncs else callables.package_of(function if owner is None else owner)


def _literal(value: Any) -> Any:
    try:
        return calls.literal(value) if isinstance(value, Var | Const | Aggregate) else value
    except LookupError:
        return _UNKNOWN


def _rank(value: Any) -> int | None:
    return value.type.rank if isinstance(value, Var) else getattr(value, "ndim", 0)


def _may_be_complex(value: Any) -> bool:
    if isinstance(value, Var | Const | Aggregate):
        return value.type.may_be_complex
    return isinstance(value, complex) or getattr(value, "dtype", np.dtype(float)).kind == "c"


def _is_default(value: Any, default: Any) -> bool:
    value = _literal(value)
    return value is default or (type(value) is type(default) and isinstance(value, int | str) and value == default)


def _conversion(cls: type, value: Any) -> Spelling | None:
    """Translate `np.float32(value)` and the like, which do not copy an array that has the dtype already."""
    as_given: Any = Const if isinstance(value, Var | Aggregate) else lambda each: each
    options = {"copy": (as_given(False), AS_IS)} if _rank(value) else {}
    return (
        None if _rank(value) is None else Spelling(Method("astype"), [(value, ARRAY), (as_given(cls), AS_IS)], options)
    )


def _ufunc(counterpart: Counterpart, args: Sequence[Any], kwargs: Mapping[str, Any]) -> Spelling | None:
    named = {
        name: (each, AS_IS)
        for name, each in kwargs.items()
        if name not in ("subok", "order") and not (name == "where" and _is_default(each, True))
    }
    takes_complex = any("D" in each.partition("->")[0] for each in getattr(counterpart.function, "types", "D"))
    fits = all(name in differences.UFUNC_KEYWORDS for name in named) and (
        takes_complex or not any(map(_may_be_complex, args))
    )
    return Spelling(counterpart.function, [(each, OPERAND) for each in args], named, counterpart) if fits else None


def _method(method: Method, args: Sequence[Any], kwargs: Mapping[str, Any]) -> Spelling | None:
    """Translate a method call, by the signature of CuPy's function of that name: its methods have none."""
    if not hasattr(cupy().ndarray, method.name):
        return None
    immaterial = (*differences.IMMATERIAL, "casting")
    named = {name: each for name, each in kwargs.items() if name not in immaterial}
    taken = [each.name for each in _parameters(getattr(cupy(), method.name, None)) or ()]
    if any(name not in (*taken, "order", "dtype", "min", "max", "type") for name in named):
        return None
    if "keepdims" in taken and len(args) > (2 if "arg" in method.name else len(taken)):
        return None
    role = OPERAND if method.name in differences.METHODS_OF_OPERANDS else HOST
    role = ARRAY if method.name == "dot" else role
    keywords = {name: (each, AS_IS if name == "out" else role) for name, each in named.items()}
    return Spelling(method, [(args[0], ARRAY), *[(each, role) for each in args[1:]]], keywords)


@functools.cache
def _parameters(function: Any) -> list[_Parameter] | None:
    try:
        return list(inspect.signature(function).parameters.values())
    except (TypeError, ValueError):  # it is compiled, and does not say
        return None


def _role(function: Any, parameter: _Parameter, is_first: bool) -> Role:
    if role := differences.EXCEPTIONS.get((function.__name__, parameter.name)):
        return role
    if function in differences.MAKE_ARRAYS and (function is not np.linspace and parameter.name != "fill_value"):
        return HOST
    if parameter.name in differences.PARAMETERS:
        role = differences.PARAMETERS[parameter.name]
        return ARRAY if is_first and role is OPERAND and function not in (np.linspace, np.logspace) else role
    if parameter.default is parameter.empty:
        return ARRAY
    return OPERAND if parameter.name in differences.OPTIONAL_OPERANDS else HOST


def _by_signature(
    function: Any, counterpart: Counterpart, args: Sequence[Any], kwargs: Mapping[str, Any]
) -> Spelling | None:
    """Translate a call by matching each parameter by name or, where CuPy has renamed it, by position."""
    theirs = _parameters(counterpart.function)
    if theirs is None:
        return Spelling(counterpart.function, [(each, ARRAY) for each in args], {}, counterpart) if not kwargs else None
    ours = _parameters(function) or theirs
    by_name, our_names = {each.name: each for each in theirs}, [each.name for each in ours]
    spelling = Spelling(counterpart.function, [], {}, counterpart)
    spread = next((k for k, each in enumerate(ours) if each.kind is each.VAR_POSITIONAL), len(ours))
    given = [(ours[min(k, spread)].name if min(k, spread) < len(ours) else "", each) for k, each in enumerate(args)]
    for position, (name, value) in enumerate([*given, *kwargs.items()]):
        place = our_names.index(name) if name in our_names else len(theirs)
        same_place = theirs[place] if place < len(theirs) and theirs[place].kind <= _Parameter.VAR_POSITIONAL else None
        parameter = by_name.get(name) or (same_place if same_place and same_place.name not in our_names else None)
        if name in differences.IMMATERIAL:
            continue
        if parameter is None and name in our_names and _is_default(value, ours[place].default):
            continue
        if parameter is None:
            if name == "out" or not any(each.kind is each.VAR_KEYWORD for each in theirs):
                return None
            spelling.kwargs[name] = value, HOST
            continue
        if (taken := differences.TAKEN_VALUES.get((counterpart.name, name))) and _literal(value) not in taken:
            return None
        if name == "axis" and (type(value) is list or getattr(value, "cls", None) is list):
            value = tuple(value) if type(value) is list else tuple_of(value.items)
        role = _role(function, parameter, parameter is theirs[0])
        is_in_line = theirs.index(parameter) == min(len(spelling.args), spread)
        if is_in_line and parameter.kind <= parameter.VAR_POSITIONAL and (position < len(args) or name not in by_name):
            spelling.args.append((value, role))
        else:
            spelling.kwargs[parameter.name] = value, role
    required = (each for each in theirs[len(spelling.args) :] if each.default is each.empty)
    is_complete = all(each.name in spelling.kwargs or each.kind in _VARIADIC for each in required)
    return spelling if is_complete else None


_VARIADIC = (_Parameter.VAR_POSITIONAL, _Parameter.VAR_KEYWORD)
