"""Markers: calls that instruct a derivative, and do nothing in a plain call."""

import functools
import sys
import types
from collections.abc import Callable
from typing import Any

from ..objects.registry import parts_of
from .structures import Path, finish_gradient


def derivative_order() -> int:
    """How many derivatives are being taken of the code that calls this."""
    return 0


def outer_order() -> int:
    """In a template: how many derivatives are being taken of the one that it computes."""
    return 0


class RareCase(ArithmeticError):
    """The call has met a case that its code was generated without. The careful version handles it."""


def rarely(condition: Any) -> Any:
    """The condition. Where a call can start again, the code is first generated as if it were false."""
    return condition


def is_differentiated(value: Any) -> bool:
    """Whether a derivative that is being taken flows through anything that the value holds or can reach."""
    return False


def followed(function: Any) -> Any:
    """The function as a callback for code that runs off the tape. Its own operations are still differentiated."""
    return function


def assume_constant(value: Any, cause: str, remedy: str, /) -> None:
    """Have the derivative refused, once the function has run, if this number or array turns out to have a slope."""


def differentiated_in(*values: Any) -> tuple[Any, ...]:
    """The differentiated numbers and arrays that the values hold or can reach, as the very objects.

    The static form may give a whole list in place of its items, and adds the differentiated globals.
    """
    return ()


def parts_at(paths: tuple[Path, ...], *values: Any) -> tuple[Any, ...]:
    """`differentiated_in` as generated code has it. A part that has not been assigned yet is None."""

    def part(holder: Any, key: Any) -> Any:
        return (parts_of(holder) or {}).get(key)

    return tuple(functools.reduce(part, path[1:], part(values, path[0])) for path in paths)


def prefer_static(helper: Callable[..., Any]) -> Callable[..., Any]:
    """Have the tape run a rule's helper in the static form where it can, as it does a user's helper with a loop."""
    vars(helper)["prefers_static"] = True
    return helper


class Record:
    """The base of a rule's class whose instances are only their attributes. The static form can then make one."""


class _Skip(Exception):
    pass


class insert_grad_of:
    """`with insert_grad_of(x) as dx:` runs its body at this point of the reverse sweep, and not before.

    There `dx` is the gradient with respect to `x` that the rest of the function gives. The body may rebind it.
    """

    def __init__(self, x: Any) -> None:
        self._x = x

    def __enter__(self) -> Any:
        # Only an exception can skip the body of a `with`, and only a trace function can raise one in there.
        zeros, frame = finish_gradient(self._x, None), sys._getframe(1)
        self._tracing: Any = sys.gettrace(), frame, frame.f_trace, frame.f_trace_opcodes
        frame.f_trace, frame.f_trace_opcodes = _skip, True
        sys.settrace(lambda *_: None)
        return zeros

    def __exit__(self, kind: type | None, error: object, traceback: object) -> bool:
        trace, frame, *own = self._tracing
        frame.f_trace, frame.f_trace_opcodes = own
        sys.settrace(trace)
        del self._tracing
        return kind is _Skip


def _skip(frame: types.FrameType, event: str, argument: object) -> Any:
    raise _Skip
