"""A program as text, and the point at which it is checked."""

import linecache
import zlib
from dataclasses import astuple, dataclass

import numpy as np

from . import library


@dataclass(frozen=True)
class Program:
    text: str
    argnums: tuple[int, ...]
    seed: int
    is_single: bool = False  # `x` is of float32
    is_long: bool = False  # it is to be compiled as a long one is, whose helpers are not all inlined

    def __repr__(self):
        return f"Program('''\n{self.text}''', {str(astuple(self)[1:])[1:-1]})"

    def _repr_pretty_(self, printer, cycle):
        printer.text(repr(self))

    def arguments(self):
        rng = np.random.default_rng(self.seed)
        x, m, s, c = rng.uniform(-1, 1, 4), rng.uniform(-1, 1, (3, 4)), rng.uniform(-1, 1), rng.uniform(-1, 1, 4)
        m = np.asfortranarray(m) if rng.random() < 0.3 else m
        x = x.astype(np.float32) if self.is_single else x
        return x, m, s, c, int(rng.integers(2, 4)), bool(rng.integers(2))

    def load(self, **replaced):
        """The function, with source that can be found as that of a notebook cell is."""
        filename = f"<program {zlib.crc32(self.text.encode())}>"
        linecache.cache[filename] = len(self.text), None, self.text.splitlines(keepends=True), filename
        namespace = vars(library) | replaced
        exec(compile(self.text, filename, "exec"), namespace)
        return namespace["f"]
