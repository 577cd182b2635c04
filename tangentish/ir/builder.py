"""Append statements to a block."""

import contextlib
from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from typing import Any

from ..errors import NotStatic
from ..limits import MAX_OPERATIONS
from ..templates.registry import rule_for
from ..templates.rule import Rule
from . import calls
from .inference import infer
from .nodes import Block, Const, Op, Origin, Statement, Value, Var
from .types import SingletonType, Type


class Builder:
    def __init__(self, origin: Origin) -> None:
        self.block, self.origin = Block(), origin
        self.site: Hashable = ()
        self.size = 0
        self.definitions: dict[Value, Op] = {}
        self.transposed: dict[Value, Value] = {}  # for each `a.T` of the forward sweep, the `a`
        self.updated: set[Value] = set()  # in place, so that their definitions no longer say what they hold
        # May give a cheaper value in place of an operation that is about to be appended.
        self.simplify: Callable[[Builder, Op], Value | None] | None = None

    def append(self, statement: Statement) -> None:
        self.size += 1
        if self.size > MAX_OPERATIONS:
            raise NotStatic(f"with its helpers inlined, it has over {MAX_OPERATIONS} operations")
        self.block.statements.append(statement)
        if isinstance(statement, Op):
            self.definitions.update(dict.fromkeys(statement.targets, statement))
            for written in statement.writes:
                self.updated.update(self.bases(written))

    def bases(self, value: Any) -> Iterator[Any]:
        """The value, what it may be a view of, and so on down to its own memory."""
        yield value
        while (op := self.definitions.get(value)) and calls.view_kind(op):
            yield (value := op.args[0])

    @contextlib.contextmanager
    def inside(self, block: Block) -> Iterator[Block]:
        outer, self.block = self.block, block
        try:
            yield block
        finally:
            self.block = outer

    @contextlib.contextmanager
    def plainly(self) -> Iterator[None]:
        simplify, self.simplify = self.simplify, None
        try:
            yield
        finally:
            self.simplify = simplify

    def apply(
        self,
        function: Any,
        args: Sequence[Value],
        kwargs: Mapping[str, Value] | None = None,
        rule: Rule | None = None,
        **fields: Any,
    ) -> Value:
        """An operation that has a rule; its result's type follows from that."""
        op = Op(
            function, tuple(args), self.origin, kwargs or {}, rule=rule or rule_for(function), site=self.site, **fields
        )
        assert op.rule, function
        if op.rule.writes and not op.written:
            position = list(op.rule.signature.parameters).index(op.rule.writes)
            op.written = (position if position < len(args) else op.rule.writes,)
        op.targets, op.unpacks = infer(op), op.rule.results is not None
        if self.simplify and not op.unpacks and (simpler := self.simplify(self, op)):
            return simpler
        self.append(op)
        return calls.result_of(op)

    def emit(self, function: Any, args: Sequence[Value], result: Type | Var | None, **fields: Any) -> Value:
        """An operation of a given result type. Unless `fields` say otherwise, it is pure and has no derivative."""
        fields = fields if "move" in fields else {"rule": calls.PLAIN, **fields}
        target = Var.of(result) if isinstance(result, Type) else result
        op = Op(function, tuple(args), self.origin, targets=(target,) if target else (), site=self.site, **fields)
        if self.simplify and target and (simpler := self.simplify(self, op)):
            return simpler
        self.append(op)
        if target and isinstance(target.type, SingletonType):
            return Const(target.type.value)
        return target or Const(None)
