"""Cut a failing program down, a statement or a subexpression at a time, for as long as it fails in the same way."""

import ast
import copy
import dataclasses
import re
import traceback

from .checks import check_program


def failure_of(program, checks):
    """The exception, or None if the program passes."""
    try:
        check_program(program, checks)
    except Exception as error:
        return error
    return None


def kind_of(error):
    """What a failure has in common with the same one in a smaller program."""
    frames = traceback.extract_tb(error.__traceback__)
    if isinstance(error, AssertionError) and "random_programs" in frames[-1].filename:
        cause = str(error).partition(":")[0]
    else:
        cause = re.sub(r"^.*:\d+: |\d", "", str(error).partition("\n")[0])
    return type(error), cause, any(each.filename.endswith("differences.py") for each in frames)


def shrink(program, checks):
    """With only the first of the checks that fails, or none if the taped form does."""
    checks = next(each for each in ([], *([check] for check in checks)) if failure_of(program, each))
    kind, tree = kind_of(failure_of(program, checks)), ast.parse(program.text)
    for edits in (_without_a_run, *2 * [_without_a_statement], _with_a_subexpression, _without_a_statement):
        place = 0
        while candidate := _edited(tree, edits, place):
            smaller = dataclasses.replace(program, text=ast.unparse(candidate) + "\n")
            if (error := failure_of(smaller, checks)) and kind_of(error) == kind:
                program, tree = smaller, candidate
            else:
                place += 1
    return program


def _edited(tree, edits, place):
    """A copy of the tree after the edit at this place in the list of all; None if there are no more."""
    tree = copy.deepcopy(tree)
    for node, field, value in list(edits(tree))[place : place + 1]:
        setattr(node, field, value)
        return tree
    return None


def _without_a_run(tree):
    """The last function without several statements at once, since small programs are quick to try."""
    function = tree.body[-1]
    *body, result = function.body
    for length in (8, 4):
        for end in range(len(body), length, -length):
            yield function, "body", [*body[: end - length], *body[end:], result]


def _without_a_statement(tree):
    """Each statement dropped, or replaced by its body. The last go first, since they use what the others define."""
    for node in sorted(ast.walk(tree), key=lambda each: -getattr(each, "lineno", 0)):
        for field in ("body", "orelse", "finalbody"):
            if isinstance(block := getattr(node, field, None), list):
                for k in reversed(range(len(block))):
                    if not isinstance(block[k], ast.Pass) or len(block) > 1:
                        yield node, field, [*block[:k], *block[k + 1 :]] or [ast.Pass()]
                    if hasattr(block[k], "body") and not isinstance(block[k], ast.ClassDef):
                        yield node, field, [*block[:k], *block[k].body, *block[k + 1 :]]
        if isinstance(node, ast.Return) and isinstance(node.value, ast.BinOp):
            yield from ((node, "value", each) for each in _sums_without_a_term(node.value))


def _sums_without_a_term(total):
    yield from (total.right, total.left)
    if isinstance(total.left, ast.BinOp):
        yield from (ast.BinOp(each, total.op, total.right) for each in _sums_without_a_term(total.left))


def _with_a_subexpression(tree):
    for node in ast.walk(tree):
        for field, value in ast.iter_fields(node):
            if isinstance(value, ast.expr) and field != "func":
                yield from ((node, field, part) for part in _parts(value))
            elif field in ("args", "elts") and isinstance(value, list):
                for k, item in enumerate(value):
                    yield from ((node, field, [*value[:k], part, *value[k + 1 :]]) for part in _parts(item))


def _parts(node):
    if isinstance(node, ast.Call):
        return node.args
    return [each for each in ast.iter_child_nodes(node) if isinstance(each, ast.expr)]
