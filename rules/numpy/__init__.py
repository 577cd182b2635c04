"""Rules for NumPy, and for the operators and `math` functions that mean the same."""

import importlib
import pkgutil

for _module in pkgutil.iter_modules(__path__):
    importlib.import_module(f"{__name__}.{_module.name}")

importlib.import_module("..runtime", __name__)  # its helpers work on NumPy's arrays
