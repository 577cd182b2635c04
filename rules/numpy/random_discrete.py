"""Random draws without a float parameter, draws of integers, and shuffles.

A drawn integer is a step function of the distribution's parameters, and has slope 0 as rounding has.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.random import Generator, RandomState

from .. import adjoint
from ..annotations import Array
from .along_axis import along
from .random import methods

adjoint(
    np.random.SeedSequence,
    *(np.random.MT19937, np.random.PCG64, np.random.PCG64DXSM, np.random.Philox, np.random.SFC64),
    *(np.random.seed, np.random.get_state, np.random.set_state, np.random.bytes),
    *(getattr(np.random, name) for name in ("get_bit_generator", "set_bit_generator")),
    *(each for name in ("seed", "get_state", "set_state", "spawn", "bytes") for each in methods(name)),
    constant=True,
    effects=True,
)


def _sized(dtype: type, *operations: Any, rank: Any = None) -> Callable[[Any], Any]:
    return adjoint(*operations, constant=True, effects=True, dtype=dtype, shape="size", rank=rank)


_STANDARD = ("random", "random_sample", "standard_normal", "standard_cauchy")


@_sized(np.float64, RandomState.standard_exponential, *(each for name in _STANDARD for each in methods(name)), rank=0)
def standard(rng: Any, size: Any = None, dtype: Any = None, out: Array = None) -> None: ...


@_sized(np.float64, Generator.standard_exponential, rank=0)
def standard_exponential(
    rng: Any, size: Any = None, dtype: Any = None, method: Any = None, out: Array = None
) -> None: ...


@_sized(
    np.float64,
    np.random.ranf,
    np.random.sample,
    np.random.standard_exponential,
    *(getattr(np.random, name) for name in _STANDARD),
    rank=0,
)
def global_standard(size: Any = None) -> None: ...


@adjoint(RandomState.rand, RandomState.randn, constant=True, effects=True, dtype=np.float64, shape="shape")
def of_lengths(rng: Any, *shape: int) -> None: ...


@adjoint(np.random.rand, np.random.randn, constant=True, effects=True, dtype=np.float64, shape="shape")
def global_of_lengths(*shape: int) -> None: ...


def _rank_of_bounds(low: int, high: int) -> int:
    return max(low, high)


@_sized(np.int64, Generator.integers, rank=_rank_of_bounds)
def integers(
    rng: Any, low: Array, high: Array = None, size: Any = None, dtype: Any = None, endpoint: bool = False
) -> None: ...


@_sized(np.long, RandomState.randint, rank=_rank_of_bounds)
def randint(rng: Any, low: Array, high: Array = None, size: Any = None, dtype: Any = None) -> None: ...


@_sized(np.long, np.random.randint, rank=_rank_of_bounds)
def global_randint(low: Array, high: Array = None, size: Any = None, dtype: Any = None) -> None: ...


@_sized(np.int64, Generator.poisson, rank=lambda lam: lam)
def poisson(rng: Any, lam: Array = 1.0, size: Any = None) -> None: ...


@_sized(np.int64, Generator.binomial, Generator.negative_binomial, rank=lambda n, p: max(n, p))
def binomial(rng: Any, n: Array, p: Array, size: Any = None) -> None: ...


_COUNTS = ("geometric", "hypergeometric", "logseries", "multinomial", "zipf")
_LEGACY_COUNTS = (*_COUNTS, "poisson", "binomial", "negative_binomial", "random_integers")
adjoint(
    *(getattr(Generator, name) for name in (*_COUNTS, "multivariate_hypergeometric")),
    constant=True,
    effects=True,
    dtype=np.int64,
)
adjoint(
    *(getattr(owner, name) for owner in (RandomState, np.random) for name in _LEGACY_COUNTS if hasattr(owner, name)),
    constant=True,
    effects=True,
    dtype=np.long,
)


def chosen_indices(rng: Any, count: int, size: Any, replace: bool, p: Array, shuffle: bool) -> Array:
    return rng.choice(count, size, replace, p) if shuffle else rng.choice(count, size, replace, p, shuffle=False)


adjoint(chosen_indices, constant=True, effects=True)


@adjoint(*methods("choice"), composite=True, effects=True)
def choice(
    rng: Any, a: Array, size: Any = None, replace: bool = True, p: Array = None, axis: int = 0, shuffle: bool = True
) -> Array:
    a = np.asarray(a)
    if a.ndim == 0:
        return chosen_indices(rng, a, size, replace, p, shuffle)
    return np.take(a, chosen_indices(rng, a.shape[axis], size, replace, p, shuffle), axis)


@adjoint(np.random.choice, composite=True, effects=True)
def global_choice(a: Array, size: Any = None, replace: bool = True, p: Array = None) -> Array:
    return choice(np.random, a, size, replace, p)


@adjoint(*methods("permutation"), composite=True, effects=True)
def permutation(rng: Any, x: Array, axis: int = 0) -> Array:
    x = np.asarray(x)
    return along(x, rng.permutation(x.shape[axis]), axis % x.ndim)


@adjoint(np.random.permutation, composite=True, effects=True)
def global_permutation(x: Array) -> Array:
    return permutation(np.random, x)


@adjoint(*methods("shuffle"), composite=True, effects=True, writes="x")
def shuffle(rng: Any, x: Array, axis: int = 0) -> None:
    if isinstance(x, list):
        x[:] = [x[position] for position in rng.permutation(len(x))]
    else:
        x[...] = permutation(rng, x, axis)


@adjoint(np.random.shuffle, composite=True, effects=True, writes="x")
def global_shuffle(x: Array) -> None:
    shuffle(np.random, x)


def permuted_positions(rng: Any, x: Array, axis: Any) -> Array:
    positions = np.empty_like(x, np.intp)  # the draw depends on the layout
    positions[...] = np.arange(x.size).reshape(x.shape)
    return rng.permuted(positions, axis=axis)


@adjoint(permuted_positions, constant=True, effects=True, reads_layout=True, dtype=np.intp, shape="x")
def permuted_positions_rule(rng: Any, x: Array, axis: Any) -> None: ...


@adjoint(Generator.permuted, composite=True, effects=True, shape="x")
def permuted(rng: Any, x: Array, *, axis: Any = None, out: Array = None) -> Array:
    x = np.asarray(x)
    return x.reshape(-1)[permuted_positions(rng, x, axis)]


adjoint(np.random.default_rng, Generator, constant=True, effects=True, dtype=Generator)
adjoint(RandomState, constant=True, effects=True, dtype=RandomState)
