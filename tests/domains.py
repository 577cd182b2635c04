"""The arguments of a sample, described so that Hypothesis can draw their shapes, dtypes and values.

A shape is a string. In "n 3" the letter is a length from 1 to 4, the same wherever it appears in the sample; a capital
letter is at least 2. "" is a scalar. "*" is a shape that broadcasts against the sample's other "*"s.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from hypothesis import strategies as st


@dataclass(frozen=True)
class Domain:
    shape: str
    fill: Callable  # (rng, shape) -> values
    may_be_complex: bool = False
    then: Callable = lambda values: values

    def map(self, then):
        """The same draw passed through a function, say to make a matrix positive definite."""
        return Domain(self.shape, self.fill, self.may_be_complex, then)


def between(low, high, shape="*"):
    return Domain(shape, lambda rng, shape: rng.uniform(low, high, shape))


def positive(shape="*"):
    return between(0.5, 2.0, shape)


def real(shape="*"):
    """Of either sign, and away from zero."""
    return Domain(shape, lambda rng, shape: rng.uniform(0.2, 2.0, shape) * rng.choice([-1.0, 1.0], shape))


def number(shape="*"):
    """Real or complex."""
    return Domain(shape, real().fill, may_be_complex=True)


def integers(low, high, shape="*", dtype=np.int64):
    return Domain(shape, lambda rng, shape: rng.integers(low, high, shape).astype(dtype))


def booleans(shape="*"):
    return integers(0, 2, shape, bool)


@dataclass(frozen=True)
class Sample:
    """A function and the domains of its arguments. `single=False` keeps it from being tried in float32."""

    function: Callable
    domains: tuple[Domain, ...]
    single: bool

    def __repr__(self):
        return f"{self.function.__module__.rpartition('.')[2]}:{self.function.__code__.co_firstlineno}"

    def draw(self, seed):
        """Arguments for the function. Seed 0 gives real float64 arrays, and seed 1 complex ones where it can."""
        rng = np.random.default_rng(seed)
        plain, single = seed < 2, self.single and seed >= 2 and rng.random() < 0.4
        lengths, common = {}, tuple(rng.integers(2 if plain else 1, 5, 2 if plain else rng.integers(0, 4)))

        def shape_of(text):
            if text == "*":
                kept = common if plain else common[rng.integers(len(common) + 1) :]
                return tuple(length if plain or rng.random() < 0.7 else 1 for length in kept)
            for word in text.split():
                least = 2 if plain or word.isupper() else 1
                lengths.setdefault(word, int(word) if word.isdigit() else int(rng.integers(least, 5)))
            return tuple(lengths[word] for word in text.split())

        def argument(domain):
            shape = shape_of(domain.shape)
            values = domain.fill(rng, shape)
            if domain.may_be_complex and seed and (plain or rng.random() < 0.4):
                values = values + 1j * domain.fill(rng, shape)
            values = np.asarray(domain.then(values))
            if single and values.ndim and values.dtype.kind in "fc":
                return values.astype(np.complex64 if values.dtype.kind == "c" else np.float32)
            if values.ndim:
                return np.asfortranarray(values) if not plain and rng.random() < 0.2 else values
            return values.item() if rng.random() < 0.5 else values[()]

        return tuple(map(argument, self.domains))


def sample(function, *domains, single=True):
    return Sample(function, domains, single)


seeds = st.integers(2, 10_000)
