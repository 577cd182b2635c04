"""Inline every helper, until that has made the program too long. Then the large ones that repeat become functions."""

import functools
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from ..autodiff.helpers import HELPER
from ..backends import cuda
from ..backends.python.constants import Subroutine
from ..backends.python.module import define_function
from ..errors import NotStatic
from ..frontend import inlining
from ..frontend.context import Context
from ..frontend.entry import Entry, Goal, Mode
from ..frontend.inner import HelperEntry, outline
from ..frontend.values import Closure
from ..ir import calls
from ..ir.nodes import Op, Var, tuple_of, variables_in
from ..ir.types import INTERNAL, Type
from ..objects import callables
from .pipeline import Outputs, compile_program

LONG_PROGRAM, LARGE_HELPER = 3000, 40  # in operations


@dataclass(frozen=True)
class _Compiled:
    subroutine: Subroutine
    results: list[Type]
    is_tuple: bool
    extras: dict[Var, Hashable]  # the data from outside, with what was assumed about it


class Helpers:
    def __init__(self, entry: Entry, optimize: bool) -> None:
        self.entry, self.optimize = entry, optimize
        self.sizes: dict[Hashable, int] = {}  # as if everything in each were inlined
        self.spared = 0
        self.large: set[Hashable] = set()
        self.is_too_long = False
        self.compiling: set[Hashable] = set()
        self.compiled: dict[Hashable, _Compiled | None] = {}

    def call(self, cx: Context, callee: Any, args: Sequence[Any], kwargs: Mapping[str, Any]) -> Any:
        if not (callee.frame.is_users if isinstance(callee, Closure) else not callables.is_ours(callee.value)):
            return inlining.inline(cx, callee, args, kwargs)
        code = callee.tree if isinstance(callee, Closure) else callee.value.__code__
        self._count(cx, code)
        if self.is_too_long and code in self.large - self.compiling and cx.differentiates:
            if (result := self._call_separately(cx, code, callee, args, kwargs)) is not None:
                self.spared += self.sizes[code]
                return result
        before = cx.size + self.spared
        result = inlining.inline(cx, callee, args, kwargs)
        self.sizes[code] = cx.size + self.spared - before
        return result

    def _count(self, cx: Context, code: Hashable) -> None:
        cx.uses[code] += 1
        if cx.uses[code] > 1 and self.sizes.get(code, 0) > LARGE_HELPER:
            is_too_long = self.is_too_long or (cx.size > LONG_PROGRAM and not cuda.is_wanted(self.entry))
            cx.facts.progress.changes += is_too_long and not (self.is_too_long and code in self.large)
            self.is_too_long = is_too_long
            self.large.add(code)

    def _call_separately(
        self, cx: Context, code: Hashable, callee: Any, args: Sequence[Any], kwargs: Mapping[str, Any]
    ) -> Any:
        """None unless the helper takes and gives only numbers and arrays, and has no effects."""
        mode = Mode.TANGENT if self.entry.goal.mode is Mode.TANGENT else Mode.PULLBACK
        entry = HelperEntry(cx, callee, args, kwargs, Goal(mode, has_sparse_seeds=True, is_helper=True))
        if not entry.is_possible:
            return None
        known = self.compiled.get(entry.key)
        if entry.key not in self.compiled or known and known.extras != {var: outline(var.type) for var in known.extras}:
            self.compiling.add(code)
            try:
                known = self.compiled[entry.key] = self._compile(entry, callee)
            finally:
                self.compiling.remove(code)
        if not known:
            return None
        results = [Var.of(each) for each in known.results]
        pullback = [Var.of(INTERNAL, "pullback")] if mode is Mode.PULLBACK else []
        outside = {"outside": tuple_of(known.extras)}
        targets, given = (*results, *pullback), tuple(entry.given.values())
        cx.append(Op(known.subroutine, given, cx.origin, outside, targets, True, HELPER, keep=True, site=cx.site))
        return tuple_of(results) if known.is_tuple else results[0]

    def _compile(self, entry: HelperEntry, callee: Any) -> _Compiled | None:
        name = (callee.tree.name if isinstance(callee, Closure) else callee.value.__name__).strip("<>")
        name += "_jvp" if entry.goal.mode is Mode.TANGENT else "_vjp"
        outputs = Outputs(name, is_flat=True)
        try:
            form = compile_program(entry, outputs, self.optimize)
        except NotStatic:
            return None
        if not (form.effects.is_closed and form.effects.is_repeatable) or form.effects.may_alias:
            return None
        results = [var.type for var in variables_in([entry.result])]
        subroutine = Subroutine(name, functools.partial(define_function, form.program))
        return _Compiled(
            subroutine, results, not calls.numeric(entry.result), {v: outline(v.type) for v in form.extras}
        )
