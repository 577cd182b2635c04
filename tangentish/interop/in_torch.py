"""An operation as a node of PyTorch's graph."""

import functools
from collections.abc import Callable, Sequence
from typing import Any

import torch

from ..api.foreign import Locating
from ..api.frameworks import TORCH, outside_dynamo
from ..errors import Unsupported
from .derived import Pulled, Pushed
from .operation import Operation, unflatten


def wrap(function: Any) -> Callable[..., Any]:
    return functools.partial(_call, function)


@outside_dynamo
def _call(function: Any, args: Sequence[Any], kwargs: dict[str, Any]) -> Any:
    operation, tensors = Operation.of_call(function, args, kwargs, torch.is_tensor)
    if len(devices := {str(each.device) for each in tensors if each.ndim}) > 1:
        raise Unsupported(f"the tensors are on {' and '.join(sorted(devices))}", "Move them to one device.")
    outputs = _apply(operation, tensors)
    return unflatten(operation.result, outputs)


@outside_dynamo
def _apply(operation: Operation, tensors: Sequence[Any]) -> Any:
    with Locating(operation.location):  # in `backward` or under a tracer, no call of the user's is on the stack
        TORCH.check_untraced(tensors)  # here, because tracers pause inside `forward`
    wanted = operation.wanted(each.requires_grad and torch.is_grad_enabled() for each in tensors)
    return NumPyFunction.apply(functools.partial(operation.start, wanted=wanted), operation, *tensors)


def _is_inexact(tensor: Any) -> bool:
    return bool(tensor.is_floating_point() or tensor.is_complex())


class NumPyFunction(torch.autograd.Function):  # type: ignore[misc]
    @staticmethod
    def forward(start: Any, operation: Operation, *tensors: Any) -> tuple[Any, ...]:
        device = next((each.device for each in tensors if each.is_cuda), "cpu")
        with Locating(operation.location):
            return tuple(TORCH.adopt(each, device) for each in start([TORCH.lend(each) for each in tensors]))

    @staticmethod
    def setup_context(ctx: Any, inputs: tuple[Any, ...], output: tuple[Any, ...]) -> None:
        _, ctx.operation, *tensors = inputs
        ctx.mark_non_differentiable(*(each for each in output if not _is_inexact(each)))
        ctx.set_materialize_grads(False)  # an argument with no tangent is a constant
        ctx.count = len(tensors)
        saved = *tensors, *(each.detach().clone() for each in output)  # the next layer may work in place
        ctx.save_for_backward(*saved)
        ctx.save_for_forward(*saved)

    @staticmethod
    def backward(ctx: Any, *cotangents: Any) -> tuple[Any, ...]:
        saved, count = ctx.saved_tensors, ctx.count
        seeds = [
            torch.zeros_like(y) if seed is None else seed for seed, y in zip(cotangents, saved[count:], strict=True)
        ]
        wanted = ctx.operation.wanted(ctx.needs_input_grad[2:])
        gradients = _apply(Pulled(ctx.operation, wanted, count), [*saved, *seeds])
        by_position = {k: each.to(saved[k].device) for k, each in zip(wanted, gradients, strict=True)}
        return None, None, *map(by_position.get, range(count))

    @staticmethod
    def jvp(ctx: Any, _start: None, _operation: None, *tangents: Any) -> tuple[Any, ...]:
        saved, outputs = ctx.saved_tensors, ctx.saved_tensors[ctx.count :]
        wanted = ctx.operation.wanted(each is not None for each in tangents)
        pushed = _apply(Pushed(ctx.operation, wanted, ctx.count), [*saved, *(tangents[k] for k in wanted)])
        found = iter(pushed[len(outputs) :])
        return tuple(next(found).to(each.dtype) if _is_inexact(each) else None for each in outputs)

    @staticmethod
    def vmap(info: Any, axes: tuple[Any, ...], start: Any, operation: Operation, *tensors: Any) -> Any:
        if not info.batch_size:
            raise Unsupported("vmap is given an empty batch", "Leave out the call when there is nothing to map over.")
        rows = []
        for row in range(info.batch_size):
            single = operation.fresh()
            taken = [
                each if axis is None else each.select(axis, row) for each, axis in zip(tensors, axes[2:], strict=True)
            ]
            rows.append(_apply(single, taken))
            operation.result, operation.specs = single.result, single.specs
        return tuple(map(torch.stack, zip(*rows, strict=True))), 0
