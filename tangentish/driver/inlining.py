"""The inlining policy: inline every helper, until that has made the program too long.

From then on each large helper that is used more than once is compiled on its own and called, so the code grows with
the source and not with the call tree.
"""

from collections.abc import Hashable, Mapping, Sequence
from typing import Any

from ..backends.selection import backend_for
from ..frontend.context import Context, InliningPolicy
from ..frontend.entry import Entry
from ..frontend.inlining import inline
from ..frontend.values import Closure
from ..objects import callables
from ..tuning import LARGE_HELPER, LONG_PROGRAM
from .callees import call_helper


class InlineUntilTooLong(InliningPolicy):
    def __init__(self, entry: Entry, optimize: bool) -> None:
        self.entry, self.optimize = entry, optimize
        self.sizes: dict[Hashable, int] = {}  # as if everything in each were inlined
        self.spared = 0  # the operations that calls stand for
        self.repeated: set[Hashable] = set()  # the large helpers that are used more than once
        self.is_too_long = False
        self.compiling: set[Hashable] = set()

    @property
    def revision(self) -> int:
        return len(self.repeated) if self.is_too_long else 0

    def call(self, cx: Context, callee: Any, args: Sequence[Any], kwargs: Mapping[str, Any]) -> Any:
        if not (callee.frame.is_users if isinstance(callee, Closure) else not callables.is_ours(callee.value)):
            return inline(cx, callee, args, kwargs)
        code = callee.tree if isinstance(callee, Closure) else callee.value.__code__
        if self._is_called(cx, code):
            self.compiling.add(code)
            try:
                result = call_helper(cx, callee, args, kwargs, self.optimize)
            finally:
                self.compiling.remove(code)
            if result is not None:
                self.spared += self.sizes[code]
                return result
        before = cx.size + self.spared
        result = inline(cx, callee, args, kwargs)
        self.sizes[code] = cx.size + self.spared - before
        return result

    def _is_called(self, cx: Context, code: Hashable) -> bool:
        cx.uses[code] += 1
        if cx.uses[code] > 1 and self.sizes.get(code, 0) > LARGE_HELPER:
            self.repeated.add(code)
            self.is_too_long |= cx.size > LONG_PROGRAM and backend_for(self.entry).may_call_helpers
        return self.is_too_long and code in self.repeated - self.compiling and cx.differentiates
