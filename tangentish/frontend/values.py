"""Values that exist only while lowering. They are called or iterated over, and never reach the generated code."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Mapping
from dataclasses import dataclass, field
from typing import Any, ClassVar

import gast

from ..ir.nodes import Const
from ..ir.types import VIRTUAL, Type
from ..objects.callables import GENERATED
from ..syntax.trees import Node
from ..templates.stand_ins import CLASSES

Consumer = Callable[[Any], None]

# A variable: the key of its frame, and its name.
Slot = tuple[Hashable, str]


@dataclass(eq=False)
class Frame:
    """One inlined call, or one comprehension."""

    key: Hashable  # the same in every pass
    serial: int
    names: frozenset[str]
    function: Const  # the real function whose globals and closure cells it sees
    is_users: bool
    parent: Frame | None = None
    first_argument: Any = None
    consume: Consumer | None = None  # what `yield` does

    @property
    def is_generated(self) -> bool:
        return bool(self.function.value.__globals__.get("__name__") == GENERATED)


class Virtual:
    type: ClassVar[Type] = VIRTUAL


@dataclass(eq=False)
class Closure(Virtual):
    tree: Node
    frame: Frame
    defaults: Mapping[str, Any]


def slots_read_by(closure: Closure) -> list[Slot]:
    names = dict.fromkeys(node.id for node in gast.walk(closure.tree) if isinstance(node, gast.Name))
    slots = []
    for name in names:
        frame: Frame | None = closure.frame
        while frame and name not in frame.names:
            frame = frame.parent
        slots += [(frame.key, name)] if frame else []
    return slots


@dataclass(eq=False)
class Partial(Virtual):
    """A function with some of its arguments. A bound method is one."""

    function: Any
    args: tuple[Any, ...]
    kwargs: Mapping[str, Any]


def stand_in_class(value: Any) -> type | None:
    """The class of a stand-in for a library's object, which `stand_ins.py` describes; None for any other value."""
    cls = getattr(value.function, "value", None) if isinstance(value, Partial) else None
    return cls if isinstance(cls, type) and cls in CLASSES else None


@dataclass(eq=False)
class Choice(Virtual):
    """One of several functions, chosen by a branch. `number` says which."""

    number: Any
    functions: tuple[Any, ...]


@dataclass(eq=False)
class BuiltinMethod(Virtual):
    owner: Any
    name: str


@dataclass(eq=False)
class Super(Virtual):
    after: type
    instance: Any


@dataclass(eq=False)
class Iterator(Virtual):
    """`zip`, `enumerate`, `reversed`, or a dict's `items`, `keys` or `values`, over its `parts`."""

    kind: str
    parts: tuple[Any, ...]
    depth: int | None  # of the loops around its creation; None if it can be iterated over many times
    is_spent: bool = False


@dataclass(eq=False)
class Generator(Iterator):
    """Lowering its loops with the consumer's body in place of each `yield` fuses the two."""

    push: Callable[[Consumer, Slot | None], None] = field(kw_only=True)


@dataclass(eq=False)
class GradientOf(Virtual):
    """What `insert_grad_of` returns."""

    subject: Any


@dataclass(eq=False)
class Poison(Virtual):
    """A variable that may hold either of two things that cannot be merged. Only reading it is a problem."""
