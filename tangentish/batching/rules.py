"""Batching rules: an operation on one example, rewritten for all of them.

A rule gets the operation with its operands already replaced, and returns the result. It may decline by returning None
before it has emitted anything that matters. A derivative rule needs no batching rule: its declarations choose one of
the general ones here, and otherwise the operation runs in a loop.
"""

import math
import operator
import string
from collections.abc import Callable
from typing import Any

import numpy as np

from .. import runtime
from ..frontend import iteration
from ..ir import calls, dtypes
from ..ir.nodes import Aggregate, Attribute, Const, Form, Method, Op, tuple_of
from ..ir.types import NONE, Numeric, TupleOf
from ..objects.callables import package_of
from ..runtime import indexing
from ..semantics.operators import OUT_OF_PLACE
from . import products, subscripts
from .batch import WHOLE_AXIS, Batch

BatchingRule = Callable[[Batch, Op], Any]

_RULES: dict[Any, BatchingRule] = {
    operator.getitem: subscripts.read,
    **dict.fromkeys((operator.setitem, runtime.scatter_add, np.add.at), subscripts.write),
    **dict.fromkeys((indexing.add_in_place, indexing.subtract_in_place), subscripts.write),
    **dict.fromkeys((operator.matmul, np.matmul, np.dot, Method("dot")), products.matmul),
    runtime.guarded_product: products.guarded,
    np.outer: products.outer,
    np.linalg.solve: products.solve,
}


def rule_of(op: Op) -> BatchingRule | None:
    if op.function in _RULES:
        return _RULES[op.function]
    if not op.rule or not op.rule.trusted or "out" in op.kwargs:
        return None
    if op.rule.elementwise or op.rule.stacks or dtypes.as_ufunc(OUT_OF_PLACE.get(op.function, op.function)):
        return _broadcasting
    return _reduction if op.rule.reduction else None


def _for(*functions: Any) -> Callable[[BatchingRule], BatchingRule]:
    def register(rule: BatchingRule) -> BatchingRule:
        _RULES.update(dict.fromkeys(functions, rule))
        return rule

    return register


def _and_methods(names: str) -> list[Any]:
    return [each for name in names.split() for each in (getattr(np, name, None), Method(name)) if each]


@_for(runtime.drop_discarded, runtime.cast_like, Attribute("real"), Attribute("imag"), np.real, np.imag, np.where)
def _broadcasting(batch: Batch, op: Op) -> Any:
    if len(op.operands) == 1 and op.function is np.where:
        return None
    if any(isinstance(each, Aggregate) and batch.has(each) for each in op.operands):
        return None
    if isinstance(op.function, type):
        return op.args[0] if len(op.operands) == 1 else None  # the caller converts the dtype
    if package_of(op.function) in ("math", "cmath", "builtins") and op.function is not abs:
        twin = op.function.__name__ if package_of(op.function) == "math" else ""
        return batch.run(getattr(np, twin), *op.args) if twin in _AS_IN_NUMPY and op.function is not math.log else None
    rank = max(batch.rank(each) for each in op.operands if isinstance(each.type, Numeric))
    if op.rule and op.rule.stacks:
        if any(batch.rank(each) != rank for each in op.operands if calls.numeric(each)):
            return None
    elif any(each.type.rank != rank for each in op.targets):
        return None
    if op.function is runtime.drop_discarded:  # it usually returns its first operand as it is
        op.args = batch.repeated(op.args[0]), op.args[1]
    kwargs = {name: batch.aligned(each, rank) for name, each in op.kwargs.items()}
    return batch.again(op, [batch.aligned(each, rank) for each in op.args], kwargs)


# Those of `math` that raise no exception where NumPy gives a NaN.
_AS_IN_NUMPY = ("sin", "cos", "tan", "atan", "atan2", "tanh", "asinh", "fabs", "degrees", "radians")


@_for(runtime.stop_at_pole)
def _for_any_example(batch: Batch, op: Op) -> Any:
    batch.cx.emit(op.function, op.args, None, keep=True)
    return op.args[0]


