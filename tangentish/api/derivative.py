"""The callable that `grad` and `hvp` return: on each call it picks the static form or the taped one."""

import dataclasses
import functools
import operator
from collections.abc import Callable
from typing import Any

import numpy as np

from ..backends.selection import running
from ..driver.cache import Specialisation, specialisations
from ..driver.request import Request, check_arguments, resolve, with_defaults
from ..driver.static_calls import find_static
from ..errors import NotStatic
from ..objects.callables import is_from_signal_handler
from ..runtime import snapshot
from ..runtime.discarding import AtPole, has_nan
from ..runtime.markers import RareCase
from ..runtime.tapes import TapeTooLarge
from ..taped.anomalies import is_watched
from ..taped.table import Run
from . import foreign, pickling
from .budgets import run_within, sizes_of
from .on_tape import on_tape
from .seeds import Pullback, fit_tangents, vector_last
from .wrapper import Wrapper

Arguments = tuple[Any, ...]
Keywords = dict[str, Any]


class _Foreign(Exception):
    """Some of the arguments are another framework's arrays."""


class NotBatched(Exception):
    """The derivative has no static form that takes a batch of seeds. Nothing with an effect has run."""


def _require_native_arrays(args: Arguments, kwargs: Keywords) -> None:
    if foreign.has_foreign_arrays(args, kwargs):
        raise _Foreign


class Derivative(Wrapper):
    """A differentiated function. In forward mode its last positional argument is the tangent."""

    _transform: Request

    def __init__(self, function: Callable[..., Any], request: Request) -> None:
        super().__init__(function, request)
        self._compiled = specialisations(function, request)
        self._latest: tuple[Specialisation, bool] | None = None  # and whether it ran; only for `source` to show

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        primals = args[:-1] if self._transform.is_forward else args
        try:
            variant, inputs, kwargs = self._compiled.select(self._function, primals, kwargs, _require_native_arrays)
        except _Foreign:
            variant = None
        if not variant:
            return foreign.call_with_foreign_arrays(
                functools.partial(Derivative.__call__, self), args, kwargs, self._usage
            )
        return self._run(variant, inputs, args, kwargs)

    def _run(self, variant: Specialisation, inputs: list[Any] | None, args: Arguments, kwargs: Keywords) -> Any:
        """Run what `_select` has given for these arguments."""
        request = self._transform
        self._latest = variant, inputs is not None
        if inputs is None or is_watched.get():
            if request.is_batched:
                raise NotBatched
            with running((args, kwargs), variant.call.location) as run:
                find = functools.partial(find_static, is_forward=request.is_forward, jit=request.jit)
                static = None if is_watched.get() else find
                return on_tape(self._function, request, variant.call, run, args, kwargs, static)
        if variant.too_large and sizes_of(inputs) in variant.too_large:
            return self._with(args, kwargs, is_too_large=True)
        try:
            if request.is_forward:
                result = self._push(variant, inputs, args[-1])
            elif variant.has_tapes:
                result = run_within(request, variant, inputs)
            else:
                result = variant.run(variant.function, *inputs)
        except TapeTooLarge:
            variant.too_large.add(sizes_of(inputs))
        except AtPole as stop:
            with without_warnings():
                taped = dataclasses.replace(variant, obstacle=NotStatic(str(stop), stop.location))
                return self._run(taped, None, args, kwargs)
        except Exception as error:
            if not isinstance(error, RareCase) and (not variant.skipped_handlers or is_from_signal_handler(error)):
                raise
        else:
            if request.is_pullback:
                sweep = functools.partial(variant.run, result[1])
                return result[0], sweep if request.is_batched else Pullback(sweep, result[0])
            if not (variant.skipped_guards and has_nan(result[request.with_value] if request.has_aux else result)):
                return result
        # Outside the handlers, whose tracebacks would keep the tapes alive.
        is_too_large = request.is_too_large or bool(variant.too_large) and sizes_of(inputs) in variant.too_large
        changes = {"is_too_large": True} if is_too_large != request.is_too_large else {"is_careful": True}
        with without_warnings():  # the first run has given them
            return self._with(args, kwargs, **changes)

    def _with(self, args: Arguments, kwargs: Keywords, **changes: Any) -> Any:
        """Run another version. After a first run that is safe, since only a function without effects gives one up."""
        other = Derivative(self._function, dataclasses.replace(self._transform, **changes))
        result = other(*args, **kwargs)
        self._latest = other._latest
        return result

    def _select(self, args: Arguments, kwargs: Keywords) -> tuple[Specialisation, list[Any] | None, Keywords]:
        return self._compiled.select(self._function, args, kwargs, _require_native_arrays)

    def _usage(self, args: Arguments, kwargs: Keywords) -> foreign.Usage:
        variant, inputs, _ = self._select(args[:-1] if self._transform.is_forward else args, kwargs)
        is_known = inputs is not None and not (self._transform.is_forward and kwargs)  # the tangent shifts the keywords
        return foreign.Usage(variant.call.wrt, variant.written if is_known else None)

    def _push(self, variant: Specialisation, inputs: list[Any], tangent: Any) -> Any:
        if self._transform.is_batched:
            given = dict(zip(variant.call.wrt, tangent, strict=True))
        else:
            given = fit_tangents(variant.call, inputs, tangent, operator.call)
        tangents = [given[position] for position in sorted(given)]
        return variant.push(inputs, snapshot(tangents) if variant.written else tangents)  # one might be written to

    def call_within(self, run: Run, args: Arguments, kwargs: Keywords) -> Any:
        function, request = self._function, self._transform
        primals = args[:-1] if request.is_forward else args
        kwargs = kwargs | with_defaults(function, request, primals, kwargs)
        call = resolve(function, request, primals, kwargs)
        check_arguments(function, request, call, [*primals, *kwargs.values()])
        return on_tape(function, request, call, run, args, kwargs)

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


def without_warnings() -> np.errstate:
    """Silence NumPy's floating-point warnings, but not the conditions that are set to raise."""
    return np.errstate(**{kind: "ignore" for kind, action in np.geterr().items() if action == "warn"})  # type: ignore[arg-type]


def restore(function: Any, argnums: Any, argnames: Any, with_value: bool, has_aux: bool, rest: Any = ()) -> Derivative:
    """Rebuild a pickled derivative. Its module, its parameters and the field names of `Request` must not change."""
    request = Request(argnums, argnames, with_value, has_aux, **dict(rest))
    return (HessianProduct if request.is_forward and not with_value else Derivative)(function, request)
