"""Fit the rate constants of a stiff reaction to a table of concentrations, through `solve_ivp` as it stands.

The table in kinetics.csv is synthetic: Robertson's reaction with the constants in `TRUTH`, and 3% of noise.
"""

import sys
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
from scipy.integrate import solve_ivp
from scipy.optimize import least_squares

import tangentish

NAMES = ["A -> B", "B + C -> A + C", "2 B -> B + C"]
TRUTH = np.array([0.04, 1e4, 3e7])
NOISE = 0.03  # of the logarithm of a concentration


def reactions(t, y, k1, k2, k3):
    a, b, c = y
    decay, recovery, pairing = k1 * a, k2 * b * c, k3 * b * b
    return [recovery - decay, decay - recovery - pairing, pairing]


def simulate(log_rates, times):
    k1, k2, k3 = np.exp(log_rates)
    start, span = [1.0, 0.0, 0.0], (0.0, times[-1])
    return solve_ivp(reactions, span, start, "LSODA", times, args=(k1, k2, k3), rtol=1e-6, atol=1e-12).y.T


def residuals(log_rates, times, measured):
    return np.log(simulate(log_rates, times) / measured).ravel() / NOISE


def slopes(log_rates, times, measured):
    """The Jacobian of the residuals. With three constants and many residuals, a column at a time is cheapest."""
    arguments = log_rates, times, measured
    return np.transpose([tangentish.jvp(residuals, arguments, (unit, None, None))[1] for unit in np.eye(3)])


def main(path="kinetics.png"):
    table = np.loadtxt(Path(__file__).with_name("kinetics.csv"), delimiter=",", skiprows=2)
    times, measured = table[:, 0], table[:, 1:]

    guess = np.log([0.2, 1e3, 1e6])
    fit = least_squares(residuals, guess, slopes, args=(times, measured), ftol=1e-6)
    errors = np.sqrt(np.diag(np.linalg.inv(fit.jac.T @ fit.jac)))  # of the logarithms, and so relative
    for name, rate, error, true in zip(NAMES, np.exp(fit.x), errors, TRUTH, strict=True):
        value, spread, truth = (
            np.format_float_positional(each, 3, fractional=False, trim="-") for each in (rate, rate * error, true)
        )
        print(f"{name + ':':16} {value} +- {spread}   truth {truth}")
    draw(times, measured, guess, fit.x, path)


def draw(times, measured, guess, fitted, path):
    figure, axes = plt.subplots(figsize=(8, 3.7), layout="constrained")
    t, magnified = np.geomspace(times[0], times[-1], 300), np.array([1.0, 2e4, 1.0])
    first, last = simulate(guess, t), simulate(fitted, t)
    for k, name in enumerate(["A", "B × 20,000", "C"]):
        axes.plot(times, measured[:, k] * magnified[k], "o", color=f"C{k}", markersize=4, label=name)
        axes.plot(t, last[:, k] * magnified[k], color=f"C{k}")
        axes.plot(t, first[:, k] * magnified[k], ":", color=f"C{k}", linewidth=1)
    axes.plot([], "k-", label="fit")
    axes.plot([], "k:", linewidth=1, label="first guess")
    axes.set(title="Robertson's reaction, fitted to synthetic data", xlabel="seconds", ylabel="concentration")
    axes.set(xscale="log", xlim=(0.7 * t[0], 1.4 * t[-1]), ylim=(-0.03, 1.15))
    figure.legend(loc="outside lower center", ncols=5, frameon=False)
    figure.savefig(path)


if __name__ == "__main__":
    main(*sys.argv[1:])
