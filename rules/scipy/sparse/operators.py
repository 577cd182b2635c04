"""A matrix or a `LinearOperator` as it was at a solve, for the adjoint solve that comes later."""

from typing import Any

import numpy as np
from scipy import sparse
from scipy.sparse import linalg

from tangentish import TangentishError, vjp
from tangentish.extend import unsupported

from ...annotations import Array
from .inverses import Map


def is_explicit(A: Any) -> bool:
    return bool(sparse.issparse(A)) or isinstance(A, np.ndarray)


def probe(length: int, dtype: Any, seed: int = 0) -> Array:
    return np.random.default_rng(seed).normal(size=length).astype(dtype)


class Frozen:
    """A matrix is copied. An operator's callback may read anything, so a change is found by its product with a probe.

    The callback's pullback is the operator's adjoint, whether or not it has an `rmatvec`, and keeps what it needs.
    """

    def __init__(self, A: Any, dtype: Any) -> None:
        self.dtype, self.is_copy = dtype, is_explicit(A)
        if self.is_copy:
            A = sparse.csr_array(A, copy=True) if sparse.issparse(A) else np.array(A)
        self.live = linalg.aslinearoperator(A)
        if not self.is_copy:
            self.probe = probe(self.live.shape[1], dtype)
            self.image = np.array(self.live.matvec(self.probe.copy()))
            self.own_adjoint, self.pullback = self._own_adjoint(), pullback_of(self.live, dtype)

    def _own_adjoint(self) -> Map | None:
        """Its `rmatvec` or its `matvec`, if one is the adjoint. That is quicker than the pullback."""
        other = probe(self.live.shape[0], self.dtype, 1)
        allowed = np.finfo(self.dtype).eps ** 0.75 * np.linalg.norm(other) * np.linalg.norm(self.image)
        for candidate in (self.live.rmatvec, self.live.matvec):
            try:
                image = candidate(other.copy())
            except (NotImplementedError, ValueError):  # there is none, or the operator is not square
                continue
            if abs(np.vdot(image, self.probe) - np.vdot(other, self.image)) <= allowed:
                return candidate  # type: ignore[no-any-return]
        return None

    def operator(self) -> Any:
        """An operator for a solve that starts now."""
        if self.is_copy:
            return self.live
        gap = np.linalg.norm(self.live.matvec(self.probe.copy()) - self.image)
        is_unchanged = gap <= np.finfo(self.dtype).eps ** 0.75 * np.linalg.norm(self.image)
        forward = self.live.matvec if is_unchanged else _changed
        backward = (is_unchanged and self.own_adjoint) or self.pullback or (_opaque if is_unchanged else _changed)
        return linalg.LinearOperator(self.live.shape, forward, backward, dtype=self.dtype)


def pullback_of(operator: Any, dtype: Any) -> Map | None:
    """The product with the conjugate transpose; None if the operator's code cannot be differentiated."""
    try:
        _, pullback = vjp(lambda x: operator.matvec(x), probe(operator.shape[1], dtype))
    except TangentishError:
        return None
    return lambda y: pullback(np.ravel(y))[0]


def _changed(x: Array) -> Array:
    unsupported("what the LinearOperator reads has changed since the solve; let it close over copies")


def _opaque(x: Array) -> Array:
    unsupported("the LinearOperator's matvec cannot be differentiated, so it needs an rmatvec")
