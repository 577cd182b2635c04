"""Compile a generated function with Numba, or load what an earlier process compiled."""

import functools
import hashlib
import linecache
import pathlib
import pickle
import sys
import types
from collections.abc import Sequence
from typing import Any

import llvmlite.binding
import numba
import numpy as np
from numba.core import compiler, lowering, serialize, typed_passes, untyped_passes
from numba.core.compiler_lock import global_compiler_lock
from numba.core.compiler_machinery import PassManager, register_pass
from numba.core.registry import cpu_target
from numba.core.runtime import rtsys

from .... import tuning
from ....runtime.notices import announcing
from . import blas, cache

OPTIONS = {"error_model": "numpy", "boundscheck": False, "no_cfunc_wrapper": True}
LOCKS = global_compiler_lock, llvmlite.binding.ffi.lib._lock  # in the order in which Numba takes them


class _Lower(lowering.Lower):  # type: ignore[misc]
    def lower_inst(self, inst: Any) -> None:
        """Record the source line, which a guard reports if it fails."""
        self.builder.reason = f"`{linecache.getline(inst.loc.filename, inst.loc.line).strip()}` failed"
        super().lower_inst(inst)


@register_pass(mutates_CFG=True, analysis_only=False)
class _Lowering(typed_passes.NativeLowering):  # type: ignore[misc]
    _name, lowering_class = "tangentish_lowering", _Lower


class _Pipeline(compiler.CompilerBase):  # type: ignore[misc]
    """Generated functions have one type for each variable and no closures, so most of Numba's passes have no work."""

    def define_pipelines(self) -> list[Any]:
        manager = PassManager("tangentish")
        for each in (
            *(untyped_passes.TranslateByteCode, untyped_passes.FixupArgs, untyped_passes.IRProcessing),
            *(typed_passes.NopythonTypeInference, typed_passes.IRLegalization),
            *(_Lowering, typed_passes.NoPythonBackend),
        ):
            manager.add_pass(each)
        manager.finalize()
        return [manager]


@functools.cache
def _versions() -> str:
    """A digest of everything that a kernel's machine code depends on, apart from its own code and types."""
    sources = [each.read_bytes() for each in sorted(pathlib.Path(__file__).parent.glob("*.py"))]
    machine = cpu_target.target_context.codegen().magic_tuple(), int(numba.config.OPT), numba.config.NUMBA_NUM_THREADS
    libraries = np.__version__, blas.IS_LINKED, numba.__version__, llvmlite.__version__
    tuned = {name: value for name, value in vars(tuning).items() if name.isupper()}
    return hashlib.sha256(repr((sys.version, libraries, machine, sources, tuned)).encode()).hexdigest()


def _key(function: Any) -> str:
    code = function.__code__
    nests = [getattr(function.__globals__.get(name), "__qualname__", "") for name in code.co_names]
    text = code.co_code, code.co_consts, code.co_names, code.co_varnames
    return hashlib.sha256(repr((_versions(), text, nests)).encode()).hexdigest()


def _dispatcher(function: Any, key: str, **options: bool) -> Any:
    """A Numba dispatcher with a unique symbol, and with this module's name so that a later process can load it."""
    renamed = types.FunctionType(function.__code__, {**function.__globals__, "__name__": __name__})
    renamed.__qualname__ = f"{function.__name__}_{key}"
    return numba.njit(**OPTIONS, **options, pipeline_class=_Pipeline)(renamed)


def numba_nest(function: Any) -> Any:
    """Decorate an outlined parallel nest. It is compiled and cached as part of the kernel that runs it."""
    with global_compiler_lock:  # Numba sets itself up on first use
        return _dispatcher(function, _key(function), no_cpython_wrapper=True)


def compile_function(function: Any, signature: Sequence[Any]) -> Any:
    """Compile or load a kernel. The result's `entry_point` must be called with arguments of exactly these types."""
    with global_compiler_lock:
        key, context = hashlib.sha256(f"{_key(function)} {signature}".encode()).hexdigest(), cpu_target.target_context
        if stored := cache.read(key):
            rtsys.initialize(context)
            return compiler.CompileResult._rebuild(context, *pickle.loads(stored))
        dispatcher = _dispatcher(function, key, nogil=True)
        with announcing("compiling with Numba; later runs will load the result from the cache"):
            dispatcher.compile(tuple(signature))
        (result,) = dispatcher.overloads.values()
        cache.write(key, serialize.dumps(result._reduce()))
        return result
