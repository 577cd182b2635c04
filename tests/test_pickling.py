"""A derivative pickles wherever its function does."""

import copy
import functools
import pickle
import subprocess
import sys

import pytest

from tangentish import checkpoint, grad, hessian, hvp, jacobian, value_and_grad

# Made by version 0.1: `value_and_grad(operator.mul, (1, 0))` and `grad(math.sin)`.
PRODUCT = (
    b"\x80\x04\x95K\x00\x00\x00\x00\x00\x00\x00\x8c\x19tangentish.api.derivative\x94\x8c\x07restore\x94\x93\x94"
    b"(\x8c\t_operator\x94\x8c\x03mul\x94\x93\x94K\x01K\x00\x86\x94)\x88\x89t\x94R\x94."
)
SINE = b"ctangentish.api.derivative\nrestore\np0\n(cmath\nsin\np1\nI0\n(tI00\nI00\ntp2\nRp3\n."


def cube(x):
    return x**3


@grad
@grad
def curvature(x):
    return x**3


def with_aux(x, scale=2.0):
    return scale * x * x, "aux"


class Spring:
    def __init__(self, stiffness):
        self.stiffness = stiffness

    def energy(self, x):
        return self.stiffness * x**3

    force = grad(energy)

    @value_and_grad
    def both(self, x):
        return self.stiffness * x

    @staticmethod
    @grad
    def unit(x):
        return x * x


def test_stored_pickles_still_load():
    assert pickle.loads(PRODUCT)(2.0, 3.0) == (6.0, (2.0, 3.0))
    assert pickle.loads(SINE)(0.0) == 1.0


CASES = {
    "called": (grad(cube), 12.0),
    "twice": (grad(grad(cube)), 12.0),
    "decorated twice": (curvature, 12.0),
    "of a decorated function": (grad(curvature), 6.0),
    "options": (grad(with_aux, argnames="scale", has_aux=True), (4.0, "aux")),
    "partial": (grad(functools.partial(with_aux, scale=3.0), has_aux=True), (12.0, "aux")),
    "decorated method": (Spring(5.0).both, (10.0, 5.0)),
    "method under another name": (Spring(5.0).force, 60.0),
    "jacobian": (jacobian(cube, mode="reverse"), 12.0),
    "hessian": (hessian(cube), 12.0),
    "hvp": (functools.partial(hvp(cube), 2.0), 24.0),
    "checkpoint": (grad(checkpoint(cube)), 12.0),
    "static method": (Spring.unit, 4.0),
}


@pytest.mark.parametrize("name", CASES)
def test_round_trip(name):
    df, want = CASES[name]
    assert pickle.loads(pickle.dumps(df))(2.0) == copy.deepcopy(df)(2.0) == df(2.0) == want


@pytest.mark.parametrize("protocol", range(pickle.HIGHEST_PROTOCOL + 1))
def test_every_protocol(protocol):
    pair = pickle.loads(pickle.dumps((grad(cube), Spring(5.0).both), protocol))
    assert [df(2.0) for df in pair] == [12.0, (10.0, 5.0)]


def test_an_object_that_holds_its_own_derivative():
    spring = Spring(5.0)
    spring.slope = grad(spring.energy)
    other = pickle.loads(pickle.dumps(spring))
    other.stiffness = 1.0
    assert (other.slope(2.0), spring.slope(2.0)) == (12.0, 60.0)


def test_a_lambda_fails_as_it_does_alone():
    with pytest.raises((pickle.PicklingError, AttributeError), match="lambda"):
        pickle.dumps(grad(lambda x: x))


POOL = """
import multiprocessing, sys, tangentish, tangentish.interop

@tangentish.grad
def dcube(x):
    return x**3

if __name__ == "__main__":
    with multiprocessing.get_context("spawn").Pool(1) as pool:
        print(pool.map(dcube, [1.0, 2.0]), sys.modules.keys() & {"torch", "jax", "cupy", "cloudpickle"})
"""


def test_a_script_sends_a_decorated_function_to_a_pool_and_imports_no_framework(tmp_path):
    (script := tmp_path / "pool.py").write_text(POOL)
    finished = subprocess.run([sys.executable, script], capture_output=True, text=True, timeout=60)
    assert finished.stdout == "[3.0, 12.0] set()\n", finished.stderr
