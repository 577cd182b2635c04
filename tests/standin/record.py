"""Write down the names and parameters that the installed CuPy has: python tests/standin/record.py > signatures.txt"""

import ast
import importlib
import inspect
import pathlib
import re

import numpy as np

NAMESPACES = ["cupy", "cupy.linalg", "cupy.fft", "cupy.lib.stride_tricks", "cupy.polynomial.polynomial"]
NAMESPACES += [f"cupyx.scipy.{part}" for part in ("special", "fft", "linalg", "signal")]
NEED_CUBLAS = ("cupyx.scipy.linalg", "cupyx.scipy.signal")  # to be imported, so their source is read instead


def host_of(namespace):
    return importlib.import_module(namespace.replace("cupyx.", "").replace("cupy", "numpy"))


def is_shared(line):
    """Whether the installed NumPy or SciPy has the name that a line is about."""
    namespace, _, name = re.match(r"[\w.]+", line)[0].rpartition(".")
    return hasattr(np.ndarray, name) if namespace == "cupy.ndarray" else name in vars(host_of(namespace))


def _parameters(arguments):
    """Defaults are left out, apart from the fact that there is one."""
    for each in (*arguments.posonlyargs, *arguments.args, *arguments.kwonlyargs, arguments.vararg, arguments.kwarg):
        if each:
            each.annotation = None
    arguments.defaults = [ast.Name("_") for _ in arguments.defaults]
    arguments.kw_defaults = [each and ast.Name("_") for each in arguments.kw_defaults]
    return f"({ast.unparse(arguments)})"


def _compiled(function):
    """Cython leaves the signature in the first line of the docstring, with C types."""
    text = re.search(r"\((.*)\)", (function.__doc__ or "(*args)").strip().splitlines()[0])[1]
    words = [part.split("=")[0].split()[-1] + "=_" * ("=" in part) for part in text.split(",")]
    return f"({', '.join(words)})"


def _entry(value, twin):
    import cupy

    if value is twin or not callable(value):
        return " same" if value is twin else None
    if isinstance(value, cupy.ufunc):
        return " ufunc" if any("D" in each.partition("->")[0] for each in value.types) else " real_ufunc"
    try:
        parameters = inspect.signature(value).parameters.values()
    except ValueError:
        return _compiled(value)
    bare = [
        each.replace(annotation=each.empty, default=each.empty if each.default is each.empty else 0)
        for each in parameters
    ]
    return str(inspect.Signature(bare)).replace("=0", "=_")


def _from_source(namespace):
    import cupyx

    folder = pathlib.Path(cupyx.__file__).parent.parent
    for node in ast.parse(folder.joinpath(*namespace.split("."), "__init__.py").read_text()).body:
        if isinstance(node, ast.ImportFrom) and node.module.startswith(namespace):
            wanted = {alias.name for alias in node.names}
            for each in ast.parse(folder.joinpath(*node.module.split(".")).with_suffix(".py").read_text()).body:
                if isinstance(each, ast.FunctionDef) and each.name in wanted:
                    yield each.name, _parameters(each.args)


def lines():
    import cupy

    for namespace in NAMESPACES:
        host = host_of(namespace)
        if namespace in NEED_CUBLAS:
            entries = sorted(_from_source(namespace))
        else:
            module = importlib.import_module(namespace)
            shared = sorted(name for name in vars(module).keys() & vars(host).keys() if name[0] != "_")
            own = (
                name for name in shared if not inspect.ismodule(vars(host)[name]) and name not in ("ndarray", "ufunc")
            )
            entries = [(name, _entry(vars(module)[name], vars(host)[name])) for name in own if name != "annotations"]
        yield from (f"{namespace}.{name}{entry}" for name, entry in entries if entry and name in vars(host))
    for name in sorted(set(dir(cupy.ndarray)) & set(dir(np.ndarray))):
        if name[0] != "_":
            member = getattr(cupy.ndarray, name)
            yield f"cupy.ndarray.{name}{_entry(member, None) or ' attribute'}"


if __name__ == "__main__":
    print(*lines(), sep="\n")
