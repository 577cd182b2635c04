"""The run-time side of checkpointing a loop within a budget.

The forward sweep runs the loop in segments whose tapes would fit, and records no tape. It keeps snapshots of the state
between segments, and drops every other one whenever they fill their share. The reverse sweep takes the segments last
first: it advances from the nearest snapshot, leaving new ones on the way, and then runs the segment with its tape.
"""

import weakref
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from ..errors import Location, refusal
from .checkpoints import copy_containers, copy_together
from .memory import allocation, root_of
from .shadows import buffers_in
from .tapes import in_mebibytes, set_state, state_of

_TAPE_SHARE = 0.4  # of the budget, for one segment's tape
_FORWARD_SHARE = 0.75  # of the room for snapshots, so that the reverse sweep has some to leave
_GROWTH = 16  # of a segment over the one before, in case the iterations grow
_MIN_SNAPSHOTS = 3  # the first, one that is advanced to, and the copy that runs


class Snapshot(NamedTuple):
    data: Any
    shadows: Any  # by reference, since adjoints accumulate in them
    draws: list[Any]  # the states of the random generators
    size: int


class Budget:
    """The bytes that all the loops of one call share. Unless it is strict, it is exceeded where it cannot be met."""

    def __init__(self, size: int, is_strict: bool) -> None:
        self.size, self.is_strict = size, is_strict
        self.schedules: weakref.WeakSet[Schedule] = weakref.WeakSet()

    @property
    def used(self) -> int:
        return sum(each.used for each in self.schedules)

    def thin_to(self, size: float) -> None:
        while self.used > size and len((longest := max(self.schedules, key=lambda each: len(each.kept))).kept) > 1:
            longest.stride *= 2
            longest.drop([segment for segment in longest.kept if segment % longest.stride])


class Schedule:
    """One run of a loop over the positions from `first` to `end`, which is None for a `while` loop."""

    def __init__(self, budget: Budget, first: int, end: int | None, generators: Sequence[Any], file: str, line: int):
        self.budget, self.end, self.generators, self.location = budget, end, generators, Location(file, line)
        self.meter = np.zeros(2, np.int64)  # in its first entry, the loop counts the bytes that it would have saved
        self.bounds, self.length = [first], 1  # where each segment starts, and how long the next may be
        self.iteration_size = self.snapshot_size = 1
        self.kept: dict[int, Snapshot] = {}
        self.stride, self.used = 1, 0
        self.last_shadows: list[Any] = []
        self.current: int | None = None  # the segment that is being reversed
        budget.schedules.add(self)

    @property
    def room(self) -> float:
        """The bytes for snapshots."""
        return self.budget.size - max(_TAPE_SHARE * self.budget.size, self.iteration_size) - self.snapshot_size

    def keep(self, segment: int, data: Any, shadows: Any) -> None:
        sizes: dict[int, int] = {}
        copy_containers(data, lambda array: sizes.setdefault(id(root_of(array)), allocation(array).nbytes + 128))
        snapshot = Snapshot(data, shadows, list(map(state_of, self.generators)), sum(sizes.values()) + 512)
        self.kept[segment], self.used = snapshot, self.used + snapshot.size
        self.snapshot_size = max(self.snapshot_size, snapshot.size)

    def drop(self, segments: list[int]) -> None:
        self.used -= sum(self.kept.pop(segment).size for segment in segments)

    # The forward sweep

    def start_segment(self, data: Any, shadows: Any) -> tuple[int, int]:
        if (segment := len(self.bounds) - 1) % self.stride == 0:
            self.keep(segment, copy_together(data), copy_containers(shadows))
            self.budget.thin_to(_FORWARD_SHARE * self.room)
        start = self.bounds[-1]
        return start, start + self.length if self.end is None else min(start + self.length, self.end)

    def end_segment(self, position: int, has_stopped: Any, shadows: Any) -> bool:
        """Whether the loop goes on."""
        self.iteration_size = max(self.iteration_size, int(self.meter[0]) // (position - self.bounds[-1]))
        self.length = max(1, min(_GROWTH * self.length, int(_TAPE_SHARE * self.budget.size / self.iteration_size)))
        self.bounds.append(position)
        self.meter[0] = 0
        firsts = sum(each.kept[0].size for each in self.budget.schedules if each.kept and each is not self)
        needed = self.iteration_size + _MIN_SNAPSHOTS * self.snapshot_size + firsts
        if needed > self.budget.size and self.budget.is_strict:
            cause = f"this loop needs {in_mebibytes(needed)}, but memory= allows {in_mebibytes(self.budget.size)}"
            raise refusal(self.location, cause, f"Pass memory={needed} or more, or put checkpoint around its helpers.")
        if is_over := has_stopped or position == self.end:
            self.last_shadows = buffers_in(shadows)
        return not is_over

    # The reverse sweep

    def count_segments(self) -> int:
        if self.current is not None:  # a pullback runs again, and the shadows in later snapshots have been used
            self.drop([segment for segment in self.kept if segment])
        self.current, self.following = len(self.bounds) - 1, self.last_shadows
        self.draws = list(map(state_of, self.generators))
        return self.current

    def count_advances(self) -> int:
        """Move to the segment before, and plan the runs that lead to its start."""
        assert self.current
        self.current -= 1
        reached = max(segment for segment in self.kept if segment <= self.current)
        free = int((self.room - self.budget.used) // self.snapshot_size)
        self.route = [reached]
        while distance := self.current - self.route[-1]:
            self.route.append(self.route[-1] + min(distance, -(-2 * distance // (max(free, 0) + 1))))
            free -= 1
        self.route.append(self.current + 1)
        return len(self.route) - 2

    def resume(self) -> tuple[int, int, Any, Any]:
        """The next run's range and state."""
        segment = self.route.pop(0)
        data, shadows, draws, _ = self.kept[segment]
        for generator, state in zip(self.generators, draws, strict=True):
            set_state(generator, state)
        if segment == self.current:
            self.starting = buffers_in(shadows)
        if segment == self.current != 0:
            self.drop([segment])
        else:
            data, shadows = copy_together(data), copy_containers(shadows)
        return self.bounds[segment], self.bounds[self.route[0]], data, shadows

    def arrive(self, data: Any, shadows: Any) -> None:
        self.keep(self.route[0], data, shadows)

    def hand_over(self, shadows: Any) -> None:
        """Give the shadows that this run has made the adjoints that their counterparts have gathered so far."""
        for buffer, counterpart in zip(buffers_in(shadows), self.following, strict=True):
            if buffer is not counterpart:
                buffer[...] = counterpart
        self.following = self.starting

    def finish(self) -> None:
        for generator, state in zip(self.generators, self.draws, strict=True):
            set_state(generator, state)


def restored(like: Any, shadows: Any, place: int) -> Any:
    """One of a snapshot's shadows. `like` tells the compiler which memory it may be."""
    return shadows[place]
