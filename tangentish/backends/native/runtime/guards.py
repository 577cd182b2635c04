"""Guards, which bail out of a kernel when an assumption fails, and the handling of negative indices."""

from typing import Any

from numba.core import types

from .views import WORD, intrinsic
from .workspace import Bailout


def bail_out_unless(context: Any, builder: Any, condition: Any, python_raised: bool = False) -> None:
    """Emit a branch that raises `Bailout` or, if `python_raised`, propagates Python's pending exception."""
    exits = vars(builder.function).setdefault("exits", {})
    reason = None if python_raised else builder.reason
    if reason not in exits:
        exits[reason] = builder.append_basic_block("leave")
        with builder.goto_block(exits[reason]):
            if reason:
                context.call_conv.return_user_exc(builder, Bailout, (reason,))
            else:
                context.call_conv.return_exc(builder)
    onward = builder.append_basic_block("onward")
    builder.cbranch(condition, onward, exits[reason]).set_weights([1 << 20, 1])
    builder.position_at_end(onward)


@intrinsic
def require(typing: Any, condition: Any) -> Any:
    return types.none(types.boolean), lambda context, builder, signature, args: bail_out_unless(
        context, builder, args[0]
    )


def _from_start(builder: Any, index: Any, length: Any) -> Any:
    return builder.select(builder.icmp_signed("<", index, WORD(0)), builder.add(index, length), index)


@intrinsic
def checked(typing: Any, index: Any, length: Any) -> Any:
    """The index, counted from the start. Bails out if it is out of range."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        position, end = _from_start(builder, *args), args[1]
        bail_out_unless(context, builder, builder.icmp_unsigned("<", position, end))
        return position

    return types.int64(types.int64, types.int64), generate


@intrinsic
def clamped(typing: Any, index: Any, length: Any) -> Any:
    """The bound of a slice, counted from the start and brought into range."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        position, end = _from_start(builder, *args), args[1]
        position = builder.select(builder.icmp_signed("<", position, WORD(0)), WORD(0), position)
        return builder.select(builder.icmp_signed(">", position, end), end, position)

    return types.int64(types.int64, types.int64), generate
