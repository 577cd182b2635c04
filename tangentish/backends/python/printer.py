"""Print a gast tree with astor, which is older than much of today's syntax."""

import ast
import re
import textwrap
import warnings
from typing import Any

import gast

from ...syntax.trees import Node

with warnings.catch_warnings():
    warnings.simplefilter("ignore", DeprecationWarning)  # astor mentions node classes that Python is dropping
    import astor


class Comment(ast.stmt):
    """One line of comment, or a blank line."""

    _fields = ("text",)
    text: str


def comment(text: str) -> Node:
    return Comment(text=text)  # type: ignore[call-arg]


class _ToAst(gast.ast3.GAstToAst3):  # type: ignore[misc]
    """Converts gast to ast. That also unshares the nodes, on which astor keeps their precedence."""

    def visit_Comment(self, node: Comment) -> Comment:
        return node


class _Generator(astor.SourceGenerator):  # type: ignore[misc]
    def visit_Comment(self, node: Comment) -> None:
        self.statement(node, f"# {node.text}" if node.text else "")

    def visit_Constant(self, node: ast.Constant) -> None:
        text = ast.unparse(node)
        if isinstance(node.value, str) and '"' not in text and text[0] == "'":
            text = f'"{text[1:-1]}"'
        before_a_dot = self.get__pp(node) > astor.op_util.Precedence.Pow and text.isdigit()
        self.write(f"({text})" if before_a_dot else text)

    def _unparsed_expression(self, node: ast.expr) -> None:
        self.write(ast.unparse(node))

    def _unparsed_statement(self, node: ast.stmt) -> None:
        for line in ast.unparse(ast.fix_missing_locations(node)).split("\n"):
            self.statement(node, line)

    def visit_Dict(self, node: ast.Dict) -> None:
        if None in node.keys:  # astor leaves out the brackets in `{**(a or b)}`
            self._unparsed_expression(node)
        else:
            super().visit_Dict(node)

    visit_JoinedStr = visit_TemplateStr = visit_DictComp = _unparsed_expression
    visit_Match = visit_TryStar = visit_TypeAlias = _unparsed_statement


def to_source(statements: list[Node]) -> str:
    tree: Any = _ToAst().visit(gast.Module(statements, []))
    text = astor.to_source(tree, source_generator_class=_Generator, pretty_source="".join)
    return "\n".join(line.rstrip() for line in text.split("\n")).strip() + "\n"


_TAPE_ENTRY = re.compile(r"^( *)(?:(\w+\.append\(\()([\w., ]+)(\)\))|([\w, ]+)( = \w+\.pop\(\)))$", re.MULTILINE)
_WIDTH = 110


def wrap_long_tuples(text: str) -> str:
    """Break the tapes' entries across lines. No other line grows with the size of a loop."""

    def wrap(match: re.Match[str]) -> str:
        indent, opening, pushed, closing, popped, rest = match.groups()
        if len(match[0]) <= _WIDTH:
            return match[0]
        lines = textwrap.wrap(
            f"{pushed or popped},",
            _WIDTH,
            initial_indent=indent + "    ",
            subsequent_indent=indent + "    ",
            break_long_words=False,
        )
        return "\n".join([indent + (opening or "("), *lines, indent + (closing or f"){rest}")])

    return _TAPE_ENTRY.sub(wrap, text)
