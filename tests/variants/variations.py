"""The ways in which a call is varied."""

import inspect
import warnings
from dataclasses import dataclass, replace

import numpy as np

from tangentish.runtime.structures import leaves

from .calls import Call, Differentiated, Program

# Each dtype, and the factor by which a sample's numbers are scaled before they are rounded to it. Unsigned zeros wrap
# around when 1 is subtracted; the larger numbers do when they are multiplied or added.
NARROW = (
    *((np.uint8, 0), (np.uint8, 1), (np.uint8, 120), (np.int8, 1), (np.int8, 10), (np.int8, 60)),
    *((np.int16, 200), (np.uint64, 0), (np.bool_, 1), (np.float32, 1)),
)


@dataclass(frozen=True)
class Variant:
    """`wide` is the call with the same constants in float64. Without it, finite differences give the slopes."""

    call: Call
    wide: Call | None = None

    def __repr__(self):
        return repr(self.call)


def _value(item):
    return item.value if isinstance(item, Differentiated) else item


def _with_value(item, value):
    return Differentiated(value) if isinstance(item, Differentiated) else value


def _constant(call):
    return call.map(lambda _, item: _value(item))


def _in_fortran_order(call):
    def convert(_, item):
        is_matrix = isinstance(_value(item), np.ndarray) and _value(item).ndim > 1
        return _with_value(item, np.asfortranarray(_value(item))) if is_matrix else item

    return call.map(convert)


def _in_both_orders(call):
    return [call, other] if repr(other := _in_fortran_order(call)) != repr(call) else [call]


def layouts(call):
    return [Variant(each, each) for each in _in_both_orders(replace(call, reads_layout=True))]


# Constants of other dtypes


def _is_real_number(item):
    value = _value(item)
    is_number = isinstance(value, np.ndarray | np.number | int | float) and not isinstance(value, bool)
    return is_number and np.result_type(value).kind in "fiu"


def _narrowed(value, dtype, scale):
    """The nearest that the dtype has. An integer stays as it is, for it may be an axis or a length."""
    if np.result_type(value).kind != "f":
        fits = np.issubdtype(dtype, np.integer) and np.array_equal(np.asarray(value).astype(dtype), value)
        return np.asarray(value).astype(dtype)[()] if fits else value
    if dtype is np.float32 or dtype is np.bool_:
        return np.asarray(value if dtype is np.float32 else np.abs(value) > 0.7, dtype)[()]
    low, high = np.iinfo(dtype).min, min(np.iinfo(dtype).max, 2**15 - 1)
    scaled = np.round(scale * np.nan_to_num(value if low else np.abs(value), posinf=9.0, neginf=-9.0))
    return np.asarray(np.clip(scaled, max(low, -high), high)).astype(dtype)[()]


def _with_narrow(call, positions, dtype, scale):
    narrow = call.map(lambda k, item: _narrowed(_value(item), dtype, scale) if k in positions else item)
    items = narrow.items

    def widen(k, item):
        is_float = k in positions and np.result_type(_value(item)).kind == "f"
        return np.asarray(items[k], np.float64)[()] if is_float else item

    return Variant(narrow, call.map(widen))


def narrow_constants(call):
    """Each number in turn as a narrow constant; all but one differentiated one; and all of them."""
    if call.name in ("as_strided", "intersect1d"):  # they are told of strides in bytes, and that entries differ
        return
    numbers = {k for k, item in enumerate(call.items) if _is_real_number(item)}
    differentiated = {k for k in numbers if isinstance(call.items[k], Differentiated)}
    choices = [*({k} for k in sorted(numbers)), *(numbers - {k} for k in sorted(differentiated)), numbers]
    for positions in dict.fromkeys(map(frozenset, filter(None, choices))):
        has_floats = any(np.result_type(_value(call.items[k])).kind == "f" for k in positions)
        for dtype, scale in NARROW if has_floats else ((np.uint8, 1), (np.int8, 1)):
            yield _with_narrow(call, positions, dtype, scale)


# Options that write or convert


def _parameters(call):
    """Those of the library's own function, of which the rule may have overlooked some."""
    is_like_function = isinstance(call.function, str) and call.function not in ("conjugate", "choose", "compress")
    function = getattr(np, call.function, None) if is_like_function else call.function
    try:
        return inspect.signature(function).parameters
    except (TypeError, ValueError):
        return {}


def _with_option(call, name, value):
    """By keyword, and by position if the defaults before it can be spelt."""
    yield replace(call, kwargs={**call.kwargs, name: value})
    parameters = list(_parameters(call).values())
    if isinstance(call.function, np.ufunc):
        yield replace(call, args=(*call.args, value))
    elif parameters and not call.kwargs and _parameters(call)[name].kind is inspect.Parameter.POSITIONAL_OR_KEYWORD:
        defaults = [each.default for each in parameters[len(call.args) : list(_parameters(call)).index(name)]]
        if all(isinstance(each, int | float | str | tuple | None) for each in defaults):
            yield replace(call, args=(*call.args, *defaults, value))


def _result(call):
    program = Program(call)
    with warnings.catch_warnings(action="ignore"):
        return program.run(lambda function, args: function(*args), program.args)[0][0]


def _keeps_result(call, original):
    """Not so where the library rejects an option, or goes wrong, as some do when they write over their input."""
    try:
        pairs = zip(leaves(_result(call)), leaves(_result(original)), strict=True)
        with warnings.catch_warnings(action="ignore"):
            return all(np.allclose(one, np.asarray(other, np.result_type(one)), 1e-4, 1e-6) for one, other in pairs)
    except Exception:
        return False


def _outputs(call, name):
    result = _result(call)
    if isinstance(result, np.ndarray | np.generic):
        yield from (np.zeros(result.shape, result.dtype, order) for order in "CF"[: max(result.ndim, 1)])
        yield from (np.zeros(result.shape, dtype) for dtype in (np.float32, np.int64, np.complex128))
        yield from (each for each in call.items[:1] if np.shape(_value(each)) == result.shape and result.ndim)
        yield from (np.float32, float, np.int16, complex) if name == "output" else ()


def _option_values(call):
    taken = list(_parameters(call))[: len(call.args)]
    for name in ["out"] if isinstance(call.function, np.ufunc) else _parameters(call):
        if name in ("out", "output") and name not in call.kwargs and (name not in taken or name == "output"):
            yield from ((name, each) for each in _outputs(call, name))
        elif name.startswith("overwrite") and name not in taken:
            yield name, True
        elif name == "dtype" and name not in taken and name not in call.kwargs:
            yield name, float
        elif name in ("copy", "writeable") and name not in taken:
            yield from ((name, each) for each in (False, True))


def other_options(call):
    for ordered in _in_both_orders(call):
        for given in (ordered, _constant(ordered)):
            for name, value in _option_values(given):
                for each in _with_option(given, name, value):
                    if name == "dtype" or _keeps_result(each, given):
                        yield Variant(each)
                        if name.startswith("overwrite") and given is ordered:
                            yield Variant(replace(each, returns_operands=False))
