"""Rules for the builtins and the standard library."""

import importlib
import pkgutil

from tangentish.extend import with_defaults

from .. import DECLARATIONS

adjoint, tangent = with_defaults(**DECLARATIONS, takes_iterables=True)

for _module in pkgutil.iter_modules(__path__):
    importlib.import_module(f"{__name__}.{_module.name}")
