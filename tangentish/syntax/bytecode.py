"""Compare code objects, to prove that a text is the source of the code that runs."""

import ast
import dis
import inspect
import types
from collections.abc import Hashable, Iterator

_SIGNATURE_FLAGS = inspect.CO_VARARGS | inspect.CO_VARKEYWORDS
_NAMING = {*dis.hasname, *dis.hasfree, *dis.haslocal}


def nested_in(code: types.CodeType) -> Iterator[types.CodeType]:
    for constant in code.co_consts:
        if isinstance(constant, types.CodeType):
            yield constant
            yield from nested_in(constant)


def last_line(code: types.CodeType) -> int:
    return max(line or 0 for each in (code, *nested_in(code)) for _, _, line in each.co_lines())


def is_same(compiled: types.CodeType, running: types.CodeType, node: ast.AST) -> bool:
    """Whether `compiled`, which was compiled from `node`, matches the running code apart from line numbers."""
    if not any(name.startswith("@py") for each in (running, *nested_in(running)) for name in each.co_names):
        return _comparable(compiled) == _comparable(running)
    # pytest rewrote the assertions, which moves every jump and renumbers every name.
    asserts = (each for each in ast.walk(node) if isinstance(each, ast.Assert))
    skipped = {line for each in asserts for line in range(each.lineno, (each.end_lineno or 0) + 1)}
    return set(_tokens(compiled, skipped)) == set(_tokens(running, skipped))


def _comparable(value: object) -> Hashable:
    if isinstance(value, tuple | frozenset):
        return type(value)(map(_comparable, value))
    if not isinstance(value, types.CodeType):
        return value if type(value) is int else repr(value)  # 1, 1.0 and True differ, and so do 0.0 and -0.0
    signature = value.co_argcount, value.co_posonlyargcount, value.co_kwonlyargcount, value.co_flags & _SIGNATURE_FLAGS
    names = value.co_names, value.co_varnames, value.co_freevars, value.co_cellvars
    return signature, names, value.co_code, value.co_exceptiontable, _comparable(value.co_consts)


def _tokens(code: types.CodeType, skipped: set[int]) -> Iterator[Hashable]:
    """The names, constants and operators in the code, each with its position."""
    for instruction in dis.get_instructions(code):
        value, position = instruction.argval, instruction.positions
        if not position or position.lineno is None or position.lineno in skipped:
            continue
        if isinstance(value, types.CodeType):
            yield from _tokens(value, skipped)
        elif instruction.opcode in _NAMING:  # neighbours are fused or not, depending on their numbers
            names = value if isinstance(value, tuple) else (value,)
            yield from ((position.lineno, name) for name in names if not name.startswith("@"))
        elif instruction.opcode in dis.hasconst:
            yield from () if value is None or instruction.opname == "KW_NAMES" else [(position, _comparable(value))]
        elif instruction.opname.startswith(("BINARY", "UNARY", "COMPARE", "LOAD_SMALL_INT")):
            yield position, instruction.opname, value


def lies_within(code: types.CodeType, node: ast.expr) -> bool:
    """Whether the code's column positions lie within this expression. False under `-X no_debug_ranges`."""
    start, end = (node.lineno, node.col_offset), (node.end_lineno or 0, node.end_col_offset or 0)
    verdicts = {
        start <= (line, column) and (last_line, last_column) <= end
        for line, last_line, column, last_column in code.co_positions()
        if line and last_line and column is not None and last_column
    }
    return verdicts == {True}
