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
from .derived import Pulled
from .operation import Arrays, Operation, Spec, Wanted, put_together

MOST_FORMS = 64

Forms = dict[str, tuple[Any, list[Spec] | None]]  # the results of calls on real values, by the form of the arguments


def wrap(function: Any) -> Callable[..., Any]:
    return functools.partial(_call, function, {})


def _call(function: Any, forms: Forms, args: Sequence[Any], kwargs: dict[str, Any]) -> Any:
    operation, arrays = Operation.of_call(function, args, kwargs, lambda leaf: isinstance(leaf, jax.Array))
    for array in arrays:
        if not isinstance(array.dtype, np.dtype) or array.dtype.kind not in "fciub" or array.dtype.isbuiltin != 1:
            raise Unsupported(f"NumPy has no arrays of {array.dtype}", "Convert it, as in x.astype(jnp.float32).")
    outputs = _differentiable(operation, forms)(*arrays)
    return put_together(operation.result, outputs)


def _differentiable(operation: Operation, forms: Forms) -> Any:
    @jax.custom_vjp  # type: ignore[untyped-decorator]
    def apply(*arrays: Any) -> list[Any]:
        return _evaluate(operation, forms, [jnp.asarray(each) for each in arrays], ())

    def forward(*primals: Any) -> tuple[list[Any], Any]:
        arrays = [jnp.asarray(each.value) for each in primals]  # it may be a Python number
        wanted = operation.wanted(
            each.perturbed and a.dtype.kind in "fc" for each, a in zip(primals, arrays, strict=True)
        )
        # A tracer may be that of an outer derivative, which needs this rule again.
        outputs = apply(*arrays) if any(map(is_traced, arrays)) else _evaluate(operation, forms, arrays, wanted)
        return outputs, jax.tree_util.Partial(functools.partial(_backward, operation, wanted), arrays, outputs)

    apply.defvjp(forward, lambda backward, cotangents: backward(cotangents), symbolic_zeros=True)
    return apply


def _backward(operation: Operation, wanted: Wanted, arrays: Arrays, outputs: Arrays, cotangents: Arrays) -> Any:
    if not wanted:
        return (None,) * len(arrays)
    pulled = Pulled(operation, wanted, len(arrays))
    pulled.specs = [Spec(arrays[each].shape, arrays[each].dtype) for each in wanted]
    # JAX's complex gradients are the conjugates of ours.
    seeds = [
        jnp.conj(seed)
        if isinstance(seed, jax.Array | np.ndarray) and seed.dtype == output.dtype and output.dtype.kind in "fc"
        else jnp.zeros_like(output)
        for seed, output in zip(cotangents, outputs, strict=True)
    ]
    gradients = _differentiable(pulled, {})(*arrays, *jax.lax.stop_gradient(outputs), *seeds)
    return tuple(map(dict(zip(wanted, map(jnp.conj, gradients), strict=True)).get, range(len(arrays))))


def _evaluate(operation: Operation, forms: Forms, arrays: Arrays, wanted: Wanted) -> list[Any]:
    form = repr((operation.arguments, [(each.shape, each.dtype) for each in arrays]))
    if not any(map(is_traced, arrays)):
        outputs = operation.start([_on_host(each) for each in arrays], wanted)
        forms[form] = operation.result, operation.specs
        for oldest in list(forms)[:-MOST_FORMS]:
            forms.pop(oldest, None)
        return [JAX.adopt(each, None) for each in outputs]
    if operation.specs is None:
        _find_shapes(operation, arrays, forms.get(form))
    shapes = [
        jax.ShapeDtypeStruct(each.shape, jax.dtypes.canonicalize_dtype(each.dtype)) for each in operation.specs or ()
    ]

    def callback(*values: Any) -> list[Any]:
        return [JAX.narrow(each) for each in operation.run([_on_host(each) for each in values])]

    return list(jax.pure_callback(callback, shapes, *arrays, vmap_method="sequential"))


def _on_host(array: Any) -> Any:
    return np.asarray(array)[()]


def _find_shapes(operation: Operation, arrays: Arrays, known: tuple[Any, list[Spec] | None] | None) -> None:
    """JAX must have the result's shapes before there are any values, so run the function on made-up ones."""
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
