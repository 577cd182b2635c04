"""Give a root that a solver has found the derivative that its equation implies.

The chord step `x - J⁻¹ (r - stop_gradient(r))`, with `r` the residual at `x` and `J` its constant Jacobian, leaves the
value of `x` exactly as it is and makes one more order of its derivatives right.
"""

from collections.abc import Callable, Iterator
from typing import Any, TypeAlias

import numpy as np

from tangentish import jacobian, jvp, stop_gradient, vjp
from tangentish.extend import derivative_order, unsupported

from ... import adjoint
from ...annotations import Array
from ...variations import variation
from ..callback_state import leaving_no_caches
from .matrix_free import MOST_DENSE_UNKNOWNS, Inverse, Jacobian, apply_inverse
from .warm_starts import require_no_warm_start

# `equation(x, f, args)` is the residual. These are not closures over `f`, which would need the taped form.
Equation: TypeAlias = Callable[[Array, Any, tuple[Any, ...]], Array]

_SINGULAR = "the root has no derivative that can be relied on: the equation's Jacobian is singular or infinite there"


def zero_of(x: Array, f: Any, args: tuple[Any, ...]) -> Array:
    return np.asarray(f(x, *args))


def zero_of_first(x: Array, f: Any, args: tuple[Any, ...]) -> Array:
    return np.asarray(f(x, *args)[0])


def fixed_by(x: Array, f: Any, args: tuple[Any, ...]) -> Array:
    return np.asarray(f(x, *args)) - x


def separate_roots(x: Array, equation: Equation, f: Any, args: tuple[Any, ...], tolerances: Any) -> Array:
    """Attach the derivative to the root of one equation, or of an array of equations with one unknown each."""
    slopes = checked_slopes(x, equation, f, args, tolerances)
    return _chord_steps(x, equation, f, args, lambda change: change / slopes)


def joint_root(x: Array, equation: Equation, f: Any, args: tuple[Any, ...], tolerances: Any) -> Array:
    def solve(change: Array) -> Array:
        return np.reshape(apply_inverse(inverse, np.ravel(change), False), np.shape(x))

    inverse = inverse_of_any_size(x, equation, f, args, tolerances)
    return _chord_steps(x, equation, f, args, solve)


def _chord_steps(x: Array, equation: Equation, f: Any, args: tuple[Any, ...], solve: Any) -> Array:
    for _ in range(derivative_order()):
        residual = equation(+x, f, args)
        x = x - solve(np.reshape(variation(residual), np.shape(x)))
    equation(+x, f, args)  # whatever the callback leaves behind, in an attribute for instance, is now right as well
    return x


@leaving_no_caches
def checked_slopes(x: Array, equation: Equation, f: Any, args: tuple[Any, ...], tolerances: Any) -> Array:
    def along(at: Array, direction: Array) -> list[Array]:
        return [np.reshape(each, np.shape(x)) for each in jvp(residual_at, (at,), (direction,))]

    residual_at = _of_unknown(equation, f, stop_gradient(args))
    require_no_warm_start(residual_at, x)
    with np.errstate(all="ignore"):
        residual, slopes = along(x, np.ones_like(x))
        if not np.all(np.isfinite(slopes) & (slopes != 0)):
            unsupported(_SINGULAR)
        if np.size(x) > 1 or np.iscomplexobj(x):
            probe = (2.0 + np.sin(np.arange(np.size(x)))).reshape(np.shape(x)) * (1j if np.iscomplexobj(x) else 1.0)
            if not np.allclose(along(x, probe)[1] / slopes, probe, rtol=_slack(slopes)):
                unsupported("the equations are coupled, or not complex-differentiable; solve them with fsolve")
        if np.any((nearer := _nearer(x, residual / slopes, residual, tolerances)) != x):
            _require_steady(along(nearer, np.ones_like(x))[1] / slopes)
    return slopes.astype(np.result_type(x))[()]


