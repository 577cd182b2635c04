"""Suggest a name for each temporary, which its adjoint then shares."""

import operator

from ..ir import calls, walk
from ..ir.nodes import Attribute, Block, Const, Definition, Method, Op, Var

_RESULTS: dict[object, str] = {
    operator.add: "total",
    operator.sub: "difference",
    operator.mul: "product",
    operator.matmul: "product",
    operator.truediv: "ratio",
    operator.pow: "power",
    operator.neg: "negated",
    operator.not_: "condition",
    **dict.fromkeys((operator.lt, operator.le, operator.gt, operator.ge, operator.eq, operator.ne), "condition"),
}
_NOUNS = {
    "sum": "summed",
    "range": "steps",
    "len": "length",
    "min": "least",
    "max": "most",
    "abs": "size",
    "swapaxes": "swapped",
}


def name_temporaries(*blocks: Block) -> None:
    for statement in walk.statements(*blocks):
        for var in walk.bound_by(statement):
            var.name = var.name or (_suggestion(statement) if isinstance(statement, Op) else "chosen")


def _suggestion(op: Op) -> str:
    if op.function in _RESULTS:
        return _RESULTS[op.function]
    first = next((each for each in op.args[:1] if isinstance(each, Var)), None)
    subject = first.name if first and (first.is_named or first.name.count("_") == 0) else ""
    if op.function is operator.getitem:
        index = op.args[1]
        if isinstance(index, Const) and type(index.value) is int and index.value >= -1:
            return f"{subject or 'item'}{'_last' if index.value < 0 else index.value}"
        has_name = isinstance(index, Var) and (index.is_named or len(index.name) == 1)
        suffix = index.name if isinstance(index, Var) and has_name else "item" if calls.is_scalar(op.target) else "part"
        return f"{subject or 'item'}_{suffix}"
    if isinstance(op.function, Definition):
        return str(op.function.tree.body[0].name)
    name = op.function.name if isinstance(op.function, Attribute | Method) else getattr(op.function, "__name__", "")
    name = name.strip("_") if name.isidentifier() else "value"
    if name in ("shape", "size", "ndim", "dtype", "T", "mT"):
        return f"{first.name}_{name}" if first else name
    name = _NOUNS.get(name, name)
    return f"{name}_{first.name}" if first and first.is_named else name
