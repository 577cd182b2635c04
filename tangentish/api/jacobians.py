"""Whole Jacobians and Hessians, from one transformed function that runs for each column or row."""

import dataclasses
import functools
import itertools
import operator
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from ..backends.selection import running
from ..driver.request import Request, caller, resolve, where_defined, with_defaults
from ..errors import refusal
from ..frontend import prelude
from ..frontend.context import Context
from ..frontend.transforms import Transform
from ..ir import dtypes
from ..ir.nodes import Const
from ..runtime.jacobians import assemble, count_reals, unit_vectors
from ..taped.table import Run
from . import foreign, pickling
from .derivative import Arguments, Derivative, Keywords, without_warnings
from .makers import Function, checked_argnums, nestable, require_function
from .wrapper import Wrapper


@nestable
def jacobian(f: Function, argnums: int | Sequence[int] = 0, *, mode: str = "auto", jit: bool = False) -> Any:
    """The derivative of every entry of the result in every entry of the argument, of shape `output + input`.

    `mode` is "forward" for a run of `f` a column, "reverse" for a sweep a row, or "auto" for whichever is fewer.
    """
    require_function(f, "jacobian")
    if mode not in ("auto", "forward", "reverse"):
        raise refusal(caller(), f"mode is {mode!r}", 'Pass "auto", "forward" or "reverse".')
    return Jacobian(f, _Options(checked_argnums(argnums), mode, jit))


@nestable
def hessian(f: Function, argnums: int | Sequence[int] = 0, *, jit: bool = False) -> Any:
    """The second derivatives of a function that returns a real scalar, of shape `input + input`."""
    require_function(f, "hessian")
    return jacobian(Derivative(f, Request(checked_argnums(argnums))), argnums, jit=jit)


@dataclasses.dataclass(frozen=True)
class _Options(Transform):
    argnums: int | tuple[int, ...]
    mode: str
    jit: bool

    def lower_call(self, cx: Context, function: Any, args: Sequence[Any], kwargs: Mapping[str, Any]) -> Any:
        if isinstance(self.argnums, tuple) or self.argnums not in range(len(args)):
            raise cx.refuse("an inner Jacobian is not in one positional argument")
        request = Request((self.argnums,), wants_pullback=True, has_sparse_seeds=True)
        (value, pullback), point = request.lower_call(cx, function, args, kwargs).items, args[self.argnums]
        are_real = all(each.type.only(float, np.floating) and not each.type.optional for each in (value, point))
        if not are_real or len(found := dtypes.promote([value.type.dtypes, point.type.dtypes])) > 1:
            raise cx.refuse("an inner Jacobian is not that of one real array in another")
        return cx.run(prelude.jacobian_by_rows, value, pullback, point, Const(np.dtype(next(iter(found)))))


class Jacobian(Wrapper):
    _transform: _Options

    def __init__(self, function: Function, options: _Options) -> None:
        super().__init__(function, options)
        argnums = options.argnums if isinstance(options.argnums, tuple) else (options.argnums,)
        request = functools.partial(Request, argnums, jit=options.jit, has_sparse_seeds=True)
        self._forward = Derivative(function, request(with_value=True, is_forward=True))
        self._reverse = Derivative(function, request(wants_pullback=True))
        self._latest = self._reverse if options.mode == "reverse" else self._forward  # only for `source` to show

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        if foreign.has_foreign_arrays(args, kwargs):
            return foreign.call_with_foreign_arrays(self, args, kwargs, self._reverse._usage)
        with running((args, kwargs), where_defined(self._function)):
            return self.call_within(operator.call, args, kwargs)

    def call_within(self, run: Run, args: Arguments, kwargs: Keywords) -> Any:
        inputs = self._inputs(args, kwargs)
        columns = self._columns(inputs, args, kwargs) if run is operator.call else None
        self._latest = self._forward if columns else self._reverse
        if columns:
            value, answers = columns
        else:
            value, pullback = run(self._reverse, *args, **kwargs)
            answers = map(pullback, unit_vectors(value))
        point, lines = inputs if isinstance(self._transform.argnums, tuple) else inputs[0], list(answers)
        try:
            return assemble(value, point, lines, is_by_rows=not columns, run=run)
        except NotImplementedError as error:
            remedy = "Return the real and imaginary parts, or take them as two real arguments."
            raise refusal(where_defined(self._function), str(error), remedy) from None

    def _inputs(self, args: Arguments, kwargs: Keywords) -> Arguments:
        function, request = self._function, self._reverse._transform
        if len(request.chosen) == 1 and request.chosen[0] in range(len(args)):  # the usual case
            return (args[operator.index(request.chosen[0])],)  # type: ignore[arg-type]
        kwargs = kwargs | with_defaults(function, request, args, kwargs)
        return tuple([*args, *kwargs.values()][position] for position in resolve(function, request, args, kwargs).wrt)

    def _chosen(self, args: Arguments, kwargs: Keywords) -> Derivative:
        return self._forward if self._columns(self._inputs(args, kwargs), args, kwargs) else self._reverse

    def _columns(self, inputs: Arguments, args: Arguments, kwargs: Keywords) -> tuple[Any, Iterator[Any]] | None:
        """The value and an iterator over the columns, or None if reverse mode is the better choice."""
        if self._transform.mode == "reverse" or not count_reals(inputs):
            return None
        variant, static_inputs, _ = self._forward._select(args, kwargs)
        if static_inputs is None or not variant.effects.is_repeatable:  # it would run the function again and again
            return None
        quietly = without_warnings()  # a unit vector's zeros multiply the infinite slopes of discarded entries
        runs = (quietly(self._forward)(*args, seed, **kwargs) for seed in unit_vectors(inputs))
        value, first = next(runs)
        if self._transform.mode == "auto" and count_reals(value) < count_reals(inputs):
            return None
        return value, itertools.chain([first], (column for _, column in runs))

    def __reduce__(self) -> str | tuple[Any, ...]:
        return pickling.reduce(self, (restore, (self._function, *dataclasses.astuple(self._transform))))


def restore(function: Any, argnums: Any, mode: str, jit: bool) -> Jacobian:
    """Rebuild a pickled Jacobian. Its module and its parameters must not change."""
    return Jacobian(function, _Options(argnums, mode, jit))