def checked_inverse(x: Array, equation: Equation, f: Any, args: tuple[Any, ...], tolerances: Any) -> Array:
    def matrix(at: Array) -> Array:
        return np.reshape(jacobian(residual_at)(at), (-1, np.size(x)))

    residual_at = _of_unknown(equation, f, stop_gradient(args))
    with np.errstate(all="ignore"):
        residual = _square(residual_at(+x), x)
        slopes = matrix(x)
        balanced = slopes / np.max(np.abs(slopes), axis=1, keepdims=True)  # so that units make no difference
        balanced /= np.max(np.abs(balanced), axis=0)
        if not np.all(np.isfinite(balanced)) or np.linalg.matrix_rank(balanced) < len(balanced):
            unsupported(_SINGULAR)
        inverse = np.linalg.inv(slopes)
        if np.any((nearer := _nearer(x, np.reshape(inverse @ residual, np.shape(x)), residual, tolerances)) != x):
            _require_steady(np.linalg.det(inverse @ matrix(nearer)))
    return inverse


@leaving_no_caches
def inverse_of_any_size(x: Array, equation: Equation, f: Any, args: tuple[Any, ...], tolerances: Any) -> Any:
    """What `apply_inverse` takes. For many unknowns, neither the Jacobian nor its inverse is formed."""
    require_no_warm_start(_of_unknown(equation, f, stop_gradient(args)), x)
    if np.size(x) <= MOST_DENSE_UNKNOWNS or np.iscomplexobj(x):
        return checked_inverse(x, equation, f, args, tolerances)
    residual_at, shape, at = _of_unknown(equation, f, stop_gradient(args)), np.shape(x), np.ravel(x).astype(np.float64)

    def flat(unknowns: Array) -> Array:
        return np.ravel(residual_at(np.reshape(unknowns, shape)))

    with np.errstate(all="ignore"):
        # Both products are pullbacks, which keep what they need: the callback's state may change before they are used.
        residual, backward = vjp(flat, at)
        _, forward = vjp(lambda weights: vjp(flat, at)[1](weights)[0], np.zeros_like(_square(residual, x)))
        slopes = Jacobian(len(at), lambda v: forward(v)[0], lambda v: backward(v)[0], _SINGULAR)
        nearer = _nearer(at, slopes.solve(residual, accuracy=1e-4), residual, tolerances)
        change = np.cos(np.arange(len(at)))
        for _ in range(2):  # the power method, for the largest relative change that the step makes in the Jacobian
            direction = change / (np.linalg.norm(change) or 1.0)
            change = slopes.solve(jvp(flat, (nearer,), (direction,))[1] - slopes.product(direction), accuracy=1e-2)
        _require_steady(1.0 + np.linalg.norm(change))
    return Inverse(slopes)


@adjoint(checked_slopes, constant=True, effects=True, dtype="same", shape="x")
def checked_slopes_rule(x: Array, equation: Equation, f: Any, args: tuple[Any, ...], tolerances: Any) -> None: ...


adjoint(inverse_of_any_size, constant=True, effects=True)


def _square(residual: Array, x: Array) -> Array:
    if np.size(residual) != np.size(x):
        unsupported(f"there are {np.size(residual)} equations for {np.size(x)} unknowns")
    return np.ravel(residual).copy()


def _of_unknown(equation: Equation, f: Any, args: tuple[Any, ...]) -> Callable[[Array], Array]:
    """The residual as a function of the unknown. A new callback compiles again as an argument, but not in a closure."""
    return lambda x: equation(x, f, args)


def _nearer(x: Array, newton_step: Array, residual: Array, tolerances: Any) -> Array:
    """Take a Newton step, and refuse a long one: solvers also report success at a jump or a minimum."""
    allowed = (_slack(residual) + 10.0 * max(_numbers_in(tolerances), default=0.0)) * (1.0 + np.max(np.abs(x)))
    if not np.all(np.abs(newton_step) <= allowed):
        unsupported("the solver has not converged to a root; check its bracket or guess, and its limit on steps")
    return x - newton_step


def _require_steady(ratio: Array) -> None:
    """Refuse a multiple root. Near one the slope is small but not zero, and a Newton step at least halves it."""
    if not np.all(np.abs(ratio - 1.0) < 0.1):
        unsupported(_SINGULAR)


def _slack(values: Array) -> float:
    return float(np.cbrt(np.finfo(np.result_type(values, 1.0)).eps))


def _numbers_in(tolerances: Any) -> Iterator[float]:
    """The finite tolerances. Each item is a number, None, or a solver's options."""
    for each in tolerances:
        if isinstance(each, dict):
            yield from _numbers_in(value for name, value in each.items() if name.endswith("tol"))
        elif each is not None and np.isfinite(each):
            yield each
