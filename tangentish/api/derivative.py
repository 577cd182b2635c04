"""The callable that `grad` and `hvp` return: on each call it picks the static form or the taped one."""

import contextlib
import dataclasses
import functools
import operator
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from ..backends import cuda, native
from ..driver.cache import Specialisation, specialisations
from ..driver.request import Call, Request, check_arguments, resolve, where_defined, with_defaults
from ..errors import refusal
from ..frontend.signatures import describe_argument
from ..ir.types import Opaque
from ..objects.arrays import ARRAY
from ..runtime import check_scalar, snapshot
from ..runtime.checks import NUMBERS
from ..runtime.discarding import has_nan
from ..runtime.kinks import AtKink
from ..runtime.overlap import overlaps
from ..runtime.shadows import shares_memory
from ..runtime.structures import leaves
from ..syntax.reachability import reachable
from ..taped.anomalies import is_watched
from ..taped.interpreter import Compiled
from ..taped.recording import Recording
from ..taped.table import Run
from . import foreign, pickling
from .seeds import Pullback, fit_tangents, vector_last
from .wrapper import Wrapper

Arguments = tuple[Any, ...]
Keywords = dict[str, Any]


class _Foreign(Exception):
    """Some of the arguments are another framework's arrays."""


class Derivative(Wrapper):
    """In forward mode it takes a tangent after the function's positional arguments, with the gradient's structure."""

    _transform: Request

    def __init__(self, function: Callable[..., Any], request: Request) -> None:
        super().__init__(function, request)
        self._compiled = specialisations(function, request)
        self._latest: tuple[Specialisation, bool] | None = None  # and whether it ran; only for `source` to show

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        request = self._transform
        primals = args[:-1] if request.is_forward else args
        try:
            variant, inputs, kwargs = self._select(primals, kwargs)
        except _Foreign:
            variant = None
        if not variant:
            return foreign.call_with_foreign_arrays(
                functools.partial(Derivative.__call__, self), args, kwargs, self._usage
            )
        self._latest = variant, inputs is not None
        if inputs is None or is_watched.get():
            with cuda.running((args, kwargs), variant.call.location) as run:
                return self._on_tape(run, variant.call, args, kwargs, None if is_watched.get() else _run_compiled)
        try:
            if request.is_forward:
                result = self._push(variant, inputs, args[-1])
            else:
                result = variant.run(variant.function, *inputs)
        except AtKink:
            pass
        else:
            if request.is_pullback:
                return result[0], Pullback(functools.partial(variant.run, result[1]), result[0])
            if not (variant.skipped_guards and has_nan(result[request.with_value] if request.has_aux else result)):
                return result
        return self._carefully(args, kwargs)

    def _carefully(self, args: Arguments, kwargs: Keywords) -> Any:
        """Start again without shortcuts. They are taken only where the function has no effects."""
        careful = self._careful()
        with without_warnings():  # the first run has given them
            result = careful(*args, **kwargs)
        self._latest = careful._latest
        return result

    def _careful(self) -> "Derivative":
        return Derivative(self._function, dataclasses.replace(self._transform, is_careful=True))

    def _select(self, args: Arguments, kwargs: Keywords) -> tuple[Specialisation, list[Any] | None, Keywords]:
        """The specialisation, the arguments of its static form if that can run, and the keywords in full."""
        function, request, inputs = self._function, self._transform, [*args, *kwargs.values()]
        signature = (*kwargs, *map(describe_argument, inputs))
        units = tuple(map(native.unit_axes, inputs)) if request.jit else ()
        found = self._compiled.find(function, (signature, units) if any(units) else signature, inputs)
        if not (found and found[0].function) and foreign.has_foreign_arrays(args, kwargs):
            raise _Foreign
        if not found:
            if omitted := with_defaults(function, request, args, kwargs):
                return self._select(args, kwargs | omitted)
            with _refusing_depth(function):
                call = resolve(function, request, args, kwargs)
                check_arguments(function, request, call, inputs)
                found = self._compiled.add(
                    function, signature, call, signature[len(kwargs) :], len(args), units, inputs
                )
        variant, captures = found
        if variant.extras:
            inputs += [captures[place] for place in variant.extras]
        is_static = variant.function and not (variant.written and overlaps(inputs, variant.written, _arrays_in))
        return variant, inputs if is_static else None, kwargs

    def _usage(self, args: Arguments, kwargs: Keywords) -> foreign.Usage:
        variant, inputs, _ = self._select(args[:-1] if self._transform.is_forward else args, kwargs)
        is_known = inputs is not None and not (self._transform.is_forward and kwargs)  # the tangent shifts those
        return foreign.Usage(variant.call.wrt, variant.written if is_known else None)

    def _push(self, variant: Specialisation, inputs: list[Any], tangent: Any) -> Any:
        given, count = fit_tangents(variant.call, inputs, tangent, operator.call), len(variant.call.names)
        tangents = [given[position] for position in sorted(given)]
        tangents = snapshot(tangents) if variant.written else tangents  # one might be what is written to
        return variant.run(variant.function, *inputs[:count], *tangents, *inputs[count:])

    def call_within(self, run: Run, args: Arguments, kwargs: Keywords) -> Any:
        function, request = self._function, self._transform
        primals = args[:-1] if request.is_forward else args
        kwargs = kwargs | with_defaults(function, request, primals, kwargs)
        call = resolve(function, request, primals, kwargs)
        check_arguments(function, request, call, [*primals, *kwargs.values()])
        return self._on_tape(run, call, args, kwargs)

    def _on_tape(
        self, run: Run, call: Call, args: Arguments, kwargs: Keywords, compiled: Compiled | None = None
    ) -> Any:
        request, tangents = self._transform, None
        if request.is_forward:
            args, tangent = args[:-1], args[-1]
            tangents = list(fit_tangents(call, [*args, *kwargs.values()], tangent, run).values())
        wrt = [k if k < len(args) else call.names[k] for k in call.wrt]
        with _refusing_depth(self._function):
            recording = Recording(self._function, args, kwargs, wrt, tangents, call.location, run, compiled)
        result = recording.value
        if request.is_forward:
            return (result, recording.tangent()) if request.with_value else recording.tangent()
        if request.is_pullback:

            def sweep(cotangent: Any) -> tuple[Any, ...]:
                with cuda.running(recording.inputs, call.location):
                    return tuple(recording.pull_back(cotangent).values())

            return result, Pullback(sweep, result, run)
        if request.has_aux and not (isinstance(result, tuple | list) and len(result) == 2):
            raise refusal(call.location, "with has_aux=True the function must return a pair", "Return (value, aux).")
        check_scalar(result[0] if request.has_aux else result, *call.location)
        gradients = tuple(recording.pull_back((1.0, None) if request.has_aux else 1.0).values())
        gradient = gradients if request.as_tuple else gradients[0]
        if request.with_value:
            return tuple(result) if request.has_aux else result, gradient
        return (gradient, result[1]) if request.has_aux else gradient

    def __reduce__(self) -> str | tuple[Any, ...]:
        request = self._transform
        first = request.argnums, request.argnames, request.with_value, request.has_aux
        rest = {name: value for name, value in vars(request).items() if value != getattr(Request(*first), name)}
        return pickling.reduce(self, (restore, (self._function, *first, rest)))


