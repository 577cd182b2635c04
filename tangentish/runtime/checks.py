"""Run-time checks, for what the types cannot decide at compile time."""

import re
import types
from typing import Any, NoReturn

import numpy as np

from ..errors import Location, refusal
from ..objects.arrays import DeviceArray
from ..objects.registry import is_python_class, per_class
from .transfers import library_in

NUMBERS = (float, int, complex, np.number, np.bool_)
ARRAYS = (np.ndarray, np.memmap)

_ARITHMETIC = re.compile(
    "__([ri]?(add|sub|mul|matmul|truediv|floordiv|mod|divmod|pow|lshift|rshift|and|or|xor)|neg|pos|abs|invert"
    "|lt|le|gt|ge|eq|ne|bool|int|float|complex|round|floor|ceil|trunc|array.*)__"
)


def is_numeric(value: object) -> bool:
    """Whether the value is a number or an array on which every operator has its NumPy meaning."""
    if isinstance(value, np.ndarray):
        return type(value) in ARRAYS and value.dtype.kind in "fciub"
    return is_number_class(type(value)) or isinstance(value, DeviceArray)


@per_class
def is_number_class(cls: Any) -> bool:
    """Whether it is a class of numbers. A subclass counts unless it overrides an operator or a conversion."""
    own = (name for base in cls.__mro__ if is_python_class(base) and base.__module__ != "enum" for name in vars(base))
    return issubclass(cls, NUMBERS) and not any(map(_ARITHMETIC.fullmatch, own))


def kind_of(value: object) -> str:
    return f"an array of {value.dtype}" if type(value) is np.ndarray else f"a {type(value).__name__}"


def is_discrete(result: Any) -> bool:
    """Whether a result is of a kind that has no slope: text, truth values or integers, alone or in arrays."""
    if isinstance(result, list | tuple):
        return all(map(is_discrete, result))
    if result is None or result is NotImplemented or isinstance(result, int | str | np.dtype | type | types.ModuleType):
        return True
    dtype = getattr(result, "dtype", None) or getattr(getattr(result, "values", None), "dtype", None)
    return getattr(dtype, "kind", "f") in "biuU"


def check_discrete(result: Any, operands: tuple[Any, ...], file: str, line: int) -> Any:
    """Check the result of a comparison, a rounding or the like, whose operand types were unknown when compiling."""
    if not is_discrete(result):
        for operand in operands:
            check_numeric(operand, file, line)
    return result


def check_numeric(value: Any, file: str, line: int) -> Any:
    """Check that an operand of unknown type is numeric, converting a sequence to an array."""
    if isinstance(value, list | tuple | range):
        value = library.upload(value) if (library := library_in(value)) else np.asarray(value)
    if not is_numeric(value):
        raise refusal(
            Location(file, line),
            f"{kind_of(value)} is combined with a differentiated value, and its arithmetic is not NumPy's",
            "Make the matrix outside the function, and pass it in."
            if hasattr(value, "tocsr")
            else "Convert it to a plain array of numbers first, as in np.asarray(value, float).",
        )
    return value


def check_scalar(value: Any, file: str, line: int) -> Any:
    """Check that a function whose gradient is asked for has returned a real scalar."""
    if not is_numeric(value):
        kind = "None" if value is None else f"a {type(value).__name__}"
        remedy = "Return one real number. To return other things beside it, return a pair and pass has_aux=True."
    elif np.ndim(value):
        kind = f"an array of shape {value.shape}"
        remedy = "Reduce it to one number, with np.sum for instance, or use tangentish.vjp."
    elif np.iscomplexobj(value):
        kind, remedy = "a complex number", "Return its real part or its magnitude, or use tangentish.vjp."
    else:
        return value
    raise refusal(Location(file, line), f"a gradient needs a real scalar result, but this returns {kind}", remedy)


def unsupported(cause: str) -> NoReturn:
    """Refuse a case that a rule does not handle. The caller of the generated code adds the user's line."""
    raise NotImplementedError(cause)


def check_shape(contribution: Any, shape: tuple[int, ...], what: str, file: str, line: int) -> Any:
    """Check the shape of a template's contribution to one operand. A scalar is broadcast, so it passes."""
    if np.shape(contribution) not in (shape, ()):
        raise refusal(
            Location(file, line),
            f"{what} has the shape {np.shape(contribution)}, not {shape}",
            "Give each d[x] the shape of x, or declare the rule elementwise=True.",
        )
    return contribution


def check_examples(file: str, line: int, *batches: Any) -> None:
    """Check that the mapped arguments of `vmap` have the same number of examples, and some."""
    if len(counts := {len(each) for each in batches}) > 1 or 0 in counts:
        remedy = "Give every mapped argument one entry for each example, and at least one."
        raise refusal(Location(file, line), f"the mapped axes have the lengths {sorted(counts)}", remedy)
