"""Whole Jacobians and Hessians, from one transformed function that runs for each column or row."""

import dataclasses
import functools
import itertools
import operator
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from ..errors import refusal
from ..frontend.context import Context
from ..frontend.transforms import Transform
from ..runtime.checks import is_numeric
from ..runtime.structures import is_inexact, leaves, map_leaves
from ..specialize.request import Request, caller, resolve, where_defined, with_defaults
from ..taped.table import Run
from ..targets import cuda
from . import foreign, pickling
from .derivative import Arguments, Derivative, Keywords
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
        raise cx.refuse("a whole Jacobian or Hessian is differentiated")


# For each leaf of the result, and each leaf of the arguments, the derivative; None if either has no float.
_Blocks = Callable[[int, int], Any]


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
            return foreign.call_with_foreign_arrays(self, args, kwargs)
        with cuda.running((args, kwargs), where_defined(self._function)):
            return self.call_within(operator.call, args, kwargs)

    def call_within(self, run: Run, args: Arguments, kwargs: Keywords) -> Any:
        inputs = self._inputs(args, kwargs)
        columns = self._columns(inputs, args, kwargs) if run is operator.call else None
        self._latest = self._forward if columns else self._reverse
        if columns:
            value, lines = columns[0], list(columns[1])
        else:
            value, pullback = run(self._reverse, *args, **kwargs)
            lines = list(map(pullback, _unit_vectors(value)))
        blocks = self._assembled(run, inputs, value, [list(leaves(line)) for line in lines], is_by_rows=not columns)
        outputs = iter(range(len(list(leaves(value)))))

        def of_output(_: Any) -> Any:
            output, columns = next(outputs), iter(range(len(list(leaves(inputs)))))
            derivatives = map_leaves(lambda _: blocks(output, next(columns)), inputs)
            return derivatives if isinstance(self._transform.argnums, tuple) else derivatives[0]

        return map_leaves(of_output, value)

    def _inputs(self, args: Arguments, kwargs: Keywords) -> Arguments:
        function, request = self._function, self._reverse._transform
        if len(request.chosen) == 1 and request.chosen[0] in range(len(args)):  # nearly always, and quickly
            return (args[operator.index(request.chosen[0])],)  # type: ignore[arg-type]
        kwargs = kwargs | with_defaults(function, request, args, kwargs)
        return tuple([*args, *kwargs.values()][position] for position in resolve(function, request, args, kwargs).wrt)

    def _chosen(self, args: Arguments, kwargs: Keywords) -> Derivative:
        return self._forward if self._columns(self._inputs(args, kwargs), args, kwargs) else self._reverse

    def _columns(self, inputs: Arguments, args: Arguments, kwargs: Keywords) -> tuple[Any, Iterator[Any]] | None:
        """The value and the columns, if forward mode is the one to use. Only the first is computed so far."""
        if self._transform.mode == "reverse" or not _count(inputs):
            return None
        variant, static_inputs, _ = self._forward._select(args, kwargs)
        if static_inputs is None or not variant.traits.is_repeatable:  # it would run the function again and again
            return None
        # A unit vector's zeros meet every pole that the function has discarded. What is to raise still does.
        quietly = np.errstate(**{kind: "ignore" for kind, action in np.geterr().items() if action == "warn"})  # type: ignore[arg-type]
        runs = (quietly(self._forward)(*args, seed, **kwargs) for seed in _unit_vectors(inputs))
        value, first = next(runs)
        if self._transform.mode == "auto" and _count(value) < _count(inputs):
            return None
        return value, itertools.chain([first], (column for _, column in runs))

    def _assembled(self, run: Run, inputs: Any, value: Any, lines: list[list[Any]], is_by_rows: bool) -> _Blocks:
        """The lines are the leaves of the answer to each unit vector."""
        ins, outs = list(leaves(inputs)), list(leaves(value))
        starts = np.cumsum([0, *map(_count, outs if is_by_rows else ins)])

        def block(output: int, argument: int) -> Any:
            y, x = outs[output], ins[argument]
            if not is_inexact(x) or not (is_inexact(y) or (y is value and is_numeric(y))):
                return None
            if np.iscomplexobj(x) and np.iscomplexobj(y):
                remedy = "Return the real and imaginary parts, or take them as two real arguments."
                raise refusal(
                    where_defined(self._function), "a complex result of a complex argument has no one Jacobian", remedy
                )
            shape, dtype = np.shape(y) + np.shape(x), np.result_type(x, y)
            seeded, answer = (output, argument) if is_by_rows else (argument, output)
            parts = [line[answer] for line in lines[starts[seeded] : starts[seeded + 1]]]
            if not parts:
                return np.zeros_like(x, dtype, shape=shape)[()]
            return run(_stacked, parts, 0 if is_by_rows else -1, np.iscomplexobj(y if is_by_rows else x), shape, dtype)

        return block

    def __reduce__(self) -> str | tuple[Any, ...]:
        return pickling.reduce(self, (restore, (self._function, *dataclasses.astuple(self._transform))))


def restore(function: Any, argnums: Any, mode: str, jit: bool) -> Jacobian:
    """Pickles name this function, so it keeps its place and its parameters."""
    return Jacobian(function, _Options(argnums, mode, jit))


def _count(tree: Any) -> int:
    """How many real numbers there are in it."""
    return sum(np.size(leaf) * (1 + np.iscomplexobj(leaf)) for leaf in leaves(tree) if is_inexact(leaf))


def _unit_vectors(tree: Any) -> Iterator[Any]:
    """One tree of zeros, with a one in each place in turn. A complex entry takes a 1 and then a 1j."""
    seed = map_leaves(lambda leaf: np.zeros_like(leaf, order="C") if is_inexact(leaf) else None, tree)
    for leaf in leaves(seed):
        entries = () if leaf is None else leaf.reshape(-1)
        for position in range(len(entries)):
            for unit in (1, 1j) if np.iscomplexobj(leaf) else (1,):
                entries[position] = unit  # type: ignore[index]
                yield seed
            entries[position] = 0  # type: ignore[index]


def _stacked(parts: list[Any], axis: int, in_pairs: bool, shape: tuple[int, ...], dtype: Any) -> Any:
    whole = np.stack(parts[::2], axis) + 1j * np.stack(parts[1::2], axis) if in_pairs else np.stack(parts, axis)
    return whole.astype(dtype, copy=False).reshape(shape)[()]
