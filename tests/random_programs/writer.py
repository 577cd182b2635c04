"""Fill the templates of the grammar at random, up to a whole function."""

import random
import re
import textwrap
from collections.abc import Callable
from dataclasses import dataclass, replace

from . import grammar

HOLE = re.compile(r"\{([A-Za-z])(=?)\}")
SUITE = re.compile(r"^( *)\{suite\}$", re.MULTILINE)


@dataclass(frozen=True)
class Vocabulary:
    """The templates that one function draws on. Where a table has a list of lists, each list is equally likely."""

    statements: list[list[str]]
    expressions: dict[str, list[str]]  # by shape, beside those of the grammar
    blocks: list[str]
    openings: dict[str, list[str]]
    endings: dict[str, list[str]]
    globals: tuple[str, ...] = ()  # the variables of the module, which the function may assign


@dataclass(frozen=True)
class Scope:
    """What may be written at one place in a function."""

    variables: dict[str, list[str]]
    jumps: list[str]
    depth: int  # of expressions
    nesting: int  # of the blocks that may still open
    blocks: list[Callable]  # what writes each kind of them
    bound: tuple[tuple[str, str], ...] = ()  # the shape and name of what each enclosing loop binds
    in_loop: bool = False

    def names(self, shape):
        return self.variables.get(shape, []) + [name for each, name in self.bound if each == shape]


def indented(text, prefix="    "):
    return textwrap.indent(text, prefix)


def names_in(text):
    return set(re.findall(r"(?<![\w.'])[A-Za-z_]\w*", text))


class Dice(random.Random):
    def one_in(self, count):
        return self.randrange(count) == 0

    def some(self, choices, most):
        return self.sample(choices, min(len(choices), self.randint(1, most)))


class Writer:
    def __init__(self, dice, vocabulary):
        self.dice, self.vocabulary, self.pick = dice, vocabulary, dice.choice

    def fill(self, scope, template, depth):
        def hole(match):
            shape = match[1]
            if match[2]:
                return self.pick(scope.variables[shape])
            if shape.isupper():
                return self.expression(scope, shape, depth)
            if self.dice.one_in(5):
                return self.fill(scope, self.pick(grammar.VIEWS[shape.upper()]), 0)
            return self.pick(scope.names(shape.upper()))

        return HOLE.sub(hole, template)

    def expression(self, scope, shape, depth):
        more = self.vocabulary.expressions.get(shape)
        if shape == "I":
            return self.pick(["0", "1", "2", "(n - 2)", *3 * scope.names("I")])
        if shape == "B":
            return self.fill(scope, self.pick(more if more and self.dice.one_in(2) else grammar.CONDITIONS), 0)
        if scope.names(shape) and (depth <= 0 or self.dice.one_in(2)):
            return self.pick(scope.names(shape))
        if more and (shape not in grammar.EXPRESSIONS or self.dice.one_in(2)):
            return self.fill(scope, self.pick(more), depth - 1)
        template = self.pick(grammar.ARITHMETIC if depth > 0 and self.dice.one_in(2) else grammar.EXPRESSIONS[shape])
        return self.fill(scope, template.replace("{X}", f"{{{shape}}}"), depth - 1)

    def statement(self, scope, blocks_one_in=2):
        if scope.nesting and self.dice.one_in(blocks_one_in):
            return self.pick(scope.blocks)(replace(scope, nesting=scope.nesting - 1))
        return self.fill(scope, self.pick(self.pick(self.vocabulary.statements)), scope.depth)

    def statements(self, scope, least, most):
        lines = [self.statement(scope) for _ in range(least)]
        while len(lines) < most and self.dice.one_in(2):
            lines.append(self.statement(scope))
        return lines

    def suite(self, scope):
        lines = self.statements(scope, 1, 3)
        jumps = [each for each in scope.jumps if scope.in_loop or each.startswith("return")]
        if jumps and self.dice.one_in(3):
            jump = self.fill(scope, self.pick(jumps), 0)
            if self.dice.one_in(5):
                lines.append(jump)
            else:
                body = indented("\n".join([*self.statements(replace(scope, nesting=0), 0, 1), jump]))
                lines.insert(self.dice.randint(0, len(lines)), f"if {self.expression(scope, 'B', 0)}:\n{body}")
        return indented("\n".join(lines))

    def compound(self, scope, template):
        return SUITE.sub(lambda match: indented(self.suite(scope), match[1]), self.fill(scope, template, 0))

    def branch(self, scope):
        return self.compound(scope, self.pick(grammar.BRANCHES))

    def other_block(self, scope):
        return self.compound(scope, self.pick(self.vocabulary.blocks))

    def loop(self, scope):
        header, shapes = self.pick(grammar.LOOPS)
        names = [f"{shape.lower()}{scope.nesting}" for shape in shapes]
        inside = replace(scope, bound=(*scope.bound, *zip(shapes, names, strict=True)), in_loop=True)
        header = re.sub(r"\{(\d)\}", lambda match: names[int(match[1])], header)
        text = f"{self.fill(scope, header, 0)}\n{self.suite(inside)}"
        return f"{text}\nelse:\n{self.suite(scope)}" if self.dice.one_in(10) else text

    def local_function(self, scope):
        body = self.suite(replace(scope, jumps=[], in_loop=False))
        shared = _declaration("nonlocal", [*"xmsc", *self.vocabulary.openings], names_in(body))
        body = indented(shared + _declaration("global", self.vocabulary.globals, _assigned_in(body))) + body
        return self.pick(grammar.LOCAL_FUNCTIONS).format(name=f"part{scope.nesting}", body=body)

    def scope(self, is_scalar, nesting, depth, may_return=True):
        early = ["return " + "{v}, " * (not is_scalar) + "{S} * {v}[2]"] * may_return
        blocks = [self.branch, self.loop, self.loop, *self.dice.some([self.branch, self.loop, self.local_function], 3)]
        return Scope(
            {shape: self.dice.some(names, 3) for shape, names in grammar.VARIABLES.items()},
            self.dice.some(["break", "continue", *early], 2),
            depth,
            nesting,
            blocks + [self.other_block] * 4 * bool(self.vocabulary.blocks),
        )

    def function(self, name, scope, body, is_scalar):
        """The body, after the first values of its variables, and before a result that most of them are part of."""
        endings, used = self.vocabulary.endings, names_in(body)
        terms = [each for each in endings if each in used and (each == "score" or not self.dice.one_in(5))] or ["x"]
        result = " + ".join(self.pick(endings[each]) for each in terms)
        text = f"{body}\nreturn {result if is_scalar else self.fill(scope, '{v}, ', 0) + result}"
        for each, openings in reversed(self.vocabulary.openings.items()):
            if each in names_in(text):
                text = f"{self.pick(openings)}\n{text}"
        text = f"{grammar.FORGETTING}\n{text}" if name == "f" and self.dice.one_in(10) else text
        text = _declaration("global", self.vocabulary.globals, _assigned_in(text)) + text
        return f"def {name}(x, m, s, c, n, flag):\n{indented(text)}\n"


def _assigned_in(text):
    return set(re.findall(r"^ *(\w+) \W?= ", text, re.MULTILINE))


def _declaration(keyword, names, used):
    declared = [name for name in names if name in used]
    return f"{keyword} {', '.join(declared)}\n" if declared else ""
