import operator
import numpy as np
from ..runtime import check_scalar
from ..syntax import callables, source
from ..errors import Location
from ..taped.interpreter import Nested
from ..taped.recording import Recording

def _loc(f):
    u = callables.underlying_function(f)
    return source.result_location(u) if u else Location("?", 0)

class Derivative(Nested):
    def __init__(self, f, argnums, value):
        self.f, self.argnums, self.value = f, argnums, value
    def __call__(self, *a, **k):
        return self.call_within(operator.call, a, k)
    def call_within(self, run, args, kwargs):
        wrt = self.argnums if isinstance(self.argnums, tuple) else (self.argnums,)
        r = Recording(self.f, args, kwargs, wrt, _loc(self.f), run)
        check_scalar(r.value, *_loc(self.f))
        g = r.pull_back(1.0)
        g = tuple(g[i] for i in wrt) if isinstance(self.argnums, tuple) else g[self.argnums]
        return (r.value, g) if self.value else g

def grad(f, argnums=0): return Derivative(f, argnums, False)
def value_and_grad(f, argnums=0): return Derivative(f, argnums, True)
def vjp(f, *primals):
    r = Recording(f, primals, {}, range(len(primals)), _loc(f))
    return r.value, lambda c: tuple(r.pull_back(c).values())

class Vjp(Nested):
    def __call__(self, *a):
        return self.call_within(operator.call, a, {})
    def call_within(self, run, args, kwargs):
        f, *primals = args
        r = Recording(f, primals, {}, range(len(primals)), _loc(f), run)
        return r.value, Pull(r)
class Pull(Nested):
    def __init__(self, r): self.r = r
    def __call__(self, c): return tuple(self.r.pull_back(c).values())
    def call_within(self, run, args, kwargs): return self(*args)
vjp = Vjp()
