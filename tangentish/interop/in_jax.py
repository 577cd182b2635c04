"""An operation as a JAX function with a derivative of its own. Under a trace it runs as a callback on the host."""

import functools
import warnings
from collections.abc import Callable, Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from ..api.frameworks import JAX, is_traced
from ..errors import Unsupported, refusal
from ..runtime.checks import is_numeric
from .derived import Pulled
from .operation import Arrays, Operation, Spec, Wanted, unflatten

MAX_FORMS = 64

Forms = dict[str, tuple[Any, list[Spec] | None]]  # each earlier result's skeleton and shapes, by the arguments'


def wrap(function: Any) -> Callable[..., Any]:
    return functools.partial(_call, function, {})


def _call(function: Any, forms: Forms, args: Sequence[Any], kwargs: dict[str, Any]) -> Any:
    operation, given = Operation.of_call(function, args, kwargs, _is_operand)
    for array in given:
        if not isinstance(array.dtype, np.dtype) or array.dtype.kind not in "fciub":
            raise Unsupported(f"NumPy has no arrays of {array.dtype}", "Convert it, as in x.astype(jnp.float32).")
    arrays = [JAX.narrow(each) if isinstance(each, np.ndarray) else each for each in given]
    form = repr((operation.arguments, [(each.shape, each.dtype) for each in arrays]))
    outputs = _differentiable(operation, lambda: _find_shapes(operation, arrays, forms.get(form)))(*arrays)
    forms[form] = operation.result, operation.specs
    for oldest in list(forms)[:-MAX_FORMS]:
        forms.pop(oldest, None)
    return unflatten(operation.result, outputs)


def _is_operand(leaf: object) -> bool:
    return isinstance(leaf, jax.Array) or (type(leaf) is np.ndarray and is_numeric(leaf))


def _differentiable(operation: Operation, find_shapes: Callable[[], None] | None = None) -> Any:
    def evaluate(values: Arrays, wanted: Wanted) -> list[Any]:
        if not any(map(is_traced, values)):
            return [JAX.adopt(each, None) for each in operation.start([_on_host(each) for each in values], wanted)]
        if find_shapes and operation.specs is None:
            find_shapes()
        return _call_back(operation, values)

    @jax.custom_vjp  # type: ignore[untyped-decorator]
    def apply(*arrays: Any) -> list[Any]:
        return evaluate([jnp.asarray(each) for each in arrays], ())

    def forward(*primals: Any) -> tuple[list[Any], Any]:
        arrays = [jnp.asarray(each.value) for each in primals]  # it may be a Python number
        wanted = operation.wanted(
            primal.perturbed and array.dtype.kind in "fc" for primal, array in zip(primals, arrays, strict=True)
        )
        # A tracer may be that of an outer derivative, which needs this rule again.
        outputs = apply(*arrays) if any(map(is_traced, arrays)) else evaluate(arrays, wanted)
        return outputs, jax.tree_util.Partial(functools.partial(_backward, operation, wanted), arrays, outputs)

    apply.defvjp(forward, lambda backward, cotangents: backward(cotangents), symbolic_zeros=True)
    return apply


def _backward(operation: Operation, wanted: Wanted, arrays: Arrays, outputs: Arrays, cotangents: Arrays) -> Any:
    if not wanted:
        return (None,) * len(arrays)
    pulled = Pulled(operation, wanted, len(arrays))
    pulled.specs = [Spec(arrays[each].shape, arrays[each].dtype) for each in wanted]
    seeds = [_seed(cotangent, output) for cotangent, output in zip(cotangents, outputs, strict=True)]
    gradients = _differentiable(pulled)(*arrays, *jax.lax.stop_gradient(outputs), *seeds)
    by_position = dict(zip(wanted, map(jnp.conj, gradients), strict=True))
    return tuple(map(by_position.get, range(len(arrays))))


def _seed(cotangent: Any, output: Any) -> Any:
    """Convert a JAX cotangent. For complex values, JAX's convention is the conjugate of ours."""
    is_zero = isinstance(cotangent, jax.custom_derivatives.SymbolicZero) or output.dtype.kind not in "fc"
    return jnp.zeros_like(output) if is_zero else jnp.conj(cotangent)


def _call_back(operation: Operation, arrays: Arrays) -> list[Any]:
    shapes = [
        jax.ShapeDtypeStruct(each.shape, jax.dtypes.canonicalize_dtype(each.dtype)) for each in operation.specs or ()
    ]

    def callback(*values: Any) -> list[Any]:
        return [JAX.narrow(each) for each in operation.run([_on_host(each) for each in values])]

    return list(jax.pure_callback(callback, shapes, *arrays, vmap_method="sequential"))


def _on_host(array: Any) -> Any:
    return np.asarray(array)[()]


def _find_shapes(operation: Operation, arrays: Arrays, known: tuple[Any, list[Spec] | None] | None) -> None:
    """Find the result's shapes by running the function on made-up values, since a trace has no real ones."""
    for integer in (1, 0):  # a count or an index
        try:
            with np.errstate(all="ignore"), warnings.catch_warnings(action="ignore"):
                operation.run([_made_up(each, integer) if is_traced(each) else _on_host(each) for each in arrays])
            return
        except Exception as error:
            failure = error
    if not known:
        raise refusal(
            operation.location,
            f"JAX needs the shape of the result, and on made-up values the function raises {failure!r}",
            "Call what to_jax returned once, outside jax.jit and jax.vmap, on real arrays of these shapes.",
        ) from failure
    operation.result, operation.specs = known


def _made_up(tracer: Any, integer: int) -> Any:
    """Values that most functions accept: increasing, between 0 and 1, and positive definite if they are a matrix."""
    if tracer.dtype.kind not in "fc":
        return np.full(tracer.shape, integer, tracer.dtype)[()]
    values = np.linspace(0.25, 0.75, tracer.size).reshape(tracer.shape)
    if tracer.ndim > 1 and (side := tracer.shape[-1]) == tracer.shape[-2]:
        values = (values + values.swapaxes(-1, -2)) / (4 * side) + np.eye(side) / 2
    return values.astype(tracer.dtype)[()]
