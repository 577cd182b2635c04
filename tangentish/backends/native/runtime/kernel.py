"""A kernel at run time: compiled on its first call, with a NumPy fallback that runs whenever it bails out."""

import inspect
import sys
import traceback
from collections.abc import Callable, Iterable
from typing import Any, NoReturn

import numba
import numpy as np

from ....runtime.tapes import TapeTooLarge
from . import notation, workspace
from .algebra import multiply
from .compiler import compile_function
from .lists import StackType
from .marshalling import Marshaller, Options, Packed
from .memory import MEMORY, OBJECT, in_numpy
from .views import type_of

_CALLED = ("tangentish", "tangentish_rules", "numpy", "scipy")


def _type_of(parameter: notation.Declared) -> Any:
    if isinstance(parameter, notation.List):
        return StackType(parameter.entry)
    return OBJECT if isinstance(parameter, notation.Generator) else type_of(parameter)


def _refuse(*args: Any) -> NoReturn:
    raise workspace.Bailout("Numba could not compile it")


class CompiledKernel:
    def __init__(
        self, function: Any, otherwise: Callable[..., Any], writes: Iterable[int], undoes: Iterable[int], loops: bool
    ) -> None:
        self.function, self.otherwise, self.namespace = function, otherwise, function.__globals__
        self.options = Options(frozenset(writes), frozenset(undoes), loops)
        annotations = inspect.get_annotations(function)
        self.result = notation.parse(annotations.pop("return"))
        self.parameters = [notation.parse(each) for each in annotations.values()]
        self.leaves = list(notation.leaves(self.result))
        self.lends = any(getattr(leaf, "stays_packed", False) for leaf in self.leaves)  # a result keeps the workspace
        self.run: Callable[..., Any] | None = None
        self.compiled: Any = None  # keeps the machine code alive
        # For `explain`: the module's kernels that bailed out in their latest call, each with its caller's line and why.
        self.given_up: dict[CompiledKernel, tuple[int, str]] = self.namespace.setdefault("__given_up__", {})

    def _compile(self) -> Callable[..., Any]:
        try:
            self.compiled = compile_function(self.function, [MEMORY, *map(_type_of, self.parameters)])
        except numba.NumbaError:
            return _refuse
        called = map(self.namespace.get, self.function.__code__.co_names)
        calls_numpy = any(each is in_numpy or each is multiply for each in called)
        run: Callable[..., Any] = self.compiled.entry_point
        return np.errstate(all="ignore")(run) if calls_numpy else run

    def __call__(self, *args: Any) -> Any:
        if self.run is None:
            self.run = self._compile()
        memory = workspace.Workspace() if self.lends else workspace.acquire()
        marshaller, memory.functions = Marshaller(memory, self.options), self.namespace
        self.given_up.pop(self, None)
        try:
            results = self.run(memory.handle, *map(marshaller.give, self.parameters, args))
        except Exception as cause:
            if isinstance(cause, TapeTooLarge) or self._is_from_outside(cause):
                raise
            marshaller.undo()  # NumPy now gives the answer, or raises the error that is due
            reason = str(cause) if isinstance(cause, workspace.Bailout) else f"it met {cause!r}"
        else:
            return marshaller.take(self.result, self.leaves, results if type(results) is tuple else (results,))
        finally:
            workspace.release(memory)
        results = self.otherwise(*[each.unpacked() if isinstance(each, Packed) else each for each in args])
        self.given_up[self] = sys._getframe(1).f_lineno, reason
        return results

    def _is_from_outside(self, cause: Exception) -> bool:
        """Whether a signal handler raised it. Any frame outside NumPy, SciPy and our own code is a handler's."""
        namespaces = (frame.f_globals for frame, _ in traceback.walk_tb(cause.__traceback__))
        others = (each for each in namespaces if each and each is not self.namespace)  # Numba's own frames have none
        return any(str(each.get("__name__")).partition(".")[0] not in _CALLED for each in others)


def numba_kernel(
    otherwise: Callable[..., Any], writes: Iterable[int] = (), undoes: Iterable[int] = (), loops: bool = False
) -> Callable[[Any], Any]:
    """Compile a function on its first call.

    `writes` has the alias groups of the arguments that it writes, and `undoes` those that a bailout must restore.
    """
    return lambda function: (
        otherwise if numba.config.DISABLE_JIT else CompiledKernel(function, otherwise, writes, undoes, loops)
    )
