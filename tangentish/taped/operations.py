"""Apply an operation that has a rule."""

from __future__ import annotations

import operator
import types
from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Any

import numpy as np

from ..errors import Unsupported
from ..runtime.arrays import ARRAY
from ..runtime.checks import is_numeric
from ..runtime.structures import is_inexact
from ..syntax import callables, operators
from ..templates import options
from ..templates.pushforward import with_operands
from ..templates.rule import Rule
from .table import Run
from .tape import Application

if TYPE_CHECKING:
    from .interpreter import Interpreter


def apply(
    tape: Interpreter,
    function: Any,
    rule: Rule,
    args: tuple[Any, ...],
    kwargs: dict[str, Any],
    plainly: Callable[..., Any] | None = None,
) -> Any:
    """`plainly` runs the operation where `function`, being an attribute's descriptor, cannot."""
    plainly = plainly or (lambda *args, **kwargs: tape.run(function, *args, **kwargs))
    positional, named, engine = options.split_options(function, rule, args, kwargs)
    out = engine.pop("out", None)
    out = out[0] if isinstance(out, tuple) and len(out) == 1 else out
    written = rule.bind(positional, named).get(rule.writes) if rule.writes else out
    if isinstance(written, ARRAY):
        tape.check_write(written)
    for name in rule.outer_names if rule.has_users_formula else ():
        if tape.table.slot(callables.outer_value(rule.template, name)):
            cause = f"the template of {callables.display_name(function)} reads {name}, which is differentiated"
            raise Unsupported(cause, f"Pass {name} to the operation as an argument, and assign d[{name}].")
    if not tape.table.holds((out,) if rule.constant else (*args, *kwargs.values())):
        return plainly(*args, **kwargs)
    if isinstance(written, ARRAY) and written.dtype.kind in "iub":
        return plainly(*args, **kwargs)  # what is stored is rounded, so its slope is zero

    if isinstance(function, np.ufunc) and function.nout > 1 and out is not None:
        raise Unsupported(f"{function.__name__} cannot be differentiated with out=", "Assign its results instead.")
    if rule.effects and isinstance(out, ARRAY):  # `out` may also give the size, as for a random draw
        tape.call(operator.setitem, out, ..., function(*positional, **named, **engine, out=out.copy()))
        return out
    where = engine.pop("where", True)
    if where is not True:
        return tape.call(options.call_where, out, where, function, *positional, **named, **engine)
    if out is not None:
        return tape.call(options.call_into, out, function, *positional, **named, **engine)

    def call_with(replacements: Mapping[str, Any]) -> Any:
        given, keywords = with_operands(rule, args, kwargs, replacements) if replacements else (args, kwargs)
        return plainly(*given, **keywords)

    def again(run: Run, replacements: Mapping[str, Any]) -> Any:
        given, keywords = with_operands(rule, args, kwargs, replacements)
        if isinstance(function, types.GetSetDescriptorType):
            return run(getattr, *given, function.__name__)
        return run(function, *given, **keywords)

    try:
        arguments = rule.bind(positional, named)
        for name, value in arguments.items():
            rule.check_option(name, value)
        if rule.composite:
            return _compose(tape, rule, positional, named, engine)
        for name, value in arguments.items():
            arguments[name] = _checked(tape, rule, name, value)
        application, moment = Application(function, rule, arguments, call_with), tape.moment()
        result = tape.tape.record(application, moment)
        return tape.kinks.follow(application, again, result, moment) if tape.kinks else result
    except Unsupported as problem:
        cause = f"{callables.display_name(function)} cannot be differentiated here: {problem.cause}"
        raise Unsupported(cause, problem.remedy) from None


def _compose(tape: Interpreter, rule: Rule, args: list[Any], kwargs: dict[str, Any], engine: dict[str, Any]) -> Any:
    assert rule.template
    try:
        result = tape.enter(rule.template, args, kwargs)
    except NotImplementedError as error:
        raise Unsupported.case(str(error)) from None
    return result if engine.get("dtype") is None else tape.call(np.asarray, result, engine["dtype"])


def _checked(tape: Interpreter, rule: Rule, name: str, value: Any) -> Any:
    """An argument as the template is to see it."""
    if name not in rule.operands:
        if tape.table.holds((value,)):
            raise Unsupported(f"it has no derivative in its argument {name}", "Pass a constant there.")
        return value
    if value is None or is_numeric(value):
        return value
    if isinstance(value, list | tuple) and name in rule.sequences:
        return _checked_item(tape, name, value)
    if isinstance(value, list | tuple | range):
        return tape.call(np.asarray, value)
    if isinstance(value, ARRAY) or hasattr(value, "__array_ufunc__") or tape.table.holds((value,)):
        raise _foreign(name, value)
    return np.asarray(value) if hasattr(value, "__array__") else value


def _checked_item(tape: Interpreter, name: str, item: Any) -> Any:
    if isinstance(item, list | tuple):
        return [_checked_item(tape, name, each) for each in item]
    if not is_numeric(item) and tape.table.holds((item,)):
        raise _foreign(name, item)
    return item


def _foreign(name: str, value: Any) -> Unsupported:
    kind = f"an array of {value.dtype}" if type(value) is np.ndarray else f"a {type(value).__name__}"
    return Unsupported(
        f"its argument {name} is {kind}",
        "Convert it to a plain array of numbers first, as in np.asarray(value, float).",
    )


def update_in_place(tape: Interpreter, function: operators.Function, target: Any, value: Any) -> Any:
    """`target += value` and the like, on an array."""
    tape.check_write(target)
    if is_inexact(target) and tape.table.holds((target, value)):
        result = tape.call(operators.OUT_OF_PLACE[function], target, value)
        if np.shape(result) == target.shape and np.can_cast(result.dtype, target.dtype, "same_kind"):
            tape.call(operator.setitem, target, ..., result)
            return target
    elif not is_numeric(target) and tape.table.holds((target, value)):
        raise _foreign("on the left", target)
    return tape.run(function, target, value)  # nothing is active, or NumPy is about to raise
