"""`match` on the tape. A pattern becomes nested tuples, so that each read of the subject can go through the hooks."""

from typing import Any

import gast

from ..syntax import trees
from ..syntax.trees import Node

_SEQUENCE, _MAPPING, _MATCHES_ITSELF = 1 << 5, 1 << 6, 1 << 22  # flags of a class
_ABSENT = object()


def as_data(pattern: Node) -> Node:
    """An expression for the pattern as `matches` takes it."""

    def tagged(tag: str, *parts: Node) -> Node:
        return trees.tuple_of([trees.constant(tag), *parts])

    def each(patterns: list[Node]) -> Node:
        return trees.tuple_of(map(as_data, patterns))

    match pattern:
        case gast.MatchValue():
            return tagged("eq", pattern.value)
        case gast.MatchSingleton():
            return tagged("is_", trees.constant(pattern.value))
        case gast.MatchAs():
            return tagged("as", trees.constant(pattern.name), each([pattern.pattern] if pattern.pattern else []))
        case gast.MatchStar():
            return tagged("star", trees.constant(pattern.name))
        case gast.MatchOr():
            return tagged("or", each(pattern.patterns))
        case gast.MatchSequence():
            return tagged("sequence", each(pattern.patterns))
        case gast.MatchMapping():
            return tagged("mapping", trees.tuple_of(pattern.keys), each(pattern.patterns), trees.constant(pattern.rest))
    names = trees.constant(tuple(pattern.kwd_attrs))
    return tagged("class", pattern.cls, each(pattern.patterns), names, each(pattern.kwd_patterns))


def captures(pattern: Node) -> list[str]:
    names = (getattr(node, "name", None) or getattr(node, "rest", None) for node in gast.walk(pattern))
    return sorted(set(filter(None, names)))


def matches(hooks: Any, subject: Any, pattern: tuple[Any, ...], captured: dict[Any, Any]) -> bool:
    def all_match(values: Any, patterns: Any) -> bool:
        pairs = zip(values, patterns, strict=True)
        return all(value is not _ABSENT and matches(hooks, value, each, captured) for value, each in pairs)

    match pattern:
        case ("eq" | "is_" as comparison, value):
            return bool(hooks.truth(hooks.compare(comparison, subject, value)))
        case ("as", name, inner):
            captured[name] = subject
            return all_match([subject] * len(inner), inner)
        case ("star", name):
            captured[name] = subject
            return True
        case ("or", options):
            return any(matches(hooks, subject, each, captured) for each in options)
        case ("sequence", parts) if type(subject).__flags__ & _SEQUENCE:
            items = _grouped(list(hooks.iterate(subject)), [part[0] for part in parts])
            return len(items) == len(parts) and all_match(items, parts)
        case ("mapping", keys, parts, rest) if type(subject).__flags__ & _MAPPING:
            get = hooks.attribute(subject, "get")
            captured[rest] = rest and {key: item for key, item in hooks.mapping(subject).items() if key not in keys}
            return all_match([hooks.call(get, key, _ABSENT) for key in keys], parts)
        case ("class", cls, positional, names, named) if isinstance(subject, cls):
            if len(positional) == 1 and cls.__flags__ & _MATCHES_ITSELF and not hasattr(cls, "__match_args__"):
                return matches(hooks, subject, ("class", cls, (), names, named), captured) and all_match(
                    [subject], positional
                )
            if len(leading := getattr(cls, "__match_args__", ())[: len(positional)]) < len(positional):
                raise TypeError(f"{cls.__name__}() accepts {len(leading)} positional sub-patterns")
            values = [hooks.call(getattr, subject, name, _ABSENT) for name in (*leading, *names)]
            return all_match(values, (*positional, *named))
    return False


def _grouped(items: list[Any], tags: list[str]) -> list[Any]:
    """With the spare items in one list, at the place of the star."""
    if "star" not in tags or len(items) < len(tags) - 1:
        return items
    start = tags.index("star")
    end = len(items) - (len(tags) - start - 1)
    return [*items[:start], items[start:end], *items[end:]]
