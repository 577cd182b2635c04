"""Which values are active in one call, and where their adjoints go.

A scalar is active by identity, and an array by its root allocation. The table keeps them alive, so no id is reused.
"""

import operator
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..objects.arrays import ARRAY, array_module
from ..objects.registry import per_class
from ..runtime.broadcasting import cast_like
from ..runtime.memory import allocation, overlaps_itself, root_of, zeros_with_strides
from ..runtime.shadows import shadow_of_view
from ..runtime.structures import is_inexact
from ..syntax.reachability import reaches

# Runs an operation: plainly, or on the tape of an enclosing derivative.
Run = Callable[..., Any]


@dataclass(eq=False, slots=True)
class AdjointSlot:
    """An active scalar or allocation, and its adjoint once it has one."""

    value: Any
    adjoint: Any = None


@dataclass(frozen=True, slots=True)
class AdjointRef:
    """A reference to a value's adjoint: a scalar's slot, or the part of an allocation's that an array covers."""

    slot: AdjointSlot
    value: Any

    def read(self) -> Any:
        """The adjoint so far, or None."""
        if self.slot.adjoint is None or not isinstance(self.value, ARRAY):
            return self.slot.adjoint
        return self.buffer()

    def buffer(self) -> Any:
        if self.slot.adjoint is None:
            self.slot.adjoint = zeros_with_strides(self.slot.value)
        return shadow_of_view(self.slot.adjoint, self.value, self.slot.value)

    @property
    def is_addressable(self) -> bool:
        """Whether `+=` on the buffer counts every entry, which fails if two entries share an address."""
        return isinstance(self.value, ARRAY) and (self.value.flags.forc or not overlaps_itself(self.value))

    def clear(self, run: Run) -> None:
        if isinstance(self.value, ARRAY):
            run(operator.setitem, self.buffer(), ..., 0.0)
        else:
            self.slot.adjoint = None

    def add(self, contribution: Any, run: Run) -> None:
        dtype = np.result_type(self.value)
        if getattr(contribution, "dtype", None) is not dtype:
            contribution = run(cast_like, contribution, dtype)
        if self.is_addressable:
            buffer = self.buffer()
            run(np.add, buffer, contribution, out=buffer)
        elif isinstance(self.value, ARRAY):
            line, cells = _as_line(self.buffer())
            run(np.add.at, line, cells, contribution)
        elif self.slot.adjoint is None:
            self.slot.adjoint = contribution
        else:
            self.slot.adjoint = run(np.add, self.slot.adjoint, contribution)


def _as_line(view: Any) -> tuple[Any, Any]:
    """The memory under a view as a vector, and the position in it of each of the view's entries."""
    forwards = view[tuple(slice(None, None, -1 if stride < 0 else 1) for stride in view.strides)]
    steps = [stride // view.itemsize for stride in view.strides]
    cells = sum(grid * step for grid, step in zip(np.indices(view.shape), steps, strict=True))
    cells = cells - np.min(cells, initial=0)
    length = int(np.max(cells, initial=0)) + 1
    return array_module(view).lib.stride_tricks.as_strided(forwards, (length,), (view.itemsize,)), cells


class Table:
    def __init__(self) -> None:
        self.slots: dict[int, AdjointSlot] = {}
        self.buffers: dict[int, object] = {}  # the owners of active memory that are not arrays

    @property
    def size(self) -> int:
        """The bytes of the arrays that it keeps alive."""
        return sum(getattr(each.value, "nbytes", 0) for each in self.slots.values())

    def slot(self, value: object) -> AdjointSlot | None:
        if isinstance(value, ARRAY):
            return self.slots.get(id(root_of(value))) if is_inexact(value) else None
        return self.slots.get(id(value))

    def ref(self, value: Any) -> AdjointRef | None:
        slot = self.slot(value)
        return AdjointRef(slot, value) if slot else None

    def activate(self, value: Any) -> None:
        if id(storage := storage_of(value)) not in self.slots:
            self.slots[id(storage)] = AdjointSlot(allocation(value) if isinstance(value, ARRAY) else value)
            if isinstance(storage, np.ndarray) and storage.base is not None:
                buffer = storage.base.obj if isinstance(storage.base, memoryview) else storage.base
                self.buffers[id(buffer)] = buffer

    def is_active(self, value: object) -> bool:
        """Whether the value is active, or shows active memory as another type, such as a record or a buffer."""
        if type(value) is np.ndarray:
            key = id(value if value.base is None else root_of(value))
        else:
            key = id(root_of(value) if _is_array_class(type(value)) else value)
        return key in self.slots or key in self.buffers

    def holds(self, values: Iterable[object]) -> bool:
        """Whether anything active can be reached from the values."""
        return reaches(values, self.is_active)


def storage_of(value: Any) -> Any:
    """The object by whose identity activity is tracked: a scalar itself, or an array's root allocation."""
    return root_of(value) if isinstance(value, ARRAY) else value


@per_class
def _is_array_class(cls: type) -> bool:
    return issubclass(cls, ARRAY)
