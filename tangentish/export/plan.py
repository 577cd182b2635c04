"""Compile the derivative that the command line asks for, from argument types and without calling the function."""

import dataclasses
from collections.abc import Mapping
from dataclasses import dataclass
from inspect import Parameter
from typing import Any

from ..api import annotations
from ..api.derivative import Derivative
from ..api.gradients import grad, value_and_grad
from ..api.inspection import source
from ..api.jacobians import hessian, jacobian
from ..api.tangents import hvp
from ..driver.cache import Specialisation
from ..driver.request import Request, parameters_of, where_defined
from ..errors import refusal
from ..frontend.signatures import TypeSignature, describe, entries_of, type_of
from ..ir.types import Numeric, Progress, may_carry
from .checks import REAL_TYPES
from .literals import is_copyable

MODES = ("grad", "value_and_grad", "vjp", "jvp", "hvp", "jacobian", "hessian")
_ANY_REAL = Numeric(frozenset(REAL_TYPES))


@dataclass(frozen=True)
class Plan:
    function: Any
    module: str
    name: str  # of the function in its module, which may have dots
    mode: str = "grad"
    argnums: tuple[int, ...] = ()
    has_aux: bool = False
    jit: bool = False

    @property
    def chosen(self) -> int | tuple[int, ...]:
        return self.argnums[0] if len(self.argnums) == 1 else self.argnums or 0

    @property
    def is_whole(self) -> bool:
        return self.mode in ("jacobian", "hessian")

    def derivatives(self) -> list[Derivative]:
        """The candidates, in order of preference. A Jacobian or Hessian goes in batches, by columns or by rows."""
        f, chosen, jit = self.function, self.chosen, self.jit
        if self.is_whole:
            whole = jacobian(f, chosen, jit=jit) if self.mode == "jacobian" else hessian(f, chosen, jit=jit)
            return [whole._derivatives.get(True, is_batched=True), whole._forward, whole._reverse]
        if self.mode == "vjp":
            return [Derivative(f, Request(self.argnums or None, wants_pullback=bool(self.argnums)))]
        if self.mode == "jvp":
            return [Derivative(f, Request(chosen, with_value=True, is_forward=True))]
        if self.mode == "hvp":
            return [hvp(f, chosen, jit=jit)]
        return [(grad if self.mode == "grad" else value_and_grad)(f, chosen, has_aux=self.has_aux, jit=jit)]


@dataclass(frozen=True)
class Compiled:
    derivative: Derivative
    variant: Specialisation
    parameters: list[Parameter]
    arguments: dict[str, TypeSignature]  # the parameters that the generated function takes, in order
    outside: list[Any]  # its trailing arguments: the current values of globals and closure variables

    def source(self) -> str:
        self.derivative._latest = self.variant, not self.variant.obstacle
        return source(self.derivative)


def compile_plan(plan: Plan, types: Mapping[str, TypeSignature], is_general: bool = False) -> Compiled:
    """Compile for these types. Other parameters go by their annotations, or else are float64 arrays.

    If `is_general`, an untyped constant may also be integer or boolean, and defaults may be overridden.
    """
    parameters, types = _spread(parameters_of(plan.function), types)
    is_all_chosen, arguments = plan.mode == "vjp" and not plan.argnums, {}
    for position, each in enumerate(parameters):
        is_chosen = each.default is each.empty if is_all_chosen else position in (plan.argnums or (0,))
        description = types.get(each.name) or annotations.describe_parameter(each, plan.function)
        if is_chosen and not is_all_chosen and not may_carry(type_of(description, Progress())):
            raise refusal(
                where_defined(plan.function),
                f"the differentiated argument {each.name} has no float in it",
                "Give it another type with --type, or choose another argument with --wrt.",
            )
        if is_general and not is_chosen and each.name not in types and description == annotations.ANY_ARRAY:
            description = _ANY_REAL if each.default is not None else describe(None)
        is_offered = is_general and is_copyable(each.default) and each.kind is not each.POSITIONAL_ONLY
        if each.default is each.empty or is_chosen or is_offered or each.name in types:
            arguments[each.name] = each, description
    for given in plan.derivatives():  # an exported module cannot recompile after a NaN
        df = Derivative(given._function, dataclasses.replace(given._transform, is_careful=True, is_exported=True))
        variant, values = annotations.specialise(df, arguments)
        if variant.effects.is_repeatable and not (variant.obstacle and df._transform.is_batched):  # it runs many times
            break
    descriptions = {name: description for name, (_, description) in arguments.items()}
    return Compiled(df, variant, parameters, descriptions, [values[place] for place in variant.extras])


def _spread(
    parameters: list[Parameter], types: Mapping[str, TypeSignature]
) -> tuple[list[Parameter], Mapping[str, TypeSignature]]:
    """Replace `*args` by one parameter for each item of its type, and drop `**options`."""
    spread: list[Parameter] = []
    types = dict(types)
    for each in parameters:
        if each.kind is each.VAR_POSITIONAL:
            for _, description in entries_of(types.pop(each.name, None)) or ():
                spread.append(Parameter(f"arg{len(spread)}", each.POSITIONAL_ONLY))
                types[spread[-1].name] = description
        elif each.kind is not each.VAR_KEYWORD:
            spread.append(each)
    return spread, types
