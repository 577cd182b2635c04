"""A NumPy function that takes and gives another framework's arrays, and that the framework can differentiate."""

import functools
import importlib
import types
from collections.abc import Callable
from typing import Any

from ..api import pickling
from ..api.foreign import Locating
from ..api.makers import require_function


def to_torch(f: Callable[..., Any]) -> Callable[..., Any]:
    """`f` as an operation on tensors, for `backward`, `torch.autograd` and `torch.func`."""
    return Layer(f, "torch")


def to_jax(f: Callable[..., Any]) -> Callable[..., Any]:
    """`f` as an operation on JAX arrays, for `jax.grad`, `jax.jit` and `jax.vmap`."""
    return Layer(f, "jax")


class Layer:
    """What `to_torch` and `to_jax` return. Pickles name this class, so its module and parameters must not change."""

    def __init__(self, function: Callable[..., Any], framework: str) -> None:
        require_function(function, f"to_{framework}")
        functools.update_wrapper(self, function, updated=())
        self._function, self._framework = function, framework
        self._call = importlib.import_module(f".in_{framework}", __package__).wrap(function)

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        with Locating():
            return self._call(args, kwargs)

    def __get__(self, instance: object, owner: type | None = None) -> Any:
        is_method = instance is not None and isinstance(self._function, types.FunctionType)
        return functools.partial(self, instance) if is_method else self  # a method would pickle as its name

    def __reduce__(self) -> Any:
        return pickling.reduce(self, (Layer, (self._function, self._framework)))

    def __repr__(self) -> str:
        return f"to_{self._framework}({self._function!r})"
