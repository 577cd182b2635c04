"""Put the parts of the frontend together, and repeat a pass until its guesses hold."""

from collections.abc import Callable, Hashable, Mapping, Sequence
from typing import Any, TypeVar

from ..errors import NotStatic
from ..syntax.trees import Node
from . import calls, expressions, statements
from .context import Context, InliningPolicy
from .inlining import InlineAll

T = TypeVar("T")

MAX_PASSES = 128


class Lowering(Context):
    inlining: InliningPolicy = InlineAll()

    def evaluate(self, node: Node) -> Any:
        return expressions.evaluate(self, node)

    def execute(self, block: list[Node]) -> None:
        statements.execute(self, block)

    def assign(self, target: Node, value: Any) -> None:
        statements.assign(self, target, value)

    def call(self, callee: Any, args: Sequence[Any], kwargs: Mapping[str, Any] | None = None) -> Any:
        return calls.call(self, callee, args, kwargs or {})


def until_stable(knowledge: Callable[[], Hashable], attempt: Callable[[], T | None]) -> T:
    """Repeat an attempt until it gives a result and `knowledge` stays the same.

    An attempt that learnt something went by guesses that were too narrow, so even its failure does not count.
    """
    for _ in range(MAX_PASSES):
        known = knowledge()
        try:
            result = attempt()
        except NotStatic:
            if knowledge() == known:
                raise
        else:
            if result is not None and knowledge() == known:
                return result
    raise NotStatic("the types of its variables do not settle")
