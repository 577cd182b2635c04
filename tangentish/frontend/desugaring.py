"""Rewrite `match` and `try` as simpler statements. One that has no simpler form stays, and needs the tape."""

import gast

from ..syntax import trees
from ..syntax.trees import Node


def desugared(function: Node) -> Node:
    if not any(isinstance(node, gast.Match | gast.Try) for node in trees.walk_scope(function.body)):
        return function
    return _Rewriter().generic_visit(trees.clone(function))


def is_known_to_lack(value: object, name: str) -> bool:
    """An intrinsic: whether the value's type shows that it has no such attribute, and cannot be given one."""
    return False


class _Rewriter(gast.NodeTransformer):  # type: ignore[misc]
    def visit_FunctionDef(self, node: Node) -> Node:
        return node  # it is rewritten when it is called

    def visit_Try(self, node: Node) -> Node:
        """The path on which nothing is raised. The body becomes a `with` of no managers, marked `has_handlers`."""
        self.generic_visit(node)
        if node.finalbody:
            return node
        body = trees.placed(gast.With([], node.body, None), node)
        body.has_handlers = body.is_implied = True
        body.handlers_may_store = any(map(_may_store, node.handlers))
        if not (probe := _probed_attribute(node)):
            return [body, *node.orelse]
        test = trees.call(gast.Constant(is_known_to_lack, None), probe.value, trees.constant(probe.attr))
        return trees.placed(gast.If(trees.placed(test, node), node.handlers[0].body, [body, *node.orelse]), node)

    def visit_Match(self, node: Node) -> Node:
        """`if` and `elif`, where the patterns are literals, names, and tuples of those."""
        self.generic_visit(node)
        name, chain = f"<subject {node.lineno}>", list[Node]()
        length = len(node.subject.elts) if isinstance(node.subject, gast.Tuple) else None
        if length and any(isinstance(each, gast.Starred) for each in node.subject.elts):
            return node
        for case in reversed(node.cases):
            conditions = _conditions(case.pattern, trees.load(name), length)
            if conditions is None:
                return node
            test = gast.BoolOp(gast.And(), [trees.constant(True), *conditions, case.guard or trees.constant(True)])
            chain = [trees.placed(gast.If(trees.placed(test, case.pattern), case.body, chain), case.pattern)]
        return [trees.placed(trees.assign(trees.store(name), node.subject), node.subject), *chain]


def _may_store(handler: Node) -> bool:
    """Whether it may leave something for a later call to find, as the handler of a cache miss does."""
    if isinstance(handler.body[-1], gast.Raise):
        return False
    nodes = list(gast.walk(handler))
    return any(isinstance(each, gast.Call) or isinstance(getattr(each, "ctx", None), gast.Store) for each in nodes)


def _conditions(pattern: Node, subject: Node, length: int | None = None) -> list[Node] | None:
    """What must all be true for the pattern to match. `length` is the subject's, if it is written as a tuple."""
    match pattern:
        case gast.MatchValue():
            return [gast.Compare(subject, [gast.Eq()], [pattern.value])]
        case gast.MatchSingleton():
            return [gast.Compare(subject, [gast.Is()], [trees.constant(pattern.value)])]
        case gast.MatchAs(pattern=None, name=None):
            return []
        case gast.MatchAs(pattern=None) if not isinstance(subject, gast.Subscript):
            # A tuple of one item is true, whatever the item.
            return [trees.tuple_of([gast.NamedExpr(trees.store(pattern.name), subject)])]
        case gast.MatchOr():
            options = [_conditions(each, subject, length) for each in pattern.patterns]
            groups = (gast.BoolOp(gast.And(), [trees.constant(True), *each]) for each in options if each is not None)
            return None if None in options else [gast.BoolOp(gast.Or(), list(groups))]
        case gast.MatchSequence() if len(pattern.patterns) == length:
            items = (gast.Subscript(subject, trees.constant(k), gast.Load()) for k in range(len(pattern.patterns)))
            parts = list(map(_conditions, pattern.patterns, items))
            return None if None in parts else [condition for part in parts for condition in part or ()]
    return None


def _probed_attribute(node: Node) -> Node | None:
    """The `name.attribute` that a `try` begins with, if its first handler is there for an `AttributeError`."""
    handler, first = node.handlers[0], node.body[0]
    caught = handler.type.elts if isinstance(handler.type, gast.Tuple) else [handler.type]
    needs_error = handler.name or any(isinstance(each, gast.Raise) and not each.exc for each in gast.walk(handler))
    if needs_error or not any(getattr(each, "id", None) == "AttributeError" for each in caught):
        return None
    if not isinstance(first, gast.Assign | gast.Return | gast.Expr):
        return None
    is_store = isinstance(first, gast.Assign) and isinstance(first.value, gast.Constant | gast.Name)
    part = first.targets[0] if is_store else first.value
    while isinstance(part, gast.Attribute | gast.Subscript | gast.Call):
        inner = part.func if isinstance(part, gast.Call) else part.value
        if isinstance(part, gast.Attribute) and isinstance(inner, gast.Name):
            return part
        part = inner
    return None
