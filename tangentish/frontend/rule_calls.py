"""A call of an operation that has a rule, and how it is emitted as it stands."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from .. import runtime
from ..ir import calls
from ..ir.nodes import Aggregate, Var
from ..ir.types import is_reference
from ..objects import callables
from ..semantics import options
from ..templates.registry import rule_for
from ..templates.rule import Rule
from . import containers
from .context import Context


@dataclass(frozen=True)
class RuleCall:
    function: Any  # as the generated code calls it: perhaps a `Method` or an `Attribute`
    operation: Any  # what the rule is registered for
    rule: Rule
    args: Sequence[Any]
    kwargs: Mapping[str, Any]

    @property
    def operands(self) -> tuple[Any, ...]:
        return (*self.args, *self.kwargs.values())

    @property
    def name(self) -> str:
        return callables.display_name(self.operation)

    def split(self) -> tuple[list[Any], dict[str, Any], dict[str, Any]]:
        return options.split_options(self.function, self.rule, self.args, self.kwargs)


def emit_plainly(cx: Context, call: RuleCall, obstacle: str = "") -> Any:
    args, kwargs = containers.concrete_arguments(cx, call.args, call.kwargs)
    result = cx.apply(call.function, args, kwargs, call.rule, obstacle=obstacle, **effects_of(cx, call))
    return _unshared(cx, result) if call.rule.is_checked and call.rule.has_formula else result


def _unshared(cx: Context, result: Any) -> Any:
    if isinstance(result, Aggregate):
        return result.map(lambda item: _unshared(cx, item))
    if isinstance(result, Var) and is_reference(result.type):
        return cx.emit(runtime.unshared, [result], result.clone(), rule=rule_for(runtime.unshared))
    return result


def effects_of(cx: Context, call: RuleCall) -> dict[str, Any]:
    rule, package = call.rule, callables.package_of(call.function)
    # Dead arithmetic is dropped, but a failed factorisation is an exception that the user should get.
    is_arithmetic = rule.elementwise or rule.reduction or rule.linear or rule.multilinear or rule.constant
    may_raise = package == "math" or not rule.trusted or not (is_arithmetic or package == "builtins")
    # SciPy's `overwrite_a=True` and the like let it use its arguments as scratch space.
    overwrites = package != "tangentish" and any(
        name.startswith("overwrite") and not calls.is_constant(v, False) for name, v in call.kwargs.items()
    )
    written = (
        k for k, each in enumerate(call.args) if overwrites and isinstance(each, Var) and is_reference(each.type)
    )
    return {"keep": rule.runs_once or (may_raise and cx.frame.is_users), "written": (*written, *_output(call))}


def _output(call: RuleCall) -> list[int | str]:
    """Where the call has the array that scipy.ndimage writes its result to, if it has one."""
    names = list(call.rule.signature.parameters) if call.rule.composite and call.rule.numpy_like else []
    if "output" not in names:
        return []
    is_positional = names.index("output") < len(call.args)
    output = call.args[names.index("output")] if is_positional else call.kwargs.get("output")
    is_array = isinstance(output, Var) and is_reference(output.type)
    return [names.index("output") if is_positional else "output"] if is_array else []
