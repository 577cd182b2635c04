"""Check operations that have a user's rule, in the taped form."""

import contextlib
import functools
from collections.abc import Callable
from typing import Any

from ..errors import Unsupported
from ..objects.arrays import ARRAY
from ..objects.callables import display_name
from ..runtime import call_checked, detached, snapshot
from ..runtime.custom_calls import aliased_by, undeclared_view
from ..runtime.structures import leaves, map_leaves
from ..templates.rule import Rule
from .context import TapeContext


def require_constant_state(tape: TapeContext, function: Any, rule: Rule) -> None:
    """Refuse an operation or a template that reads an active value from its globals or its closure."""
    name = display_name(function)
    for reader, code in ((f"the template of {name}", rule.template), (name, function)):
        for variable, value in tape.tape.footprint(code).state():
            if not isinstance(value, type) and tape.table.holds((value,)):
                cause = f"{reader} reads {variable}, which is differentiated"
                raise Unsupported(cause, f"Pass {variable} to the operation as an argument, and assign d[{variable}].")


def checked(tape: TapeContext, function: Any, rule: Rule, plainly: Callable[..., Any]) -> Callable[..., Any]:
    """Wrap `plainly` to refuse undeclared writes, note what it stores, and copy its result to fresh memory."""

    def call(*args: Any, **kwargs: Any) -> Any:
        given = (*args, *kwargs.values())
        watched = [each for each in leaves(given) if rule.has_formula or tape.table.is_active(each)]
        keeps_state = rule.has_formula and tape.tape.footprint(function, given).assigns
        with tape.escapes.noting_stores((function, *given)) if keeps_state else contextlib.nullcontext():
            result = call_checked(
                functools.wraps(function, ("__name__",), ())(lambda: plainly(*args, **kwargs)), watched
            )
        aliased = aliased_by(result, watched)
        if rule.has_formula:
            result = map_leaves(lambda leaf: tape.run(snapshot, leaf) if isinstance(leaf, ARRAY) else leaf, result)
        elif any(map(tape.table.is_active, leaves(result))):
            result = map_leaves(detached, result)
        for array in (*aliased, *leaves(result)) if aliased else ():
            tape.forbid_writes(array, undeclared_view())
        return result

    return call
