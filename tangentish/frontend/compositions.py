"""Calls of an operation whose rule is a composition of others."""

import operator
from collections.abc import Hashable
from dataclasses import replace
from typing import Any

import numpy as np

from .. import runtime
from ..errors import NotStatic
from ..ir import calls, dtypes, walk
from ..ir.nodes import Aggregate, Block, Const, Value, Var, variables_in
from ..ir.types import NONE, Numeric, Opaque, Type, may_carry
from ..objects import callables
from ..templates.registry import rule_for
from . import containers, inlining
from .context import Context, Diverged, Speculation
from .opaque import opaque, runs_users_code
from .opaque_code import code_in
from .rule_calls import RuleCall, effects_of, emit_plainly
from .values import Virtual

_WHOLE = "whole expansion"  # keeps such a speculation apart from the operations at its site


def compose(cx: Context, call: RuleCall) -> Any:
    """Inline the composition, unless no derivative flows through the call. Then it serves only to find the type."""
    rule, site = call.rule, cx.site
    if (site, _WHOLE) in cx.facts.inactive:
        return opaque(cx, call.function, call.args, call.kwargs, f"{call.name} is thought to be constant")
    if any(isinstance(each, Virtual) for each in call.operands) or inlining.is_generator(rule.template):
        start, result = len(cx.block.statements), _expand(cx, call)
        if rule.effects and not rule.view and not calls.numeric(result):
            _speculate_on_all(cx, site, Block(cx.block.statements[start:]))
        return result
    if (known := cx.facts.inactive.get(site)) and known[0] == [each.type for each in call.operands]:
        return _as_written(cx, call, known[1])
    is_constant = not cx.differentiates or not any(map(_may_carry, call.operands))
    is_declared = rule.dtype and (rule.shape or rule.rank is not None)
    if is_constant and (rule.effects or (is_declared and not cx.differentiates)):
        return emit_plainly(cx, call)
    outer, has_callback = cx.block, cx.differentiates and runs_users_code(call.operands, makes_text=False)
    try:
        with cx.inside(Block()) as expansion, cx.tentatively() as assigned:
            result = _expand(cx, call)
    except NotStatic as problem:
        if has_callback:
            return opaque(cx, call.function, call.args, call.kwargs, f"{call.name}: {problem.reason}")
        return emit_plainly(cx, call, f"{call.name}: {problem.reason}")
    except Diverged:
        if getattr(expansion.statements[-1], "function", None) is runtime.unsupported:
            return emit_plainly(cx, call, f"{call.name} has no derivative in this case")
        outer.statements += expansion.statements
        raise
    if has_callback and rule.effects and not rule.view and not calls.numeric(result):
        _speculate_on_all(cx, site, expansion)
    if calls.numeric(result) and expansion.statements and not rule.writes:
        if is_constant:
            return _as_written(cx, call, result.type)
        if rule.effects or not has_callback:  # as written, the user's code would run out of sight
            cx.speculations.append(Speculation(site, call.operands, result))
    outer.statements += expansion.statements
    cx.variables.update(assigned)
    is_repeatable = rule.may_be_repeated and not has_callback and not callables.is_ours(call.operation)
    return _laid_out(cx, call, site, result) if cx.differentiates and is_repeatable else result


def _speculate_on_all(cx: Context, site: Hashable, expansion: Block) -> None:
    """A solver that returns more than numbers must run as written if nothing in its expansion varies."""
    made = tuple(var for op in walk.operations(expansion) for var in op.targets)
    cx.speculations.append(Speculation((site, _WHOLE), made, None))


def _laid_out(cx: Context, call: RuleCall, site: Hashable, result: Any) -> Any:
    """Where the program can tell, the results get the layouts that the operation itself gives them."""
    is_tuple = isinstance(result, Aggregate) and issubclass(result.cls, tuple)
    parts = list(result.items) if is_tuple else [result]
    cx.facts.composed[site] = matrices = [each for each in parts if _is_new_matrix(cx, call, each)]
    if site not in cx.facts.laid_out or not matrices:
        return result
    args, kwargs = containers.concrete_arguments(cx, call.args, call.kwargs)
    plain = cx.emit(call.function, args, Opaque(tuple) if is_tuple else result.clone(), kwargs=kwargs)
    for place, part in enumerate(parts):
        if part in matrices:
            like = cx.emit(operator.getitem, [plain, Const(place)], part.clone()) if is_tuple else plain
            parts[place] = cx.emit(
                runtime.laid_out_like, [part, like], part.clone(), rule=rule_for(runtime.laid_out_like)
            )
    return replace(result, items=tuple(parts)) if is_tuple else parts[0]


def _is_new_matrix(cx: Context, call: RuleCall, value: Any) -> bool:
    """Whether it is of floats, may have several axes, and is not an argument or a view of one."""
    if not isinstance(value, Var) or not calls.numeric(value) or value.type.optional or value.type.rank in (0, 1):
        return False
    bases = list(cx.bases(value))
    made = cx.definitions.get(bases[-1])
    may_be_given = (call.rule.view or "output" in call.rule.signature.parameters) and (not made or made.move)
    return may_carry(value.type) and not may_be_given and not set(bases) & set(variables_in(call.operands))


def _expand(cx: Context, call: RuleCall) -> Any:
    positional, named, engine = call.split()
    block, start = cx.block, len(cx.block.statements)
    result = inlining.inline(cx, Const(call.rule.template), positional, named)
    if call.rule.around and cx.differentiates:
        cx.solves.append(Block(block.statements[start:]))
    return result if engine.get("dtype", Const(None)).type == NONE else cx.run(np.asarray, result, engine["dtype"])


def _may_carry(value: Any) -> bool:
    """Whether a derivative could flow through it. A user's function may read one from a global."""
    if isinstance(value, Const) and code_in([value]):
        return True
    return any(map(_may_carry, value.items)) if isinstance(value, Aggregate) else may_carry(value.type)


def _as_written(cx: Context, call: RuleCall, result: Type) -> Value:
    if not result.rank and callables.package_of(call.function) != "builtins":
        # A composition need not agree with the original on how a scalar is boxed.
        result = Numeric(dtypes.in_numpy(result.dtypes) | dtypes.in_python(result.dtypes), result.rank)
    args, kwargs = containers.concrete_arguments(cx, call.args, call.kwargs)
    return cx.emit(call.function, args, result, kwargs=kwargs, rule=call.rule, **effects_of(cx, call))
