"""Loops over a `tqdm` bar of a range. The counter is an integer, and under `jit` the loop is compiled in blocks."""

from collections.abc import Iterator
from typing import Any

from ..ir.nodes import Value
from ..ir.types import Opaque
from ..objects import callables
from ..tuning import PROGRESS_STEPS
from .context import Context


def range_behind(cx: Context, bar: Any) -> Value | None:
    """The range that the value iterates over, if it is a progress bar that was made from one."""
    made = cx.definitions.get(bar)
    if not made or made.rule or not made.args or callables.package_of(made.function) != "tqdm":
        return None
    if made.function.__name__ == "trange":
        return cx.run(range, *made.args)  # type: ignore[no-any-return]
    return made.args[0] if isinstance(made.function, type) and made.args[0].type == Opaque(range) else None


def in_blocks(bar: Any, counted: range) -> Iterator[int]:
    """Iterate as the bar would. The frontend inlines this; nothing calls it."""
    count = len(counted)
    first = counted[0] if count else 0
    step = counted[1] - first if count > 1 else 1
    size = count // PROGRESS_STEPS + 1
    for start in range(0, count, size):
        stop = start + size if start + size < count else count
        yield from range(first + start * step, first + stop * step, step)
        bar.update(stop - start)
    bar.close()
