"""Find what a call with `overwrite_a=True` or the like does to its operands, by running it on copies."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from ..errors import Location, refusal
from .discarding import has_nan
from .memory import address, copy_with_strides, has_same_entries
from .transfers import has_device_array

Key = int | str  # the position or the keyword of an argument

SCRATCH_IS_READ = "the result depends on what a call with an overwrite option left in its argument"


@dataclass
class Overwrite:
    """What the call did to one operand. A stored result, known by its position, fills the operand's leading corner."""

    stored: set[int] = field(default_factory=set)  # the results that it now holds
    shared: set[int] = field(default_factory=set)  # those that are views of it
    order: Any = None  # the flat position that each entry came from, if they were only moved about
    scratch: Any = None  # its entries, if any but those of a result were changed


def try_overwriting(
    function: Callable[..., Any], option_keys: tuple[tuple[Key, Key], ...], /, *args: Any, **kwargs: Any
) -> dict[Key, Overwrite]:
    """Each operand's `Overwrite`. `option_keys` pairs options with operands. A device overwrites nothing."""
    found = {key: Overwrite() for _, key in option_keys}
    if has_device_array((args, *kwargs.values())):
        return found
    given: dict[Any, Any] = {**dict(enumerate(args)), **kwargs}
    arrays = {key: given[key] for key in found if isinstance(given[key], np.ndarray)}
    given |= {key: copy_with_strides(array) for key, array in arrays.items()}
    result = function(*[given[k] for k in range(len(args))], **{name: given[name] for name in kwargs})
    parts = result if isinstance(result, tuple) else (result,)
    # NumPy's medians and quantiles partition their data, which can be followed. SciPy's entries are equal by chance.
    may_reorder = function.__module__.startswith("numpy")
    writeable = (key for key in arrays if arrays[key].flags.writeable)
    return found | {key: _compared(arrays[key], given[key], parts, may_reorder) for key in writeable}


def _compared(before: Any, after: Any, parts: tuple[Any, ...], may_reorder: bool) -> Overwrite:
    found = Overwrite()
    if may_reorder:
        old, new = np.argsort(before, None, "stable"), np.argsort(after, None, "stable")
        if has_same_entries(before.ravel()[old], after.ravel()[new]):
            found.order = old[np.argsort(new)].reshape(before.shape)
            return found
    for position, part in enumerate(parts):
        if isinstance(part, np.ndarray) and (part.ndim, part.dtype) == (after.ndim, after.dtype) and part.size:
            corner = (*map(slice, part.shape), ...)
            if address(part) == address(after) and _steps(part) == _steps(after[corner]):
                found.shared.add(position)
            if position in found.shared or (
                has_same_entries(after[corner], part) and not has_same_entries(before[corner], part)
            ):
                found.stored.add(position)
                after[corner] = before[corner]
    found.scratch = None if has_same_entries(before, after) else after
    return found


def _steps(array: Any) -> list[tuple[int, int]]:
    return [(length, stride) for length, stride in zip(array.shape, array.strides, strict=True) if length != 1]


def is_stored(found: dict[Key, Overwrite], key: Key, position: int) -> bool:
    return position in found[key].stored


def is_shared(found: dict[Key, Overwrite], key: Key, position: int) -> bool:
    return position in found[key].shared


def is_reordered(found: dict[Key, Overwrite], key: Key) -> bool:
    return found[key].order is not None


def has_scratch(found: dict[Key, Overwrite], key: Key) -> bool:
    return found[key].scratch is not None


def new_order(found: dict[Key, Overwrite], key: Key, operand: Any) -> Any:
    return found[key].order


def with_scratch(found: dict[Key, Overwrite], key: Key, operand: Any, result: Any) -> Any:
    """The operand as the call left it. Its new entries have no derivative, and may depend on all inputs of `result`."""
    return found[key].scratch.copy()


def check_no_scratch(tangent: Any, file: str, line: int) -> None:
    """Refuse a tangent that depends on scratch entries. Forward mode gives those a tangent of NaN."""
    if has_nan(tangent):
        raise refusal(Location(file, line), f"the derivative is NaN, as it is if {SCRATCH_IS_READ}", "Drop the option.")
