"""NumPy's loops over a function of the user's, written out so that the function is differentiated."""

import re
from typing import Any

import numpy as np

from tangentish.extend import rarely

from .. import adjoint
from ..annotations import Array, Axis


def positions_in(shape: tuple[int, ...]) -> list[tuple[int, ...]]:
    return list(np.ndindex(shape))


adjoint(positions_in, constant=True)


def collected(results: list[Array], shape: tuple[int, ...], dtype: Any, like: Array = None) -> Array:
    """One result for each position in the shape, as an array: in C order, or else laid out like another."""
    array = np.array(results, dtype)
    if like is None:
        return array.reshape(shape + array.shape[1:])
    laid_out = np.empty_like(like, array.dtype)
    laid_out[...] = array.reshape(shape)
    return laid_out


@adjoint(np.apply_along_axis, composite=True, effects=True)
def apply_along_axis(func1d: Any, axis: int, arr: Array, *args: Any, **kwargs: Any) -> Array:
    lines = np.moveaxis(np.asarray(arr), axis, -1)
    outer = lines.shape[:-1]
    if 0 in outer:
        raise ValueError("Cannot apply_along_axis when any iteration dimensions are 0")
    # Each result is copied at once, for the function may use its memory again.
    results = [np.array(func1d(lines[position], *args, **kwargs)) for position in positions_in(outer)]
    array = collected(results, outer, results[0].dtype)
    place = axis % lines.ndim
    return array.transpose(list(range(place)) + list(range(len(outer), array.ndim)) + list(range(place, len(outer))))


@adjoint(np.apply_over_axes, composite=True, view="sometimes", effects=True)
def apply_over_axes(func: Any, a: Array, axes: Axis) -> Array:
    value = np.asarray(a)
    for each in (axes,) if np.ndim(axes) == 0 else axes:
        axis = each + value.ndim if each < 0 else each
        result = func(value, axis)
        if result.ndim not in (value.ndim, value.ndim - 1):
            raise ValueError("function is not returning an array of the correct shape")
        value = result if result.ndim == value.ndim else np.expand_dims(result, axis)
    return value


def core_ranks(signature: str | None, count: int) -> tuple[int, ...]:
    """How many trailing axes of each argument a vectorized function gets whole."""
    if signature is None:
        return (0,) * count
    return tuple(len(re.findall(r"\w+", group)) for group in re.findall(r"\((.*?)\)", signature.partition("->")[0]))


def vectorized_keys(vectorized: Any, count: int, names: tuple[str, ...]) -> tuple[Any, ...]:
    """The positions and keywords of the arguments that are looped over."""
    return tuple(key for key in (*range(count), *names) if key not in vectorized.excluded)


def _like_a_ufuncs_result(arrays: list[Array]) -> Array:
    like = np.zeros_like(arrays[0], bool)
    for array in arrays[1:]:
        like = like | np.zeros_like(array, bool)
    return like


def finish_decorating(vectorized: Any, function: Any) -> Any:
    return vectorized(function)


adjoint(core_ranks, vectorized_keys, constant=True)
adjoint(finish_decorating, constant=True, effects=True)


def call_with(function: Any, args: tuple[Any, ...], kwargs: dict[str, Any], keys: Any, values: list[Any]) -> Any:
    positional, named = list(args), dict(kwargs)
    for k in range(len(keys)):
        if isinstance(keys[k], str):
            named[keys[k]] = values[k]
        else:
            positional[keys[k]] = values[k]
    return function(*positional, **named)


def _kept(result: Any) -> Any:
    return result.copy() if isinstance(result, np.ndarray) else result  # the function may use its memory again


def _entry_by_entry(self: Any, arrays: list[Array]) -> Any:
    """The usual call, in terms that the static form can follow."""
    shape = np.broadcast_shapes(*[each.shape for each in arrays])
    like = _like_a_ufuncs_result(arrays) if len(shape) > 1 else None
    columns = [np.broadcast_to(each, shape).ravel() for each in arrays]
    if columns[0].size == 0:
        raise NotImplementedError("a vectorized function is not differentiated over empty arrays")
    first = self.pyfunc(*[each[0] for each in columns]) if self.otypes is None else None
    results = [_kept(self.pyfunc(*[each[k].item() for each in columns])) for k in range(columns[0].size)]
    return _as_arrays(self, results, first, shape, like)


def _as_arrays(self: Any, results: list[Any], first: Any, shape: tuple[int, ...], like: Array) -> Any:
    first = results[0] if first is None else first
    if not isinstance(first, tuple):
        return collected(results, shape, np.asarray(first).dtype if self.otypes is None else self.otypes[0], like)
    dtypes = [np.asarray(part).dtype for part in first] if self.otypes is None else self.otypes
    return tuple([collected([result[k] for result in results], shape, dtypes[k], like) for k in range(len(first))])


@adjoint(np.vectorize.__call__, composite=True, effects=True)
def vectorized(self: Any, /, *args: Any, **kwargs: Any) -> Any:
    if not callable(self.pyfunc):  # as in `@np.vectorize(otypes=...)`
        return finish_decorating(self, args[0])
    if self.signature is None and args and not kwargs and not rarely(self.cache or len(self.excluded) > 0):
        return _entry_by_entry(self, [np.asarray(each) for each in args])
    keys = vectorized_keys(self, len(args), tuple(kwargs))
    if len(keys) == 0:
        return self.pyfunc(*args, **kwargs)
    arrays = [np.asarray(kwargs[key] if isinstance(key, str) else args[key]) for key in keys]
    ranks = core_ranks(self.signature, len(keys))
    splits = [arrays[k].ndim - ranks[k] for k in range(len(keys))]
    shape = np.broadcast_shapes(*[arrays[k].shape[: splits[k]] for k in range(len(keys))])
    like = _like_a_ufuncs_result(arrays) if self.signature is None and len(shape) > 1 else None
    arrays = [np.broadcast_to(arrays[k], shape + arrays[k].shape[splits[k] :]) for k in range(len(keys))]
    if 0 in shape:
        raise NotImplementedError("a vectorized function is not differentiated over empty arrays")

    # Without a signature the function gets Python scalars, after one call on NumPy's to find the dtypes.
    results, first = [], None
    positions = positions_in(shape)
    if self.signature is None and self.otypes is None:
        first = call_with(self.pyfunc, args, kwargs, keys, [array[positions[0]] for array in arrays])
        if self.cache:
            results.append(first)
    for position in positions[len(results) :]:
        values = [array[position].item() if self.signature is None else array[position] for array in arrays]
        result = call_with(self.pyfunc, args, kwargs, keys, values)
        results.append(_kept(result))
    return _as_arrays(self, results, first, shape, like)


@adjoint(np.nditer, composite=True, dynamic=True, numpy_like=False)
def nditer(op: Array, flags: Any = None) -> Any:
    if not isinstance(op, np.ndarray) or not op.flags.forc or set(flags or ()) - {"refs_ok", "zerosize_ok"}:
        raise NotImplementedError("only a loop that reads one contiguous array is handled; use np.ndindex")
    in_order: Array = op if op.flags.c_contiguous else op.T
    return iter([in_order[(*position, ...)] for position in positions_in(in_order.shape)])
