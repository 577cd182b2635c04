"""Recognise a wrapper that `exec` made to keep a signature. It has no source, and only passes its arguments on."""

import dis
import inspect
import types
from collections.abc import Callable
from typing import Any

# The instructions that only load variables, gather them into arguments, and return.
_PASSING_ON = (
    *("RESUME", "NOP", "COPY_FREE_VARS", "PUSH_NULL", "PRECALL", "KW_NAMES", "RETURN_VALUE", "EXTENDED_ARG"),
    *("LOAD_FAST", "LOAD_CONST", "LOAD_SMALL_INT", "LOAD_GLOBAL", "LOAD_DEREF", "LOAD_COMMON_CONSTANT"),
    *("BUILD_TUPLE", "BUILD_LIST", "BUILD_MAP", "BUILD_CONST_KEY_MAP", "LIST_", "DICT_MERGE", "CALL_INTRINSIC_1"),
)


def with_target(function: types.FunctionType, wrap: Callable[[Any], Any]) -> types.FunctionType | None:
    """A copy that calls `wrap(target)` in place of its target. None unless it is one call of a global or a cell."""
    code = function.__code__
    steps = [each for each in dis.get_instructions(code) if each.opname not in _PASSING_ON[:5]]
    others = [each.opname for each in steps if not each.opname.startswith(_PASSING_ON)]
    if others not in (["CALL"], ["CALL_KW"], ["CALL_FUNCTION_EX"]) or not _unpacks_only_its_own(code, steps):
        return None
    name = steps[0].argval
    if sum(each.argval == name for each in steps if each.opname == steps[0].opname) > 1:
        return None
    namespace, cells = dict(function.__globals__), dict(zip(code.co_freevars, function.__closure__ or (), strict=True))
    if steps[0].opname == "LOAD_DEREF":
        cells[name] = types.CellType(wrap(cells[name].cell_contents))
    elif steps[0].opname == "LOAD_GLOBAL" and name in namespace:
        namespace[name] = wrap(namespace[name])
    else:
        return None
    copy = types.FunctionType(code, namespace, None, function.__defaults__, tuple(cells.values()))
    copy.__kwdefaults__ = function.__kwdefaults__
    return copy


def _unpacks_only_its_own(code: types.CodeType, steps: list[dis.Instruction]) -> bool:
    """Whether every `*` in the call is on the function's own `*args`. Unpacking an array would copy its entries."""
    own = code.co_varnames[code.co_argcount + code.co_kwonlyargcount] if code.co_flags & inspect.CO_VARARGS else None
    is_starred = any(each.opname == "LIST_EXTEND" for each in steps)
    extended = [before.argval for before, each in zip(steps, steps[1:], strict=False) if each.opname == "LIST_EXTEND"]
    is_lone = steps[-2].opname == "CALL_FUNCTION_EX" and not is_starred and not steps[1].opname.startswith("BUILD")
    has_tuple = any(each.opname == "BUILD_TUPLE" for each in steps)
    return all(each == own for each in extended) and not (
        is_lone and not has_tuple and steps[1].argval not in (own, ())
    )