@_for(Form.NAME, np.asarray, np.asanyarray, np.ascontiguousarray, np.copy, runtime.snapshot, runtime.unshared)
@_for(runtime.copy_with_strides, runtime.check_shape, runtime.check_scalar, runtime.check_numeric)
@_for(float, complex, np.float64, np.float32, np.complex128, np.array, Method("copy"), Method("astype"))
def _same_entries(batch: Batch, op: Op) -> Any:
    """The caller converts the dtype, and copies where that can matter."""
    value = op.args[0]
    if op.function is runtime.check_shape:
        batch.cx.emit(op.function, [batch.example(value), *op.args[1:]], None, keep=True)
        return value if batch.rank(value) == op.target.type.rank else None
    if isinstance(value, Aggregate):
        return _assembled(batch, op) if issubclass(value.cls, list | tuple) else None
    is_plain = batch.rank(value) == op.target.type.rank and not batch.has(*op.operands[1:])
    return value if is_plain and (len(op.target.type.dtypes) == 1 or len(op.operands) == 1) else None


@_for(runtime.detached)
def _detached(batch: Batch, op: Op) -> Any:
    return batch.again(op, op.args)


def _assembled(batch: Batch, op: Op) -> Any:
    """An array that is written out as nested lists."""

    def entries(value: Any, index: tuple[int, ...]) -> Any:
        if isinstance(value, Aggregate):
            return [each for place, item in enumerate(value.items) for each in entries(item, (*index, place))]
        return [(index, value)]

    found, first, lengths = entries(op.args[0], ()), op.args[0], list[Const]()
    while isinstance(first, Aggregate):
        lengths, first = [*lengths, Const(len(first.items))], first.items[0]
    is_regular = {(len(index), getattr(each, "shape", None)) for index, each in found if not batch.has(each)}
    is_regular |= {(len(index), each.shape[1:]) for index, each in found if batch.has(each)}
    if len(is_regular) > 1 or len(found) != math.prod(map(calls.literal, lengths)) or "ndmin" in op.kwargs:
        return None
    array = batch.zeros([*lengths, *batch.shape(first)], op.target)
    for index, value in found:
        batch.store(array, [WHOLE_AXIS, *map(Const, index)], value)
    return array


@_for(Form.UNPACK)
def _unpack(batch: Batch, op: Op) -> Any:
    return batch.again(op, [batch.run(np.swapaxes, op.args[0], Const(0), Const(1))])


# Shapes


def _lengths(batch: Batch, shape: Any) -> list[Any] | None:
    if calls.is_integer(shape.type):
        return [shape]
    return (
        iteration.known_items(batch.cx, shape) if isinstance(shape, Aggregate) or type(shape.type) is TupleOf else None
    )


@_for(*_and_methods("reshape ravel flatten"))
def _reshape(batch: Batch, op: Op) -> Any:
    value, *shape = op.args
    is_flat = op.function not in (np.reshape, Method("reshape"))
    if op.kwargs or (is_flat and shape) or (op.function is np.reshape and len(shape) != 1):
        return None
    lengths = [Const(-1)] if is_flat else _lengths(batch, shape[0]) if len(shape) == 1 else shape
    return None if lengths is None else batch.run(np.reshape, value, tuple_of([batch.size, *lengths]))


@_for(runtime.expand, np.broadcast_to, np.full, runtime.laid_out_like, runtime.fit_tangent)
@_for(runtime.finish_gradient, runtime.finish_tangent)
def _broadcast(batch: Batch, op: Op) -> Any:
    is_second = op.function in (np.full, runtime.finish_gradient, runtime.finish_tangent)
    value, shape = op.args[1::-1] if is_second else op.args[:2]
    takes_shape = op.function in (runtime.expand, np.broadcast_to, np.full)
    lengths = _lengths(batch, shape) if takes_shape else batch.shape(shape)
    if lengths is None or not calls.numeric(value) or not calls.numeric(op.target):
        return None
    if batch.has_shape(value, op.target):
        return value
    array = batch.zeros(lengths, op.target)
    if value.type.may_be_complex and not op.target.type.may_be_complex:
        value = batch.run(np.real, value)
    batch.store(array, [Const(...)], batch.aligned(value, len(lengths)))
    return array


@_for(runtime.unbroadcast)
def _unbroadcast(batch: Batch, op: Op) -> Any:
    value, lengths = op.args[0], _lengths(batch, op.args[1])
    if lengths is None:
        return None
    if (extra := batch.rank(value) - len(lengths)) > 0:
        value = batch.run(np.sum, value, axis=calls.constant(tuple(range(1, extra + 1)) if extra > 1 else 1))
    if batch.has_shape(value, op.target):
        return value
    return batch.again(op, [batch.aligned(value, len(lengths)), tuple_of([batch.size, *lengths])])


@_for(Attribute("T"), *_and_methods("transpose"))
def _transpose(batch: Batch, op: Op) -> Any:
    value, *order = op.operands
    try:
        axes: Any = [calls.literal(each) for each in order] or [None]
    except LookupError:
        return None
    axes = axes if isinstance(axes[0], int) else axes[0] or range(batch.rank(value))[::-1]
    return batch.run(np.transpose, value, calls.constant((0, *(axis % batch.rank(value) + 1 for axis in axes))))


