"""A program in a new module, and all that its calls leave behind."""

import contextlib
import io
import logging
import pathlib
import re
import shutil
import tempfile
import types
import weakref

import numpy as np

from . import custom_rules
from .classes import Fault
from .program import NAMES

_NUMBER = re.compile(r"(?:np\.float\d+\(|array\()?(-?\d+\.?\d*(?:e[-+]?\d+)?)")


class LoadedProgram:
    """Only one may be in use at a time, since `custom_rules` has state of its own."""

    def __init__(self, program, **replaced):
        custom_rules.reset()
        self.output, self.raised, self.folder = io.StringIO(), [], None
        if "FOLDER" in program.text:
            self.folder = tempfile.mkdtemp()
            weakref.finalize(self, shutil.rmtree, self.folder)
        self.namespace = NAMES | replaced | {"FOLDER": self.folder}
        self.given = set(self.namespace)
        self.call(exec, program.code, self.namespace)
        self.function = self.namespace["f"]
        if program.is_primed:
            self.call(self.function, *program.arguments())

    def call(self, function, *args):
        """None if it raises a Fault."""
        with contextlib.redirect_stdout(self.output):
            try:
                return function(*args)
            except Fault as fault:
                self.raised.append(fault.args[0])
                return None

    def change(self):
        """Only the first time."""
        self.namespace.pop("change", lambda: None)()

    def effects(self):
        """Each number or piece of text that is to be seen outside the function, by its path."""
        state = {name: value for name, value in self.namespace.items() if name not in self.given}
        files = {each.name: each.read_text() for each in pathlib.Path(self.folder).iterdir()} if self.folder else {}
        rules = custom_rules.DRIFT, custom_rules.REPORT, custom_rules.SETTINGS
        found = {"output": self.output.getvalue(), "raised": self.raised, "files": files, "rules": rules, **state}
        return dict(_flattened("", found))


def _flattened(path, value):
    if isinstance(value, str):  # the last digits of the numbers in it may differ
        yield path, "".join(_NUMBER.sub("#", value).replace(")", "").split())
        yield path + " (numbers)", np.array(_NUMBER.findall(value), float)
    elif isinstance(value, np.ndarray | np.number | int | float):
        yield path, np.array(value, complex)
    elif isinstance(value, list | tuple):
        for place, item in enumerate(value):
            yield from _flattened(f"{path}[{place}]", item)
    elif isinstance(value, dict | types.MappingProxyType):
        for name, item in value.items():
            if not name.startswith(("__", "cached")):
                yield from _flattened(f"{path}.{name}", item)
    elif hasattr(value, "__dict__") and not isinstance(value, logging.Logger):
        yield from _flattened(path, vars(value))
