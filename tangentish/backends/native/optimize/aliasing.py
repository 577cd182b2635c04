"""Alias analysis of a kernel's arrays, from its allocation sites and the alias edges that lowering recorded."""

import collections
import functools
from collections.abc import Collection, Iterable

from ..loops.code import Allocate, Statement, accesses, statements_in
from ..loops.integers import Scope, Variable
from ..loops.writer import Flow


class Aliasing:
    def __init__(self, body: list[Statement], flows: list[Flow], sources: Iterable[object]) -> None:
        self.sites: dict[Variable, Allocate] = {}
        self.add_sites(body)
        self.present = {each.variable for each in accesses(body)}
        self.onward: collections.defaultdict[object, list[Flow]] = collections.defaultdict(list)
        self._leaders: dict[object, object] = {}
        for flow in flows:
            self.onward[flow.source].append(flow)
            if (one := self.group(flow.source)) is not (other := self.group(flow.target)):
                self._leaders[one] = other
        self.roots: collections.defaultdict[object, set[object]] = collections.defaultdict(set)
        for root in (*self.sites, *sources):
            for each in self.reach(root):
                self.roots[each].add(root)
        self._within_iteration = functools.cache(lambda site: self.reach(site, self.sites[site].scope.chain))

    def add_sites(self, body: list[Statement]) -> None:
        self.sites.update((each.variable, each) for each in statements_in(body) if isinstance(each, Allocate))

    def group(self, variable: object) -> object:
        """The representative of the variable's alias class, which joins both ends of every edge."""
        while variable in self._leaders:
            variable = self._leaders[variable]
        return variable

    def reach(self, start: object, not_around: Collection[Scope] = ()) -> dict[object, None]:
        """The variables that may refer to the memory of `start`, without being carried round the given loops."""
        found, pending = {start: None}, [start]
        while pending:
            for flow in self.onward.get(pending.pop(), ()):
                if flow.target not in found and flow.around not in not_around:
                    found[flow.target] = None
                    pending.append(flow.target)
        return found

    def is_private(self, variable: Variable) -> bool:
        """Whether the variable has no alias."""
        return variable.is_scalar or (variable in self.sites and variable not in self.onward)

    def may_share(self, one: Variable, other: Variable) -> bool:
        """Whether the two may alias. An array allocated in a loop never aliases a live one of an earlier iteration."""
        if one is other:
            return True
        if one in self.sites or other in self.sites:
            return other in self._within_iteration(one) if one in self.sites else one in self._within_iteration(other)
        return not self.roots[one].isdisjoint(self.roots[other])

    def holders(self, site: Allocate) -> list[Variable]:
        """The variables that may carry an earlier iteration's array to where this one is allocated."""
        flows = (flow for each in self.reach(site.variable) for flow in self.onward.get(each, ()))
        carried = (flow.target for flow in flows if flow.around in site.scope.chain)
        return [each for each in dict.fromkeys(carried) if isinstance(each, Variable) and each in self.present]
