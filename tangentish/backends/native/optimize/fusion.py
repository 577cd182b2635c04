"""Merge passes over the same length, from the outermost axis in. Each statement sinks towards what uses it."""

import collections
from collections.abc import Iterator

from ....tuning import MAX_SINK_DISTANCE
from ..loops import code
from ..loops.code import Access, Assign, For, Statement, Store, Use, While
from ..loops.integers import Linear, Symbol, Variable
from .aliasing import Aliasing


class _Placed:
    def __init__(self, statement: Statement, aliasing: Aliasing) -> None:
        self.statement, self.aliasing = statement, aliasing
        self.accesses: collections.defaultdict[object, list[Access]] = collections.defaultdict(list)
        for access in code.accesses([statement]):
            if access.use is not Use.PASS and not (isinstance(access.variable, Symbol) and access.use is Use.READ):
                self.accesses[aliasing.group(access.variable)].append(access)

    @property
    def is_pass(self) -> bool:
        return isinstance(self.statement, For) and self.statement.is_pass

    def conflicts(self, later: "_Placed") -> Iterator[tuple[Access, Access]]:
        for group in self.accesses.keys() & later.accesses.keys():
            for mine in self.accesses[group]:
                for theirs in later.accesses[group]:
                    both_read = mine.use is theirs.use is Use.READ
                    if not both_read and self.aliasing.may_share(mine.variable, theirs.variable):
                        yield mine, theirs

    def must_precede(self, later: "_Placed") -> bool:
        is_users_loop = isinstance(later.statement, For | While) and not later.is_pass
        if is_users_loop and isinstance(self.statement, Assign):  # a guard may be what keeps the loop finite
            return True
        return code.ends_iteration(later.statement) or any(self.conflicts(later))

    def absorb(self, earlier: "_Placed") -> None:
        mine, theirs = self.statement, earlier.statement
        assert isinstance(mine, For) and isinstance(theirs, For)
        theirs.counter.equals = Linear.of(mine.counter)
        mine.body[:0], mine.origin = theirs.body, theirs.origin
        for group, each in earlier.accesses.items():
            self.accesses[group] += each


def fuse(body: list[Statement], aliasing: Aliasing, outer: frozenset[Symbol] = frozenset()) -> None:
    """`outer` has the counters of the loops around the body."""
    followers, placed = _followers(body), list[_Placed]()
    for new in reversed(_expressions([_Placed(each, aliasing) for each in body], outer)):
        passed = _passed(new, placed) if new.is_pass or new.statement in followers else []
        if not new.is_pass:
            placed.insert(max((k + 1 for k, each in enumerate(passed) if each.is_pass), default=0), new)
        elif host := next((each for each in placed[len(passed) :: -1] if _can_fuse(new, each, outer)), None):
            host.absorb(new)
        else:
            placed.insert(0, new)
    body[:] = [each.statement for each in placed]
    for statement in body:
        for inner in code.bodies_of(statement):
            fuse(inner, aliasing, outer | {statement.counter} if isinstance(statement, For) else outer)


def _expressions(statements: list[_Placed], outer: frozenset[Symbol]) -> list[_Placed]:
    """First each temporary joins its only reader, so that no later choice can cut an expression in two."""
    users = collections.Counter(group for each in statements for group in each.accesses)
    done = []
    for place, new in enumerate(statements):
        written = {access.variable for each in new.accesses.values() for access in each if access.use is not Use.READ}
        if new.is_pass and all(new.aliasing.is_private(each) and users[each] <= 2 for each in written):
            following = statements[place + 1 : place + MAX_SINK_DISTANCE]
            host = next(iter(following[len(_passed(new, following)) :]), None)
            if host and not written.isdisjoint(host.accesses) and _can_fuse(new, host, outer):
                users.subtract(new.accesses.keys() & host.accesses.keys())
                host.absorb(new)
                continue
        done.append(new)
    return done


def _passed(new: _Placed, placed: list[_Placed]) -> list[_Placed]:
    stop = next((k for k, each in enumerate(placed[:MAX_SINK_DISTANCE]) if new.must_precede(each)), MAX_SINK_DISTANCE)
    return placed[: min(stop, len(placed))]


def _followers(body: list[Statement]) -> set[Statement]:
    """The scalar steps that wait for a pass. They have to make way for it, or it could never sink."""
    late: set[Variable] = set()
    found: set[Statement] = set()
    for statement in body:
        if isinstance(statement, For) and statement.is_pass:
            late.update(code.written_by(statement))
        elif any(each.variable in late and each.use is not Use.PASS for each in code.own_accesses(statement)):
            if isinstance(statement, Store) and not isinstance(statement.target.variable, Symbol):
                if not code.has_effects(statement):
                    late.add(statement.target.variable)
                    found.add(statement)
            elif isinstance(statement, Assign) and statement.is_guard:
                found.add(statement)
    return found


def _can_fuse(earlier: _Placed, later: _Placed, outer: frozenset[Symbol]) -> bool:
    one, other = earlier.statement, later.statement
    if not (later.is_pass and isinstance(one, For) and isinstance(other, For) and one.bounds[1].same(other.bounds[1])):
        return False
    is_innermost = not any(isinstance(each, For) for each in (*one.body, *other.body))
    one.counter.equals = Linear.of(other.counter)
    keeps_order = all(_in_order(*pair, other.counter, outer, is_innermost) for pair in earlier.conflicts(later))
    one.counter.equals = None
    return keeps_order


def _in_order(first: Access, second: Access, counter: Symbol, outer: frozenset[Symbol], is_innermost: bool) -> bool:
    """Whether, in one loop, `second` never touches an entry before `first` has, or the order does not matter.

    In an innermost loop a dependence between iterations would be right too, but could not be vectorised.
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
