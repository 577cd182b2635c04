"""Compile the Python in which kernels are written to machine code, with llvmlite. It knows nothing of derivatives."""
