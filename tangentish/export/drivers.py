"""Run an exported module's generated code in each mode. It is copied into that module, and never runs here.

`wrt` has the positions of the differentiated inputs, and `count` says how many inputs come before their tangents.
"""

import functools
import threading
from collections.abc import Callable
from typing import Any

import numpy as np

from ..runtime.checks import is_numeric
from ..runtime.jacobians import assemble, count_reals, cut_blocks, flattened, unflattened, unit_vectors
from ..runtime.structures import copy_of, finish_gradient, is_inexact, map_leaves
from ..runtime.tangents import check_structure

Function = Callable[..., Any]

SEEDS_AT_ONCE = 32  # which bounds the memory


def fitted(like: Any, direction: Any, may_be_scalar: bool) -> Any:
    """A tangent or cotangent with the structure, shapes and dtypes of the value that it belongs to."""

    def fit(leaf: Any, part: Any) -> Any:
        if not is_inexact(leaf):
            return np.zeros(np.shape(leaf))[()] if is_numeric(leaf) else leaf
        return finish_gradient(leaf, part if part is None else np.asarray(part))

    check_structure(like, direction, may_be_scalar)
    return map_leaves(fit, like, direction)


def with_pullback(value: Any, sweep: Function) -> tuple[Any, Function]:
    like, running = copy_of(value), threading.Lock()  # the sweep reuses its buffers

    def pullback(cotangent: Any) -> Any:
        with running:
            return sweep(fitted(like, cotangent, may_be_scalar=True))

    return value, pullback


def pushed(generated: Function, inputs: list[Any], wrt: list[int], count: int, tangent: Any) -> Any:
    tangents = fitted(tuple(inputs[k] for k in wrt), tangent if len(wrt) > 1 else (tangent,), may_be_scalar=False)
    return generated(*inputs[:count], *[tangents[wrt.index(k)] for k in sorted(wrt)], *inputs[count:])


def jacobian_in_batches(generated: Function, inputs: list[Any], wrt: list[int], count: int) -> Any:
    point = tuple(inputs[k] for k in wrt)
    length, parts = count_reals(point), []
    for start in range(0, max(length, 1), SEEDS_AT_ONCE):
        seeds = np.eye(min(max(length - start, 1), SEEDS_AT_ONCE), length, start)
        tangents = unflattened(point, seeds)
        with np.errstate(all="ignore"):  # a seed's zeros multiply the infinite slopes of other entries
            value, found = generated(*inputs[:count], *[tangents[wrt.index(k)] for k in sorted(wrt)], *inputs[count:])
        parts.append(flattened(value, found, len(seeds)))
    return cut_blocks(value, point if len(wrt) > 1 else point[0], np.concatenate(parts)[:length].T)


def jacobian_by_columns(generated: Function, inputs: list[Any], wrt: list[int], count: int) -> Any:
    push = functools.partial(pushed, generated, inputs, wrt, count)
    value, point = push(None)[0], tuple(inputs[k] for k in wrt) if len(wrt) > 1 else inputs[wrt[0]]
    return assemble(value, point, (push(seed)[1] for seed in unit_vectors(point)), is_by_rows=False)


def jacobian_by_rows(generated: Function, inputs: list[Any], wrt: list[int]) -> Any:
    value, pullback = with_pullback(*generated(*inputs))
    point = tuple(inputs[k] for k in wrt) if len(wrt) > 1 else inputs[wrt[0]]
    return assemble(value, point, map(pullback, unit_vectors(value)), is_by_rows=True)
