"""`differentiated_in`. Lowering lists the candidates, and activity analysis later picks those that vary."""

from collections.abc import Iterable, Iterator
from typing import Any

from ...ir import calls
from ...ir.nodes import Aggregate, Var
from ...ir.types import INTERNAL, may_carry
from ...runtime.markers import differentiated_in, parts_at
from ..context import Context
from ..values import BuiltinMethod, Choice, Closure, Partial, slots_read_by
from .table import defines


@defines(differentiated_in)
def _differentiated_in(cx: Context, *values: Any) -> Any:
    assigned = map(cx.value_in, cx.facts.assigned_globals)
    return _parts_at(cx, calls.constant(()), *_candidates(cx, [*values, *assigned], set()))


@defines(parts_at)
def _parts_at(cx: Context, paths: Any, *values: Any) -> Any:
    return cx.emit(parts_at, [paths, *values], INTERNAL, rule=calls.PLAIN)


def _candidates(cx: Context, values: Iterable[Any], seen: set[Any]) -> Iterator[Var]:
    for value in values:
        if value not in seen:
            seen.add(value)
            yield from [value] if isinstance(value, Var) and may_carry(value.type) else ()
            yield from _candidates(cx, _parts(cx, value), seen)


def _parts(cx: Context, value: Any) -> Iterable[Any]:
    match value:
        case Aggregate():
            return value.items
        case Partial():
            return value.function, *value.args, *value.kwargs.values()
        case Choice():
            return value.functions
        case BuiltinMethod():
            return [value.owner]
        case Closure():
            return *map(cx.value_in, slots_read_by(value)), *value.defaults.values()
    return ()
