"""The notation in which kernels declare their types.

`float64[:, :] @ 3` is a C-ordered matrix in alias group 3. Arrays of different groups share no written memory.
`(int, float | None)` is a tuple, `[float64]` a list, and `{float64}` one that only kernels read. `int | float`
is a number of either class. Compiled code sees its value and a tag, which is the place of its class in `CLASSES`.
"""

import ast
import functools
from collections.abc import Iterator
from typing import Any, NamedTuple, TypeAlias

import numpy as np

LARGEST_INTEGER = 2**40  # of an `int`. Compiled code adds and scales these without checking for overflow
CLASSES: tuple[Any, ...] = (
    *(bool, int, float, complex, np.bool_, np.int8, np.int16, np.int32, np.int64),
    *(np.uint8, np.uint16, np.uint32, np.float32, np.float64, np.complex128),
)


class Number(NamedTuple):
    cls: type

    @property
    def dtype(self) -> np.dtype[Any]:
        return np.dtype(self.cls)


class Mixed(NamedTuple):
    classes: frozenset[type]
    held: Any  # the dtype in which compiled code holds the value


def held_type(classes: frozenset[type]) -> Any:
    """The dtype that holds a number of any of these classes exactly, as long as an integer is not too large."""
    dtypes = set(map(np.dtype, classes))
    return (dtypes.pop() if len(dtypes) == 1 else np.result_type(np.int64, *dtypes)).type


def with_class(value: Any, tag: int) -> Any:
    """Rebuild a mixed number from its held value and its tag."""
    cls = CLASSES[tag]
    return cls(value if issubclass(cls, complex) else value.real)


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
    """A NumPy random generator."""


Declared: TypeAlias = Number | Mixed | Array | Record | Optional | List | Generator | None

_PYTHON = {"bool": bool, "int": int, "float": float, "complex": complex}


@functools.cache
def parse(text: str) -> Any:
    return _declared(ast.parse(text, mode="eval").body)


def _class(name: str) -> Any:
    return _PYTHON.get(name) or getattr(np, name)


def _declared(node: ast.expr) -> Declared:
    match node:
        case ast.Name("Generator"):
            return Generator()
        case ast.Name(name):
            return Number(_class(name))
        case ast.BinOp(ast.Subscript(ast.Name(name), axes), ast.MatMult(), ast.Constant(int(group))):
            return Array(np.dtype(getattr(np, name)), len(getattr(axes, "elts", [axes])), group)
        case ast.BinOp(inner, ast.BitOr(), ast.Constant(None)):
            return Optional(_declared(inner))
        case ast.BinOp(op=ast.BitOr()):
            classes = frozenset(_class(each.id) for each in ast.walk(node) if isinstance(each, ast.Name))
            return Mixed(classes, held_type(classes))
        case ast.Tuple(items):
            return Record(tuple(map(_declared, items)))
        case ast.List([entry]) | ast.Set([entry]):
            return List(_declared(entry), isinstance(node, ast.Set))
    return None


def leaves(declared: Declared) -> Iterator[Any]:
    """The flat sequence of types that compiled code sees for a declared one."""
    if isinstance(declared, Record):
        for item in declared.items:
            yield from leaves(item)
    elif isinstance(declared, Optional):
        yield Number(bool)
        yield from leaves(declared.inner)
    elif isinstance(declared, Mixed):
        yield from (Number(declared.held), Number(int))
    elif declared is not None:
        yield declared


@functools.cache
def layout_of(entry: Declared) -> np.dtype[Any]:
    """How a list stores an entry. An array takes its address, its shape and its owner."""
    fields = [
        leaf.dtype if isinstance(leaf, Number) else [("data", np.intp), ("shape", np.intp, (leaf.rank,)), ("", np.intp)]
        for leaf in leaves(entry)
    ]
    return np.dtype([("", each) for each in fields], align=True)


def is_flat(declared: Declared) -> bool:
    """Whether compiled code takes and gives such a value as Python has it: a number, an array or a tuple of several."""
    items = declared.items if isinstance(declared, Record) and len(declared.items) != 1 else (declared,)
    return all(isinstance(each, Number | Array) for each in items)
