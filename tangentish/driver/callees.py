"""Compile a function that another one calls, apart from its caller.

Input: an `InnerEntry`, which is the callee with the types of one call. Output: a `Callee`. A helper that is not inlined
is then called through a `Call` operation. A derivative is inlined instead, since it has to be differentiated again.
"""

import functools
from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, TypeVar

from ..autodiff.call_operation import emit_call
from ..backends.python.constants import Subroutine
from ..backends.python.module import define_function
from ..errors import NotStatic
from ..frontend.context import Context, Mode
from ..frontend.entry import Goal
from ..frontend.inner import HelperEntry, InnerEntry, outline
from ..frontend.values import Closure
from ..ir import calls
from ..ir.nodes import Var, tuple_of, variables_in
from ..ir.types import Type
from .pipeline import Outputs, StaticForm, compile_program

T = TypeVar("T")


@dataclass(frozen=True)
class _Outcome:
    callee: tuple[StaticForm, Any] | NotStatic
    assumed: dict[Var, Hashable]  # about the types of the captured data, which may still widen


def compile_callee(
    cx: Context, entry: InnerEntry, outputs: Outputs, finish: Callable[[StaticForm], T], optimize: bool = True
) -> tuple[StaticForm, T]:
    """The static form, and what `finish` makes of it. Raises NotStatic if there is none.

    Every pass over the caller must get the same outcome, or what a pass learns would never apply to the next.
    """
    key = entry.key, outputs
    known: _Outcome | None = cx.facts.callees.get(key)
    if not known or known.assumed != _outlines(known.assumed):
        try:
            form = compile_program(entry, outputs, optimize)
            known = _Outcome((form, finish(form)), _outlines(form.extras))
        except NotStatic as obstacle:
            known = _Outcome(obstacle, _outlines(entry.captures.variables))
        cx.facts.callees[key] = known
    if isinstance(known.callee, NotStatic):
        raise known.callee
    return known.callee


def _outlines(variables: Any) -> dict[Var, Hashable]:
    return {var: outline(var.type) for var in variables}


def call_helper(cx: Context, callee: Any, args: Sequence[Any], kwargs: Mapping[str, Any], optimize: bool) -> Any:
    """The result of a `Call` of it. None unless it takes and gives only numbers and arrays, and has no effects."""
    is_forward = cx.mode is Mode.TANGENT
    goal = Goal(Mode.TANGENT if is_forward else Mode.PULLBACK, has_sparse_seeds=True, is_helper=True)
    entry = HelperEntry(cx, callee, args, kwargs, goal)
    if not entry.is_possible:
        return None
    name = (callee.tree.name if isinstance(callee, Closure) else callee.value.__name__).strip("<>")
    outputs = Outputs(name + ("_jvp" if is_forward else "_vjp"), is_flat=True)

    def finish(form: StaticForm) -> tuple[Subroutine, list[Type], bool]:
        subroutine = Subroutine(outputs.name, functools.partial(define_function, form.program))
        return subroutine, [var.type for var in variables_in([entry.result])], not calls.numeric(entry.result)

    try:
        form, (subroutine, types, is_tuple) = compile_callee(cx, entry, outputs, finish, optimize)
    except NotStatic:
        return None
    if not (form.effects.is_closed and form.effects.is_repeatable) or form.effects.may_alias:
        return None
    results = emit_call(cx, subroutine, list(entry.given.values()), form.extras, types)
    return tuple_of(results) if is_tuple else results[0]
