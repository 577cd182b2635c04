"""Share the iterations of a parallel loop nest among threads."""

from typing import Any

import numba
from llvmlite import ir
from numba.core import cgutils, types

from ....tuning import WORK_PER_THREAD
from .guards import bail_out_unless
from .memory import ask, read
from .views import WORD, intrinsic
from .workspace import SHARE_FAILED, Header

_DONE, _GAVE_UP, _RAISED = map(cgutils.int32_t, range(3))  # how a share ends


@intrinsic
def count_shares(typing: Any, work: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        most = WORD(numba.config.NUMBA_NUM_THREADS)
        wanted = builder.fptosi(builder.fdiv(args[0], args[0].type(WORK_PER_THREAD)), WORD)
        wanted = builder.select(builder.icmp_signed("<", wanted, WORD(1)), WORD(1), wanted)
        return builder.select(builder.icmp_signed(">", wanted, most), most, wanted)

    return types.int64(types.float64), generate


@intrinsic
def in_threads(typing: Any, memory: Any, function: Any, shares: Any, operands: Any) -> Any:
    """Call `function(memory, share, *operands)` for each share. This thread takes the first."""
    operands = types.Tuple([types.unliteral(each) for each in operands])
    inner = typing.resolve_function_type(function, (memory, types.int64, *operands), {})
    compiled = function.dispatcher.overloads[inner.args]

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        own_memory, count, packed = args[0], args[2], cgutils.alloca_once_value(builder, args[3])
        one_share = _one_share(context, builder.module, compiled, inner, packed.type)
        is_shared, outcome = builder.icmp_signed(">", count, WORD(1)), cgutils.alloca_once_value(builder, _DONE)

        def ask_if_shared(method: str, *words: Any) -> None:
            def box_args(python: Any) -> list[Any]:
                return [python.long_from_longlong(each) for each in words]

            with builder.if_then(builder.and_(is_shared, cgutils.is_null(builder, builder.load(outcome)))):
                _, succeeded = ask(context, builder, own_memory, method, box_args, types.none)
                builder.store(builder.select(succeeded, _DONE, _RAISED), outcome)

        addresses = (builder.ptrtoint(each, WORD) for each in (_in_worker(one_share), packed))
        ask_if_shared("start_shares", *addresses, count)
        with builder.if_then(cgutils.is_null(builder, builder.load(outcome))):
            builder.store(builder.call(one_share, [own_memory, packed, WORD(0)]), outcome)
        ask_if_shared("finish_shares", count)
        found = builder.load(outcome)
        with builder.if_then(cgutils.is_not_null(builder, found), likely=False):
            _cancel(builder, own_memory)
        bail_out_unless(context, builder, builder.icmp_signed("!=", found, _RAISED), python_raised=True)
        builder.reason = SHARE_FAILED
        bail_out_unless(context, builder, cgutils.is_null(builder, found))

    return types.none(memory, function, types.int64, operands), generate


def _new_function(module: Any, name: str, operands: Any) -> tuple[Any, Any]:
    """A function of a workspace, the address of the operands and the number of a share, with its builder."""
    kind = ir.FunctionType(cgutils.int32_t, [WORD.as_pointer(), operands, WORD])
    function = ir.Function(module, kind, module.get_unique_name(name))
    function.linkage = "internal"
    function.attributes.add("noinline")
    return function, ir.IRBuilder(function.append_basic_block())


def _one_share(context: Any, module: Any, compiled: Any, signature: Any, operands: Any) -> Any:
    function, builder = _new_function(module, "share", operands)
    memory, given, share = function.args
    values = [memory, share, *cgutils.unpack_tuple(builder, builder.load(given))]
    context.add_linking_libs([compiled.library])
    status, _ = context.call_internal_no_propagate(builder, compiled.fndesc, signature, values)
    builder.ret(builder.select(status.is_python_exc, _RAISED, builder.select(status.is_error, _GAVE_UP, _DONE)))
    return function


def _in_worker(one_share: Any) -> Any:
    """Wrap a share for a worker thread, which is counted while it runs and does not start once cancelled."""
    function, builder = _new_function(one_share.module, "share_in_worker", one_share.args[1].type)
    workers, outcome = _workers(builder, function.args[0]), cgutils.alloca_once_value(builder, _GAVE_UP)
    before = builder.atomic_rmw("add", workers, WORD(2), "seq_cst")
    with builder.if_then(builder.not_(builder.trunc(before, ir.IntType(1)))):
        builder.store(builder.call(one_share, function.args), outcome)
    builder.atomic_rmw("sub", workers, WORD(2), "seq_cst")
    builder.ret(builder.load(outcome))
    return function


def _workers(builder: Any, memory: Any) -> Any:
    return builder.inttoptr(read(builder, memory, Header.TEAM), WORD.as_pointer())


def is_cancelled(builder: Any, memory: Any) -> Any:
    return builder.trunc(builder.load_atomic(_workers(builder, memory), "seq_cst", 8), ir.IntType(1))


def _cancel(builder: Any, memory: Any) -> None:
    """Cancel the workers and spin until each has stopped. They read our stack, so no signal may interrupt."""
    workers, wait, done = _workers(builder, memory), *map(builder.append_basic_block, ("wait", "cancelled"))
    builder.atomic_rmw("or", workers, WORD(1), "seq_cst")
    builder.branch(wait)
    builder.position_at_end(wait)
    builder.cbranch(builder.icmp_signed("==", builder.load_atomic(workers, "seq_cst", 8), WORD(1)), done, wait)
    builder.position_at_end(done)
