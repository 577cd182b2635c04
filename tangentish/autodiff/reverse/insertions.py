"""Put the body of `with insert_grad_of(x) as dx:` into the reverse sweep."""

import operator
from typing import Any

from ... import runtime
from ...ir import calls, walk
from ...ir.cloning import Cloner
from ...ir.nodes import Aggregate, Const, Insertion, Op, Value, Var, variables_in
from .. import coercion
from .adjoints import Adjoint, Adjoints
from .reading import Reader


def insert(adjoints: Adjoints, reader: Reader, op: Op) -> None:
    """Emit the user's body. It gets copies of the adjoints, and sees active arrays as they were at its place."""
    cx, activity, (subjects, *read) = adjoints.cx, adjoints.shadows.activity, op.args
    assert isinstance(op.function, Insertion) and isinstance(subjects, Aggregate)
    known = {
        var: reader.as_read(op, var) for var in variables_in(read) if calls.numeric(var) and activity.is_varied(var)
    }
    for parameter, subject in zip(op.function.adjoints, subjects.items, strict=True):
        known[parameter] = copy = parameter.clone()
        cx.emit(runtime.laid_out_like, [_current(adjoints, subject), _stand_in(adjoints, subject)], copy)
    body = Cloner(known).block(op.function.body)
    cx.block.statements += body.statements
    cx.origin, writes = op.origin, any(each.written for each in walk.operations(body))
    for parameter, subject, result in zip(op.function.adjoints, subjects.items, body.results, strict=True):
        if subject in activity.active and (writes or result is not known[parameter]):
            _replace(adjoints, subject, result, op)


def _has_buffer(adjoints: Adjoints, subject: Var) -> bool:
    return not calls.is_scalar(subject) or adjoints.shadows.root(subject) in adjoints.shadows.of


def _current(adjoints: Adjoints, subject: Any) -> Any:
    if subject not in adjoints.shadows.activity.active:
        return Const(0.0)
    if _has_buffer(adjoints, subject):
        return adjoints.buffer(subject)
    return (adjoints.of.get(subject) or Adjoint(Const(0.0))).value


def _stand_in(adjoints: Adjoints, subject: Any) -> Value:
    """Something of the subject's shape and dtype, so that the subject need not be saved."""
    return subject if not calls.is_array(subject) else coercion.filled(adjoints.cx, subject, None)


def _replace(adjoints: Adjoints, subject: Var, result: Any, op: Op) -> None:
    cx, result = adjoints.cx, coercion.as_numeric(adjoints.cx, result)
    if result.shape not in (subject.shape, ()):
        result = coercion.checked(cx, result, subject, "the gradient that insert_grad_of leaves", op.origin.location)
    if _has_buffer(adjoints, subject):
        cx.apply(operator.setitem, [adjoints.buffer(subject), Const(...), result])
    else:
        adjoints.take(subject)
        adjoints.add(subject, Adjoint(result))
