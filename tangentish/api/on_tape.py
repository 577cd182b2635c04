"""Answer a request for a derivative in the taped form."""

import contextlib
from typing import Any

import numpy as np

from ..backends.selection import running
from ..driver.request import Call, Request, refusing_depth
from ..errors import refusal
from ..runtime import check_scalar
from ..runtime.tapes import in_mebibytes
from ..taped.context import FindStatic
from ..taped.recording import Recording
from ..taped.subclasses import is_subclass_array
from ..taped.table import Run
from .seeds import Pullback, fit_tangents


def on_tape(
    function: Any,
    request: Request,
    call: Call,
    run: Run,
    args: tuple[Any, ...],
    kwargs: dict[str, Any],
    find_static: FindStatic | None = None,
) -> Any:
    """Differentiate one call on a tape. `run` executes each operation, and `static` runs callees in the static form."""
    tangents = None
    if request.is_forward:
        args, tangent = args[:-1], args[-1]
        tangents = list(fit_tangents(call, [*args, *kwargs.values()], tangent, run).values())
    wrt = [k if k < len(args) else call.names[k] for k in call.wrt]
    with refusing_depth(function):
        recording = Recording(function, args, kwargs, wrt, tangents, call.location, run, find_static)
    if request.memory and not request.is_too_large and (size := recording.interpreter.table.size) > request.memory:
        cause = f"the taped form has saved {in_mebibytes(size)}, which is more than memory= allows"
        raise refusal(call.location, cause, "Only the static form checkpoints its loops. See tangentish.explain.")
    if not request.is_pullback:
        with contextlib.closing(recording):
            if request.is_forward:
                return (recording.value, recording.tangent()) if request.with_value else recording.tangent()
            return _gradient(recording, request, call)

    def sweep(cotangent: Any) -> tuple[Any, ...]:
        with running(recording.inputs, call.location):
            return tuple(recording.pull_back(cotangent).values())

    return recording.value, Pullback(sweep, recording.value, run)


def _gradient(recording: Recording, request: Request, call: Call) -> Any:
    result = recording.value
    if request.has_aux and not (isinstance(result, tuple | list) and len(result) == 2):
        raise refusal(call.location, "with has_aux=True the function must return a pair", "Return (value, aux).")
    value = result[0] if request.has_aux else result
    check_scalar(np.asarray(value) if is_subclass_array(value) else value, *call.location)
    gradients = tuple(recording.pull_back((1.0, None) if request.has_aux else 1.0).values())
    gradient = gradients if request.as_tuple else gradients[0]
    if request.with_value:
        return tuple(result) if request.has_aux else result, gradient
    return (gradient, result[1]) if request.has_aux else gradient
