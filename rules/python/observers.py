"""Functions that inspect values or read the clock, and return none of their arguments.

The engine tracks the text and files that they make, and refuses a number that is read back from those.
"""

import io
import json
import logging
import pprint
import time
import warnings

import numpy as np

from . import adjoint

_LEVELS = ("debug", "info", "warning", "error", "exception", "critical", "log")

adjoint(
    *(getattr(owner, name) for owner in (logging, logging.Logger, logging.LoggerAdapter) for name in _LEVELS),
    *(logging.getLogger, logging.Logger.isEnabledFor, warnings.warn, pprint.pprint, pprint.pp, time.sleep),
    *(io.TextIOWrapper.write, io.TextIOWrapper.flush, io.StringIO.write),
    *(np.save, np.savez, np.savez_compressed, np.savetxt, json.dump),
    constant=True,
    effects=True,
)
adjoint(pprint.pformat, json.dumps, constant=True, dtype=str)
adjoint(np.ndarray.tobytes, constant=True, dtype=bytes)

_CLOCKS = ("time", "perf_counter", "monotonic", "process_time")

adjoint(*(getattr(time, name) for name in _CLOCKS), constant=True, effects=True, dtype=float)
adjoint(*(getattr(time, f"{name}_ns") for name in _CLOCKS), constant=True, effects=True, dtype=int)
