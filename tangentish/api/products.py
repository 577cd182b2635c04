"""The Jacobian at one point as a linear map: its products with many vectors, from the right and from the left.

A vector has all the real numbers of an argument or a value in a row, and a complex number takes two places.
"""

import dataclasses
import functools
import math
import tracemalloc
from collections.abc import Callable, Hashable
from typing import Any

import numpy as np

from ..driver.cache import Specialisation
from ..driver.request import Request
from ..limits import MAX_SIGNATURES
from ..runtime.jacobians import OtherLength, count_reals, flattened, unflattened
from ..runtime.structures import is_inexact, leaves, map_leaves
from ..tuning import BATCH_BYTES, FEW_SEEDS
from .budgets import size_of
from .derivative import Arguments, Derivative, Keywords, NotBatched, without_warnings

Matrix = np.ndarray[Any, Any]
Seeds = Callable[[int, int], Matrix]  # gives the vectors from one number up to another, as rows


class Derivatives:
    """The variants of one function's derivative that its Jacobians use, and what has been measured about them."""

    def __init__(self, function: Any, request: Request) -> None:
        self.function, self.request = function, request
        self._made: dict[Hashable, Derivative] = {}
        self.measured: dict[Hashable, Any] = {}
        self.latest: Derivative | None = None  # only for `source` to show

    def get(self, is_forward: bool, is_batched: bool = False, is_guarded: bool = True, jit: bool = True) -> Derivative:
        """`is_guarded` lets a seed's zeros cancel the infinite slopes of other entries."""
        if (key := (is_forward, is_batched, is_guarded, jit)) not in self._made:
            modes = {"is_forward": is_forward, "with_value": is_forward, "wants_pullback": not is_forward}
            options = {"is_batched": is_batched, "has_sparse_seeds": is_guarded, "jit": jit and self.request.jit}
            self._made[key] = Derivative(self.function, dataclasses.replace(self.request, **modes, **options))  # type: ignore[arg-type]
        return self._made[key]

    def gathered(self) -> Derivative:
        if "gathered" not in self._made:
            request = dataclasses.replace(self.get(True, True, False)._transform, is_gathered=True)
            self._made["gathered"] = Derivative(self.function, request)
        return self._made["gathered"]

    def remembered(self, key: Hashable, measure: Callable[[], Any]) -> Any:
        if (found := self.measured.get(key)) is None:
            if len(self.measured) > 4 * MAX_SIGNATURES:
                self.measured.clear()
            found = self.measured[key] = measure()
        return found


