"""`vmap`: call a function on each of many examples, and stack the results."""

import dataclasses
import operator
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from ..driver.nested import lower_map
from ..driver.request import Request, caller
from ..errors import refusal
from ..frontend.context import Context
from ..frontend.transforms import Transform
from ..ir.nodes import Aggregate, Const
from ..objects.arrays import ARRAY
from ..runtime.checks import is_numeric
from ..runtime.discarding import AtPole
from ..runtime.structures import children, leaves, map_leaves
from ..taped.table import Run
from . import foreign, pickling, repeats
from .derivative import Arguments, Derivative, Keywords
from .makers import Function, nestable, require_function
from .wrapper import Wrapper


@nestable
def vmap(f: Function, in_axes: Any = 0, out_axes: Any = 0, *, jit: bool = False) -> Any:
    """A function that calls `f` on each example in turn, and stacks the results along `out_axes`.

    `in_axes` gives the axis of the examples for all positional arguments, or for each in a tuple. None marks one that
    is the same for all. Either may be nested like its value. Keyword arguments are mapped along their first axis.
    """
    require_function(f, "vmap")
    if not all(each is None or type(each) is int for each in leaves((in_axes, out_axes))):
        raise refusal(caller(), "an axis is neither an integer nor None", "Pass in_axes=(0, None) or the like.")
    return Mapped(f, _Axes(tuple(in_axes) if isinstance(in_axes, list) else in_axes, out_axes, jit))


@dataclasses.dataclass(frozen=True)
class _Axes(Transform):
    inputs: Any
    outputs: Any
    jit: bool

    def __hash__(self) -> int:
        return hash(repr(self))

    def for_each(self, count: int) -> Sequence[Any]:
        return self.inputs if isinstance(self.inputs, tuple) else (self.inputs,) * count

    def lower_call(self, cx: Context, function: Any, args: Sequence[Any], kwargs: Mapping[str, Any]) -> Any:
        axes = self.for_each(len(args))
        if kwargs or len(axes) != len(args) or any(map(children, (*axes, self.outputs))) or self.outputs is None:
            raise cx.refuse("an inner vmap has keyword arguments or nested axes")

        def moved(value: Any, source: int, destination: int) -> Any:
            if isinstance(value, Aggregate):
                return value.map(lambda item: moved(item, source, destination))
            is_in_place = source == destination or not value.type.rank
            return value if is_in_place else cx.run(np.moveaxis, value, Const(source), Const(destination))

        mapped = [place for place, axis in enumerate(axes) if axis is not None]
        args = [each if axis is None else moved(each, axis, 0) for each, axis in zip(args, axes, strict=True)]
        return moved(lower_map(cx, function, args, mapped), 0, self.outputs)


class Mapped(Wrapper):
    _transform: _Axes

    def __init__(self, function: Function, axes: _Axes) -> None:
        super().__init__(function, axes)
        self._compiled = Derivative(function, Request((0,), jit=axes.jit, is_map=True))  # the latest, for `source`
        self._repeat: repeats.Repeat | None = None

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        if (repeat := self._repeat) and not kwargs and (result := repeat(args)) is not None:
            return result
        if foreign.has_foreign_arrays(args, kwargs):
            return foreign.call_with_foreign_arrays(self, args, kwargs)
        return self.call_within(operator.call, args, kwargs)

    def call_within(self, run: Run, args: Arguments, kwargs: Keywords) -> Any:
        axes = _for_leaves((self._transform.for_each(len(args)), 0), (args, kwargs), "in_axes")
        count = _count(axes, (args, kwargs))
        given = map_leaves(lambda leaf, axis: run(np.moveaxis, leaf, axis, 0) if axis else leaf, (args, kwargs), axes)
        result = self._at_once(given[0], axes[0]) if run is operator.call and not kwargs else _LOOP
        if result is _LOOP:
            result = _in_turn(run, self._function, given, axes, count)
        if self._transform.outputs == 0:
            return result
        return map_leaves(
            lambda *pair: _placed(run, *pair), result, _for_leaves(self._transform.outputs, result, "out_axes")
        )

    def _example(self, args: Arguments) -> Arguments:
        """The first example, for which `_compiled` is then the derivative to ask."""
        axes = _for_leaves(self._transform.for_each(len(args)), args, "in_axes")
        mapped = tuple(k for k, each in enumerate(axes) if any(axis is not None for axis in leaves(each)))
        if self._compiled._transform.argnums != mapped:
            self._compiled = Derivative(self._function, Request(mapped, jit=self._transform.jit, is_map=True))
        return map_leaves(lambda leaf, axis: leaf if axis is None else np.take(leaf, 0, axis), args, axes)  # type: ignore[no-any-return]

    def _at_once(self, args: Arguments, axes: Arguments) -> Any:
        """The results from the static form, or `_LOOP`. The examples are along the first axis."""
        kinds = [{axis is None for axis in leaves(each)} for each in axes]
        if any(len(each) > 1 for each in kinds):
            return _LOOP
        request = Request(
            tuple(k for k, each in enumerate(kinds) if False in each), jit=self._transform.jit, is_map=True
        )
        if (compiled := self._compiled)._transform != request:
            compiled = self._compiled = Derivative(self._function, request)
        variant, inputs, _ = compiled._select(_example(args, axes, 0, operator.call), {})
        compiled._latest = variant, inputs is not None
        given = self._transform.for_each(len(args))
        is_plain = self._transform.outputs == 0 and all(each in (0, None) for each in given)
        self._repeat = repeats.of_map(compiled, variant) if is_plain and inputs is not None else None
        try:
            return _LOOP if inputs is None else variant.run(variant.function, *args, *inputs[len(args) :])
        except AtPole:
            return _LOOP

    def __reduce__(self) -> str | tuple[Any, ...]:
        return pickling.reduce(self, (restore, (self._function, *vars(self._transform).values())))


