"""The classes that rules have registered as structures, such as sparse matrices."""

from collections.abc import Callable, Collection
from typing import Any, NamedTuple


class Extension(NamedTuple):
    """The fields are the keywords of `register_class`."""

    parts: Callable[[Any], dict[str, Any] | None]
    build: Callable[[Any, dict[str, Any]], Any]
    matches: Callable[[Any, Any], bool]
    storage: Collection[str] = ()
    expose: Callable[[Any], None] | None = None


EXTENSIONS: dict[type, Extension] = {}


def register_class(*classes: type, **functions: Any) -> None:
    """Let instances be differentiated arguments and results, as docs/writing-rules.md describes."""
    EXTENSIONS.update(dict.fromkeys(classes, Extension(**functions)))


def extension_of(cls: type) -> Extension | None:
    for base in cls.__mro__:
        if base in EXTENSIONS:
            return EXTENSIONS[base]
    return None
