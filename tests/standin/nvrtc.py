"""Compile kernels with the real NVRTC and CuPy's own headers. That needs no GPU, and proves syntax and types."""

import pathlib

from cuda.pathfinder import find_nvidia_header_directory

from . import kernels, real


def compile_kernels(texts):
    functions = []
    for number, (in_params, out_params, operation) in enumerate(texts):
        parameters, body = kernels.loop(kernels.parse(in_params), kernels.parse(out_params), operation)
        functions.append(f'extern "C" __global__ void k{number}({parameters}) {{ int i = threadIdx.x;\n{body} }}')
    headers = [f"#include <cupy/{name}.cuh>" for name in ("complex", "carray", "atomics")]
    with real() as cupy:
        nvrtc, include = cupy.cuda.nvrtc, pathlib.Path(cupy.__file__).parent / "_core" / "include"
        folders = [include, *(include / "cupy" / "_cccl").iterdir(), find_nvidia_header_directory("cudart")]
        program = nvrtc.createProgram("\n".join(headers + functions), "kernels.cu", [], [])
        options = ["-arch=compute_90", "-std=c++17", "--device-as-default-execution-space"]
        try:
            nvrtc.compileProgram(program, [*options, *(f"-I{each}" for each in folders)])
        except nvrtc.NVRTCError:
            raise AssertionError(nvrtc.getProgramLog(program)) from None
