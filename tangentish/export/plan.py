"""What the command line asks for, compiled for the types of its arguments and with no call of the function."""

import inspect
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..api import inspection
from ..api.derivative import Derivative
from ..errors import refusal
from ..frontend.descriptions import Description, entries_of, type_of
from ..ir.types import Numeric, Progress, may_carry
from ..specialize.cache import Specialisation
from ..specialize.request import Request, parameters_of, resolve, where_defined
from ..syntax import callables
from .checks import REAL_TYPES
from .literals import is_copyable

MODES = ("grad", "value_and_grad", "vjp")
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

    def derivative(self) -> Derivative:
        if self.mode == "vjp":
            return Derivative(self.function, Request(self.argnums or None, wants_pullback=bool(self.argnums)))
        with_value = self.mode == "value_and_grad"
        return Derivative(self.function, Request(self.chosen, (), with_value, self.has_aux, jit=self.jit))


@dataclass(frozen=True)
class Compiled:
    derivative: Derivative
    variant: Specialisation
    parameters: list[inspect.Parameter]
    arguments: dict[inspect.Parameter, Description]  # in the order in which the generated function takes them
    outside: list[Any]  # what it takes after those: the present values of globals and the like

    def source(self) -> str:
        self.derivative._latest = self.variant, not self.variant.obstacle
        return inspection.source(self.derivative)


def compile_plan(plan: Plan, types: Mapping[str, Description], is_general: bool = False) -> Compiled:
    """The parameters that `types` leaves out go by their annotations, and are otherwise arrays of float64.

    If `is_general`, a constant among those may also be integer or boolean, and defaults may be overridden.
    """
    df, underlying = plan.derivative(), callables.underlying_function(plan.function)
    function, request, namespace = df._function, df._transform, underlying.__globals__ if underlying else {}
    parameters, types = _spread(parameters_of(plan.function), types)
    arguments, required = {}, []
    for position, each in enumerate(parameters):
        is_required, is_chosen = each.default is each.empty, position in (plan.argnums or (0,))
        is_offered = is_general and is_copyable(each.default)
        if is_required or is_chosen or is_offered or each.name in types:
            arguments[each] = types.get(each.name) or inspection._described(each, namespace)
            if each.kind is not each.KEYWORD_ONLY and position == len(required):
                required.append(each)
    keywords = dict.fromkeys(each.name for each in arguments if each not in required)
    call = resolve(function, request, required, keywords)
    for position, (each, description) in enumerate(arguments.items()):
        is_guess = each.name not in types and description == (np.ndarray, np.float64, None)
        if is_general and is_guess and position not in call.wrt:
            arguments[each] = _ANY_REAL
        if position in call.wrt and not request.is_pullback and not may_carry(type_of(description, Progress())):
            raise refusal(
                where_defined(function),
                f"the differentiated argument {each.name} has no float in it",
                "Give it another type with --type, or choose another argument with --wrt.",
            )
    descriptions = list(arguments.values())
    variant, values = df._compiled.add(function, (*keywords, *descriptions), call, descriptions, len(required))
    return Compiled(df, variant, parameters, arguments, [values[place] for place in variant.extras])


def _spread(
    parameters: list[inspect.Parameter], types: Mapping[str, Description]
) -> tuple[list[inspect.Parameter], Mapping[str, Description]]:
    """`*args` stands for as many parameters as its type has items, and `**options` for none."""
    spread, types = [], dict(types)
    for each in parameters:
        if each.kind is each.VAR_POSITIONAL:
            for _, description in entries_of(types.pop(each.name, None)) or ():
                spread.append(inspect.Parameter(f"arg{len(spread)}", each.POSITIONAL_OR_KEYWORD))
                types[spread[-1].name] = description
        elif each.kind is not each.VAR_KEYWORD:
            spread.append(each)
    return spread, types