@_for(Attribute("mT"))
def _transpose_matrices(batch: Batch, op: Op) -> Any:
    return batch.again(op, op.args)


# Axes


def _shifted(axes: Any) -> Any:
    return axes + (axes >= 0) if isinstance(axes, int) else tuple(map(_shifted, axes))


def _with_arguments(batch: Batch, op: Op, changes: dict[str, Any]) -> Any:
    assert op.rule
    args, kwargs = list(op.args), dict(op.kwargs)
    for name, value in changes.items():
        if (place := list(op.rule.signature.parameters).index(name)) < len(args):
            args[place] = value
        else:
            kwargs[name] = value
    return batch.again(op, args, kwargs)


def _reduction(batch: Batch, op: Op) -> Any:
    first, *others = (named := calls.arguments(op)).values()
    if "axis" not in named or not calls.numeric(first) or batch.has(*others) or op.function is np.linalg.norm:
        return None
    if named["axis"].type != NONE:
        return _along_axes(batch, op)
    if not (rank := batch.rank(first)) or (rank > 1 and op.rule and op.rule.constant):
        return None
    return _with_arguments(batch, op, {"axis": calls.constant(tuple(range(1, rank + 1)) if rank > 1 else 1)})


@_for(np.linalg.norm)
def _norm(batch: Batch, op: Op) -> Any:
    named = calls.arguments(op)
    if named["axis"].type != NONE:
        return _along_axes(batch, op)
    return _with_arguments(batch, op, {"axis": Const(1)}) if batch.rank(op.args[0]) == 1 else None


@_for(*_and_methods("cumsum cumprod roll flip take repeat sort argsort diff expand_dims squeeze swapaxes moveaxis"))
@_for(np.concatenate, np.stack, np.fft.fft, np.fft.ifft, np.fft.rfft, np.fft.irfft)
def _along_axes(batch: Batch, op: Op) -> Any:
    if not op.rule or not op.rule.template or not op.targets:
        return None
    (name, first), *others = calls.arguments(op).items()
    if op.function in (np.concatenate, np.stack):
        if (items := _joined(batch, first)) is None:
            return None
        first = tuple_of(items)
    elif not calls.numeric(first):
        return None
    changes = {name: first}
    for name, value in others:
        if batch.has(value) or (name in ("prepend", "append") and value.type.rank):
            return None
        if name in ("axis", "axis1", "axis2", "source", "destination"):
            try:
                axes = calls.literal(value)
            except LookupError:
                return None
            if axes is None and (op.function in (np.squeeze, Method("squeeze")) or first.type.rank != 2):
                return None
            changes[name] = calls.constant(_shifted(0 if axes is None else axes))
    return _with_arguments(batch, op, changes) if len(changes) > 1 else None


def _joined(batch: Batch, sequence: Any) -> list[Any] | None:
    """The arrays of a sequence that is written out, each with the batch axis."""
    if not isinstance(sequence, Aggregate) or any(batch.has(k) and not calls.numeric(k) for k in sequence.items):
        return None
    return [batch.repeated(k if calls.numeric(k) else batch.cx.run(np.asarray, k)) for k in sequence.items]


@_for(np.hstack, np.vstack, np.column_stack)
def _stack_by_rank(batch: Batch, op: Op) -> Any:
    if len(op.operands) != 1 or (items := _joined(batch, op.operands[0])) is None:
        return None
    if op.function is np.column_stack:
        if {batch.rank(each) for each in items} != {1}:
            return None
        return batch.run(np.stack, tuple_of(items), Const(2))
    items = [batch.aligned(each, 1 if op.function is np.hstack else 2) for each in items]
    axis = 2 if op.function is np.hstack and batch.rank(items[0]) > 1 else 1
    return batch.run(np.concatenate, tuple_of(items), Const(axis))


@_for(np.einsum)
def _einsum(batch: Batch, op: Op) -> Any:
    text, *operands = op.args
    if not isinstance(text, Const) or not isinstance(text.value, str) or "->" not in text.value:
        return None
    inputs, output = text.value.replace(" ", "").split("->")
    new = next(letter for letter in reversed(string.ascii_letters) if letter not in text.value)
    terms = [new * batch.has(each) + term for each, term in zip(operands, inputs.split(","), strict=True)]
    return batch.again(op, [Const(f"{','.join(terms)}->{new}{output}"), *operands])
