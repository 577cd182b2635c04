"""Bundle what an exported module refers to: copy in this package's helpers, transitively, and import the rest."""

import ast
import builtins
import collections
import functools
import importlib
import importlib.util
import inspect
import re
import symtable
import sys
from collections.abc import Hashable, Iterable, Iterator, Mapping

from ..objects import callables
from ..objects.devices import LIBRARIES

# The parts of this package that need nothing of the compiler.
_COPYABLE = (
    "tangentish_rules",
    "tangentish.runtime",
    "tangentish.objects.arrays",
    "tangentish.objects.devices",
    "tangentish.objects.extensions",
    "tangentish.objects.registry",
    *(type(each).__module__ for each in LIBRARIES),
    "tangentish.errors",
    f"{__package__}.checks",
    f"{__package__}.drivers",
)


class NotStandalone(Exception):
    """The derivative cannot run without this package. The text says why."""


class Text:
    """A module's source, from which statements are lifted with their comments and under new names."""

    def __init__(self, text: str, package: str = "") -> None:
        self.lines, self.package = text.split("\n"), package
        self.statements = ast.parse(text).body
        self.bindings: dict[str, list[ast.stmt]] = collections.defaultdict(list)
        for statement in self.statements:
            for name in _bound_by(statement):
                self.bindings[name].append(statement)

    def globals_of(self, statement: ast.stmt) -> list[str]:
        """The names of this module that the statement defines or reads."""
        return sorted(_global_names(statement) & self.bindings.keys())

    def lift(self, statement: ast.stmt, names: Mapping[str, str], edits: Iterable[tuple[ast.expr, str]] = ()) -> str:
        first = min(each.lineno for each in (statement, *getattr(statement, "decorator_list", ())))
        while first > 1 and self.lines[first - 2].startswith("#"):
            first -= 1
        lines = [line.encode() for line in self.lines[first - 1 : statement.end_lineno]]  # columns count bytes
        spans = [(node.lineno, node.col_offset, node.end_col_offset, text) for node, text in edits]
        for node in ast.walk(statement):
            if isinstance(node, ast.Name | ast.arg | ast.FunctionDef | ast.ClassDef):
                old = getattr(node, "id", None) or getattr(node, "arg", None) or getattr(node, "name", "")
                if names.get(old, old) != old:
                    line = lines[node.lineno - first]
                    word = re.compile(rb"(?<!\w)%s(?!\w)" % old.encode()).search(line, node.col_offset)
                    assert word
                    spans.append((node.lineno, *word.span(), names[old]))
        for number, start, end, text in sorted(spans, reverse=True):
            lines[number - first] = lines[number - first][:start] + text.encode() + lines[number - first][end:]
        return b"\n".join(lines).decode()


@functools.lru_cache(maxsize=1024)
def _global_names(statement: ast.stmt) -> set[str]:
    tables, found = [symtable.symtable(ast.unparse(statement), "", "exec")], set()
    for table in tables:
        found |= {each.get_name() for each in table.get_symbols() if each.is_global() or table is tables[0]}
        tables += table.get_children()
    return found


def _bound_by(statement: ast.stmt) -> Iterator[str]:
    """The names that a statement binds. Filling a table counts, so that a table is not copied without its entries."""
    match statement:
        case ast.FunctionDef() | ast.ClassDef():
            yield statement.name
        case ast.Import() | ast.ImportFrom():
            yield from (alias.asname or alias.name.partition(".")[0] for alias in statement.names)
        case _:
            loops = (each for each in ast.walk(statement) if isinstance(each, ast.comprehension))
            local = {node for each in loops for node in ast.walk(each.target)}
            for node in ast.walk(statement):
                match node:
                    case _ if node in local:
                        pass
                    case ast.Name(name, ast.Store()) | ast.Subscript(ast.Name(name), ctx=ast.Store()):
                        yield name
                    case ast.Expr(ast.Call(ast.Attribute(ast.Name(name)))):
                        yield name


@functools.cache
def _text_of(module: str) -> Text:
    loaded = importlib.import_module(module)
    text = Text(inspect.getsource(loaded), loaded.__package__ or "")
    for function in (each for each in text.statements if isinstance(each, ast.FunctionDef)):
        if all(ast.unparse(each).startswith(("adjoint(", "tangent(", "constant")) for each in function.decorator_list):
            function.decorator_list = []  # registering a function leaves it as it is
    return text


