"""Apply an operation that has a rule."""

import functools
import operator
import sys
import types
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from ..errors import Unsupported
from ..objects import callables, classes
from ..objects.arrays import ARRAY, DeviceArray
from ..objects.extensions import extension_of
from ..objects.registry import is_python_class
from ..runtime import laid_out_like, shares_memory
from ..runtime.checks import is_discrete, is_numeric, kind_of
from ..runtime.structures import is_inexact, leaves
from ..semantics import operators, options
from ..semantics.operators import INSPECTIONS
from ..templates.pushforward import with_operands
from ..templates.rule import Rule
from . import custom, object_arrays, protocols, subclasses
from .context import DECLINED, TapeContext
from .table import Run
from .tape import Application

# The functions that NumPy hands on to the method of an object that is not an array.
_FORWARDED: dict[Any, str] = {np.abs: "__abs__"} | {
    getattr(np, name): name for name in ("sum", "mean", "max", "min", "transpose", "conjugate", "sqrt", "tanh", "log1p")
}


def apply(
    tape: TapeContext,
    function: Any,
    rule: Rule,
    args: tuple[Any, ...],
    kwargs: dict[str, Any],
    plainly: Callable[..., Any] | None = None,
) -> Any:
    """Run and record an operation by its rule.

    `plainly` runs it where `function`, an attribute's descriptor, cannot.
    """
    if rule.fallback and not _is_enough(tape, rule, args, kwargs):
        rule = rule.fallback
    plainly = plainly or (lambda *args, **kwargs: tape.run(function, *args, **kwargs))
    positional, named, engine = options.split_options(function, rule, args, kwargs)
    out = engine.pop("out", None)
    out = out[0] if isinstance(out, tuple) and len(out) == 1 else out
    written = rule.bind(positional, named).get(rule.writes) if rule.writes else out
    if isinstance(written, ARRAY):
        tape.check_write(written)
    function = callables.hashable(function)
    if rule.has_users_formula:
        custom.require_constant_state(tape, function, rule)
    given = (*args, *kwargs.values())
    if function in INSPECTIONS:
        return plainly(*args, **kwargs)
    if not (rule.unsearched or tape.table.holds(given)):
        result = tape.escapes.run(function, given, functools.partial(plainly, *args, **kwargs))
        tape.caches.note_constant(function, args, kwargs, result)
        return result if rule.effects else tape.caches.decide(function, args, kwargs, result)
    if rule.numpy_like and (result := object_arrays.apply(tape, function, rule, args, kwargs)) is not DECLINED:
        return result
    if rule.is_checked:
        plainly = custom.checked(tape, function, rule, plainly)
    if rule.numpy_like and _meets_objects(function, given):
        if args and function in _FORWARDED and extension_of(type(args[0])):
            return tape.call(tape.attribute(args[0], _FORWARDED[function]), *args[1:], **kwargs)
        if (result := _dispatch_in_numpy(tape, function, args, kwargs)) is not NotImplemented:
            return result
        if args and _hands_over(function, args[0]):
            return tape.enter(function._implementation, args, kwargs)
        if callables.package_of(function) == "math" and rule.has_formula:
            args = tuple(tape.call(float, each) if protocols.method_of(each, "__float__") else each for each in args)
        if (convert := _conversion(function, rule)) is not None:
            args = tuple(each if each is written else convert(tape, each) for each in args)
            kwargs = {key: each if each is written else protocols.as_array(tape, each) for key, each in kwargs.items()}
            positional, named, _ = options.split_options(function, rule, args, kwargs)
    if rule.numpy_like and subclasses.are_among(given) and not (rule.effects or callables.is_ours(function)):
        is_attribute = isinstance(function, types.GetSetDescriptorType)
        operation = functools.partial(_read, function.__name__) if is_attribute else function
        return subclasses.apply(tape, operation, args, kwargs, plainly, writes=written is not None)
    if rule.constant and not tape.table.holds((out,)):
        return observe(tape, function, args, kwargs, rule, plainly)
    tape.escapes.require_numbers(given)
    if isinstance(written, ARRAY) and written.dtype.kind in "iub":
        return plainly(*args, **kwargs)  # what is stored is rounded, so its slope is zero

    if isinstance(function, np.ufunc) and function.nout > 1 and out is not None:
        raise Unsupported(f"{function.__name__} cannot be differentiated with out=", "Assign its results instead.")
    if rule.effects and isinstance(out, ARRAY):  # `out` may also give the size, as for a random draw
        tape.call(operator.setitem, out, ..., function(*positional, **named, **engine, out=out.copy()))
        return out
    where = engine.pop("where", True)
    is_cast = options.may_drop_imaginary(rule, engine, engine.get("casting")) and any(map(np.iscomplexobj, positional))
    if rewritten := options.rewriting(out is not None, where is not True, is_cast):
        return tape.call(rewritten, out, where, function, *positional, **named, **engine)
    if places := options.overwrites(rule, args, kwargs, lambda each: each is False):
        return tape.call(options.call_overwriting, function, places, *args, **kwargs)

    if rule.composite:
        return compose(tape, function, rule, args, kwargs)

    def call_with(replacements: Mapping[str, Any]) -> Any:
        given, keywords = with_operands(rule, args, kwargs, replacements) if replacements else (args, kwargs)
        return plainly(*given, **keywords)

    def again(run: Run, replacements: Mapping[str, Any]) -> Any:
        given, keywords = with_operands(rule, args, kwargs, replacements)
        if isinstance(function, types.GetSetDescriptorType):
            return run(getattr, *given, function.__name__)
        return run(function, *given, **keywords)

    try:
        arguments = _bound(rule, positional, named)
        for name, value in arguments.items():
            arguments[name] = _checked(tape, rule, name, value)
        application, moment = Application(function, rule, arguments, call_with), tape.moment()
        result = tape.tape.record(application, moment)
        result = tape.kinks.follow(application, again, result, moment) if tape.kinks else result
        tape.caches.note_result(function, args, kwargs, result)
        return result
    except Unsupported as problem:
        raise _naming(function, problem) from None


