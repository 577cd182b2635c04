"""Map the conductivity inside a plate from a few thermometers: 1,024 unknowns, one gradient for all of them."""

import sys

import matplotlib.pyplot as plt
import numpy as np
from scipy.optimize import minimize

import tangentish

N, STEPS, EVERY, DT = 32, 240, 20, 0.1
NOISE = 0.002
SENSORS = np.s_[2::4, 2::4]

y, x = np.mgrid[:N, :N] / N
STRIPES = np.array([np.cos(2 * np.pi * x), np.sin(2 * np.pi * x), np.cos(2 * np.pi * y), np.sin(2 * np.pi * y)])


def simulate(log_k):
    """Heat the plate in each pattern of stripes, and read the thermometers as it evens out."""
    k = np.exp(log_k)
    kx = 2 / (1 / k[:, 1:] + 1 / k[:, :-1])  # two half cells in series
    ky = 2 / (1 / k[1:] + 1 / k[:-1])
    u = STRIPES.copy()
    readings = []
    for step in range(1, STEPS + 1):
        flux_x = DT * kx * np.diff(u, axis=2)
        flux_y = DT * ky * np.diff(u, axis=1)
        u[:, :, :-1] += flux_x
        u[:, :, 1:] -= flux_x
        u[:, :-1] += flux_y
        u[:, 1:] -= flux_y
        if step % EVERY == 0:
            readings.append(u[:, *SENSORS].copy())
    return np.array(readings)


@tangentish.value_and_grad
def misfit(unknowns, measured):
    log_k = unknowns.reshape(N, N)
    error = (simulate(log_k) - measured) / NOISE
    roughness = sum(np.sum(np.sqrt(np.diff(log_k, axis=axis) ** 2 + 1e-3)) for axis in (0, 1))
    return 0.5 * np.sum(error**2) + 3.0 * roughness


def main(path="inverse_heat.png"):
    truth = np.ones((N, N))
    truth[np.hypot(x - 0.3, y - 0.65) < 0.16] = 0.4
    truth[6:13, 16:27] = 2.0
    clean = simulate(np.log(truth))
    measured = clean + np.random.default_rng(0).normal(scale=NOISE, size=clean.shape)

    stable = [(np.log(0.1), np.log(0.25 / DT))] * N**2
    fit = minimize(misfit, np.zeros(N**2), args=(measured,), jac=True, bounds=stable, options={"maxiter": 60})
    found = np.exp(fit.x).reshape(N, N)

    print(f"gradients: {fit.nfev}")
    print(f"misfit in units of the noise: {np.std(simulate(np.log(found)) - measured) / NOISE:.2f}")
    print(f"correlation with the true map: {np.corrcoef(found.ravel(), truth.ravel())[0, 1]:.3f}")
    draw(truth, found, path)


def draw(truth, found, path):
    figure, (left, right) = plt.subplots(1, 2, figsize=(8, 3.7), layout="constrained")
    for axes, k in ((left, truth), (right, found)):
        image = axes.imshow(k, cmap="RdBu_r", norm="log", vmin=0.4, vmax=2.5, origin="lower")
        axes.set(xticks=[], yticks=[])
    left.set_title("Hidden in the plate")
    right.set_title(f"Recovered from {x[SENSORS].size} thermometers (dots)")
    right.plot(N * x[SENSORS], N * y[SENSORS], "k.", markersize=3)
    bar = figure.colorbar(image, label="conductivity")
    bar.set_ticks([0.4, 1, 2], labels=["0.4", "1", "2"])
    bar.minorticks_off()
    figure.savefig(path)


if __name__ == "__main__":
    main(*sys.argv[1:])