class Bundle:
    def __init__(self, variables: Iterable[str]) -> None:
        self.variables = set(variables)  # those of the generated code, which would hide a name that we make up
        self.names: dict[Hashable, str] = {}
        self.modules: set[tuple[str, str | None]] = set()  # `import module as alias`
        self.members: set[tuple[str, str, str]] = set()  # `from module import name as alias`
        self.helpers: dict[ast.stmt, str] = {}  # each after those that it needs
        self.begun: set[ast.stmt] = set()

    def claim(self, wanted: str, owner: Hashable) -> str:
        """Reserve a name for the owner in the exported module, adding underscores to `wanted` until it is free."""
        if owner not in self.names:
            name, taken = wanted, {*self.names.values(), *dir(builtins)}
            while name in taken or (name != wanted and name in self.variables):
                name += "_"
            self.names[owner] = name
        return self.names[owner]

    def take(self, module: str, name: str, wanted: str | None = None) -> str:
        """Import or copy what `from module import name` gives, and return its name in the bundle."""
        if module == "builtins":
            return name
        self._take_device_library(module)
        if not callables.is_ours_by_name(module):
            alias = self.claim(wanted or name, (module, name))
            self.members.add((module, name, alias))
            return alias
        if not module.startswith(_COPYABLE):  # it may only re-export a name of the runtime
            module = getattr(getattr(sys.modules.get(module), name, None), "__module__", module)
        if not module.startswith(_COPYABLE) or name not in _text_of(module).bindings:
            raise NotStandalone(f"its code calls {module}.{name}")
        return self.resolve(_text_of(module), name, wanted or name)

    def take_module(self, module: str, wanted: str | None = None) -> str:
        if callables.is_ours_by_name(module):
            raise NotStandalone(f"its code calls into {module}")
        package = module if wanted else module.partition(".")[0]
        alias = self.claim(wanted or package, package)
        self.modules |= {(module, None)} if alias == package else {(package, alias)}
        if alias != package and module != package:
            self.modules.add((module, self.claim("_" + module.replace(".", "_"), module)))
        self._take_device_library(module)
        return alias

    def _take_device_library(self, module: str) -> None:
        """The copied helpers recognise a library's arrays only if the statement that registers it is copied too."""
        for library in LIBRARIES:
            home = type(library).__module__
            if module.partition(".")[0] in library.packages or module.startswith(home):
                self.resolve(_text_of(home), "LIBRARY", "LIBRARY")

    def resolve(self, text: Text, name: str, wanted: str) -> str:
        """Import or copy a global of the text, and return its name in the bundle."""
        statement, *others = text.bindings[name]
        if isinstance(statement, ast.Import):
            aliases = [alias for each in (statement, *others) if isinstance(each, ast.Import) for alias in each.names]
            fitting = [each for each in aliases if (each.asname or each.name.partition(".")[0]) == name]
            return [self.take_module(each.name, each.asname) for each in fitting][0]
        if isinstance(statement, ast.ImportFrom):
            module = importlib.util.resolve_name("." * statement.level + (statement.module or ""), text.package)
            (original,) = (each.name for each in statement.names if (each.asname or each.name) == name)
            return self.take(module, original, wanted)
        if others or any(isinstance(node, ast.ImportFrom | ast.Global) for node in ast.walk(statement)):
            raise NotStandalone(f"its code needs {name}, which is not defined in one piece")
        alias = self.claim(wanted, (statement, name))
        if statement not in self.begun:
            self.begun.add(statement)
            self.helpers[statement] = text.lift(statement, self.resolve_all(text, statement))
        return alias

    def resolve_all(self, text: Text, statement: ast.stmt) -> dict[str, str]:
        return {name: self.resolve(text, name, name) for name in text.globals_of(statement)}

    def packages(self) -> list[str]:
        """What the module needs beyond Python itself."""
        every = {module.partition(".")[0] for module in [m for m, _ in self.modules] + [m for m, _, _ in self.members]}
        return sorted(every - sys.stdlib_module_names)

    def imports(self) -> str:
        lines = {(module, 0): f"import {module}" + (f" as {alias}" if alias else "") for module, alias in self.modules}
        for module in {module for module, _, _ in self.members}:
            names = sorted((name, alias) for origin, name, alias in self.members if origin == module)
            listed = ", ".join(name if name == alias else f"{name} as {alias}" for name, alias in names)
            lines[module, 1] = f"from {module} import {listed}"
        groups: tuple[list[str], list[str]] = [], []
        for module, kind in sorted(lines, key=lambda each: each[::-1]):
            groups[module.partition(".")[0] not in sys.stdlib_module_names].append(lines[module, kind])
        return "\n\n".join("\n".join(group) for group in groups if group)
