"""A program as text, and the point at which it is checked."""

import dataclasses
import functools
import importlib
import linecache
import zlib

import numpy as np
from scipy import integrate, optimize

import tangentish

from . import classes, custom_rules, library

_MODULES = (
    "bisect collections contextlib copy dataclasses functools heapq io itertools json logging math operator os pickle "
    "struct sys types"
)
_TRANSFORMS = "checkpoint grad hvp insert_grad_of jvp stop_gradient vjp"

# What every program may use without importing it.
NAMES = {
    **{
        name: value for each in (classes, custom_rules, library) for name, value in vars(each).items() if name[0] != "_"
    },
    **{name: importlib.import_module(name) for name in _MODULES.split()},
    **{name: getattr(tangentish, name) for name in _TRANSFORMS.split()},
    "integrate": integrate,
    "optimize": optimize,
    "__name__": __name__,
}


@dataclasses.dataclass(frozen=True)
class Program:
    """The text defines `f`, and perhaps `change`, which runs between two calls of it."""

    text: str
    argnums: tuple[int, ...]
    seed: int
    is_single: bool = False  # `x` is of float32
    is_long: bool = False  # it is to be compiled as a long one is, whose helpers are not all inlined
    is_primed: bool = False  # a plain call at the same point comes first
    refusals: str = ""  # a pattern for the causes for which it may be refused

    def __repr__(self):
        return f'Program(r"""\n{self.text.strip()}\n""", {str(dataclasses.astuple(self)[1:])[1:-1]})'

    def arguments(self):
        return tuple(each.copy("K") if isinstance(each, np.ndarray) else each for each in self._point)

    @functools.cached_property
    def _point(self):
        rng = np.random.default_rng(self.seed)
        x, m, s, c = rng.uniform(-1, 1, 4), rng.uniform(-1, 1, (3, 4)), rng.uniform(-1, 1), rng.uniform(-1, 1, 4)
        m = np.asfortranarray(m) if rng.random() < 0.3 else m
        x = x.astype(np.float32) if self.is_single else x
        return x, m, s, c, int(rng.integers(2, 4)), bool(rng.integers(2))

    @functools.cached_property
    def code(self):
        """With source that can be found as that of a notebook cell is."""
        filename = f"<program {zlib.crc32(self.text.encode())}>"
        linecache.cache[filename] = len(self.text), None, self.text.splitlines(keepends=True), filename
        return compile(self.text, filename, "exec")
