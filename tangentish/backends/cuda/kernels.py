"""Write a group of elementwise operations as one CuPy kernel."""

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from ...ir import dtypes, shapes
from ...ir.nodes import Const, Op, Value, Var
from ...ir.types import PYTHON_SCALARS, Numeric
from ...syntax import trees
from ...syntax.trees import Node
from ..python.constants import Constants
from .runtime.discarding import DROP_DISCARDED, SHARE_OF_LARGER

_C_TYPES = {"float32": "float", "float64": "double", "bool": "bool", "int32": "int", "int64": "long long"}
_SAME_NAME = (
    "sin cos tan sinh cosh tanh exp exp2 expm1 log log2 log10 log1p sqrt cbrt fabs floor ceil trunc rint erf erfc"
)

# By the name of the function. Each operand has been converted to T, the float type that NumPy would compute in.
_ARITHMETIC = {
    **{name: f"{name}({{0}})" for name in _SAME_NAME.split()},
    **{f"arc{name}": f"a{name}({{0}})" for name in ("sin", "cos", "tan", "sinh", "cosh", "tanh")},
    **{name: f"{name}({{0}}, {{1}})" for name in ("hypot", "copysign", "fmax", "fmin")},
    **{"add": "{0} + {1}", "subtract": "{0} - {1}", "multiply": "{0} * {1}", "divide": "{0} / {1}"},
    **{"negative": "-{0}", "positive": "{0}", "conjugate": "{0}", "absolute": "fabs({0})", "square": "{0} * {0}"},
    **{"reciprocal": "1 / {0}", "power": "pow({0}, {1})", "arctan2": "atan2({0}, {1})", "gammaln": "lgamma({0})"},
    "sign": "{0} > 0 ? 1 : {0} < 0 ? -1 : {0}",
    "maximum": "{0} > {1} || {0} != {0} ? {0} : {1}",
    "minimum": "{0} < {1} || {0} != {0} ? {0} : {1}",
    "logaddexp": "{0} == {1} ? {0} + log(T(2)) : ({0} > {1} ? {0} : {1}) + log1p(exp(-fabs({0} - {1})))",
    "expit": "1 / (1 + exp(-{0}))",
    "softmax_share": "{0} == {1} ? T(0.5) : 1 / (1 + exp({1} - {0}))",
    "drop_discarded": DROP_DISCARDED.format(contribution="{0}", adjoint="{1}"),
    "share_of_larger": SHARE_OF_LARGER.format(adjoint="{0}", mine="{1}", other="{2}"),
    "where": "{0} ? {1} : {2}",
}
_POWERS = {
    1: "{0}",
    2: "{0} * {0}",
    3: "{0} * {0} * {0}",
    4: "({0} * {0}) * ({0} * {0})",
    -1: "1 / {0}",
    0.5: "sqrt({0})",
}
_TESTS = {
    **{"less": "{0} < {1}", "less_equal": "{0} <= {1}", "greater": "{0} > {1}", "greater_equal": "{0} >= {1}"},
    **{"equal": "{0} == {1}", "not_equal": "{0} != {1}", "isnan": "{0} != {0}", "isfinite": "{0} - {0} == 0"},
}
_LOGIC = {
    **{
        f"{kind}_{name}": f"{{0}} {sign} {{1}}"
        for kind in ("bitwise", "logical")
        for name, sign in [("and", "&&"), ("or", "||"), ("xor", "!=")]
    },
    **dict.fromkeys(("invert", "logical_not"), "!{0}"),
}


@dataclass(frozen=True)
class Formula:
    """One operation in C."""

    text: str
    operands: tuple[tuple[Value, str], ...]  # each with the dtype that it is converted to
    dtype: str


def _dtype(value: Value) -> str | None:
    """The value's dtype as a kernel parameter, or None. An array must match it exactly; a host number need not."""
    if not isinstance(of := value.type, Numeric) or of.optional:
        return None
    found = of.dtypes - PYTHON_SCALARS or {np.result_type(*of.dtypes).type}
    name = np.dtype(*found).name if len(found) == 1 else ""
    return name if name in _C_TYPES and all(np.can_cast(each, name, "same_kind") for each in of.dtypes) else None


