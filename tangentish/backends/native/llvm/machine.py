"""Optimise LLVM IR for this processor, and load the machine code into the process."""

import ctypes
import functools
import itertools
import os
from collections.abc import Mapping
from typing import Any

import llvmlite
from llvmlite import binding

from ....tuning import INLINING_THRESHOLD
from .values import CompileError

LOCK = binding.ffi.lib._lock  # llvmlite holds it for each call into LLVM

# The small code model needs a kernel's code and constants within 2 GiB of each other. JITLink maps them together.
# The older linker, which LLVM keeps for Windows, maps them one by one, wherever the process has room.
_HAS_JITLINK = os.name != "nt"

_libraries = itertools.count()


@functools.cache
def description() -> tuple[str, str, str, str]:
    """All that decides which machine code a module becomes."""
    binding.initialize_native_target()
    binding.initialize_native_asmprinter()
    features = binding.get_host_cpu_features().flatten()
    return binding.get_process_triple(), binding.get_host_cpu_name(), features, llvmlite.__version__


def _target() -> Any:
    triple, processor, features, _ = description()
    model = "small" if _HAS_JITLINK else "large"
    return binding.Target.from_triple(triple).create_target_machine(processor, features, 3, "pic", model, jit=True)


def object_code(module: Any) -> bytes:
    target = _target()
    module.triple, module.data_layout = target.triple, str(target.target_data)
    options = binding.create_pipeline_tuning_options(3)
    options.loop_vectorization, options.slp_vectorization = True, False
    options.inlining_threshold = INLINING_THRESHOLD
    with binding.create_context() as context, binding.parse_assembly(str(module), context) as parsed:
        parsed.verify()
        with binding.create_pass_builder(target, options) as passes, passes.getModulePassManager() as manager:
            manager.run(parsed, passes)
        return bytes(target.emit_object(parsed))


@functools.cache
def _linker() -> Any:
    return immortal(binding.create_lljit_compiler(_target(), use_jit_link=_HAS_JITLINK, suppress_errors=True))


def load(code: bytes, imported: Mapping[str, int], exported: str) -> Any:
    """A library, in which `library[exported]` is an address. Its code is unloaded when it is freed."""
    library = binding.JITLibraryBuilder().add_object_img(code).add_current_process().export_symbol(exported)
    for name, address in imported.items():
        library.import_symbol(name, address)
    try:
        return library.link(_linker(), f"kernel {next(_libraries)}")
    except RuntimeError as error:  # this platform lacks a function
        raise CompileError(str(error)) from None


def immortal(value: Any) -> Any:
    """Keep an object even while the interpreter exits, when a daemon thread may still run its code."""
    ctypes.pythonapi.Py_IncRef(ctypes.py_object(value))
    return value