class HessianProduct(Derivative):
    """What `hvp` returns: forward mode over a gradient, with three ways to pass the vector."""

    def __init__(self, function: Callable[..., Any], request: Request) -> None:
        super().__init__(function, request)
        self._unchecked = Derivative(function, request)

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        args, kwargs = vector_last(self._function, self._transform, args, kwargs)
        return super().__call__(*args, **kwargs)

    def call_within(self, run: Run, args: Arguments, kwargs: Keywords) -> Any:
        return super().call_within(run, *vector_last(self._function, self._transform, args, kwargs))

    def hessp(self, x: Any, v: Any, /, *args: Any, **kwargs: Any) -> Any:
        """The same product, with its arguments in the order of SciPy's `hessp`."""
        return self._unchecked(x, *args, v, **kwargs)


def _arrays_in(value: Any) -> list[Any]:
    """Those of a library's object, such as a sparse matrix."""
    if isinstance(value, NUMBERS) or callable(value) or Opaque(type(value)).is_inert:
        return []
    return [each for each in reachable([value]) if isinstance(each, ARRAY)]


def without_warnings() -> np.errstate:
    """Silence NumPy's floating-point warnings. What is to raise still does."""
    return np.errstate(**{kind: "ignore" for kind, action in np.geterr().items() if action == "warn"})  # type: ignore[arg-type]


@contextlib.contextmanager
def _refusing_depth(function: Any) -> Iterator[None]:
    try:
        yield
    except RecursionError:
        cause = "its code, its calls, its arguments or its result nest too deeply to follow, or hold themselves"
        raise refusal(where_defined(function), cause, "Flatten what nests, or write it as a loop.") from None


def restore(function: Any, argnums: Any, argnames: Any, with_value: bool, has_aux: bool, rest: Any = ()) -> Derivative:
    """Pickles name this function, so it keeps its place and its parameters, and `Request` the names of its fields."""
    request = Request(argnums, argnames, with_value, has_aux, **dict(rest))
    return (HessianProduct if request.is_forward and not with_value else Derivative)(function, request)


def _run_compiled(
    function: Any, args: Arguments, wrt: tuple[int, ...], is_active: Callable[[list[Any]], bool], tangents: Any
) -> tuple[Any, Any] | None:
    """A helper of a taped function in the static form: its value, and its pullback or, given tangents, its tangent.

    None if it has to be taped too.
    """
    is_forward = tangents is not None
    request = Request(wrt, with_value=is_forward, wants_pullback=not is_forward, is_forward=is_forward, is_helper=True)
    derivative = Derivative(function, request)
    try:
        variant, inputs, _ = derivative._select(args, {})
    except _Foreign:
        return None
    effects = variant.effects
    if inputs is None or not effects.is_closed or is_active(inputs[len(args) :]):
        return None
    if effects.may_alias and not effects.is_repeatable:
        return None
    value, derived = derivative._push(variant, inputs, tangents) if is_forward else derivative(*args)
    parts = list(leaves(value)) if effects.may_alias else []
    if any(shares_memory(part, other) for k, part in enumerate(parts) for other in (*parts[:k], *leaves(inputs))):
        return None
    return value, derived
