"""The places where Python and IPython keep the text of a function. None is trusted: `source` checks each."""

import ast
import contextlib
import inspect
import linecache
import re
import sys
import types
from collections.abc import Iterator
from typing import Any

from . import remote_source

_MAGIC_FILES = ("<timed exec>", "<timed eval>", "<magic-timeit>")
_TIMEIT_OPTIONS = re.compile(r"^(-[nrp] *\d+ +|-[tcqo]+ +)+")


def candidates(function: types.FunctionType) -> Iterator[tuple[str, str]]:
    """Texts that may hold the function, each with the name that messages should give it."""
    file = remote_source.file_of(function)
    yield file, "".join(linecache.getlines(file, function.__globals__))
    linecache.checkcache(file)
    yield file, "".join(linecache.getlines(file, function.__globals__))
    if file == "<string>":  # `python -c`
        yield from (("<command line>", argument) for argument in sys.orig_argv[1:])
    elif file in _MAGIC_FILES and "get_ipython" in function.__globals__:
        yield from _bodies_of_magics(function.__globals__["get_ipython"]())
    elif file.startswith("<frozen ") and (path := function.__globals__.get("__file__")):  # such as `collections.abc`
        yield path, "".join(linecache.getlines(path))
    elif file.startswith("<"):  # the prompt, from Python 3.13
        with contextlib.suppress(OSError):
            yield file, "".join(inspect.findsource(function)[0])


def _bodies_of_magics(shell: Any) -> Iterator[tuple[str, str]]:
    """`%time` and the like run code that is kept only in the history, as a string in a call of the magic."""
    for number, cell in reversed(list(enumerate(shell.history_manager.input_hist_parsed))):
        with contextlib.suppress(SyntaxError):
            for node in ast.walk(ast.parse(cell)) if "_magic(" in cell else ():
                match node:
                    case ast.Call(ast.Attribute(attr="run_cell_magic" | "run_line_magic"), [*_, ast.Constant(body)]):
                        yield f"<magic in cell {number}>", shell.transform_cell(_TIMEIT_OPTIONS.sub("", str(body)))


def keep(file: str, text: str) -> None:
    """Let messages and comments quote a text that `linecache` could not find by itself."""
    if "".join(linecache.getlines(file)) != text:
        linecache.cache[file] = len(text), None, [line + "\n" for line in text.split("\n")], file
