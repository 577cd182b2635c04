"""Imports between the parts of the compiler run one way."""

import ast
import pathlib

import tangentish

# Each may import those after it.
LAYERS = """__main__ extend export interop api sparsity driver backends taped batching autodiff optimize
            analysis frontend ir semantics templates syntax runtime objects limits tuning errors"""
ROOT = pathlib.Path(tangentish.__file__).parent


def imported_layers(path):
    depth = len(path.relative_to(ROOT).parts)
    for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
        if isinstance(node, ast.ImportFrom) and node.level == depth:
            yield from [node.module.partition(".")[0]] if node.module else (alias.name for alias in node.names)


def test_imports_point_down():
    order = LAYERS.split()
    for path in set(ROOT.rglob("*.py")) - {ROOT / "__init__.py"}:
        own = order.index(path.relative_to(ROOT).parts[0].removesuffix(".py"))
        assert set(imported_layers(path)) <= set(order[own:]), path
