"""`checkpoint`, which saves memory by recomputing values in the reverse sweep."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from ..frontend.context import Context
from ..frontend.transforms import Transform
from ..ir import nodes
from ..taped.table import Run
from . import pickling
from .makers import Function, nestable, require_function
from .wrapper import Wrapper


@nestable
def checkpoint(f: Function) -> Any:
    """Wrap `f` so that a derivative keeps only its inputs, and runs it again in the reverse sweep."""
    require_function(f, "checkpoint")
    return Checkpoint(f, _Recomputing())


@dataclass(frozen=True)
class _Recomputing(Transform):
    def lower_call(self, cx: Context, function: Any, args: Sequence[Any], kwargs: Mapping[str, Any]) -> Any:
        cx.append(region := nodes.Checkpoint(nodes.Block(), cx.origin))
        with cx.inside(region.body):
            return cx.call(function, args, kwargs)


class Checkpoint(Wrapper):
    is_one_entry = True

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        return self._function(*args, **kwargs)

    def call_within(self, run: Run, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        return run(self._function, *args, **kwargs)

    def __reduce__(self) -> str | tuple[Any, ...]:
        return pickling.reduce(self, (checkpoint, (self._function,)))
