"""Design a lens by differentiating a wave simulation, with checkpoints to keep its history out of memory."""

import sys
import tracemalloc

import matplotlib.pyplot as plt
import numpy as np
from scipy.optimize import minimize

import tangentish

HEIGHT, WIDTH = 72, 100
PERIOD, PERIODS = 20, 16  # time steps in a period of the source, and periods in a run
SLAB, SHAPE = np.s_[12:60, 24:44], (48, 20)
TARGET = (46, 70)

rows, columns = np.ogrid[:HEIGHT, :WIDTH]
margin = np.minimum(np.minimum(rows, HEIGHT - 1 - rows), np.minimum(columns, WIDTH - 1 - columns))
DAMPING = 0.3 * np.clip(1 - margin / 10, 0, 1) ** 2  # so that the walls do not echo


def one_period(u, v, speed):
    intensity = np.zeros_like(u)
    for step in range(PERIOD):
        laplacian = u[:-2, 1:-1] + u[2:, 1:-1] + u[1:-1, :-2] + u[1:-1, 2:] - 4 * u[1:-1, 1:-1]
        v[1:-1, 1:-1] += speed[1:-1, 1:-1] ** 2 * laplacian
        v[10:-10, 12] += 0.3 * np.sin(2 * np.pi * step / PERIOD)
        v *= 1 - DAMPING
        u += v
        intensity += u**2 / PERIOD
    return intensity


def simulate(index, advance):
    """The intensity in the last period, with a slab of this refractive index in the beam."""
    speed = np.full((HEIGHT, WIDTH), 0.5)
    speed[SLAB] /= index.reshape(SHAPE)
    u, v = np.zeros((2, HEIGHT, WIDTH))
    for _ in range(PERIODS):
        intensity = advance(u, v, speed)
    return intensity


@tangentish.value_and_grad
def darkness(index, advance):
    return -np.log(simulate(index, advance)[TARGET])


def peak_megabytes(index, advance):
    darkness(index, advance)  # the first call compiles
    tracemalloc.start()
    darkness(index, advance)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak / 1e6


def main(path="lens.png"):
    empty, recomputed = np.ones(SHAPE).ravel(), tangentish.checkpoint(one_period)
    print(f"megabytes for a gradient, storing every step: {peak_megabytes(empty, one_period):.1f}")
    print(f"megabytes for a gradient, with checkpoints: {peak_megabytes(empty, recomputed):.1f}")

    best = minimize(darkness, empty, (recomputed,), jac=True, bounds=[(1, 1.5)] * empty.size, options={"maxiter": 12})
    before, after = simulate(empty, one_period), simulate(best.x, one_period)
    print(f"gain at the target: {after[TARGET] / before[TARGET]:.1f}")
    draw(best.x.reshape(SHAPE), before / before[TARGET], after / before[TARGET], path)


def draw(index, before, after, path):
    figure, (left, middle, right) = plt.subplots(1, 3, figsize=(9, 2.7), width_ratios=(3, 1, 3), layout="constrained")
    for axes, intensity, title in ((left, before, "An empty slab"), (right, after, "With the lens in the slab")):
        image = axes.imshow(intensity, cmap="inferno", vmin=0, vmax=after.max(), origin="lower")
        axes.add_patch(plt.Rectangle((SLAB[1].start, SLAB[0].start), *SHAPE[::-1], color="white", fill=False))
        axes.plot(*TARGET[::-1], "o", color="cyan", fillstyle="none", markersize=12)
        axes.text(TARGET[1], TARGET[0] + 8, "target", color="cyan", ha="center")
        axes.text(3, 3, "light →", color="white")
        axes.set(title=title, xticks=[], yticks=[])
    figure.colorbar(image, label="intensity", shrink=0.8)
    figure.colorbar(middle.imshow(index, cmap="Blues", origin="lower"), label="refractive index", shrink=0.8)
    middle.set(title="The lens", xticks=[], yticks=[])
    figure.savefig(path)


if __name__ == "__main__":
    main(*sys.argv[1:])
