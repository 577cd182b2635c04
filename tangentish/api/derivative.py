"""The callable that `grad` returns: on each call it picks the static form or the taped one."""

import functools
import operator
import sys
import threading
import types
from collections.abc import Callable
from typing import Any

import numpy as np

from ..errors import refusal
from ..frontend.descriptions import describe
from ..runtime import check_scalar, copy_of, finish_gradient
from ..runtime.checks import is_numeric
from ..runtime.structures import is_inexact, map_leaves
from ..specialize.cache import Specialisation, specialisations
from ..specialize.overlap import overlaps
from ..specialize.request import Call, Request, caller, check_arguments, resolve, with_defaults
from ..taped.interpreter import Compiled, Nested
from ..taped.recording import Recording
from ..taped.table import Run
from . import foreign, pickling


class _Foreign(Exception):
    pass


class Derivative(Nested):
    def __init__(self, function: Callable[..., Any], request: Request) -> None:
        functools.update_wrapper(self, function, updated=())
        self._function, self._request = function, request
        self._compiled = specialisations(function, request)
        self._instance: object = None  # of a method that was decorated in its class
        self._latest: tuple[Specialisation, bool] | None = None  # and whether it ran; only for `source` to show

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        try:
            variant, inputs, kwargs = self._select(args, kwargs)
        except _Foreign:
            variant = None
        if not variant:
            return foreign.call_with_foreign_arrays(self, args, kwargs)
        self._latest = variant, inputs is not None
        if inputs is None:
            return self._on_tape(operator.call, variant.call, args, kwargs, _run_compiled)
        result = variant.run(variant.function, *inputs)
        if self._request.is_pullback:
            return result[0], Pullback(functools.partial(variant.run, result[1]), result[0])
        return result

    def _select(
        self, args: tuple[Any, ...], kwargs: dict[str, Any]
    ) -> tuple[Specialisation, list[Any] | None, dict[str, Any]]:
        """The specialisation, the arguments of its static form if that can run, and the keywords in full."""
        function, inputs = self._function, [*args, *kwargs.values()]
        signature = (*kwargs, *map(describe, inputs))
        found = self._compiled.find(function, signature)
        if not found:
            if foreign.has_foreign_arrays(args, kwargs):
                raise _Foreign
            if omitted := with_defaults(function, self._request, args, kwargs):
                return self._select(args, kwargs | omitted)
            call = resolve(function, self._request, args, kwargs)
            check_arguments(function, self._request, call, inputs)
            found = self._compiled.add(function, signature, call, signature[len(kwargs) :], len(args))
        variant, outside = found
        if variant.extras:
            inputs += [outside[place] for place in variant.extras]
        is_static = variant.function and not (variant.written and overlaps(inputs, variant.written))
        return variant, inputs if is_static else None, kwargs

    def call_within(self, run: Run, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        kwargs = kwargs | with_defaults(self._function, self._request, args, kwargs)
        call = resolve(self._function, self._request, args, kwargs)
        check_arguments(self._function, self._request, call, [*args, *kwargs.values()])
        return self._on_tape(run, call, args, kwargs)

    def _on_tape(
        self, run: Run, call: Call, args: tuple[Any, ...], kwargs: dict[str, Any], compiled: Compiled | None = None
    ) -> Any:
        request, wrt = self._request, [k if k < len(args) else call.names[k] for k in call.wrt]
        recording = Recording(self._function, args, kwargs, wrt, call.location, run, compiled)
        result = recording.value
        if request.is_pullback:
            return result, Pullback(lambda cotangent: tuple(recording.pull_back(cotangent).values()), result, run)
        if request.has_aux and not (isinstance(result, tuple | list) and len(result) == 2):
            raise refusal(call.location, "with has_aux=True the function must return a pair", "Return (value, aux).")
        check_scalar(result[0] if request.has_aux else result, *call.location)
        gradients = tuple(recording.pull_back((1.0, None) if request.has_aux else 1.0).values())
        gradient = gradients if request.as_tuple else gradients[0]
        if request.with_value:
            return tuple(result) if request.has_aux else result, gradient
        return (gradient, result[1]) if request.has_aux else gradient

    def __get__(self, instance: object, owner: type | None = None) -> Any:
        """As a decorator on a method, `argnums` counts from the parameter after `self`."""
        if instance is None or not isinstance(self._function, types.FunctionType | Derivative):
            return self
        bound = Derivative(self._function.__get__(instance, owner), self._request)
        bound._instance = instance
        return bound

    def __reduce__(self) -> str | tuple[Any, ...]:
        module, name = getattr(self, "__module__", ""), getattr(self, "__qualname__", "")
        if getattr(sys.modules.get(module), name, None) is self:  # it is decorated, and so has its function's name
            return name
        if self._instance is not None:
            return getattr, (self._instance, name.rpartition(".")[2])
        request = self._request
        options = request.argnums, request.argnames, request.with_value, request.has_aux
        return pickling.with_sources((restore, (self._function, *options)), self._function)

    def __repr__(self) -> str:
        return f"<derivative of {self._function!r}>"


def _run_compiled(
    function: Any, args: tuple[Any, ...], wrt: tuple[int, ...], is_active: Callable[[list[Any]], bool]
) -> tuple[Any, Callable[[Any], Any]] | None:
    """A helper of a taped function in the static form, as a value and a pullback; None if it has to be taped too."""
    variant, inputs, _ = Derivative(function, Request(wrt, wants_pullback=True))._select(args, {})
    if inputs is None or not variant.is_closed or is_active(inputs[len(args) :]):
        return None
    value, sweep = variant.run(variant.function, *inputs)
    return value, Pullback(functools.partial(variant.run, sweep), value)


def restore(function: Any, argnums: Any, argnames: Any, with_value: bool, has_aux: bool) -> Derivative:
    """Pickles name this function, so it keeps its place and its parameters."""
    return Derivative(function, Request(argnums, argnames, with_value, has_aux))


class Pullback(Nested):
    def __init__(self, sweep: Callable[[Any], Any], value: Any, run: Run = operator.call) -> None:
        self._sweep, self._value, self._run = sweep, copy_of(value), run
        self._running = threading.Lock()  # its adjoint buffers are reused

    def __call__(self, cotangent: Any) -> Any:
        try:
            map_leaves(_check_cotangent, self._value, cotangent)
        except (LookupError, AttributeError, TypeError, ValueError) as error:
            raise refusal(
                caller(),
                f"the cotangent does not match the value: {error}",
                "Give it the value's structure and shapes.",
            ) from None
        with self._running:
            return self._sweep(map_leaves(_or_zeros, self._value, self._run(finish_gradient, self._value, cotangent)))

    def call_within(self, run: Run, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        if self._run != run:
            raise refusal(
                caller(), "this pullback was made outside the function being differentiated", "Call vjp inside it."
            )
        return self(*args, **kwargs)


def _or_zeros(leaf: Any, cotangent: Any) -> Any:
    """For a result that is an integer this time, and might have been a float."""
    return np.zeros(np.shape(leaf))[()] if cotangent is None and is_numeric(leaf) else cotangent


def _check_cotangent(leaf: Any, cotangent: Any) -> None:
    if is_inexact(leaf) and cotangent is not None and np.shape(cotangent) not in (np.shape(leaf), ()):
        raise ValueError(f"it has the shape {np.shape(cotangent)} in place of {np.shape(leaf)}")
