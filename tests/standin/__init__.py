"""A strict stand-in for CuPy, on the CPU. It has CuPy's names, parameters and quirks, and it counts transfers.

with standin.installed() as cp: ...
"""

import contextlib
import functools
import importlib
import os
import sys
import sysconfig
import types

from . import extras, functions
from .arrays import counts

__all__ = ["counts", "installed", "real"]


def _is_cupys(name):
    return name.partition(".")[0] in ("cupy", "cupyx")


@functools.cache
def _modules():
    modules = {}

    def module(name):
        if name not in modules:
            modules[name] = types.ModuleType(name)
            # It is to pass for an installed library.
            modules[name].__file__ = os.path.join(sysconfig.get_path("purelib"), *name.split("."), "__init__.py")
            if "." in name:
                parent, _, last = name.rpartition(".")
                setattr(module(parent), last, modules[name])
        return modules[name]

    for dotted, value in (functions.shared_with_numpy() | extras.OWN).items():
        namespace, _, name = dotted.rpartition(".")
        setattr(module(namespace), name, value)
    return modules


def _take_modules():
    return {name: sys.modules.pop(name) for name in list(sys.modules) if _is_cupys(name)}


_real = {}  # CuPy cannot be imported twice, so its modules are kept


@contextlib.contextmanager
def _using(modules):
    """With these as CuPy's modules, whichever CuPy the process has imported."""
    previous = _take_modules()
    if previous and previous["cupy"] is not _modules()["cupy"]:
        _real.update(previous)
    sys.modules.update(modules)
    try:
        importlib.import_module("cupy")
        _load_rules(sys.modules["cupy"])
        yield sys.modules["cupy"]
    finally:
        modules.update(_take_modules())
        sys.modules.update(previous)


@functools.cache
def _load_rules(cupy):
    """An entry point is loaded once, for whichever CuPy came first."""
    importlib.reload(importlib.import_module("tangentish_rules.cupy"))


def installed():
    return _using(_modules())


def real():
    """The CuPy that is installed, in the stand-in's place."""
    return _using(_real)
