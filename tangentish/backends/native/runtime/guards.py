"""Leave a compiled function at once, when it meets something that NumPy has to decide."""

from typing import Any

from numba.core import types

from .views import WORD, intrinsic
from .workspace import Unfit


def leave_unless(context: Any, builder: Any, condition: Any, python_raised: bool = False) -> None:
    exits = vars(builder.function).setdefault("exits", {})
    reason = None if python_raised else builder.reason
    if reason not in exits:
        exits[reason] = builder.append_basic_block("leave")
        with builder.goto_block(exits[reason]):
            if reason:
                context.call_conv.return_user_exc(builder, Unfit, (reason,))
            else:
                context.call_conv.return_exc(builder)
    onward = builder.append_basic_block("onward")
    builder.cbranch(condition, onward, exits[reason]).set_weights([1 << 20, 1])
    builder.position_at_end(onward)


@intrinsic
def require(typing: Any, condition: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        leave_unless(context, builder, args[0])
        return context.get_dummy_value()

    return types.none(types.boolean), generate


@intrinsic
def checked(typing: Any, index: Any, length: Any) -> Any:
    """The index, counted from the start. It has to be in range."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        given, end = args
        position = builder.select(builder.icmp_signed("<", given, WORD(0)), builder.add(given, end), given)
        leave_unless(context, builder, builder.icmp_unsigned("<", position, end))
        return position

    return types.int64(types.int64, types.int64), generate


@intrinsic
def clamped(typing: Any, index: Any, length: Any) -> Any:
    """The bound of a slice, counted from the start and brought into range."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        given, end = args
        position = builder.select(builder.icmp_signed("<", given, WORD(0)), builder.add(given, end), given)
        position = builder.select(builder.icmp_signed("<", position, WORD(0)), WORD(0), position)
        return builder.select(builder.icmp_signed(">", position, end), end, position)

    return types.int64(types.int64, types.int64), generate
