"""The strategy that writes programs.

Each program draws on only a few variables and kinds of statement: features then meet each other often, and a fault in
one does not hide the rest. Programs are short, because the time to check one is the time to compile it.
"""

import functools
import re
import textwrap
from dataclasses import dataclass, replace

from hypothesis import strategies as st

from . import grammar
from .program import Program

ARGNUMS = [(0,), (2,), (0, 2), (0, 1, 2), (0, 1, 2, 3)]
HOLE = re.compile(r"\{([A-Za-z])(=?)\}")


@dataclass(frozen=True)
class Scope:
    """What may be written at one place in a function."""

    statements: list[str]
    variables: dict[str, list[str]]
    jumps: list[str]
    depth: int  # of expressions
    nesting: int  # of the blocks that may still open
    blocks: list  # what writes each kind of them
    bound: tuple[tuple[str, str], ...] = ()  # the shape and name of what each enclosing loop binds
    in_loop: bool = False

    def names(self, shape):
        return self.variables.get(shape, []) + [name for each, name in self.bound if each == shape]


@functools.cache
def _below(count):
    return st.sampled_from(range(count))


def pick(draw, choices):
    return choices[draw(_below(len(choices)))]


def one_in(draw, count):
    return draw(_below(count)) == count - 1


def some(draw, choices, most):
    return list(dict.fromkeys(pick(draw, choices) for _ in range(1 + draw(_below(most)))))


def indented(text):
    return textwrap.indent(text, "    ")


def mentions(text, name):
    return re.search(rf"(?<![\w.']){name}\b", text) is not None


def fill(draw, scope, template, depth):
    def hole(match):
        shape = match[1]
        if match[2]:
            return pick(draw, scope.variables[shape])
        if shape.isupper():
            return expression(draw, scope, shape, depth)
        if one_in(draw, 5):
            return fill(draw, scope, pick(draw, grammar.VIEWS[shape.upper()]), 0)
        return pick(draw, scope.names(shape.upper()))

    return HOLE.sub(hole, template)


def expression(draw, scope, shape, depth):
    if shape == "I":
        return pick(draw, ["0", "1", "2", "(n - 2)", *3 * scope.names("I")])
    if shape == "B":
        return fill(draw, scope, pick(draw, grammar.CONDITIONS), 0)
    if scope.names(shape) and (depth <= 0 or not one_in(draw, 2)):
        return pick(draw, scope.names(shape))
    template = pick(draw, grammar.ARITHMETIC if depth > 0 and one_in(draw, 2) else grammar.EXPRESSIONS[shape])
    return fill(draw, scope, template.replace("{X}", f"{{{shape}}}"), depth - 1)


@st.composite
def statements(draw, scope):
    if scope.nesting and one_in(draw, 2):
        return pick(draw, scope.blocks)(draw, replace(scope, nesting=scope.nesting - 1))
    return fill(draw, scope, pick(draw, scope.statements), scope.depth)


def block(draw, scope, least, most):
    """Each further statement is a choice of its own, so shrinking can drop any one."""
    lines = [draw(statements(scope)) for _ in range(least)]
    while len(lines) < most and one_in(draw, 2):
        lines.append(draw(statements(scope)))
    return lines


def suite(draw, scope):
    lines = block(draw, scope, 1, 3)
    jumps = [each for each in scope.jumps if scope.in_loop or each.startswith("return")]
    if jumps and one_in(draw, 3):
        jump = fill(draw, scope, pick(draw, jumps), 0)
        if one_in(draw, 5):
            lines.append(jump)
        else:
            body = "\n".join([*block(draw, replace(scope, nesting=0), 0, 1), jump])
            lines.insert(draw(_below(len(lines) + 1)), f"if {expression(draw, scope, 'B', 0)}:\n{indented(body)}")
    return indented("\n".join(lines))


def branch(draw, scope):
    headers = pick(draw, [["if {B}:"], ["if {B}:", "else:"]] * 3 + [["if {B}:", "elif {B}:", "else:"]])
    return "\n".join(f"{fill(draw, scope, header, 0)}\n{suite(draw, scope)}" for header in headers)


def loop(draw, scope):
    header, shapes = pick(draw, grammar.LOOPS)
    names = [f"{shape.lower()}{scope.nesting}" for shape in shapes]
    inside = replace(scope, bound=(*scope.bound, *zip(shapes, names, strict=True)), in_loop=True)
    text = f"{fill(draw, scope, header, 0).format(*names)}\n{suite(draw, inside)}"
    return f"{text}\nelse:\n{suite(draw, scope)}" if one_in(draw, 10) else text


def wrapper(draw, scope):
    template, body = pick(draw, grammar.WRAPPERS), suite(draw, replace(scope, jumps=[], in_loop=False))
    shared = [name for name in dict.fromkeys([*"xmsc", *grammar.OPENINGS]) if mentions(body, name)]
    nonlocals = f"    nonlocal {', '.join(shared)}\n" if shared else ""
    return template.format(name=f"part{scope.nesting}", nonlocals=nonlocals, body=body)


def function(draw, name, templates, is_scalar, most):
    result = "return " if is_scalar else "return {v}, "
    scope = Scope(
        templates,
        {shape: some(draw, names, 3) for shape, names in grammar.VARIABLES.items() if names},
        some(draw, ["break", "continue", result + "{S} * {v}[2]"], 2),
        depth=pick(draw, [0, 0, 1, 1, 2]),
        nesting=pick(draw, [0, 1, 1, 2, 2, 3][:most]),
        blocks=[branch, loop, loop, *some(draw, [branch, loop, wrapper], 3)],
    )
    body = "\n".join(block(draw, scope, min(2, most - 2), most))
    names = [name for name in grammar.ENDINGS if mentions(body, name) and not one_in(draw, 5)] or ["x"]
    ending = fill(draw, scope, result, 0) + " + ".join(pick(draw, grammar.ENDINGS[name]) for name in names)
    text = f"{body}\n{ending}"
    for each, openings in reversed(grammar.OPENINGS.items()):
        if mentions(text, each):
            text = f"{pick(draw, openings)}\n{text}"
    text = f"{grammar.FORGETTING}\n{text}" if name == "f" and one_in(draw, 10) else text
    return f"def {name}(x, m, s, c, n, flag):\n{indented(text)}\n"


@st.composite
def programs(draw, is_scalar=True, including=()):
    """A function `f` whose result is a scalar, or else a vector and a scalar, and a point to check it at."""
    kinds = [*including, *some(draw, list(grammar.STATEMENTS), 3 - len(including))]
    templates = [each for kind in kinds for each in grammar.STATEMENTS[kind]]
    text = function(draw, "f", templates, is_scalar, most=6)
    text = f"{grammar.PURE_HELPER}\n\n{text}" if mentions(text, "h") else text
    if mentions(text, "g"):
        # Differences of a derivative of `g` could not allow for a gradient that it stops.
        plain = [each for each in templates if not mentions(each, "(g|h|stop_gradient)")]
        text = f"{function(draw, 'g', plain or grammar.STATEMENTS['items'], False, most=3)}\n\n{text}"
    is_long = one_in(draw, 8) or "pure calls" in kinds
    return Program(text, pick(draw, ARGNUMS), seed=draw(_below(64)), is_single=one_in(draw, 12), is_long=is_long)
