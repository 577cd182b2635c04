"""`ElementwiseKernel`, whose body is compiled for the CPU by the C++ compiler."""

import ctypes
import functools
import pathlib
import subprocess
import tempfile

import numpy as np

from .arrays import counts, ndarray, unwrap, wrap

C_TYPES = {"bool": "bool", "int32": "int", "int64": "long long", "float32": "float", "float64": "double"}

# CUDA's overloads, declared here because reading <cmath> would take most of the time.
_UNARY = """sin cos tan asin acos atan sinh cosh tanh asinh acosh atanh exp exp2 expm1 log log2 log10 log1p sqrt cbrt
    fabs floor ceil trunc rint erf erfc lgamma"""
_PRELUDE = "".join(
    f"static inline {kind} {name}({parameters.replace('T', kind)}) {{ return __builtin_{name}{suffix}({args}); }}\n"
    for names, parameters, args in [(_UNARY, "T a", "a"), ("pow atan2 hypot copysign fmax fmin", "T a, T b", "a, b")]
    for name in names.split()
    for kind, suffix in [("float", "f"), ("double", "")]
)

made = {}  # the parameters and the body of every kernel that has been made, for NVRTC to compile too


def parse(parameters):
    return [tuple(each.split()) for each in parameters.split(",")]


def loop(inputs, outputs, operation):
    """The parameters of a C function, and its statements for the entry `i`. As in CuPy, each name is a reference."""
    both = [(f"{'const ' * (k < len(inputs))}{C_TYPES[kind]}", name) for k, (kind, name) in enumerate(inputs + outputs)]
    entries = "".join(f"{kind} &{name} = *_raw_{name}[i];\n" for kind, name in both)
    return ", ".join(f"{kind} **_raw_{name}" for kind, name in both), f"{entries}{operation};"


@functools.cache
def _compiled(in_params, out_params, operation):
    parameters, body = loop(parse(in_params), parse(out_params), operation)
    function = f'extern "C" void run(long _size, {parameters}) {{ for (long i = 0; i < _size; i++) {{ {body} }} }}'
    with tempfile.TemporaryDirectory() as folder:
        library = pathlib.Path(folder, "kernel.so")
        command = ["g++", "-x", "c++", "-", "-shared", "-fPIC", "-nostdlib", "-Werror", "-lm", "-o", library]
        subprocess.run(command, input=f"namespace cuda {{ {_PRELUDE}{function} }}", text=True, check=True)
        return ctypes.CDLL(str(library)).run


def _addresses(array):
    table = np.full(array.shape, array.ctypes.data, np.int64)
    for grid, stride in zip(np.indices(array.shape, sparse=True), array.strides, strict=True):
        table += grid * stride
    return table


class ElementwiseKernel:
    __module__ = "cupy._core._kernel"

    def __init__(self, in_params, out_params, operation, name="kernel"):
        self.text, self.inputs, self.outputs = (in_params, out_params, operation), parse(in_params), parse(out_params)
        assert name.isidentifier() and name.isascii() and "i" not in [each for _, each in self.inputs + self.outputs]
        made[self.text] = name

    def __call__(self, *args):
        if not any(isinstance(each, ndarray) for each in args):
            raise ValueError("Loop size is undecided.")
        for (kind, name), each in zip(self.inputs, args, strict=True):
            if isinstance(each, ndarray) and each.dtype != kind:
                raise TypeError(f"Type is mismatched. {name} {each.dtype} {kind}")
        given = [np.asarray(each, kind) for (kind, _), each in zip(self.inputs, unwrap(args, []), strict=True)]
        arrays = list(np.broadcast_arrays(*given))
        results = [np.empty(arrays[0].shape, kind) for kind, _ in self.outputs]
        tables = [_addresses(each) for each in arrays + results]
        _compiled(*self.text)(ctypes.c_long(arrays[0].size), *[ctypes.c_void_p(each.ctypes.data) for each in tables])
        counts.launches -= len(results) - 1
        return wrap(results[0] if len(results) == 1 else tuple(results))
