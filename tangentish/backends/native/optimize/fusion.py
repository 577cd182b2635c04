"""Loop fusion. The input has a loop nest for each array operation; the output has nests of equal length merged.

Steps, for each body from the outermost in: fuse each producer into its only consumer; then, from the last statement to
the first, sink each nest as far as its dependences allow and fuse it with the furthest nest that it legally can.
"""

import collections
from collections.abc import Iterator

from ....tuning import MAX_SINK_DISTANCE
from ..loops import code
from ..loops.code import Access, Assign, For, Statement, Store, Use, While
from ..loops.integers import Linear, Symbol, Variable
from .aliasing import Aliasing


class _Node:
    """A statement with its memory accesses, by alias class."""

    def __init__(self, statement: Statement, aliasing: Aliasing) -> None:
        self.statement, self.aliasing = statement, aliasing
        self.accesses: collections.defaultdict[object, list[Access]] = collections.defaultdict(list)
        for access in code.accesses([statement]):
            if access.use is not Use.ADDRESS and not (isinstance(access.variable, Symbol) and access.use is Use.READ):
                self.accesses[aliasing.group(access.variable)].append(access)

    @property
    def is_nest(self) -> bool:
        return isinstance(self.statement, For) and self.statement.is_nest

    def conflicts(self, later: "_Node") -> Iterator[tuple[Access, Access]]:
        for group in self.accesses.keys() & later.accesses.keys():
            for mine in self.accesses[group]:
                for theirs in later.accesses[group]:
                    both_read = mine.use is theirs.use is Use.READ
                    if not both_read and self.aliasing.may_share(mine.variable, theirs.variable):
                        yield mine, theirs

    def must_precede(self, later: "_Node") -> bool:
        is_users_loop = isinstance(later.statement, For | While) and not later.is_nest
        if is_users_loop and isinstance(self.statement, Assign):  # a guard may be what keeps the loop finite
            return True
        return code.ends_iteration(later.statement) or any(self.conflicts(later))

    def absorb(self, earlier: "_Node") -> None:
        mine, theirs = self.statement, earlier.statement
        assert isinstance(mine, For) and isinstance(theirs, For)
        theirs.counter.equals = Linear.of(mine.counter)
        mine.body[:0], mine.origin = theirs.body, theirs.origin
        for group, each in earlier.accesses.items():
            self.accesses[group] += each


def fuse(body: list[Statement], aliasing: Aliasing, outer: frozenset[Symbol] = frozenset()) -> None:
    """Fuse the nests of a body in place. `outer` has the counters of the loops around it."""
    dependents, placed = _dependent_scalars(body), list[_Node]()
    for new in reversed(_fuse_producers([_Node(each, aliasing) for each in body], outer)):
        passed = _independent_prefix(new, placed) if new.is_nest or new.statement in dependents else []
        if not new.is_nest:
            placed.insert(max((k + 1 for k, each in enumerate(passed) if each.is_nest), default=0), new)
        elif host := next((each for each in placed[len(passed) :: -1] if _can_fuse(new, each, outer)), None):
            host.absorb(new)
        else:
            placed.insert(0, new)
    body[:] = [each.statement for each in placed]
    for statement in body:
        for inner in code.bodies_of(statement):
            fuse(inner, aliasing, outer | {statement.counter} if isinstance(statement, For) else outer)


def _fuse_producers(statements: list[_Node], outer: frozenset[Symbol]) -> list[_Node]:
    """Fuse each temporary into its only reader. This comes first, so that no other fusion splits an expression."""
    users = collections.Counter(group for each in statements for group in each.accesses)
    done = []
    for place, new in enumerate(statements):
        written = {access.variable for each in new.accesses.values() for access in each if access.use is not Use.READ}
        if new.is_nest and all(new.aliasing.is_private(each) and users[each] <= 2 for each in written):
            following = statements[place + 1 : place + MAX_SINK_DISTANCE]
            host = next(iter(following[len(_independent_prefix(new, following)) :]), None)
            if host and not written.isdisjoint(host.accesses) and _can_fuse(new, host, outer):
                users.subtract(new.accesses.keys() & host.accesses.keys())
                host.absorb(new)
                continue
        done.append(new)
    return done


def _independent_prefix(new: _Node, placed: list[_Node]) -> list[_Node]:
    """The leading statements that `new` may sink past."""
    stop = next((k for k, each in enumerate(placed[:MAX_SINK_DISTANCE]) if new.must_precede(each)), MAX_SINK_DISTANCE)
    return placed[: min(stop, len(placed))]


def _dependent_scalars(body: list[Statement]) -> set[Statement]:
    """The scalar statements and guards that depend on a nest. They must sink too, or they would block it."""
    late: set[Variable] = set()
    found: set[Statement] = set()
    for statement in body:
        if isinstance(statement, For) and statement.is_nest:
            late.update(code.written_by(statement))
        elif any(each.variable in late and each.use is not Use.ADDRESS for each in code.own_accesses(statement)):
            if isinstance(statement, Store) and not isinstance(statement.target.variable, Symbol):
                if not code.has_effects(statement):
                    late.add(statement.target.variable)
                    found.add(statement)
            elif isinstance(statement, Assign) and statement.is_guard:
                found.add(statement)
    return found


def _can_fuse(earlier: _Node, later: _Node, outer: frozenset[Symbol]) -> bool:
    one, other = earlier.statement, later.statement
    if not (later.is_nest and isinstance(one, For) and isinstance(other, For) and one.bounds[1].same(other.bounds[1])):
        return False
    is_innermost = not any(isinstance(each, For) for each in (*one.body, *other.body))
    one.counter.equals = Linear.of(other.counter)
    keeps_order = all(_in_order(*pair, other.counter, outer, is_innermost) for pair in earlier.conflicts(later))
    one.counter.equals = None
    return keeps_order


def _in_order(first: Access, second: Access, counter: Symbol, outer: frozenset[Symbol], is_innermost: bool) -> bool:
    """The dependence test: whether, once fused, `second` never reaches an entry before `first`, or the two commute.

    In an innermost loop a loop-carried dependence is refused even where it is legal, as it would prevent vectorising.
    """
    if first.variable is not second.variable or not first.indices or not second.indices:
        return False
    commutes = first.use is second.use is Use.ADD
    for mine, theirs in zip(first.indices, second.indices, strict=True):
        if not isinstance(mine, Linear) or not isinstance(theirs, Linear):
            continue
        if any(each.span and each is not counter and each not in outer for each in (*mine.symbols, *theirs.symbols)):
            continue
        step, ahead = mine.symbols.get(counter, 0), (theirs - mine).constant
        if ahead is None:
            continue
        if (ahead % step if step else ahead) or (step and not ahead):
            return True
        if step:
            if not is_innermost and (commutes or ahead * step < 0):
                return True
            commutes = False
    return commutes
