"""Random draws that are smooth in their parameters.

Each is a function of its parameters and of a standard draw, which takes from the stream what the original takes.
With `size=None`, a draw has the broadcast shape of its parameters, and is a Python number if they are all scalars.

`np.random.normal` and its like are methods of a hidden `RandomState`, for which the module itself can stand in.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.random import Generator, RandomState

from .. import adjoint
from ..annotations import Array


def methods(name: str) -> list[Any]:
    return [getattr(owner, name) for owner in (Generator, RandomState) if hasattr(owner, name)]


def _sized(*operations: Any, rank: Any = None) -> Callable[[Any], Any]:
    """Register a composition for a draw. `rank` is that of a draw without a `size`."""
    return adjoint(*operations, composite=True, effects=True, dtype=np.float64, shape="size", rank=rank)


def _size(size: Any, *parameters: Array) -> Any:
    if size is not None:
        return size
    together = np.zeros(np.shape(parameters[0]), bool)  # unlike `broadcast_shapes`, this has a known rank
    for each in parameters[1:]:
        together = together | np.zeros(np.shape(each), bool)
    return together.shape if together.ndim else None


def _double(parameter: Array) -> Array:
    return np.asarray(parameter, np.float64)


def _scale(scale: Array) -> Array:
    scale = _double(scale)
    if np.count_nonzero(scale < 0):
        raise ValueError("scale < 0")
    return scale


def _drawn(values: Array, size: Any) -> Array:
    return float(values) if size is None and values.ndim == 0 else values


@_sized(*methods("normal"), rank=lambda loc, scale: max(loc, scale))
def normal(rng: Any, loc: Array = 0.0, scale: Array = 1.0, size: Any = None) -> Array:
    return _drawn(_double(loc) + _scale(scale) * rng.standard_normal(_size(size, loc, scale)), size)


@_sized(np.random.normal, rank=lambda loc, scale: max(loc, scale))
def global_normal(loc: Array = 0.0, scale: Array = 1.0, size: Any = None) -> Array:
    return normal(np.random, loc, scale, size)


@_sized(*methods("uniform"), rank=lambda low, high: max(low, high))
def uniform(rng: Any, low: Array = 0.0, high: Array = 1.0, size: Any = None) -> Array:
    low, high = _double(low), _double(high)
    return _drawn(low + (high - low) * rng.random(_size(size, low, high)), size)


@_sized(np.random.uniform, rank=lambda low, high: max(low, high))
def global_uniform(low: Array = 0.0, high: Array = 1.0, size: Any = None) -> Array:
    return uniform(np.random, low, high, size)


@_sized(*methods("lognormal"), rank=lambda mean, sigma: max(mean, sigma))
def lognormal(rng: Any, mean: Array = 0.0, sigma: Array = 1.0, size: Any = None) -> Array:
    return _drawn(np.exp(normal(rng, mean, sigma, size)), size)


@_sized(np.random.lognormal, rank=lambda mean, sigma: max(mean, sigma))
def global_lognormal(mean: Array = 0.0, sigma: Array = 1.0, size: Any = None) -> Array:
    return lognormal(np.random, mean, sigma, size)


@_sized(*methods("exponential"), rank=lambda scale: scale)
def exponential(rng: Any, scale: Array = 1.0, size: Any = None) -> Array:
    return _drawn(_scale(scale) * rng.standard_exponential(_size(size, scale)), size)


@_sized(np.random.exponential, rank=lambda scale: scale)
def global_exponential(scale: Array = 1.0, size: Any = None) -> Array:
    return exponential(np.random, scale, size)


@_sized(*methods("gamma"))
def gamma(rng: Any, shape: Array, scale: Array = 1.0, size: Any = None) -> Array:
    return _drawn(_scale(scale) * rng.standard_gamma(shape, _size(size, shape, scale)), size)


@_sized(*methods("laplace"))
def laplace(rng: Any, loc: Array = 0.0, scale: Array = 1.0, size: Any = None) -> Array:
    return _drawn(_double(loc) + _scale(scale) * rng.laplace(size=_size(size, loc, scale)), size)


@_sized(*methods("gumbel"))
def gumbel(rng: Any, loc: Array = 0.0, scale: Array = 1.0, size: Any = None) -> Array:
    return _drawn(_double(loc) + _scale(scale) * rng.gumbel(size=_size(size, loc, scale)), size)


@_sized(*methods("logistic"))
def logistic(rng: Any, loc: Array = 0.0, scale: Array = 1.0, size: Any = None) -> Array:
    return _drawn(_double(loc) + _scale(scale) * rng.logistic(size=_size(size, loc, scale)), size)


@_sized(*methods("rayleigh"))
def rayleigh(rng: Any, scale: Array = 1.0, size: Any = None) -> Array:
    return _drawn(_scale(scale) * rng.rayleigh(size=_size(size, scale)), size)


@_sized(*methods("weibull"))
def weibull(rng: Any, a: Array, size: Any = None) -> Array:
    return _drawn(rng.standard_exponential(_size(size, a)) ** (1.0 / _scale(a)), size)


@_sized(*methods("pareto"))
def pareto(rng: Any, a: Array, size: Any = None) -> Array:
    return _drawn(np.expm1(rng.standard_exponential(_size(size, a)) / _scale(a)), size)


@_sized(*methods("power"))
def power(rng: Any, a: Array, size: Any = None) -> Array:
    return _drawn(rng.power(1.0, _size(size, a)) ** (1.0 / _scale(a)), size)


@_sized(*methods("triangular"))
def triangular(rng: Any, left: Array, mode: Array, right: Array, size: Any = None) -> Array:
    left, mode, right = _double(left), _double(mode), _double(right)
    if np.count_nonzero((left > mode) | (mode > right) | (left == right)):
        raise ValueError("the mode must lie between left and right, which must differ")
    u, width = rng.random(_size(size, left, mode, right)), right - left
    rises = u <= (mode - left) / width
    distance = np.sqrt(width * np.where(rises, u * (mode - left), (1.0 - u) * (right - mode)))
    return _drawn(np.where(rises, left + distance, right - distance), size)


def check_covariance(cov: Array, check_valid: str, tol: float) -> None:
    """Warn or raise as a draw with this covariance would."""
    np.random.default_rng(0).multivariate_normal(np.zeros(len(cov)), cov, 1, check_valid, tol)  # type: ignore[arg-type]


adjoint(check_covariance, constant=True, effects=True)


@adjoint(*methods("multivariate_normal"), composite=True, effects=True, dtype=np.float64)
def multivariate_normal(
    rng: Any,
    mean: Array,
    cov: Array,
    size: Any = None,
    check_valid: str = "warn",
    tol: float = 1e-8,
    *,
    method: str = "svd",
) -> Array:
    mean, cov = _double(mean), _double(cov)
    noise = rng.standard_normal((*(() if size is None else np.broadcast_shapes(size)), len(mean)))
    if method == "cholesky":
        return mean + noise @ np.linalg.cholesky(cov).T
    check_covariance(cov, check_valid, tol)
    if method == "eigh":
        variances, axes = np.linalg.eigh(cov)
        return mean + (noise * np.sqrt(np.abs(variances))) @ axes.T
    left, variances, right = np.linalg.svd(cov)
    return mean + (noise * np.sqrt(variances)) @ (left.T if isinstance(rng, Generator) else right)


def _register_global(method: Callable[..., Array]) -> None:
    @adjoint(getattr(np.random, method.__name__), composite=True, effects=True, dtype=np.float64)
    def on_global_stream(*args: Any, **kwargs: Any) -> Array:
        return method(np.random, *args, **kwargs)


for _method in (gamma, laplace, gumbel, logistic, rayleigh, weibull, pareto, power, triangular, multivariate_normal):
    _register_global(_method)

# These draw by rejection: a small change in a parameter can change how much of the stream they take.
_BY_REJECTION = "a draw by rejection has no derivative in the parameters of its shape"
_OTHERS_BY_REJECTION = ("beta", "dirichlet", "f", "noncentral_chisquare", "noncentral_f", "vonmises", "wald")


@_sized(*methods("standard_gamma"))
def standard_gamma(rng: Any, shape: Array, size: Any = None, dtype: Any = None, out: Array = None) -> Array:
    del size, dtype
    raise NotImplementedError(_BY_REJECTION)


@_sized(*methods("chisquare"), *methods("standard_t"))
def with_degrees_of_freedom(rng: Any, df: Array, size: Any = None) -> Array:
    del size
    raise NotImplementedError(_BY_REJECTION)


@adjoint(
    *(getattr(owner, name) for owner in (Generator, RandomState, np.random) for name in _OTHERS_BY_REJECTION),
    *(np.random.standard_gamma, np.random.chisquare, np.random.standard_t),
    composite=True,
    effects=True,
    dtype=np.float64,
)
def by_rejection(*args: Any, **kwargs: Any) -> Array:
    raise NotImplementedError(_BY_REJECTION)
