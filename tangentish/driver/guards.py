"""Check before each call that what was compiled in from outside a function still holds."""

import itertools
import operator
from collections.abc import Iterable, Sequence
from typing import Any

from ..frontend.captures import Captures, Reference
from ..frontend.signatures import describe, describe_in_full
from ..objects.arrays import ARRAY
from ..objects.callables import MISSING
from ..templates import registry


def places_of(captures: Captures) -> dict[Reference, int]:
    """Where each reference's value is among those that the guards read. The call itself comes first."""
    return {reference: place + 1 for place, reference in enumerate(captures.references.values())}


def _outline(value: Any) -> Any:
    return describe(value) if isinstance(value, ARRAY) else type(value)


class Guards:
    """What the compiled code assumed about everything outside its arguments."""

    def __init__(self, captures: Captures, most: int | None = None) -> None:
        """With `most`, only so many are checked: the first that lowering met, without looking into objects."""
        references = list(captures.references.values())[:most]
        places = places_of(captures)
        # What is known by its id must stay alive. The data need not.
        self.alive = [
            each.value if each.guarded_by is id else getattr(each.value, "__globals__", None) for each in references
        ]
        self.version = registry.version
        bindings: Iterable[Any] = list(captures.bindings.values())[:most]
        self.lookups, self.names, self.bound = ([each[k] for each in bindings] for k in range(3))
        self.checks = [
            (places[each.parent] if each.parent else 0, each.read, summarise, summarise(each.value))
            for each in references
            for summarise in [_outline if most and each.summarise in (describe, describe_in_full) else each.guarded_by]
        ]

    def read(self, function: Any, arguments: Sequence[Any]) -> list[Any] | None:
        """The present value of each reference, at its place; None if an assumption no longer holds."""
        found = map(operator.call, self.lookups, self.names, itertools.repeat(MISSING))
        if not all(map(operator.is_, found, self.bound)):
            return None
        values: list[Any] = [(function, arguments)]
        try:
            for parent, read, summarise, expected in self.checks:
                values.append(value := read(values[parent]))
                if summarise(value) != expected:
                    return None
        except (LookupError, TypeError):  # a default or a closure cell is gone
            return None
        return values if self.version == registry.version else None
