"""One part of Python's data model, as templates that the writer mixes with those of `grammar`."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field


@dataclass(frozen=True)
class Feature:
    """An expression may add to `log` or fill a cache, but only a statement may change other state.

    That is because the finite differences of an inner derivative evaluate an expression many times.
    """

    statements: Sequence[str] = ()
    S: Sequence[str] = ()  # expressions of each shape
    V: Sequence[str] = ()
    Q: Sequence[str] = ()
    B: Sequence[str] = ()
    blocks: Sequence[str] = ()  # statements with a `{suite}` inside
    variables: Mapping[str, tuple[str, str]] = field(default_factory=dict)  # the first value, and a term of the result
    methods: Sequence[Sequence[str]] = ()  # for each method of the class `Box`, its alternatives
    definitions: Sequence[str] = ()  # alternatives for the top of the module
    changes: Sequence[str] = ()  # what may happen between two calls
    is_static: bool = True
    refusal: str = ""  # a pattern for the cause, if the docs say that this may be refused
