"""Write blocks as statements."""

import itertools
import operator
from collections.abc import Iterator, Sequence

import gast
import numpy as np

from ...ir import calls, walk
from ...ir.nodes import Block, Const, Form, If, Loop, Op, Statement, Value, Var, With, key_of, variables_in
from ...ir.types import ContainerType, Numeric
from ...runtime.indexing import add_in_place, subtract_in_place
from ...semantics import operators
from ...syntax import trees
from ...syntax.trees import Node
from .expressions import Expressions, negated
from .printer import Comment, comment

_UPDATES = {add_in_place: gast.Add, subtract_in_place: gast.Sub}
_UPDATES |= {function: node for node, function in operators.AUGMENTED.items()}
_IN_PLACE = {np.add: gast.Add, np.subtract: gast.Sub, np.multiply: gast.Mult, np.divide: gast.Div}


def _stored(node: Node) -> Node:
    node.ctx = gast.Store()
    return node


def _same(one: Node, other: Node) -> bool:
    return bool(gast.dump(one).replace("Store()", "Load()") == gast.dump(other).replace("Store()", "Load()"))


class Statements:
    """Prints statements. `quotes` puts the user's lines above them; `outer` is what a closure cannot assign."""

    def __init__(self, expressions: Expressions, quotes: bool, outer: set[Var]) -> None:
        self.expressions, self.names, self.nesting = expressions, expressions.names, expressions.names.nesting
        self.quotes, self.outer = quotes, outer
        self.value = expressions.value

    def block(self, block: Block, quoted: tuple[str, ...] = ()) -> list[Node]:
        """The statements of a block. `quoted` is the comment already in force."""
        body: list[Node] = []
        for statement in block.statements:
            if self.nesting.is_inline(statement):
                continue
            quotes = [quote for quote in dict.fromkeys(self._quotes(statement)) if quote] if self.quotes else []
            if fresh := [quote for quote in quotes if quote != quoted]:
                body += [comment("")] * bool(body) + [comment(line) for quote in fresh for line in quote]
                quoted = quotes[-1]
            start = len(body)
            match statement:
                case Op():
                    body += self._operation(statement)
                case If():
                    body += self._branches(statement, quoted)
                case Loop():
                    self._loop(statement, body, quoted)
                case With():
                    body.append(self._with(statement, quoted))
            for node in body[start:]:
                node.origin = statement.origin
        return body

    def _with(self, region: With, quoted: tuple[str, ...]) -> Node:
        name = next((self._name(var) for var in region.targets if var not in self.names.liveness.unused), None)
        body = self.block(region.body, quoted)
        item = gast.withitem(self.value(region.manager), name)
        return gast.With([item], body if _has_code(body) else [*body, gast.Pass()], None)

    def _quotes(self, statement: Statement) -> Iterator[tuple[str, ...]]:
        for var in variables_in(statement.operands):
            if (inner := self.nesting.inline.get(var)) and self.nesting.sizes[var]:
                yield from self._quotes(inner)
        yield statement.origin.quote

    def _name(self, var: Var) -> Node:
        return trees.store(self.names.of[var])

    def _operation(self, op: Op) -> list[Node]:
        if op.function is Form.RAISE:
            return [gast.Raise(*[*map(self.value, op.args), None][:2])]
        if not op.targets and (written := self._write(op)):
            return [written]
        expression = self.expressions.operation(op)
        if op.unpacks:
            return [trees.assign(gast.Tuple([self._name(var) for var in op.targets], gast.Store()), expression)]
        if op.targets and op.written == ("out",) and self.names.of[op.target] == self.names.of.get(op.kwargs["out"]):
            if op.function in _IN_PLACE and op.args[0] is op.kwargs["out"]:
                return [gast.AugAssign(self._name(op.target), _IN_PLACE[op.function](), self.value(op.args[1]))]
            return [gast.Expr(expression)]
        if not op.targets or op.target in self.names.liveness.unused:
            return [gast.Expr(expression)]
        return self._assign(op.target, expression, op)

    def _assign(self, target: Var, expression: Node, made: Op | If | None) -> list[Node]:
        name = self._name(target)
        if _is_name(expression, name.id):
            return []
        if isinstance(expression, gast.BinOp) and _is_name(expression.left, name.id) and _updates_scalar(made):
            return [gast.AugAssign(name, expression.op, expression.right)]
        return [trees.assign(name, expression)]

    def _write(self, op: Op) -> Node | None:
        function, (owner, *rest) = op.function, op.args
        if function is setattr and isinstance(rest[0], Const) and rest[0].value.isidentifier():
            return trees.assign(_stored(trees.attribute(self.value(owner), rest[0].value)), self.value(rest[1]))
        if function not in (operator.setitem, operator.delitem, *_UPDATES):
            return None
        index = Const(...) if function in operators.OUT_OF_PLACE else rest[0]
        target = gast.Subscript(self.value(owner), self.expressions.index(index), gast.Store())
        if function is operator.delitem:
            target.ctx = gast.Del()
            return gast.Delete([target])
        whole, value = calls.is_constant(index, ...), self.value(rest[-1])
        kind = _UPDATES.get(function)
        olds = (target, target.value) if whole else (target,)
        if op.augmented and isinstance(value, gast.BinOp) and any(_same(value.left, old) for old in olds):
            kind, value = type(value.op), value.right
        if not kind:
            return trees.assign(target, value)
        is_assignable = isinstance(target.value, gast.Name) and owner not in self.outer
        return gast.AugAssign(_stored(target.value) if whole and is_assignable else target, kind(), value)

    def copies(self, targets: Sequence[Var], values: Sequence[Value]) -> list[Node]:
        """Assign all at once; one after the other if no assignment spoils a later one."""
        pairs = [(var, self.value(value), value) for var, value in zip(targets, values, strict=True)]
        pairs = [pair for pair in pairs if not _is_name(pair[1], self.names.of[pair[0]])]
        assigned: set[str] = set()
        for var, node, _ in pairs:
            if any(isinstance(each, gast.Name) and each.id in assigned for each in gast.walk(node)):
                names = gast.Tuple([self._name(var) for var, _, _ in pairs], gast.Store())
                return [trees.assign(names, trees.tuple_of(node for _, node, _ in pairs))]
            assigned.add(self.names.of[var])
        return [each for var, node, value in pairs for each in self._assign(var, node, self.nesting.inline.get(value))]

    def _branches(self, statement: If, quoted: tuple[str, ...]) -> list[Node]:
        arms = [
            self.block(arm, quoted) + self.copies(statement.targets, arm.results) for arm in walk.blocks_of(statement)
        ]
        if all(arms) and self.nesting.is_expression(statement):
            return [trees.assign(self._name(statement.targets[0]), self.expressions.conditional(statement))]
        test = self.expressions.test(statement.test)
        then, orelse = (arm if _has_code(arm) else [] for arm in arms)
        if then or orelse:
            return [gast.If(test, then, orelse) if then else gast.If(negated(test), orelse, [])]
        return [] if isinstance(test, gast.Name) else [gast.Expr(test)]

    def _loop(self, loop: Loop, before: list[Node], quoted: tuple[str, ...]) -> None:
        body = self.block(loop.body, quoted)
        body += self._quote_for_results(loop, body, quoted) + self._end_of_iteration(loop)
        before += self.copies(loop.params, loop.inits)
        if loop.iterable and loop.item:
            is_idle = loop.item in self.names.liveness.unused and "_" not in self.names.ever_used
            node = gast.For(
                trees.store("_") if is_idle else self._name(loop.item), self.value(loop.iterable), body, [], None
            )
            before.append(_over_items(node) if self._only_subscripts_a_sequence(loop) else node)
        else:
            test = self._condition(loop, before, body)
            before.append(gast.While(test, body, []))
        body += [] if _has_code(body) else [gast.Pass()]

    def _quote_for_results(self, loop: Loop, body: list[Node], quoted: tuple[str, ...]) -> list[Node]:
        """The comment above the next values that are computed as they are assigned, if it is not already there."""
        last = next((node.text for node in reversed(body) if isinstance(node, Comment)), None)
        quotes = (
            made.origin.quote for var in loop.body.results if self.quotes and (made := self.nesting.inline.get(var))
        )
        quote = next((each for each in quotes if each and each[-1] != last and each != quoted), ())
        return [*[comment("")] * bool(body and quote), *map(comment, quote)]

    def _end_of_iteration(self, loop: Loop) -> list[Node]:
        onward = self.copies(loop.params, loop.body.results)
        if not loop.stop:
            return onward
        if calls.is_constant(loop.stop, True):
            return [*onward, gast.Break()]
        test, names = self.expressions.test(loop.stop), (each for node in onward for each in gast.walk(node))
        assigned = {each.id for each in names if isinstance(each, gast.Name) and isinstance(each.ctx, gast.Store)}
        if assigned.isdisjoint(self.names.of[var] for var in self.nesting.reads([loop.stop])):
            return [*onward, gast.If(test, [gast.Break()], [])]
        # The test must not see the next iteration's values.
        return [gast.If(test, [*self.copies(loop.params, loop.body.results), gast.Break()], []), *onward]

    def _only_subscripts_a_sequence(self, loop: Loop) -> bool:
        """Whether the counter's one use is on something whose items, in order, are also what iterating gives."""
        if not loop.item or self.nesting.uses[loop.item] != 1:
            return False
        of = next((op.args[0].type for op in walk.operations(loop.body) if loop.item in op.args), None)
        return isinstance(of, Numeric) or (
            isinstance(of, ContainerType) and of.cls is list and not of.cell.find().mutated
        )

    def _condition(self, loop: Loop, before: list[Node], body: list[Node]) -> Node:
        """The loop's test, with `going = c; while going: ...; going = c` rewritten as `while c`."""
        assert loop.test
        name, place = self.names.of[loop.test], loop.params.index(loop.test)
        if key_of(loop.inits[place]) == key_of(loop.body.results[place]) == key_of(Const(True)):
            for block in (before, body):
                block[:] = [each for each in block if not _assigns(each, name)]
            return trees.constant(True)
        first, last = (
            next((k for k in range(len(block) - 1, -1, -1) if _assigns(block[k], name)), None)
            for block in (before, body)
        )
        if first is None or last is None or self.nesting.uses[loop.test] > 1 or self.nesting.uses[loop.targets[place]]:
            return trees.load(name)
        test = before[first].value
        mentioned = {name, *(each.id for each in gast.walk(test) if isinstance(each, gast.Name))}
        later = (each for node in (*before[first + 1 :], *body[last + 1 :]) for each in gast.walk(node))
        disturbed = any(
            isinstance(each, gast.Call | gast.Subscript) or (isinstance(each, gast.Name) and each.id in mentioned)
            for each in later
        )
        if disturbed or not _same(test, body[last].value):
            return trees.load(name)
        del before[first], body[last]
        return test


