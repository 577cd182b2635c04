"""Markers: calls that instruct a derivative, and do nothing in a plain call."""

import sys
import types
from typing import Any

from .structures import finish_gradient


def derivative_order() -> int:
    """How many derivatives are being taken of the code that calls this."""
    return 0


def is_differentiated(value: Any) -> bool:
    """Whether a derivative that is being taken flows through anything that the value holds or can reach."""
    return False


def followed(function: Any) -> Any:
    """The function as a callback for code that runs off the tape. Its own operations are still differentiated."""
    return function


def assume_constant(value: Any, cause: str, remedy: str, /) -> None:
    """Have the derivative refused, once the function has run, if this number or array turns out to have a slope."""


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
