"""Every fact that was compiled in is checked on each call, and checking takes work in proportion to the arguments."""

import abc
import dataclasses
import enum
import functools
import os
import random
import threading
import types

import numpy as np
import pytest
import scipy.special

import tangentish
from tangentish.driver import cache
from tangentish.frontend import signatures
from tangentish.runtime import overlap

X = np.array([0.5, 1.5])


def test_a_library_function_is_replaced(monkeypatch):
    gradient = tangentish.grad(lambda x: np.sum(scipy.special.expit(x)) * random.random() * np.pi)
    gradient(X)
    monkeypatch.setattr(scipy.special, "expit", lambda x: x * x)
    monkeypatch.setattr(random, "random", lambda: 0.25)
    np.testing.assert_allclose(gradient(X), 0.5 * np.pi * X)


@pytest.mark.parametrize(
    "make", [lambda: types.ModuleType("settings"), lambda: type("Settings", (), {}), lambda: lambda: 0]
)
def test_an_optional_setting_comes_and_goes(make):
    settings = make()
    gradient = tangentish.grad(lambda x: x * getattr(settings, "gain", 2.0))
    assert gradient(1.0) == 2.0
    settings.gain = 3.0
    assert gradient(1.0) == 3.0
    del settings.gain
    assert gradient(1.0) == 2.0


def test_a_class_gains_methods():
    class Base:
        def energy(self, x):
            return 2.0 * x

    class Middle(Base):
        pass

    @dataclasses.dataclass
    class Model(Middle):
        gain: float

        def energy(self, x):
            return super().energy(x) * self.gain if self else x

    gradient = tangentish.grad(lambda x: Model(1.0).energy(x))
    assert gradient(1.0) == 2.0
    Middle.energy = lambda self, x: 5.0 * x
    assert gradient(1.0) == 5.0
    Middle.__setattr__ = lambda self, name, value: object.__setattr__(self, name, 2.0 * value)
    assert gradient(1.0) == 10.0
    Base.gain = property(lambda self: 3.0, lambda self, value: None)
    assert gradient(1.0) == 15.0
    Base.__len__ = lambda self: 0
    assert gradient(1.0) == 1.0


def test_a_class_is_registered_with_an_abstract_one():
    class Marker(abc.ABC):  # noqa: B024
        pass

    class Model:
        pass

    gradient = tangentish.grad(lambda x: x * (3.0 if isinstance(Model(), Marker) else 2.0))
    assert gradient(1.0) == 2.0
    Marker.register(Model)
    assert gradient(1.0) == 3.0


def test_a_callable_library_object_changes():
    polynomial = np.poly1d([1.0, 2.0, 3.0])
    gradient = tangentish.grad(lambda x: (polynomial.order + len(polynomial) + polynomial[0]) * x)
    assert gradient(1.0) == 7.0
    polynomial[4], polynomial[0] = 5.0, 1.0
    assert gradient(1.0) == 9.0


def test_a_member_of_an_enumeration_of_strings_changes():
    Mode = enum.StrEnum("Mode", "SOFT HARD")
    mode = Mode.SOFT
    gradient = tangentish.grad(lambda x: x * (2.0 if mode == "soft" else 3.0))
    assert gradient(1.0) == 2.0
    mode = Mode.HARD
    assert gradient(1.0) == 3.0


@dataclasses.dataclass
class Spring:
    stiffness: float

    def energy(self, x, power=2):
        return self.stiffness * x**power


def scaled(gain):
    return lambda x: gain * x**2


@pytest.mark.parametrize(
    "make", [scaled, lambda k: Spring(k).energy, lambda k: functools.partial(Spring(k).energy, power=2)]
)
def test_a_fresh_callable_among_the_arguments_is_compiled_once(make, monkeypatch):
    gradient = tangentish.grad(lambda x, loss: loss(x))
    assert gradient(1.0, make(2.0)) == 4.0
    monkeypatch.setattr(cache, "compile_program", None)
    assert gradient(1.0, make(3.0)) == 6.0


class Node:
    def __init__(self):
        self.neighbours, self.weight = [], 2.0


def calls_of(monkeypatch, module, name):
    calls, original = [], getattr(module, name)
    monkeypatch.setattr(module, name, lambda *args: calls.append(None) or original(*args))
    return calls


def test_each_object_of_a_graph_is_described_once(monkeypatch):
    nodes = [Node() for _ in range(40)]
    for node in nodes:
        node.neighbours += nodes
    calls = calls_of(monkeypatch, signatures, "parts_of")
    assert tangentish.grad(lambda x, node: x * node.weight)(1.0, nodes[0]) == 2.0
    assert len(calls) <= len(nodes)


@pytest.mark.parametrize("views", [list, lambda a: list(a.T), lambda a: [a[k::10, ::-1] for k in range(10)]])
def test_many_views_of_one_array_are_not_compared_in_pairs(views, monkeypatch):
    calls, array = calls_of(monkeypatch, overlap, "share_entries"), np.zeros((50, 50))
    assert not overlap.overlaps([views(array)], [0])
    assert overlap.overlaps([views(array), array[7, 7:8]], [0])
    assert overlap.overlaps([[*views(array), np.broadcast_to(array[3, 3:4], (4, 4))]], [0])
    assert not calls


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
@pytest.mark.filterwarnings("ignore:.*fork.*")
def test_a_child_that_is_forked_during_a_compilation_can_compile(monkeypatch):
    started, original = threading.Event(), cache.compile_program

    def slowly(*args):
        started.set()
        threading.Event().wait(0.1)
        return original(*args)

    monkeypatch.setattr(cache, "compile_program", slowly)
    thread = threading.Thread(target=tangentish.grad(lambda x: x**3), args=(1.0,))
    thread.start()
    started.wait()
    if not (child := os.fork()):
        threading.Timer(20, os._exit, [1]).start()
        os._exit(int(tangentish.grad(lambda x: x * x)(3.0) != 6.0))
    thread.join()
    assert os.waitpid(child, 0)[1] == 0
