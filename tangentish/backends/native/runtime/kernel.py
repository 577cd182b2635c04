"""A kernel at run time: compiled on its first call, with a NumPy fallback that runs whenever it bails out."""

import inspect
import sys
import traceback
from collections.abc import Callable, Iterable
from typing import Any, NoReturn

import numpy as np

from ....runtime.tapes import TapeTooLarge
from ..llvm.translate import generated
from ..llvm.values import CompileError
from . import notation, workspace
from .compiler import compile_function
from .marshalling import Marshaller, Options, Packed
from .memory import in_numpy
from .workspace import Bailout, GuardFailed, Workspace

Groups = Iterable[int]

_CALLED = ("tangentish", "tangentish_rules", "numpy", "scipy")


class CompiledKernel:
    def __init__(
        self, function: Any, otherwise: Callable[..., Any], writes: Groups, undoes: Groups, multiplies: Groups
    ) -> None:
        self.code, self.otherwise, self.namespace = generated(function), otherwise, function.__globals__
        annotations = inspect.get_annotations(function)
        self.result = notation.parse(annotations.pop("return"))
        self.parameters = [notation.parse(each) for each in annotations.values()]
        lists = [each for each in notation.leaves(self.result) if isinstance(each, notation.List)]
        listed = (leaf.group for each in lists for leaf in notation.leaves(each.entry) if type(leaf) is notation.Array)
        self.options = Options(*map(frozenset, (writes, undoes, multiplies, listed)))
        self.lends = any(each.stays_packed for each in lists)
        self.is_direct = not self.options.undone and all(map(notation.is_flat, (*self.parameters, self.result)))
        self.run: Callable[..., Any] | None = None
        # For `explain`: the module's kernels that bailed out in their latest call, each with its caller's line and why.
        self.given_up: dict[CompiledKernel, tuple[int, str]] = self.namespace.setdefault("__given_up__", {})

    def _compile(self) -> Callable[..., Any]:
        try:
            run = compile_function(self.code, self.parameters, self.result, sorted(self.options.written))
        except CompileError as error:
            reason = f"it could not be compiled ({error})"

            def refuse(*args: Any) -> NoReturn:
                raise Bailout(reason)

            return refuse
        calls_numpy = any(self.namespace.get(name) is in_numpy for name in self.code.function.__code__.co_names)
        return np.errstate(all="ignore")(run) if calls_numpy else run

    def __call__(self, *args: Any) -> Any:
        if self.run is None:
            self.run = self._compile()
        memory = Workspace() if self.lends else workspace.acquire()  # a packed result keeps its workspace
        memory.functions, marshaller = self.namespace, None
        if self.given_up:
            self.given_up.pop(self, None)
        try:
            if self.is_direct:
                memory.held += args
                if (results := self.run(memory.handle, *args)) is not NotImplemented:
                    return results
                memory.held.clear()
            marshaller = Marshaller(memory, self.options)
            results = marshaller.call(self.run, self.parameters, args)
        except Exception as cause:
            if isinstance(cause, TapeTooLarge) or self._is_from_outside(cause):
                raise
            reason = self._reason(cause)
        else:
            return marshaller.take(self.result, results)
        finally:
            workspace.release(memory)
        if marshaller:
            marshaller.undo()
        self.given_up[self] = sys._getframe(1).f_lineno, reason
        return self.in_numpy(args)

    def in_numpy(self, args: tuple[Any, ...]) -> Any:
        """Give the answer, or raise the error that is due."""
        return self.otherwise(*[each.unpacked() if isinstance(each, Packed) else each for each in args])

    def _reason(self, cause: Exception) -> str:
        if isinstance(cause, GuardFailed):
            line = self.code.text.split("\n")[cause.args[0] - 1]
            return f"`{line.strip()}` failed"
        return str(cause) if isinstance(cause, Bailout) else f"it met {cause!r}"

    def _is_from_outside(self, cause: Exception) -> bool:
        """Whether a signal handler raised it. Any frame outside NumPy, SciPy and our own code is a handler's."""
        namespaces = (frame.f_globals for frame, _ in traceback.walk_tb(cause.__traceback__))
        others = (each for each in namespaces if each is not self.namespace)
        return any(str(each.get("__name__")).partition(".")[0] not in _CALLED for each in others)


def native_kernel(
    otherwise: Callable[..., Any], writes: Groups = (), undoes: Groups = (), multiplies: Groups = ()
) -> Callable[[Any], Any]:
    """Compile a function on its first call.

    `writes` has the alias groups of the arguments that it writes, and `undoes` those that a bailout must restore.
    A kernel without a loop says which are the factors of its matrix products, in `multiplies`.
    """
    return lambda function: CompiledKernel(function, otherwise, writes, undoes, multiplies)