class Products:
    """`point` is the tuple of the differentiated arguments. `value` is known once any product has been taken."""

    def __init__(self, derivatives: Derivatives, args: Arguments, kwargs: Keywords, point: Arguments) -> None:
        self.derivatives, self.args, self.kwargs, self.point = derivatives, args, kwargs, point
        self.inputs = count_reals(point)
        self.value: Any = None
        given = leaves((args, kwargs) if kwargs else args)
        self.key = tuple(map(size_of, given))
        self.is_one_batch = True  # each product so far took all its seeds at once, and unguarded if in forward mode
        self._pullback: Any = None
        self._selected: dict[Derivative, Any] = {}

    def _select(self, derivative: Derivative) -> tuple[Specialisation, list[Any] | None, Keywords]:
        if derivative not in self._selected:
            self._selected[derivative] = derivative._select(self.args, self.kwargs)
        return self._selected[derivative]  # type: ignore[no-any-return]

    def _run(self, derivative: Derivative, *tangent: Any) -> Any:
        """Set `value`, and return its tangent or its pullback."""
        self.derivatives.latest, (variant, inputs, kwargs) = derivative, self._select(derivative)
        self.value, derived = derivative._run(variant, inputs, (*self.args, *tangent), kwargs)
        return derived

    def static(self, is_forward: bool, is_batched: bool) -> Any:
        """The specialisation, if it can run."""
        variant, inputs, _ = self._select(self.derivatives.get(is_forward, is_batched, not (is_forward and is_batched)))
        return None if inputs is None else variant

    @property
    def is_pushed_at_once(self) -> bool:
        return bool((variant := self.static(True, True)) and variant.effects.is_repeatable)

    @property
    def structure(self) -> Hashable:
        """A key that is equal for two calls only if they have the same pattern; None if that depends on floats."""
        variant, inputs, _ = self._select(self.derivatives.get(True, True, False))
        if inputs is None or not variant.effects.has_fixed_pattern:
            return None
        return variant.function, *map(without_floats, inputs)

    @property
    def can_push(self) -> bool:
        """Forward mode may run the function again and again, so it is only for one without effects."""
        return self.is_pushed_at_once or bool((variant := self.static(True, False)) and variant.effects.is_repeatable)

    @property
    def outputs(self) -> int:
        """The length of the value in the first call with these shapes."""
        return self._forward_cost()[0]

    @property
    def was_wide(self) -> bool:
        """Whether an earlier call with these shapes had fewer outputs than inputs."""
        return bool(self.derivatives.measured.get((self.key, "forward"), [self.inputs])[0] < self.inputs)

    def current_outputs(self, is_forward: bool) -> int:
        """The length of this call's value."""
        if not is_forward:
            self._record()
        elif self.value is None:
            self._push(np.zeros((2, self.inputs)), wants_nan=True, jit=False)
        return count_reals(self.value)

    def _in_chunks(self, multiply: Callable[[Matrix], Matrix], seeds: Seeds, count: int, bytes_each: int) -> Matrix:
        chunks = min(count, -(-count * bytes_each // BATCH_BYTES))
        if chunks <= 1:
            return multiply(seeds(0, count))
        self.is_one_batch = False
        bounds, lines = [count * number // chunks for number in range(chunks + 1)], None
        for start, stop in zip(bounds, bounds[1:], strict=False):
            part = multiply(seeds(start, stop))
            lines = np.empty((count, part.shape[1]), part.dtype) if lines is None else lines
            lines[start:stop] = part
        return lines  # type: ignore[return-value]

    # Forward mode

    def push(self, seeds: Seeds, count: int, wants_nan: bool = False) -> Matrix:
        """A row for each seed: the Jacobian times it."""
        return self._in_chunks(lambda each: self._push(each, wants_nan), seeds, count, self._forward_cost()[1])

    def _forward_cost(self) -> tuple[int, int]:
        def measure() -> tuple[int, int]:
            size = _peak_bytes(lambda: self._push(np.zeros((2, self.inputs)), wants_nan=True, jit=False))
            return count_reals(self.value), size // 2

        return self.derivatives.remembered((self.key, "forward"), measure)  # type: ignore[no-any-return]

    def _push(self, seeds: Matrix, wants_nan: bool, jit: bool = True) -> Matrix:
        derivatives, tangents = self.derivatives, unflattened(self.point, seeds)
        with without_warnings():  # a seed's zeros multiply the infinite slopes of discarded entries
            for is_guarded in (wants_nan, True) if self.is_pushed_at_once else ():
                try:
                    found = self._run(derivatives.get(True, True, is_guarded, jit), tangents)
                except NotBatched:
                    break
                lines = flattened(self.value, found, len(seeds))
                if is_guarded or not math.isnan(lines.min(initial=0.0)):
                    return lines
                self.is_one_batch = False
            derivative = derivatives.get(True, jit=jit)
            return np.concatenate([self._push_one(derivative, _example(tangents, k)) for k in range(len(seeds))])

    def _push_one(self, derivative: Derivative, tangent: Any) -> Matrix:
        found = self._run(derivative, tangent)
        return flattened(self.value, found, 1)

    # Reverse mode

    def _record(self) -> None:
        """Run the function, once."""
        if self._pullback:
            return
        for is_batched in (True, False):
            try:
                pullback = self._run(self.derivatives.get(False, is_batched))
            except NotBatched:
                continue
            self._pullback = functools.partial(self._pull, pullback, is_batched)
            return

    def pull(self, seeds: Seeds, count: int, wants_nan: bool = False) -> Matrix:
        """A row for each seed: it times the Jacobian."""
        self._record()
        size = self.derivatives.remembered((self.key, "reverse"), self._reverse_cost) if count > FEW_SEEDS else 1
        return self._in_chunks(self._pullback, seeds, count, size)

    def _reverse_cost(self) -> int:
        """Compiled code keeps a pool of memory, so it is NumPy's that is measured, where running again is harmless."""
        probe, seeds = self, np.zeros((2, count_reals(self.value)))
        if self.derivatives.request.jit:
            if not (variant := self.static(False, True)) or not variant.effects.is_repeatable:
                return BATCH_BYTES // FEW_SEEDS
            request = dataclasses.replace(self.derivatives.request, jit=False)
            probe = Products(Derivatives(self.derivatives.function, request), self.args, self.kwargs, self.point)
            probe._record()
        return _peak_bytes(lambda: probe._pullback(seeds)) // 2

    def _pull(self, pullback: Any, is_batched: bool, seeds: Matrix) -> Matrix:
        if seeds.shape[1] != count_reals(self.value):
            raise OtherLength
        cotangents = unflattened(self.value, seeds)
        if is_batched:
            return flattened(self.point, pullback(cotangents), len(seeds))
        return np.concatenate([flattened(self.point, pullback(_example(cotangents, k)), 1) for k in range(len(seeds))])


def without_floats(value: Any) -> Hashable:
    if not isinstance(value, np.ndarray):
        return None if is_inexact(value) else value
    return value.shape if value.dtype.kind in "fc" else (value.shape, value.tobytes())


def unit_seeds(length: int) -> Seeds:
    return lambda start, stop: np.eye(stop - start, length, start)


def _peak_bytes(run: Callable[[], Any]) -> int:
    """How much memory a call takes, apart from what its first call compiles."""
    run()
    is_ours = not tracemalloc.is_tracing()
    tracemalloc.start()
    try:
        before = tracemalloc.get_traced_memory()[0]
        run()
        return max(2, tracemalloc.get_traced_memory()[1] - before)
    finally:
        if is_ours:
            tracemalloc.stop()


def _example(tree: Any, number: int) -> Any:
    return map_leaves(lambda leaf: leaf[number] if isinstance(leaf, np.ndarray) else leaf, tree)
