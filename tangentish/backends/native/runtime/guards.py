"""Guards, which bail out of a kernel when an assumption fails, and the handling of negative indices."""

from typing import Any

from ..llvm.builder import Builder, Intrinsic
from ..llvm.translate import Subroutine
from ..llvm.values import INT, WORD, Number


@Intrinsic
def require(b: Builder, condition: Any) -> None:
    b.fail_unless(b.truth(condition))


def _from_start(b: Builder, index: Any, length: Any) -> Any:
    return b.select(b.icmp_signed("<", index, WORD(0)), b.add(index, length), index)


@Intrinsic
def checked(b: Builder, index: Any, length: Any) -> Number:
    """The index, counted from the start. Bails out if it is out of range."""
    position = _from_start(b, b.word(index), end := b.word(length))
    b.fail_unless(b.icmp_unsigned("<", position, end))
    return Number(position)


@Intrinsic
def clamped(b: Builder, index: Any, length: Any) -> Number:
    """The bound of a slice, counted from the start and brought into range."""
    position = _from_start(b, b.word(index), end := b.word(length))
    position = b.select(b.icmp_signed("<", position, WORD(0)), WORD(0), position)
    return Number(b.select(b.icmp_signed(">", position, end), end, position))


@Intrinsic
def status_of(b: Builder, function: Subroutine, *args: Any) -> Number:
    """Call a subroutine, and go on even if it fails."""
    return Number(b.sext(function.attempt(b, *args)[0], WORD))


@Intrinsic
def pass_on(b: Builder, status: Number) -> None:
    b.pass_on(b.trunc(status.value, INT))
