"""The notation in which compiled functions declare their types.

`float64[:, :] @ 3` is a C-ordered matrix in group 3. Arrays of different groups never share memory that is written.
`(int, float | None)` is a tuple, `[float64]` a list, and `{float64}` one for compiled functions only.
"""

import ast
import functools
from collections.abc import Iterator
from typing import Any, NamedTuple, TypeAlias

import numpy as np

LARGEST_INTEGER = 2**40  # of an `int`. Compiled code adds and scales these without checking for overflow


class Number(NamedTuple):
    cls: type

    @property
    def dtype(self) -> np.dtype[Any]:
        return np.dtype(self.cls)


class Array(NamedTuple):
    dtype: np.dtype[Any]
    rank: int
    group: int


class Record(NamedTuple):
    items: tuple["Declared", ...]


class Optional(NamedTuple):
    inner: "Declared"


class List(NamedTuple):
    entry: "Declared"
    stays_packed: bool


class Generator(NamedTuple):
    """Of random numbers."""


Declared: TypeAlias = Number | Array | Record | Optional | List | Generator | None

_PYTHON = {"bool": bool, "int": int, "float": float, "complex": complex}


@functools.cache
def parse(text: str) -> Any:
    return _declared(ast.parse(text, mode="eval").body)


def _declared(node: ast.expr) -> Declared:
    match node:
        case ast.Name("Generator"):
            return Generator()
        case ast.Name(name):
            return Number(_PYTHON.get(name) or getattr(np, name))
        case ast.BinOp(ast.Subscript(ast.Name(name), axes), ast.MatMult(), ast.Constant(int(group))):
            return Array(np.dtype(getattr(np, name)), len(getattr(axes, "elts", [axes])), group)
        case ast.BinOp(inner, ast.BitOr()):
            return Optional(_declared(inner))
        case ast.Tuple(items):
            return Record(tuple(map(_declared, items)))
        case ast.List([entry]) | ast.Set([entry]):
            return List(_declared(entry), isinstance(node, ast.Set))
    return None


def leaves(declared: Declared) -> Iterator[Any]:
    """Compiled code sees a tuple as the flat sequence of these."""
    if isinstance(declared, Record):
        for item in declared.items:
            yield from leaves(item)
    elif isinstance(declared, Optional):
        yield Number(bool)
        yield from leaves(declared.inner)
    elif declared is not None:
        yield declared
