"""Compile a generated function with Numba, or load what an earlier process compiled."""

import functools
import hashlib
import pathlib
import pickle
import sys
import types
from collections.abc import Sequence
from typing import Any

import llvmlite
import numba
import numpy as np
from numba.core import compiler, serialize, typed_passes, untyped_passes
from numba.core.compiler_lock import global_compiler_lock
from numba.core.compiler_machinery import PassManager
from numba.core.registry import cpu_target
from numba.core.runtime import rtsys

from . import cache

OPTIONS = {"error_model": "numpy", "boundscheck": False, "no_cfunc_wrapper": True}


class _Pipeline(compiler.CompilerBase):  # type: ignore[misc]
    """Generated functions have one type for each variable and no closures, so most of Numba's passes have no work."""

    def define_pipelines(self) -> list[Any]:
        manager = PassManager("tangentish")
        for each in (
            *(untyped_passes.TranslateByteCode, untyped_passes.FixupArgs, untyped_passes.IRProcessing),
            *(typed_passes.NopythonTypeInference, typed_passes.IRLegalization),
            *(typed_passes.NativeLowering, typed_passes.NoPythonBackend),
        ):
            manager.add_pass(each)
        manager.finalize()
        return [manager]


@functools.cache
def _versions() -> str:
    """Everything but its own text that a compiled function depends on."""
    sources = [each.read_bytes() for each in sorted(pathlib.Path(__file__).parent.glob("*.py"))]
    machine = cpu_target.target_context.codegen().magic_tuple(), int(numba.config.OPT)
    return repr((sys.version, np.__version__, numba.__version__, llvmlite.__version__, machine, sources))


def compile_function(function: Any, signature: Sequence[Any]) -> Any:
    """Its `entry_point` is to be called with arguments of exactly these types."""
    with global_compiler_lock:
        code = function.__code__
        key = hashlib.sha256(
            repr((_versions(), signature, code.co_code, code.co_consts, code.co_names)).encode()
        ).hexdigest()
        context = cpu_target.target_context
        if stored := cache.read(key):
            rtsys.initialize(context)
            return compiler.CompileResult._rebuild(context, *pickle.loads(stored))
        # Under this module's name, which a later process can import, and with a symbol that no other function has.
        renamed = types.FunctionType(code, {**function.__globals__, "__name__": __name__})
        renamed.__qualname__ = f"{function.__name__}_{key}"
        dispatcher = numba.njit(**OPTIONS, nogil=True, pipeline_class=_Pipeline)(renamed)
        dispatcher.compile(tuple(signature))
        (result,) = dispatcher.overloads.values()
        cache.write(key, serialize.dumps(result._reduce()))
        return result
