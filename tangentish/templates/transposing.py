"""Derive a rule's tangent from its adjoint, or its adjoint from its tangent, by transposition.

An adjoint is linear in its seed u, and <J^T u, v> = <u, J v>. So the tangent J v is the gradient of the left side in u,
and the adjoint is the gradient of the right side in v. The compiler differentiates this code like a user's.

A plainly linear template is differentiated at zero. Any other may skip a seed of zeros, or clip it, so it is
differentiated at a generic seed, and refused if it is not linear there.
"""

import sys
from collections.abc import Callable
from typing import Any

import numpy as np

from ..runtime import zero_tangent
from ..runtime.custom_calls import generic_tangent, require_linear

Function = Callable[..., Any]

_public: Any = sys.modules[__name__.partition(".")[0]]  # complete by the time that a derivative runs


def tangent_from(adjoint: Function, outputs: int, operands: int, written: int | None, is_linear: bool) -> Function:
    """Transpose an adjoint. Operands after the first `outputs` are accumulators; `written` indexes the written one."""

    def tangent(*given: Any) -> Any:
        tangents, result, inputs = given[:operands], given[operands], given[operands + 1 :]

        def paired(seed: Any) -> Any:
            buffers = [
                seed.copy() if place == written else np.zeros_like(each)
                for place, each in enumerate(tangents[outputs:])
            ]
            return _inner((*adjoint(seed if written is None else None, *inputs, *buffers), *buffers), tangents)

        found = _gradient(paired, result, is_linear)
        if written is not None:
            tangents[outputs + written][...] = found
        return (found,)

    return tangent


def adjoint_from(tangent: Function, operands: int, is_linear: bool) -> Function:
    def adjoint(seed: Any, *given: Any) -> Any:
        def paired(tangents: Any) -> Any:
            return _inner(tangent(*tangents, *given[operands:])[0], seed)

        return _gradient(paired, given[:operands], is_linear)

    return adjoint


def _gradient(paired: Function, like: Any, is_linear: bool) -> Any:
    if is_linear:
        return _public.grad(paired)(zero_tangent(like))
    seed, opposite = _generic(like, 1.0), _generic(like, -3.0)
    value, gradient = _public.value_and_grad(paired)(seed)
    require_linear(value, _inner(gradient, seed), paired(opposite) / -3.0, gradient)
    return gradient


def _generic(like: Any, scale: float) -> Any:
    if isinstance(like, list | tuple):
        return tuple([_generic(item, scale) for item in like])
    return generic_tangent(zero_tangent(like), scale)


def _inner(linear: Any, fixed: Any) -> Any:
    if linear is None or fixed is None:
        return 0.0
    if isinstance(fixed, list | tuple):
        return sum([_inner(linear[place], part) for place, part in enumerate(fixed)], 0.0)
    return np.sum(np.real(linear * np.conj(fixed)))
