"""Find a buried anomaly from the waves that cross it, with the gradient held within 20 MiB.

Storing every step would take several times that. The time loop is written as it would be without derivatives.
"""

import sys

import matplotlib.pyplot as plt
import numpy as np
from scipy.optimize import minimize

import tangentish

SIZE, STEPS, MARGIN = 110, 500, 15
SOURCES = [(20, 35), (20, 75), (55, 20), (55, 90)]
depth, offset = np.mgrid[:SIZE, :SIZE]
inset = np.minimum(np.minimum(depth, SIZE - 1 - depth), np.minimum(offset, SIZE - 1 - offset))
DAMPING = np.exp(-((0.02 * np.maximum(MARGIN - inset, 0)) ** 2))[1:-1, 1:-1]  # so that the edges hardly reflect
RECEIVERS = np.nonzero((inset == MARGIN + 3) & ((depth + offset) % 4 == 0))


def record(speed):
    """The pressure at each receiver over time, while the sources fire together."""
    before, now, after = np.zeros((3, SIZE, SIZE))
    traces = np.zeros((STEPS, len(RECEIVERS[0])))
    for step in range(STEPS):
        spread = now[2:, 1:-1] + now[:-2, 1:-1] + now[1:-1, 2:] + now[1:-1, :-2] - 4.0 * now[1:-1, 1:-1]
        inner = 2.0 * now[1:-1, 1:-1] - DAMPING * before[1:-1, 1:-1] + speed[1:-1, 1:-1] ** 2 * spread
        after[1:-1, 1:-1] = DAMPING * inner
        for shot, (row, column) in enumerate(SOURCES):
            phase = (step - 30 - 50 * shot) / 9.0
            after[row, column] += (1.0 - 2.0 * phase**2) * np.exp(-(phase**2))
        traces[step] = after[RECEIVERS]
        before, now, after = now, after, before
    return traces


def misfit(change, observed):
    speed = 0.5 + 0.01 * change.reshape(SIZE, SIZE)
    return np.sum((record(speed) - observed) ** 2) + 1e-4 * np.sum(np.diff(change.reshape(SIZE, SIZE), axis=0) ** 2)


def main(path="waveform.png"):
    truth = 4.0 * np.exp(-((depth - 58) ** 2 + (offset - 50) ** 2) / 90.0)
    observed, start = record(0.5 + 0.01 * truth), np.zeros(SIZE * SIZE)
    objective = tangentish.value_and_grad(misfit, memory=20 * 2**20)
    fit = minimize(objective, start, (observed,), jac=True, method="L-BFGS-B", options={"maxiter": 15})
    found = fit.x.reshape(SIZE, SIZE)
    print(f"misfit: {misfit(start, observed):.4g} -> {fit.fun:.4g}")
    print(f"correlation with the truth: {np.corrcoef(found.ravel(), truth.ravel())[0, 1]:.2f}")

    figure, panels = plt.subplots(1, 2, figsize=(8, 3.8), layout="constrained")
    for panel, image, title in zip(panels, (truth, found), ("True", "Recovered"), strict=True):
        shown = panel.imshow(2.0 * image, vmin=-1, vmax=8, cmap="magma")
        panel.plot(RECEIVERS[1], RECEIVERS[0], "w.", *np.transpose(SOURCES)[::-1], "c*", markersize=5)
        panel.set(title=title, xticks=[], yticks=[])
    figure.colorbar(shown, ax=panels, label="change in wave speed, %")
    figure.savefig(path, dpi=100)


if __name__ == "__main__":
    main(*sys.argv[1:])
