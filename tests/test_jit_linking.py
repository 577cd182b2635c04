"""Machine code is loaded whatever else the process has mapped."""

import ctypes
import mmap

import pytest
from llvmlite import ir

from tangentish.backends.native.llvm import machine


def scaling_by(factor):
    """Object code that reads a constant from a section of its own."""
    module, real = ir.Module(), ir.DoubleType()
    function = ir.Function(module, ir.FunctionType(real, [real]), "scale")
    builder = ir.IRBuilder(function.append_basic_block())
    builder.ret(builder.fmul(function.args[0], real(factor)))
    return machine.object_code(module)


def test_kernels_load_between_large_mappings():
    """JAX and CUDA reserve gigabytes, and the holes between those are too far apart for a relative address."""
    resource = pytest.importorskip("resource")
    if resource.getrlimit(resource.RLIMIT_AS)[0] != resource.RLIM_INFINITY:
        pytest.skip("the address space is limited")
    code, libraries, reserved = scaling_by(1.25), [], []
    for k in range(1000):
        libraries.append(machine.load(code, {}, "scale"))
        with mmap.mmap(-1, mmap.PAGESIZE * (1 + k % 3), prot=0):
            reserved.append(mmap.mmap(-1, 3 << 30, flags=mmap.MAP_PRIVATE, prot=0))
    scale = ctypes.CFUNCTYPE(ctypes.c_double, ctypes.c_double)
    assert {scale(library["scale"])(2.0) for library in libraries} == {2.5}
