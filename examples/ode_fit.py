"""Fit a predator-prey model to noisy counts, with standard errors and a forecast that knows its own uncertainty."""

import sys

import matplotlib.pyplot as plt
import numpy as np
from scipy.optimize import least_squares

import tangentish

NAMES = ["birth rate", "predation", "death rate", "conversion", "initial prey", "initial predators"]
PER_YEAR = 4  # steps of the integrator
NOISE = 0.15  # of the logarithm of a count


def lotka_volterra(state, birth, predation, death, conversion):
    prey, predators = state
    return np.array([prey * (birth - predation * predators), predators * (conversion * prey - death)])


def simulate(params, years):
    rates, h = params[:4], 1 / PER_YEAR
    path = np.empty((years * PER_YEAR + 1, 2))
    path[0] = params[4:]
    for i in range(years * PER_YEAR):
        k1 = lotka_volterra(path[i], *rates)
        k2 = lotka_volterra(path[i] + h / 2 * k1, *rates)
        k3 = lotka_volterra(path[i] + h / 2 * k2, *rates)
        k4 = lotka_volterra(path[i] + h * k3, *rates)
        path[i + 1] = path[i] + h / 6 * (k1 + 2 * k2 + 2 * k3 + k4)
    return path


def residuals(params, counts):
    predicted = simulate(params, len(counts) - 1)[::PER_YEAR]
    return np.log(predicted / counts).ravel() / NOISE


def negative_log_likelihood(params, counts):
    return 0.5 * np.sum(residuals(params, counts) ** 2)


def main(path="ode_fit.png"):
    truth = np.array([0.55, 0.028, 0.8, 0.024, 33.0, 6.0])
    counts = simulate(truth, 15)[::PER_YEAR]
    counts *= np.random.default_rng(0).lognormal(sigma=NOISE, size=counts.shape)

    guess = [0.7, 0.04, 0.7, 0.03, *counts[0]]
    fit = least_squares(residuals, guess, tangentish.jacobian(residuals), bounds=(0, np.inf), args=(counts,))
    covariance = np.linalg.inv(tangentish.hessian(negative_log_likelihood)(fit.x, counts))
    for name, value, error, true in zip(NAMES, fit.x, np.sqrt(np.diag(covariance)), truth, strict=True):
        print(f"{name + ':':18} {value:7.4f} +- {error:.4f}   truth {true:g}")

    # The Jacobian of the whole path, of shape (time, species, parameter), carries the covariance over to it.
    slopes = tangentish.jacobian(simulate)(fit.x, 35)
    spread = np.sqrt(np.einsum("tsi,ij,tsj->ts", slopes, covariance, slopes))
    draw(counts, simulate(fit.x, 35), spread, simulate(truth, 35), path)


def draw(counts, fitted, spread, truth, path):
    figure, axes = plt.subplots(figsize=(8, 3.7), layout="constrained")
    t = np.arange(len(fitted)) / PER_YEAR
    for k, name in enumerate(["prey", "predators"]):
        low, high = fitted[:, k] - 2 * spread[:, k], fitted[:, k] + 2 * spread[:, k]
        axes.fill_between(t, low, high, color=f"C{k}", alpha=0.25, linewidth=0)
        axes.plot(t, fitted[:, k], color=f"C{k}")
        axes.plot(counts[:, k], "o", color=f"C{k}", markersize=4, label=f"{name} counted")
    axes.plot(t, truth, "k:", linewidth=1, label=["truth", None])
    axes.axvline(len(counts) - 1, color="grey", linewidth=1)
    axes.text(len(counts) - 0.7, 0.94, "forecast →", transform=axes.get_xaxis_transform())
    axes.set(title="The fitted model, ± 2 standard errors", xlabel="year", ylabel="thousands", xlim=(-0.3, t[-1]))
    axes.set_ylim(0, 100)
    figure.legend(loc="outside lower center", ncols=3, frameon=False)
    figure.savefig(path)


if __name__ == "__main__":
    main(*sys.argv[1:])
