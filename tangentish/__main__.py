"""Print a function's derivative, or write it as a module to check in."""

import argparse
import contextlib
import functools
import importlib
import importlib.util
import shlex
import sys
import traceback
import types
from collections.abc import Sequence
from importlib.machinery import SourceFileLoader
from pathlib import Path
from typing import Any

import numpy as np

from .api.derivative import Derivative
from .api.inspection import explain
from .api.jacobians import Jacobian
from .driver.request import Request, parameters_of
from .errors import TangentishError
from .export.notation import read_type
from .export.plan import MODES, Plan, compile_plan
from .export.writing import export
from .frontend.signatures import TypeSignature, describe

PROGRAM = "python -m tangentish"


class _Mistake(Exception):
    """A usage error, which gives the exit status 2."""


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(PROGRAM, description=__doc__, allow_abbrev=False)
    add = parser.add_argument
    add("target", metavar="FILE:FUNCTION", help="such as model.py:loss or package.module:loss")
    add("--mode", choices=MODES, help="the derivative to take (default: grad)")
    add("--wrt", metavar="NAMES", help="the arguments to differentiate, by name or position: w,b or 0,1 (default: 0)")
    add("--type", action="append", default=[], metavar="NAME=TYPE", help="such as steps=int or 'x=float32[:, :]'")
    add("--example", action="append", default=[], metavar="NAME=VALUE", help="a type by example: 'x=np.zeros(3)'")
    add("--has-aux", action="store_true", help="the function returns (value, aux)")
    add("--jit", action="store_true", help="compile loops to machine code")
    add("-o", "--output", type=Path, metavar="FILE", help="write a module that runs without tangentish")
    return parser


def main(arguments: Sequence[str]) -> int:
    parser = _parser()
    options = parser.parse_args(arguments)
    try:
        with contextlib.redirect_stdout(sys.stderr):  # the user's module may print as it is imported
            module, name = _load(options.target)
            plan = _plan(module, name, options)
            given = _types(plan, vars(module), options)
        if options.output:
            text, function, notes = export(plan, given, f"{PROGRAM} {shlex.join(arguments)}")
            _save(text, options.output)
            notes = [f"Wrote {function} to {options.output}.", *notes]
        else:
            compiled = compile_plan(plan, given)
            print(compiled.source(), end="")
            notes = explain(compiled.derivative)
    except _Mistake as mistake:
        parser.error(str(mistake))
    except TangentishError as error:
        print(error, file=sys.stderr)
        return 1
    sys.stderr.writelines(f"{note}\n" for note in notes)
    return 0


def _load(target: str) -> tuple[types.ModuleType, str]:
    place, _, name = target.rpartition(":")
    if not place or not all(part.isidentifier() for part in name.split(".")):
        raise _Mistake(f"name the function after a colon, as in model.py:loss, not {target}")
    if place.endswith(".py") or Path(place).is_file():
        return _load_file(Path(place)), name
    try:
        return importlib.import_module(place), name
    except (ModuleNotFoundError, TypeError) as error:
        if isinstance(error, ModuleNotFoundError) and not f"{place}.".startswith(f"{error.name}."):
            raise  # the module is there, and something that it imports is not
        raise _Mistake(f"there is no file or module {place}") from None


def _load_file(path: Path) -> types.ModuleType:
    """Import a file under its name in its package, with its root on `sys.path`, so that its own imports work."""
    if not path.is_file():
        raise _Mistake(f"there is no Python file {path}")
    root = next(folder for folder in path.absolute().parents if not (folder / "__init__.py").exists())
    sys.path.insert(0, str(root))
    if root != path.absolute().parent:
        parts = path.absolute().relative_to(root).with_suffix("").parts
        return importlib.import_module(".".join(parts).removesuffix(".__init__"))
    spec = importlib.util.spec_from_loader(path.stem, SourceFileLoader(path.stem, str(path.absolute())))
    assert spec and spec.loader
    module = importlib.util.module_from_spec(spec)
    sys.modules.setdefault(path.stem, module)
    try:
        spec.loader.exec_module(module)
    except SyntaxError as error:
        raise _Mistake(f"{path} is not valid Python:\n{''.join(traceback.format_exception_only(error))}") from None
    return module


