"""What running a statement does besides defining its targets. Every pass that moves or repeats code asks here."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from ..ir import walk
from ..ir.nodes import Block, Const, Form, Op, Region, Statement, Value
from ..runtime import unsupported
from .aliases import AliasAnalysis, AliasClass


@dataclass(frozen=True)
class Effects:
    """The effects of a statement and of everything nested in it."""

    writes: frozenset[AliasClass]
    is_unknown: bool  # it runs code that may write to anything
    is_pure: bool
    has_region: bool

    @property
    def is_fence(self) -> bool:
        """Whether no computation may move past it."""
        return self.is_unknown or self.has_region

    def may_write(self, classes: Iterable[AliasClass]) -> bool:
        return any(self.is_unknown or each in self.writes for each in classes)


def effects_of(statement: Statement, aliases: AliasAnalysis) -> Effects:
    nested = [statement] if isinstance(statement, Op) else list(walk.statements(Block([statement])))
    ops = [each for each in nested if isinstance(each, Op)]
    return Effects(
        writes=frozenset(alias_class for op in ops for alias_class in aliases.written_classes(op)),
        is_unknown=any(op.has_unknown_effects for op in ops),
        is_pure=all(op.is_pure for op in ops),
        has_region=any(isinstance(each, Region) for each in nested),
    )


def has_side_effect(op: Op) -> bool:
    """Whether the program could tell if the operation ran twice, writes aside. Raising ends a run, so is none."""
    if op.move or op.function in (np.errstate, unsupported) or (isinstance(op.function, Form) and op.rule):
        return False
    return op.has_unknown_effects or (op.keep and (not op.rule or op.rule.runs_once))


def drawn_from(op: Op) -> Value | None:
    """The random generator that the operation draws from, if it is a draw. `Const(None)` is NumPy's global one."""
    if not op.rule or not op.rule.effects or not op.rule.trusted:
        return None
    for operand in op.operands:
        if getattr(operand.type, "cls", None) in _GENERATORS:
            return operand
    return Const(None) if isinstance(getattr(op.function, "__self__", None), _GENERATORS) else None


def only_draws(ops: Iterable[Op]) -> bool:
    """Whether their only side effects are on random generators."""
    makers = (np.random.default_rng, *_GENERATORS)
    return all(drawn_from(op) or op.function in makers for op in ops if has_side_effect(op))


_GENERATORS = (np.random.Generator, np.random.RandomState)