def compose(tape: TapeContext, function: Any, rule: Rule, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    """Run an operation's composite rule in its place."""
    positional, named, engine = options.split_options(function, rule, args, kwargs)
    try:
        _bound(rule, positional, named)
        run = functools.partial(_run_composition, tape, rule, positional, named, engine)
        is_repeatable = rule.may_be_repeated and not tape.is_composing and not callables.is_ours(function)
        return _laid_out(tape, run, function, args, kwargs) if is_repeatable else run()
    except Unsupported as problem:
        raise _naming(function, problem) from None


def _bound(rule: Rule, positional: list[Any], named: dict[str, Any]) -> dict[str, Any]:
    arguments = rule.bind(positional, named)
    for name, value in arguments.items():
        rule.check_option(name, value)
    return arguments


def _naming(function: Any, problem: Unsupported) -> Unsupported:
    cause = f"{callables.display_name(function)} cannot be differentiated here: {problem.cause}"
    return Unsupported(cause, problem.remedy)


def _is_enough(tape: TapeContext, rule: Rule, args: tuple[Any, ...], kwargs: dict[str, Any]) -> bool:
    """Whether the rule is a template, its operands are numbers or arrays, and nothing else is differentiated."""
    return rule.has_formula and all(
        is_numeric(value) if name in rule.operands else not tape.table.holds((value,))
        for name, value in rule.bind(args, kwargs).items()
    )


def _read(name: str, array: Any) -> Any:
    return getattr(array, name)


def observe(
    tape: TapeContext,
    function: Any,
    args: Sequence[Any],
    kwargs: Mapping[str, Any],
    rule: Rule,
    plainly: Callable[..., Any],
) -> Any:
    """Run a constant operation on active values, such as a comparison, and check that its result has no slope."""
    given = (*args, *kwargs.values())
    if function is print and tape.escapes.may_store(args):
        args = [tape.call(str, each) for each in args]
    with tape.escapes.watching(given):
        result = plainly(*args, **kwargs)
    if not rule.numpy_like or callables.is_ours(function):
        return result
    if not (rule.effects or is_discrete(result) or isinstance(result, bytes)):
        if objects := [each for each in leaves(given) if _is_object(each) and not callable(each)]:
            raise Unsupported(
                f"{callables.display_name(function)} is given {kind_of(objects[0])}, which changes its meaning",
                "Call the method that computes the result, or convert the object to a plain array first.",
            )
    tape.escapes.made_from(function, given, result, may_write=rule.effects and rule.dtype is None)
    tape.caches.note_constant(function, args, kwargs, result)
    return result if rule.effects else tape.caches.decide(function, args, kwargs, result)


def _is_object(value: Any) -> bool:
    if isinstance(value, np.ndarray):
        return value.dtype.hasobject or classes.has_own_methods(type(value))
    return is_python_class(type(value)) and not is_numeric(value) and not isinstance(value, np.dtype | str)


def _meets_objects(function: Any, given: Sequence[Any]) -> bool:
    plain = (np.ndarray, np.float64, float, int, slice)
    return function is not operator.getitem and not all(type(each) in plain for each in given)


def _dispatch_in_numpy(tape: TapeContext, function: Any, args: Sequence[Any], kwargs: Mapping[str, Any]) -> Any:
    """The result of a user's `__array_ufunc__` or `__array_function__`; `NotImplemented` if no operand has one."""
    ufunc = getattr(function, "__self__", function)
    if not (isinstance(ufunc, np.ufunc) or type(function) is type(np.sum)):
        return NotImplemented
    name = "__array_ufunc__" if isinstance(ufunc, np.ufunc) else "__array_function__"
    given = [item for each in (*args, *kwargs.values()) for item in (each if type(each) in (list, tuple) else [each])]
    for operand in given:
        if _may_intercept(operand) and (method := protocols.method_of(operand, name)):
            if isinstance(ufunc, np.ufunc):
                out = {"out": (kwargs["out"],)} if not isinstance(kwargs.get("out", ()), tuple) else {}
                how = "__call__" if ufunc is function else function.__name__
                result = tape.call(method, operand, ufunc, how, *args, **{**kwargs, **out})
            else:
                kinds = tuple(dict.fromkeys(type(each) for each in given if hasattr(type(each), name)))
                result = tape.call(method, operand, function, kinds, tuple(args), dict(kwargs))
            if result is not NotImplemented:
                return result
    return NotImplemented


def _may_intercept(value: Any) -> bool:
    return is_python_class(type(value)) and callables.package_of(type(value)) != "numpy"


def _hands_over(function: Any, operand: Any) -> bool:
    """Whether it is a function such as `np.sum`, which calls the operand's own method of that name."""
    if getattr(getattr(function, "_implementation", None), "__globals__", None) is not _BY_METHOD:
        return False
    name = {"amax": "max", "amin": "min", "around": "round"}.get(function.__name__, function.__name__)
    return not isinstance(operand, (np.generic, ARRAY)) and bool(protocols.method_of(operand, name))


_BY_METHOD = np.sum._implementation.__globals__  # type: ignore[attr-defined]


def _conversion(function: Any, rule: Rule) -> Callable[[TapeContext, Any], Any] | None:
    """How the function turns objects into arrays. A composition leaves sequences to the NumPy calls in it."""
    is_numpys = isinstance(getattr(function, "__self__", function), np.ufunc) or rule.has_formula
    package = callables.package_of(function)
    if is_numpys or (rule.constant and not rule.effects and package == "numpy"):
        return protocols.as_array_like
    is_pythons = package in sys.stdlib_module_names or callables.is_ours(function)
    return protocols.as_array if rule.composite and not is_pythons else None


def _run_composition(
    tape: TapeContext, rule: Rule, args: list[Any], kwargs: dict[str, Any], engine: dict[str, Any]
) -> Any:
    assert rule.template
    try:
        if rule.around:
            result = tape.enter(rule.around, [rule.template, *args], kwargs)
        else:
            result = tape.enter(rule.template, args, kwargs)
    except NotImplementedError as error:
        raise Unsupported.case(error) from None
    return result if engine.get("dtype") is None else tape.call(np.asarray, result, engine["dtype"])


def _laid_out(
    tape: TapeContext, run: Callable[[], Any], function: Any, args: tuple[Any, ...], kwargs: dict[str, Any]
) -> Any:
    """Run a composite rule, and give each new matrix in its result the layout that the operation itself would."""
    are_arrays = not kwargs and all(type(each) is np.ndarray for each in args)
    given = args if are_arrays else list(leaves((args, kwargs)))
    if not are_arrays and any(isinstance(each, DeviceArray) or (callable(each) and _is_users(each)) for each in given):
        return run()
    tape.is_composing = True
    try:
        result = run()
    finally:
        tape.is_composing = False
    parts = list(result) if isinstance(result, tuple) else [result]
    matrices = [k for k, each in enumerate(parts) if type(each) is np.ndarray and each.ndim > 1 and is_inexact(each)]
    if not (matrices := [k for k in matrices if not any(shares_memory(parts[k], each) for each in given)]):
        return result
    plain = function(*args, **kwargs)
    for k in matrices:
        if parts[k].strides != (like := plain[k] if isinstance(result, tuple) else plain).strides:
            parts[k] = tape.call(laid_out_like, parts[k], like)
    return getattr(result, "_make", tuple)(parts) if isinstance(result, tuple) else parts[0]


def _is_users(function: Any) -> bool:
    found = callables.underlying_function(function)
    return bool(found and not callables.is_library(found))


def _checked(tape: TapeContext, rule: Rule, name: str, value: Any) -> Any:
    """Check an argument, and convert it to what the template expects."""
    if name not in rule.operands:
        if not rule.unsearched and tape.table.holds((value,)):
            raise Unsupported(f"it has no derivative in its argument {name}", "Pass a constant there.")
        return value
    if value is None or is_numeric(value):
        return value
    if isinstance(value, list | tuple) and name in rule.sequences:
        return _checked_item(tape, name, value)
    if isinstance(value, list | tuple | range):
        return tape.call(np.asarray, value)
    if (unpacked := protocols.as_array_like(tape, value)) is not value:
        return _checked(tape, rule, name, unpacked)
    if isinstance(value, ARRAY) or hasattr(value, "__array_ufunc__") or tape.table.holds((value,)):
        raise _foreign(name, value)
    return np.asarray(value) if hasattr(value, "__array__") else value


def _checked_item(tape: TapeContext, name: str, item: Any) -> Any:
    if isinstance(item, list | tuple):
        return [_checked_item(tape, name, each) for each in item]
    if not is_numeric(item) and tape.table.holds((item,)):
        raise _foreign(name, item)
    return item


def _foreign(name: str, value: Any) -> Unsupported:
    return Unsupported(
        f"its argument {name} is {kind_of(value)}",
        "Convert it to a plain array of numbers first, as in np.asarray(value, float).",
    )


def update_in_place(tape: TapeContext, function: operators.Function, target: Any, value: Any) -> Any:
    """`target += value` and the like, on an array."""
    tape.check_write(target)
    if is_inexact(target) and tape.table.holds((target, value)):
        result = tape.call(operators.OUT_OF_PLACE[function], target, value)
        if np.shape(result) == target.shape and np.can_cast(result.dtype, target.dtype, "same_kind"):
            tape.call(operator.setitem, target, ..., result)
            return target
    elif object_arrays.is_object_array(target):
        tape.call(operator.setitem, target, ..., tape.call(operators.OUT_OF_PLACE[function], target, value))
        return target
    elif not is_numeric(target) and tape.table.holds((target, value)):
        raise _foreign("on the left", target)
    return tape.run(function, target, value)  # nothing is active, or NumPy is about to raise
