"""One table of samples for each module of rules."""

import importlib
import pkgutil

ALL = [
    sample
    for module in pkgutil.iter_modules(__path__)
    for sample in importlib.import_module(f"{__name__}.{module.name}").SAMPLES
]