def formula(function: Any, op: Op) -> Formula | None:
    """The C formula of an operation whose NumPy function is `function`. None if it cannot be fused."""
    name = getattr(dtypes.as_ufunc(function) or function, "__name__", "")
    given, result = list(map(_dtype, op.args)), _dtype(op.target)
    if op.kwargs or not result or not all(given) or (op.rule and not op.rule.numpy_like):
        return None
    if name in _LOGIC and set(given) == {"bool"}:
        return Formula(_LOGIC[name], tuple((each, "bool") for each in op.args), result)
    common = dtypes.promote(each.type.dtypes for each in op.args) if name in _TESTS else {np.dtype(result).type}
    text, computed_in = (_TESTS if result == "bool" else _ARITHMETIC).get(name), np.dtype(next(iter(common))).name
    if not text or len(common) > 1 or not computed_in.startswith("float" if result != "bool" else tuple(_C_TYPES)):
        return None
    if any(
        each.type.dtypes & PYTHON_SCALARS and kind == "float32" != computed_in
        for each, kind in zip(op.args, given, strict=True)
    ):
        return None  # a Python float would lose digits on its way in
    if name == "drop_discarded" and not shapes.covers(op.args[0].shape, op.args[1].shape):
        return None
    if name == "power" and isinstance(op.args[1], Const):
        text = _POWERS.get(op.args[1].value, text)
    kinds = ["bool" if name == "where" and not place else computed_in for place in range(len(op.args))]
    return Formula(text.replace("T(", f"{_C_TYPES[computed_in]}("), tuple(zip(op.args, kinds, strict=True)), result)


def _literal(value: Any, dtype: str) -> str | None:
    if dtype == "bool":
        return "true" if value else "false"
    if not math.isfinite(value) or not (value == 0 or 1e-30 < abs(value) < 1e30):
        return None
    text = repr(int(value)) if dtype.startswith("int") else repr(float(value)) + "f" * (dtype == "float32")
    return f"({text})" if text.startswith("-") else text


class _Lines(str):
    """A string that prints between triple quotes. It must contain no quotes or backslashes."""

    def __repr__(self) -> str:
        return f'"""{self}"""'


@dataclass(frozen=True)
class KernelSource:
    inputs: str
    outputs: str
    body: tuple[str, ...]

    def define(self, name: str, constants: Constants) -> list[Node]:
        body = trees.constant(_Lines("".join(f"\n    {line}" for line in self.body) + "\n"))
        texts = trees.constant(self.inputs), trees.constant(self.outputs), body, trees.constant(name)
        return [trees.assign(trees.store(name), trees.call(constants.from_module("cupy", "ElementwiseKernel"), *texts))]


def write_kernel(steps: Sequence[tuple[Var, Formula]], outputs: Sequence[Var]) -> tuple[KernelSource, list[Value]]:
    """The kernel, and its arguments."""
    names: dict[Value, str] = {}
    inputs: dict[Value, str] = {}

    def name_of(value: Value) -> str:
        """A C identifier for the value. The numeric suffix avoids C's keywords and CuPy's own names."""
        stem = "_".join(re.findall("[A-Za-z][A-Za-z0-9]*", getattr(value, "name", ""))) or "t"
        return names.setdefault(value, f"{stem}_{len(names)}")

    def operand(value: Value, wanted: str) -> str:
        if isinstance(value, Const) and not value.type.rank and (text := _literal(value.value, wanted)):
            return text
        if value not in names:
            inputs[value] = f"{_dtype(value)} {name_of(value)}"
        return names[value] if _dtype(value) == wanted else f"({_C_TYPES[wanted]}){names[value]}"

    body = []
    for target, each in steps:
        expression = each.text.format(*[operand(*pair) for pair in each.operands])
        declaration = "" if target in outputs else f"const {_C_TYPES[each.dtype]} "
        body.append(f"{declaration}{name_of(target)} = {expression};")
    declared = ", ".join(f"{_dtype(var)} {names[var]}" for var in outputs)
    return KernelSource(", ".join(inputs.values()), declared, tuple(body)), list(inputs)
