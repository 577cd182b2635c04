"""Turn generated text into a function that tracebacks, pdb and `inspect` can read."""

import hashlib
import linecache
import warnings
import weakref
from typing import Any

from ..backends.python.module import Module
from ..objects.callables import GENERATED

_users: weakref.WeakKeyDictionary[Any, str] = weakref.WeakKeyDictionary()


def load(module: Module) -> Any:
    filename = f"<tangentish {module.function} {hashlib.sha256(module.text.encode()).hexdigest()[:8]}>"
    linecache.cache[filename] = len(module.text), None, [line + "\n" for line in module.text.split("\n")], filename
    namespace = {"__name__": GENERATED, **module.handed_in}
    with warnings.catch_warnings(action="ignore", category=SyntaxWarning):  # `None[0]`, on a path not taken
        exec(compile(module.text, filename, "exec", dont_inherit=True), namespace)
    function = namespace[module.function]
    _users[function] = filename
    weakref.finalize(function, _forget, filename).atexit = False
    return function


def _forget(filename: str) -> None:
    if filename not in list(_users.values()):
        linecache.cache.pop(filename, None)
