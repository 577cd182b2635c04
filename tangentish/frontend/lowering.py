"""Put the parts of the frontend together, and repeat a pass until its guesses hold."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, TypeVar

from ..errors import NotStatic
from ..syntax.trees import Node
from . import calls, expressions, inlining, statements
from .context import CallHelper, Context, Facts

T = TypeVar("T")

MAX_PASSES = 64


class Lowering(Context):
    call_helper: CallHelper = staticmethod(inlining.inline)

    def evaluate(self, node: Node) -> Any:
        return expressions.evaluate(self, node)

    def execute(self, block: list[Node]) -> None:
        statements.execute(self, block)

    def assign(self, target: Node, value: Any) -> None:
        statements.assign(self, target, value)

    def call(self, callee: Any, args: Sequence[Any], kwargs: Mapping[str, Any] | None = None) -> Any:
        return calls.call(self, callee, args, kwargs or {})


def until_stable(facts: Facts, attempt: Callable[[], T]) -> T:
    """A pass that learnt something went by guesses that were too narrow, so even its failure does not count."""
    for _ in range(MAX_PASSES):
        known = facts.progress.changes
        try:
            result = attempt()
        except NotStatic:
            if facts.progress.changes == known:
                raise
        else:
            if facts.progress.changes == known:
                return result
    raise NotStatic("the types of its variables do not settle")
