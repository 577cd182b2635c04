"""The places where Python and IPython keep a function's text. `source` checks each against the bytecode."""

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
    """The code that `%time` and similar magics ran. IPython keeps it only as a string argument in the history."""
    for number, cell in reversed(list(enumerate(shell.history_manager.input_hist_parsed))):
        with contextlib.suppress(SyntaxError):
            for node in ast.walk(ast.parse(cell)) if "_magic(" in cell else ():
                match node:
                    case ast.Call(ast.Attribute(attr="run_cell_magic" | "run_line_magic"), [*_, ast.Constant(body)]):
                        yield f"<magic in cell {number}>", shell.transform_cell(_TIMEIT_OPTIONS.sub("", str(body)))


def keep(file: str, text: str) -> None:
    """Put a text into `linecache`, so that messages and generated comments can quote it."""
    if "".join(linecache.getlines(file)) != text:
        linecache.cache[file] = len(text), None, [line + "\n" for line in text.split("\n")], file
