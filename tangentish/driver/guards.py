"""Check before each call that what a specialisation assumes still holds. The checks are generated code, for speed."""

import functools
from collections.abc import Callable, Hashable, Sequence
from typing import Any

from ..backends import native
from ..frontend.captures import Captures, Reference
from ..frontend.signatures import TypeSignature, describe, describe_argument, describe_in_full
from ..objects.arrays import ARRAY
from ..objects.callables import MISSING
from ..templates import registry
from .checks import CheckWriter, is_host_array

Check = Callable[[Any, Sequence[Any]], list[Any] | None]  # of a function and its arguments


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
        self.bindings = list(captures.bindings.values())[:most]
        self.checks = [
            (places[each.parent] if each.parent else 0, each.read, summarise, summarise(each.value))
            for each in references
            for summarise in [_outline if most and each.summarise in (describe, describe_in_full) else each.guarded_by]
        ]

    @functools.cached_property
    def read(self) -> Check:
        """Gives the present value of each reference, at its place; None if an assumption no longer holds."""
        self._write(w := CheckWriter("function", "arguments"))
        return w.finish(f"[{', '.join(f'value_{place}' for place in range(len(self.checks) + 1))}]")

    def with_arguments(
        self, descriptions: Sequence[TypeSignature], units: Sequence[Hashable], extras: Sequence[int]
    ) -> Check:
        """A check of the positional arguments too, which gives them followed by the values at the places `extras`."""
        w, names = CheckWriter("function", "arguments"), [f"argument_{place}" for place in range(len(descriptions))]
        w.require(f"len(arguments) == {len(names)}")
        w.lines.append(f"[{', '.join(names)}] = arguments")
        for name, description in zip(names, descriptions, strict=True):
            w.require_summary(name, describe_argument, description)
        for name, description, pattern in zip(names, descriptions, units, strict=False):
            if is_host_array(description) and not pattern:
                w.require(f"1 not in {name}.shape")
                if description[2] == 2:
                    w.require(f"not {name}.flags.fnc or not {w.name(native.unit_axes)}({name})")
            elif description not in (float, int):
                w.require_summary(name, native.unit_axes, pattern)
        self._write(w)
        return w.finish(f"[{', '.join([*names, *(f'value_{place}' for place in extras)])}]")

    def _write(self, w: CheckWriter) -> None:
        missing = w.name(MISSING)
        for lookup, name, bound in self.bindings:
            w.require(f"{w.name(lookup)}({w.name(name)}, {missing}) is {w.name(bound)}")
        w.lines.append("value_0 = function, arguments")
        for place, (parent, read, summarise, expected) in enumerate(self.checks, 1):
            w.lines.append(f"value_{place} = {w.name(read)}(value_{parent})")
            if summarise is id:
                w.require(f"value_{place} is {w.name(self.alive[place - 1])}")
            else:
                w.require_summary(f"value_{place}", summarise, expected)
        w.require(f"{w.name(registry)}.version == {self.version}")
