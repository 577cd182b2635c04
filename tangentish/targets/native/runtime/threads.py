"""Share the trips of a long pass among threads."""

from typing import Any

import numba
from llvmlite import ir
from numba.core import cgutils, types

from .guards import leave_unless
from .memory import ask
from .views import WORD, intrinsic

# Operations. Waking a thread costs about a tenth of the time that these take.
WORK_FOR_A_THREAD = 1_500_000


@intrinsic
def count_shares(typing: Any, work: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        most = WORD(numba.config.NUMBA_NUM_THREADS)
        wanted = builder.fptosi(builder.fdiv(args[0], args[0].type(WORK_FOR_A_THREAD)), WORD)
        wanted = builder.select(builder.icmp_signed("<", wanted, WORD(1)), WORD(1), wanted)
        return builder.select(builder.icmp_signed(">", wanted, most), most, wanted)

    return types.int64(types.float64), generate


@intrinsic
def in_threads(typing: Any, memory: Any, function: Any, shares: Any, operands: Any) -> Any:
    """Call `function(memory, share, *operands)` for each share."""
    operands = types.Tuple([types.unliteral(each) for each in operands])
    inner = typing.resolve_function_type(function, (memory, types.int64, *operands), {})
    compiled = function.dispatcher.overloads[inner.args]

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        packed = cgutils.alloca_once_value(builder, args[3])
        kind = ir.FunctionType(cgutils.int32_t, [args[0].type, packed.type, WORD])
        one_share = ir.Function(builder.module, kind, builder.module.get_unique_name("share"))
        one_share.linkage = "internal"
        one_share.attributes.add("noinline")
        body, (own_memory, given, share) = ir.IRBuilder(one_share.append_basic_block()), one_share.args
        values = [own_memory, share, *cgutils.unpack_tuple(body, body.load(given))]
        context.add_linking_libs([compiled.library])
        status, _ = context.call_internal_no_propagate(body, compiled.fndesc, inner, values)
        body.ret(body.zext(status.is_error, cgutils.int32_t))

        def box_args(python: Any) -> list[Any]:
            addresses = (builder.ptrtoint(each, WORD) for each in (one_share, packed))
            return [python.long_from_longlong(each) for each in (*addresses, args[2])]

        with builder.if_else(builder.icmp_signed("==", args[2], WORD(1))) as (alone, together):
            with alone:
                failed = builder.call(one_share, [args[0], packed, WORD(0)])
                leave_unless(context, builder, cgutils.is_null(builder, failed))
            with together:
                _, succeeded = ask(context, builder, args[0], "spread", box_args, types.none)
                leave_unless(context, builder, succeeded, python_raised=True)
        return context.get_dummy_value()

    return types.none(memory, function, types.int64, operands), generate