def _updates_scalar(made: Op | If | None) -> bool:
    """Whether `a = a + b` may be written `a += b`, which would change an array for its other names too."""
    return isinstance(made, Op) and made.function is not Form.NAME and calls.is_scalar(made.args[0])


def _over_items(loop: Node) -> Node:
    """Rewrite `for i in range(len(a)): x = a[i]` as `for x in a`."""
    match loop:
        case gast.For(
            iter=gast.Call(
                func=gast.Name(id="range"), args=[gast.Call(func=gast.Name(id="len"), args=[gast.Name() as source])]
            ),
            body=[gast.Assign(targets=[target], value=gast.Subscript(value=read, slice=gast.Name(id=index))), *_],
        ) if index == loop.target.id and _same(read, source) and isinstance(target, gast.Name | gast.Tuple):
            loop.target, loop.iter = target, source
            loop.body[:] = itertools.dropwhile(lambda node: isinstance(node, Comment) and not node.text, loop.body[1:])
    return loop


def _is_name(node: Node, name: str) -> bool:
    return isinstance(node, gast.Name) and node.id == name


def _assigns(node: Node, name: str) -> bool:
    return isinstance(node, gast.Assign) and _is_name(node.targets[0], name)


def _has_code(body: list[Node]) -> bool:
    return any(not isinstance(node, Comment) for node in body)