def _plan(module: types.ModuleType, name: str, options: argparse.Namespace) -> Plan:
    try:
        function: Any = functools.reduce(getattr, name.split("."), module)
    except AttributeError:
        own = [key for key, each in vars(module).items() if getattr(each, "__module__", None) == module.__name__]
        raise _Mistake(f"{module.__name__} has no {name}; it defines {', '.join(own) or 'no function'}") from None
    if not callable(function):
        raise _Mistake(f"{name} is a {type(function).__name__}, not a function")
    mode, has_aux, jit = options.mode or "grad", options.has_aux, options.jit
    chosen: Sequence[int | str] = ()
    if isinstance(function, Derivative | Jacobian) and not options.mode:  # the decorator gives the options
        request = (function._forward if isinstance(function, Jacobian) else function)._transform
        mode = "jacobian" if isinstance(function, Jacobian) else _mode_of(request)
        for _ in range(2 if mode == "hvp" else 1):
            function, name = function._function, f"{name}.__wrapped__"
        chosen, has_aux, jit = request.chosen, has_aux or request.has_aux, jit or request.jit
    chosen = options.wrt.split(",") if options.wrt else chosen
    if has_aux and mode not in ("grad", "value_and_grad"):
        raise _Mistake("--has-aux goes with the modes grad and value_and_grad")
    if jit and mode in ("vjp", "jvp"):
        raise _Mistake(f"--jit does not go with the mode {mode}")
    argnums = tuple(_position(function, str(each).strip()) for each in chosen)
    return Plan(function, module.__name__, name, mode, argnums, has_aux, jit)


def _mode_of(request: Request) -> str:
    return "hvp" if request.is_forward else "value_and_grad" if request.with_value else "grad"


def _position(function: Any, word: str) -> int:
    names = [each.name for each in parameters_of(function)]
    if word in names:
        return names.index(word)
    is_open_ended = any(each.kind is each.VAR_POSITIONAL for each in parameters_of(function))
    if not word.isdecimal() or (int(word) >= len(names) and not is_open_ended):
        raise _Mistake(f"the function has no parameter {word}; it takes ({', '.join(names)})")
    return int(word)


def _types(plan: Plan, namespace: dict[str, Any], options: argparse.Namespace) -> dict[str, TypeSignature]:
    def by_example(text: str, namespace: dict[str, Any]) -> TypeSignature:
        return describe(eval(text.strip(), {"np": np, **namespace}))

    given = {}
    for option, read in (("type", read_type), ("example", by_example)):
        for setting in getattr(options, option):
            word, equals, text = setting.partition("=")
            if not equals:
                raise _Mistake(f"--{option} {setting} has no name: write NAME={setting}")
            name = parameters_of(plan.function)[: _position(plan.function, word.strip()) + 1][-1].name
            try:
                given[name] = read(text, namespace)
            except Exception as error:  # an example is any expression
                raise _Mistake(f"--{option} {setting}: {error}") from None
    return given


def _save(text: str, path: Path) -> None:
    try:
        if path.exists() and (found := path.read_bytes()).strip() and f"    {PROGRAM} ".encode() not in found:
            raise _Mistake(f"{path} exists and was not written by this command; delete it, or choose another name")
        path.write_text(text, encoding="utf-8")
    except OSError as error:
        raise _Mistake(f"cannot write {path}: {error.strerror}") from None


if __name__ == "__main__":
    sys.stdout.reconfigure(encoding="utf-8")  # type: ignore[union-attr]  # as Python expects of source
    sys.exit(main(sys.argv[1:]))
