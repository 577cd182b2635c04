"""Find how to push a cart so that the pole hanging from it swings up and comes to rest: optimal control."""

import sys
from dataclasses import dataclass
from math import cos, sin

import matplotlib.pyplot as plt
import numpy as np
from scipy.optimize import minimize

import tangentish

DURATION, PUSHES, SUBSTEPS = 2.0, 40, 5
MAX_FORCE = 10.0
UPRIGHT = np.array([0.0, np.pi, 0.0, 0.0])  # position, angle and their rates


@dataclass
class CartPole:
    cart_mass: float = 1.0
    bob_mass: float = 0.3
    length: float = 0.5
    gravity: float = 9.81

    def accelerations(self, angle, spin, force):
        s, c = sin(angle), cos(angle)
        pull = self.bob_mass * s * (self.length * spin**2 + self.gravity * c)
        linear = (force + pull) / (self.cart_mass + self.bob_mass * s**2)
        return linear, -(linear * c + self.gravity * s) / self.length

    def simulate(self, forces):
        dt = DURATION / (PUSHES * SUBSTEPS)
        position = angle = speed = spin = 0.0
        states = np.zeros((PUSHES + 1, 4))
        for k, force in enumerate(forces):
            for _ in range(SUBSTEPS):
                linear, angular = self.accelerations(angle, spin, force)
                speed += dt * linear
                spin += dt * angular
                position += dt * speed
                angle += dt * spin
            states[k + 1] = position, angle, speed, spin
        return states


@tangentish.value_and_grad
def cost(forces, system, penalty):
    miss = system.simulate(forces)[-1] - UPRIGHT
    return np.mean(forces**2) + penalty * np.sum(miss**2)


def main(path="swing_up.png"):
    system, forces = CartPole(), np.zeros(PUSHES)
    for penalty in (1e1, 1e2, 1e3, 1e4):  # each answer is the start for a stricter problem
        forces = minimize(cost, forces, (system, penalty), jac=True, bounds=[(-MAX_FORCE, MAX_FORCE)] * PUSHES).x
    states = system.simulate(forces)

    print(f"root mean square force in newtons: {np.sqrt(np.mean(forces**2)):.2f}")
    print(f"final angle in degrees: {np.degrees(states[-1, 1]):.1f}")
    print(f"largest miss in position, angle and their rates: {np.abs(states[-1] - UPRIGHT).max():.4f}")
    draw(system, forces, states, path)


def draw(system, forces, states, path):
    figure, (top, bottom) = plt.subplots(2, figsize=(8, 4.2), height_ratios=(2, 1), sharex=True, layout="constrained")
    times, scale = np.linspace(0, DURATION, PUSHES + 1), 0.4
    bob_x = times + scale * system.length * np.sin(states[:, 1])
    bob_y = -scale * system.length * np.cos(states[:, 1])
    for t, x, y in zip(times, bob_x, bob_y, strict=True):
        top.plot([t, x], [0, y], "o-", color=plt.cm.viridis(0.9 * t / DURATION), markevery=[1], linewidth=1)
    top.plot(times, 0 * times, "ks", markersize=3)
    top.set(title="The pole at each moment, from hanging to balanced", aspect=1)
    top.axis("off")
    bottom.stairs(forces, times, fill=True, color="grey", label="push on the cart")
    bottom.hlines([-MAX_FORCE, MAX_FORCE], 0, DURATION, "C3", "dashed", linewidth=1, label="limit")
    figure.legend(loc="outside lower center", ncols=2, frameon=False)
    bottom.set(xlabel="time (s)", ylabel="force (N)")
    figure.savefig(path)


if __name__ == "__main__":
    main(*sys.argv[1:])
