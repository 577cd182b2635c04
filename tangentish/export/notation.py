"""Read a type as the command line writes it: `int`, `float32[:, :]`, `list[float64[:]]`, `{"w": float64[...]}`."""

import ast
import builtins
from typing import Any

import numpy as np

from ..api.annotations import describe_annotation
from ..frontend.signatures import TypeSignature, describe
from ..objects.registry import is_structure


def read_type(text: str, namespace: dict[str, Any]) -> TypeSignature:
    """Parse a type, or raise ValueError or SyntaxError. Dataclasses and named tuples are found in the namespace."""
    return _read(ast.parse(text.strip(), mode="eval").body, namespace)


def _read(node: ast.expr, namespace: dict[str, Any]) -> TypeSignature:
    match node:
        case ast.Constant(None):
            return describe(None)
        case ast.Name("bool" | "int" | "float" | "complex" | "str" as name):
            return getattr(builtins, name)
        case ast.Name(name) if isinstance(cls := namespace.get(name), type) and is_structure(cls):
            return describe_annotation(cls)
        case ast.Name(name) if dtype := _dtype(name):
            return dtype
        case ast.Subscript(ast.Name(name), axes) if dtype := _dtype(name):
            return np.ndarray, np.dtype(dtype), _rank(axes)
        case ast.Subscript(ast.Name("list"), item):
            return list, frozenset({_read(item, namespace)})
        case ast.Subscript(ast.Name("dict"), ast.Tuple([_, item])):
            return dict, frozenset({_read(item, namespace)})
        case ast.Subscript(ast.Name("tuple"), ast.Tuple([item, ast.Constant(builtins.Ellipsis)])):
            return tuple, frozenset({_read(item, namespace)})
        case ast.Subscript(ast.Name("tuple"), items):
            return tuple, tuple(enumerate(_read(item, namespace) for item in _parts(items)))
        case ast.Dict(keys, items) if keys and all(isinstance(key, ast.Constant) for key in keys):
            pairs = zip(keys, items, strict=True)
            return dict, tuple((ast.literal_eval(key), _read(item, namespace)) for key, item in pairs if key)
    raise ValueError(f"{ast.unparse(node)} is not a type such as int, float, float64[:, :] or list[float32[:]]")


def _dtype(name: str) -> type | None:
    found = np.sctypeDict.get(name)
    return found if found and np.dtype(found).kind in "fciub" else None


def _parts(node: ast.expr) -> list[ast.expr]:
    return node.elts if isinstance(node, ast.Tuple) else [node]


def _rank(axes: ast.expr) -> int | None:
    if ast.unparse(axes) == "...":
        return None
    if any(ast.unparse(axis) != ":" for axis in _parts(axes)):
        raise ValueError("an array takes a colon for each axis, or ... for any number of them; lengths are not fixed")
    return len(_parts(axes))