_LOOP = object()


def restore(function: Any, in_axes: Any, out_axes: Any, jit: bool) -> Mapped:
    """Rebuild a pickled `vmap`. Its module and its parameters must not change."""
    return Mapped(function, _Axes(in_axes, out_axes, jit))


def _for_leaves(axes: Any, tree: Any, name: str) -> Any:
    """The axis of each leaf, in the tree's structure. An axis stands for all the leaves below it."""
    if (given := children(axes)) is None:
        return map_leaves(lambda leaf: None if leaf is None else axes, tree)
    if set(given) != set(items := children(tree) or {}):
        raise refusal(caller(), f"{name} does not match the structure of its values", "Give one axis for each.")
    found = iter([leaf for key, item in items.items() for leaf in leaves(_for_leaves(given[key], item, name))])
    return map_leaves(lambda _: next(found), tree)


def _count(axes: Any, tree: Any) -> int:
    counts = set()
    for leaf, axis in zip(leaves(tree), leaves(axes), strict=True):
        if axis is not None:
            if not isinstance(leaf, ARRAY) or not -leaf.ndim <= axis < leaf.ndim:
                raise refusal(
                    caller(), f"vmap is given a value without an axis {axis}", "Mark it with None in in_axes."
                )
            counts.add(leaf.shape[axis])
    if len(counts) != 1:
        cause = f"the mapped axes have the lengths {sorted(counts)}" if counts else "no argument is mapped"
        raise refusal(caller(), cause, "Give every mapped argument one entry for each example.")
    if 0 in counts:
        raise refusal(caller(), "there are no examples, so the shapes of the results are unknown", "Pass at least one.")
    return counts.pop()  # type: ignore[no-any-return]


def _example(tree: Any, axes: Any, number: int, run: Run) -> Any:
    def pick(leaf: Any, axis: Any) -> Any:
        return leaf if axis is None else run(operator.getitem, leaf, number)

    if isinstance(tree, tuple) and type(axes) is tuple and len(tree) == len(axes):  # an unmapped one keeps its identity
        is_kept = [all(axis is None for axis in leaves(each)) for each in axes]
        return tuple(v if kept else map_leaves(pick, v, k) for v, k, kept in zip(tree, axes, is_kept, strict=True))
    return map_leaves(pick, tree, axes)


def _in_turn(run: Run, function: Any, given: Any, axes: Any, count: int) -> Any:
    results = []
    for number in range(count):
        result = run(function, *_example(given[0], axes[0], number, run), **_example(given[1], axes[1], number, run))
        # The function may use the memory of its result again.
        results.append(map_leaves(lambda leaf: run(np.copy, leaf) if isinstance(leaf, ARRAY) else leaf, result))

    def stack(*parts: Any) -> Any:
        return run(np.stack, parts) if is_numeric(parts[0]) else parts[0] if parts[0] is None else np.array(parts)

    return map_leaves(stack, *results)


def _placed(run: Run, stacked: Any, axis: int | None) -> Any:
    if stacked is None:
        return None
    if axis is not None:
        return run(np.moveaxis, stacked, 0, axis)
    if not np.array_equal(stacked, np.broadcast_to(stacked[0], stacked.shape), equal_nan=True):
        raise refusal(caller(), "a result with None in out_axes differs between examples", "Give it an axis.")
    return run(operator.getitem, stacked, 0)
