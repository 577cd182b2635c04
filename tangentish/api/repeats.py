"""Repeat a Jacobian or a `vmap` of plain arrays for a call like the latest, without deciding anew how to compute it.

Whenever anything is unusual a repeat gives None, having had no effect, and the call starts again in full.
"""

import functools
import math
from collections.abc import Callable, Hashable
from typing import Any

import numpy as np

from ..driver.cache import Specialisation
from ..objects.callables import is_from_signal_handler
from ..runtime import snapshot
from ..runtime.discarding import AtPole
from ..sparsity.linear_map import LinearMap
from ..taped.anomalies import is_watched
from ..tuning import KEPT_SEEDS_BYTES
from .budgets import size_of
from .derivative import Arguments, Derivative, without_warnings
from .products import Products, without_floats

Repeat = Callable[[Arguments], Any]
_Run = Callable[..., tuple[Any, Any]]


def _repeat(
    products: Products, derivative: Derivative, summarise: Callable[[Any], Hashable], compute: Callable[[_Run], Any]
) -> Repeat | None:
    """`compute` is given a function that runs the derivative, for inputs that are the same to `summarise`."""
    variant, inputs, kwargs = derivative._select(products.args, {})
    if inputs is None or kwargs or not variant.effects.is_repeatable:
        return None
    function, request, derivatives = derivative._function, derivative._transform, products.derivatives
    summary, compiled_push = list(map(summarise, inputs)), np.errstate(all="ignore")(variant.push)

    def push(inputs: list[Any], *tangents: Any) -> Any:
        """Quietly, since a seed's zeros multiply the infinite slopes of discarded entries."""
        quietly = compiled_push if request.jit else without_warnings()(variant.push)
        return quietly(inputs, snapshot(tangents) if variant.written else tangents)

    def repeat(args: Arguments) -> Any:
        inputs = variant.inputs_for(function, args)
        if inputs is None or list(map(summarise, inputs)) != summary or is_watched.get():
            return None
        derivatives.latest, derivative._latest = derivative, (variant, True)
        try:
            if request.is_forward:
                return compute(functools.partial(push, inputs))
            return compute(functools.partial(derivative._run, variant, inputs, args, {}))
        except Exception as error:
            if is_from_signal_handler(error):
                raise
            return None

    return repeat


def _is_plain(products: Products) -> bool:
    value, (point, *others) = products.value, products.point
    are_arrays = type(value) is type(point) is np.ndarray and value.dtype == point.dtype == np.float64
    return are_arrays and value.size > 0 and not (others or products.kwargs) and products.is_one_batch


def _fits(value: Any, shape: tuple[int, ...]) -> bool:
    return type(value) is np.ndarray and value.shape == shape and value.dtype == np.float64


def _pushed(run: _Run, seeds: Any, shape: tuple[int, ...]) -> Any:
    value, tangents = run(seeds)
    return tangents if _fits(value, shape) and not math.isnan(tangents.min()) else None


def of_dense(products: Products, is_forward: bool) -> Repeat | None:
    if not _is_plain(products):
        return None
    outputs, inputs = products.value.shape, products.point[0].shape
    if 8 * (count := math.prod(seeded := inputs if is_forward else outputs)) ** 2 > KEPT_SEEDS_BYTES:
        return None
    seeds = np.eye(count).reshape(count, *seeded)

    def by_columns(run: _Run) -> Any:
        tangents = _pushed(run, seeds, outputs)
        return None if tangents is None else tangents.reshape(count, -1).T.reshape(outputs + inputs)

    def by_rows(run: _Run) -> Any:
        value, pullback = run()
        return pullback(seeds.copy())[0].reshape(outputs + inputs) if _fits(value, outputs) else None

    derivative = products.derivatives.get(is_forward, True, not is_forward)
    return _repeat(products, derivative, size_of, by_columns if is_forward else by_rows)


def of_sparse(products: Products, compression: Any) -> Repeat | None:
    if not (_is_plain(products) and products.is_pushed_at_once and compression.needs_only_seeds):
        return None
    outputs, seeds = products.value.shape, compression.kept_seeds.reshape(-1, *products.point[0].shape)

    def checked(run: _Run) -> Any:
        if (tangents := _pushed(run, seeds, outputs)) is None:
            return None
        lines = tangents.reshape(len(seeds), -1)
        found, error = compression.evaluate(LinearMap(compression.pattern.shape, lambda *_: lines, None))
        return found if error <= compression.slack else None

    structure = products.structure
    if structure is None or structure != compression.structure or len(seeds) * products.value.size >= 2**31:
        return _repeat(products, products.derivatives.get(True, True, False), size_of, checked)
    operands = seeds[:-1], compression.places.astype(np.int32)  # the last seed is that of the check

    def gathered(run: _Run) -> Any:
        total, entries = run(*operands)
        return None if math.isnan(total) else compression.matrix_of(entries)

    if repeat := _repeat(products, products.derivatives.gathered(), without_floats, gathered):
        repeat(products.args)  # so that the first call does all the compiling
    return repeat


def of_map(derivative: Derivative, variant: Specialisation) -> Repeat | None:
    """The examples and the results are along the first axis."""
    function, mapped, count = derivative._function, variant.call.wrt, len(variant.descriptions)

    def repeat(args: Arguments) -> Any:
        if len(args) != count or not all(type(args[k]) is np.ndarray and args[k].ndim for k in mapped):
            return None
        if len(lengths := {len(args[k]) for k in mapped}) > 1 or 0 in lengths:
            return None
        inputs = variant.inputs_for(function, [each[0] if k in mapped else each for k, each in enumerate(args)])
        try:
            return None if inputs is None else variant.run(variant.function, *args, *inputs[count:])
        except AtPole:
            return None

    return repeat if variant.effects.is_repeatable else None  # its own result may be None
