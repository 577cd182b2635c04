"""Find a kernel's text, and the variables in it that need no slot."""

import ast
import collections
import functools
import linecache
import types

from .values import CompileError


def text_of(code: types.CodeType) -> str:
    """The source of a function that is defined at the top level, from its first decorator on; else empty."""
    last = max(end for _, end, _, _ in code.co_positions() if end)
    return "".join(linecache.getlines(code.co_filename)[code.co_firstlineno - 1 : last])


@functools.lru_cache(maxsize=64)
def parse(text: str) -> tuple[ast.FunctionDef, frozenset[str]]:
    """The function's tree, and the variables whose one assignment comes before all their uses, on every path."""
    if not text:
        raise CompileError("its source cannot be found")
    (tree,) = ast.parse(text).body
    assert isinstance(tree, ast.FunctionDef)
    scopes: collections.defaultdict[str, list[range]] = collections.defaultdict(list)  # the lines after each assignment
    uses: collections.defaultdict[str, list[int]] = collections.defaultdict(list)
    scopes.update({each.arg: [_lines(tree.body)] for each in tree.args.args})
    for node in ast.walk(tree):
        if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Load):
            uses[node.id].append(node.lineno)
        for body in (node.body, getattr(node, "orelse", [])) if isinstance(node, _BLOCKS) else ():
            for place, statement in enumerate(body):
                if isinstance(statement, ast.Assign | ast.AugAssign):
                    target = statement.targets[0] if isinstance(statement, ast.Assign) else statement.target
                    for each in getattr(target, "elts", [target]):
                        if isinstance(each, ast.Name):
                            scopes[each.id].append(_lines(body[place + 1 : place + 2] and [body[place + 1], body[-1]]))
    once = {name: lines[0] for name, lines in scopes.items() if len(lines) == 1}
    return tree, frozenset(name for name, lines in once.items() if all(each in lines for each in uses[name]))


_BLOCKS = ast.FunctionDef, ast.For, ast.While, ast.If


def _lines(statements: list[ast.stmt]) -> range:
    return range(statements[0].lineno, (statements[-1].end_lineno or 0) + 1) if statements else range(0)
