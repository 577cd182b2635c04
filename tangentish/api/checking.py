"""Compare a gradient with finite differences."""

import copy
import functools
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from ..driver.request import Request, resolve
from ..objects.arrays import ARRAY
from ..objects.registry import RECORD, schema_of
from ..runtime.structures import Path, children, is_inexact, leaf_at, leaves, leaves_by_path, map_leaves
from ..runtime.transfers import beside, has_device_array, to_host
from .foreign import call_with_foreign_arrays, has_foreign_arrays
from .gradients import grad, vjp
from .makers import Function

MAX_ENTRIES = 200  # checked singly in one array; a random direction covers the rest
_STEPS = (1e-4, 1e-6, 1e-2, 1e-8)  # no one step suits every function, so an entry passes if any does


class _Miss(NamedTuple):
    excess: float  # the error over the tolerance
    text: str


def check_grad(f: Function, *args: Any, argnums: int | Sequence[int] = 0) -> None:
    """Raise AssertionError, naming the worst entry, unless `grad(f)` agrees with finite differences.

    The differences are taken in double precision, on copies of the arguments.
    """
    if has_foreign_arrays(args, {}):
        call_with_foreign_arrays(functools.partial(check_grad, f, argnums=argnums), args, {})
        return
    chosen = tuple(argnums) if isinstance(argnums, Sequence) else (argnums,)
    gradients, call = grad(f, chosen)(*copy.deepcopy(args)), resolve(f, Request(chosen), args, {})
    misses = []
    for position, gradient in zip(call.wrt, gradients, strict=True):
        for path, name, part in _float_leaves(gradient, (position,), call.names[position]):
            misses += _Leaf(f, args, path, name, part).misses()
    if misses:
        worst = max(misses)
        raise AssertionError(f"{worst.text}. Entries that disagree: {len(misses)}.")


def _float_leaves(tree: Any, path: Path, name: str) -> Iterator[tuple[Path, str, Any]]:
    if is_inexact(tree):
        yield path, name, tree
    for key, item in (children(tree) or {}).items():
        step = f".{key}" if schema_of(type(tree)) is RECORD else f"[{key!r}]"
        yield from _float_leaves(item, (*path, key), name + step)


class _Leaf:
    def __init__(self, f: Function, args: tuple[Any, ...], path: Path, name: str, gradient: Any) -> None:
        self.f, self.args, self.path, self.name, self.gradient = f, args, path, name, np.asarray(to_host(gradient))
        self.tolerance = max(1e-5, 10 * float(np.finfo(self.gradient.dtype).eps) ** 0.75)
        self.scale = float(np.max(np.abs(self.gradient), initial=0.0, where=np.isfinite(self.gradient)))

    def misses(self) -> list[_Miss]:
        rng, size = np.random.default_rng(0), self.gradient.size
        units = (1, 1j) if np.iscomplexobj(self.gradient) else (1,)
        if size <= MAX_ENTRIES:
            return [miss for entry in range(size) for unit in units if (miss := self._entry(entry, unit))]
        sample = rng.choice(size, MAX_ENTRIES, replace=False)
        found = [miss for entry in sample for unit in units if (miss := self._entry(entry, unit))]
        for unit in units:
            weights, start, end = unit * rng.choice((-1.0, 1.0), size), 0, size
            if self._along(weights, start, end):
                while end - start > 1:  # halve the range, keeping a half that is wrong
                    middle = (start + end) // 2
                    start, end = (start, middle) if self._along(weights, start, middle) else (middle, end)
                found += filter(None, [None if start in sample else self._entry(start, unit)])
        return found

    def _along(self, weights: Any, start: int, end: int) -> _Miss | None:
        direction = np.zeros_like(weights)
        direction[start:end] = weights[start:end]
        return self._compare(direction, self.name)

    def _entry(self, entry: int, unit: complex) -> _Miss | None:
        direction = np.zeros(self.gradient.size, type(unit * 1.0))
        direction[entry] = unit
        index = ", ".join(map(str, np.unravel_index(entry, self.gradient.shape)))
        return self._compare(direction, self.name + f"[{index}]" * bool(index) + ".imag" * (unit != 1))

    def _compare(self, direction: Any, name: str) -> _Miss | None:
        direction, best = direction.reshape(self.gradient.shape), None
        got = float(np.sum(np.real(np.conj(direction) * self.gradient), where=direction != 0))
        for step in _STEPS:
            want, noise = self._difference(direction, step)
            allowed = self.tolerance * max(abs(want), 1e-3 * self.scale) + noise
            if abs(got - want) <= allowed and (step == _STEPS[0] or noise <= 1e-3 * max(abs(want), self.scale)):
                return None
            excess = abs(got - want) if np.isfinite(got - want) else np.inf
            if not best or (excess < best.excess and noise < excess):
                best = _Miss(excess, f"The gradient in {name} is {got:.8g}, but finite differences give {want:.8g}")
        return best

    def _difference(self, direction: Any, step: float) -> tuple[float, float]:
        """The finite difference along a direction, and a bound on its rounding error."""
        leaf = to_host(leaf_at(self.args, self.path))
        step *= float(np.max(np.abs(leaf), initial=0.0, where=direction != 0)) or 1.0
        with np.errstate(all="ignore"):
            a, b, c, d = values = [self._value(direction * (step * k)) for k in (-2, -1, 1, 2)]
        rounding = max(abs(float(each)) * float(np.finfo(np.result_type(each, 1.0)).eps) for each in values)
        return (8 * (float(c) - float(b)) - (float(d) - float(a))) / (12 * step), 4 * rounding / step

    def _value(self, change: Any) -> Any:
        args = map_leaves(_in_double, copy.deepcopy(self.args))
        leaf = leaf_at(args, self.path)
        moved = leaf + beside(change, leaf) if isinstance(leaf, ARRAY) else type(leaf)(leaf + change[()])
        if has_device_array(list(leaves(args))):  # a plain call of NumPy code may not work on a GPU
            return to_host(vjp(self.f, *_replaced(args, self.path, moved))[0])
        try:
            return self.f(*_replaced(args, self.path, np.asarray(moved) if isinstance(leaf, np.ndarray) else moved))
        except (ArithmeticError, ValueError):  # this step leaves the function's domain
            return np.nan


def _in_double(leaf: Any) -> Any:
    is_numpy_float = is_inexact(leaf) and hasattr(leaf, "astype")
    return leaf.astype(np.result_type(leaf, np.float64), copy=False) if is_numpy_float else leaf


def _replaced(tree: Any, path: Path, leaf: Any) -> Any:
    paths = iter([found for found, _ in leaves_by_path(tree)])
    return map_leaves(lambda old: leaf if next(paths) == path else old, tree)
