"""Loop interchange. The input is a fused body; in the output, a nest that would reread arrays has its loops swapped.

That is a batch of seeds, or the like, around a loop over points that is not vectorised since it has loops inside. With
the points outermost, each one's data is read once, and the nest can fuse with the one that computes them.
"""

import collections

from ....tuning import MAX_SHORT_LOOP
from ..loops import code
from ..loops.code import Access, For, Statement
from ..loops.integers import Linear, Symbol, Variable
from .aliasing import Aliasing


def interchange(body: list[Statement], aliasing: Aliasing) -> bool:
    """Returns whether any nest has changed."""
    uses, has_changed = code.access_counts(body), False
    for outer in body:
        match outer:
            case For(body=[For(is_nest=True) as inner], is_nest=True):
                if _pays(outer, inner) and _is_legal(outer, inner, uses, aliasing):
                    outer.counter, inner.counter = inner.counter, outer.counter
                    outer.bounds, inner.bounds = inner.bounds, outer.bounds
                    has_changed = True
    return has_changed


def _moves_with(access: Access, counter: Symbol) -> bool:
    parts = code.parts_of(*access.indices or ())
    return any(isinstance(each, Linear) and counter in each.symbols for each in parts)


def _pays(outer: For, inner: For) -> bool:
    innermost = [each for each in code.statements_in(inner.body) if isinstance(each, For)]
    if not innermost or any(not 0 < (each.bounds[1].constant or 0) <= MAX_SHORT_LOOP for each in innermost):
        return False
    accesses = code.accesses(inner.body)
    moves = collections.Counter(tuple(_moves_with(each, loop.counter) for loop in (outer, inner)) for each in accesses)
    return inner.bounds[1].constant is None and moves[False, True] > moves[True, False]


def _is_legal(outer: For, inner: For, uses: collections.Counter[Variable], aliasing: Aliasing) -> bool:
    """Whether each pair of counters has entries of its own in every array that is written, and scalars of its own."""
    by_variable = code.accesses_by_variable(inner.body)
    for variable in {each for statement in inner.body for each in code.written_by(statement)}:
        own = by_variable[variable]
        if any(other is not variable and aliasing.may_share(variable, other) for other in by_variable):
            return False
        if not (len(own) == uses[variable] if variable.is_scalar else _has_axes_for(own, outer, inner)):
            return False
    return True


def _has_axes_for(accesses: list[Access], *loops: For) -> bool:
    axes = list(zip(*(each.indices or () for each in accesses), strict=False))
    return all(any(code.all_count(along, loop) for along in axes) for loop in loops)
