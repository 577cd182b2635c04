"""Find the stiffest beam that a given amount of material can make: 2,700 densities, one sparse solve a step."""

import sys

import matplotlib.pyplot as plt
import numpy as np
from scipy import sparse
from scipy.sparse.linalg import spsolve
from scipy.spatial import KDTree

import tangentish

WIDTH, HEIGHT = 90, 30  # in square elements
VOLUME, RADIUS, STEPS = 0.4, 2.0, 50


def element_stiffness(poisson=0.3):
    """Of a unit square in plane stress, by Gauss's rule."""
    elasticity = np.array([[1, poisson, 0], [poisson, 1, 0], [0, 0, (1 - poisson) / 2]]) / (1 - poisson**2)
    corners = np.array([[-1, -1], [1, -1], [1, 1], [-1, 1]])
    stiffness = np.zeros((8, 8))
    for point in corners / np.sqrt(3):
        dx, dy = (corners * (1 + corners * point)[:, ::-1] / 2).T
        strain = np.zeros((3, 8))
        strain[0, ::2], strain[1, 1::2], strain[2, ::2], strain[2, 1::2] = dx, dy, dy, dx
        stiffness += strain.T @ elasticity @ strain / 4
    return stiffness


def smoothing():
    """Averages over a disc, which keeps the design from becoming a chequerboard."""
    tree = KDTree(np.indices((HEIGHT, WIDTH)).reshape(2, -1).T)
    pairs = tree.sparse_distance_matrix(tree, RADIUS, output_type="ndarray")
    weights = sparse.csr_array((RADIUS - pairs["v"], (pairs["i"], pairs["j"])))
    return (sparse.diags_array(1 / weights.sum(axis=1)) @ weights).tocsr()


NODES = np.arange((HEIGHT + 1) * (WIDTH + 1)).reshape(HEIGHT + 1, WIDTH + 1)
CORNERS = np.stack([NODES[:-1, :-1], NODES[:-1, 1:], NODES[1:, 1:], NODES[1:, :-1]], axis=-1).reshape(-1, 4)
DOFS = (2 * CORNERS[:, :, None] + [0, 1]).reshape(-1, 8)
ROWS, COLUMNS = np.repeat(DOFS, 8, axis=1).ravel(), np.tile(DOFS, 8).ravel()
ELEMENT, SMOOTHING = element_stiffness(), smoothing()

# The right half of a beam on two supports, loaded at the middle of its top.
FREE = np.setdiff1d(np.arange(2 * NODES.size), [*(2 * NODES[:, 0]), 2 * NODES[0, -1] + 1])
LOAD = -1.0 * (2 * NODES[-1, 0] + 1 == FREE)


@tangentish.value_and_grad
def compliance(design):
    modulus = 1e-6 + (SMOOTHING @ design) ** 3  # the cube makes half-dense material a poor buy
    stiffness = sparse.coo_array((np.outer(modulus, ELEMENT).ravel(), (ROWS, COLUMNS))).tocsc()
    return LOAD @ spsolve(stiffness[FREE, :][:, FREE], LOAD)


def improved(design, gradient):
    """Move material to where it helps most, at the price that keeps the volume."""
    low, high = 1e-9, 1e9
    while high > 1.001 * low:
        price = np.sqrt(low * high)
        scaled = design * np.sqrt(np.maximum(-gradient, 0.0) / price)
        trial = np.clip(scaled, np.maximum(design - 0.2, 0.0), np.minimum(design + 0.2, 1.0))
        low, high = (price, high) if np.mean(trial) > VOLUME else (low, price)
    return trial


def main(path="topology.png"):
    design, history = np.full(WIDTH * HEIGHT, VOLUME), []
    for _ in range(STEPS):
        value, gradient = compliance(design)
        history.append(value)
        design = improved(design, gradient)

    print(f"unknowns in each solve: {len(FREE)}")
    print(f"volume: {np.mean(design):.2f}")
    print(f"compliance: {history[0]:.0f} when uniform, {history[-1]:.0f} at the end")
    draw((SMOOTHING @ design).reshape(HEIGHT, WIDTH), history, path)


def draw(density, history, path):
    figure, (top, bottom) = plt.subplots(2, 1, figsize=(8, 3.9), layout="constrained")
    top.imshow(np.hstack([density[:, ::-1], density]), cmap="gray_r", vmin=0, vmax=1, origin="lower")
    top.plot([0, 2 * WIDTH - 1], [-3, -3], "^", color="tab:blue", markersize=9, clip_on=False)
    top.plot(WIDTH - 0.5, HEIGHT + 2, "v", color="tab:red", markersize=9, clip_on=False)
    top.set_title(f"The stiffest beam with {VOLUME:.0%} of the material")
    top.set_axis_off()
    bottom.plot(history)
    bottom.set(xlabel="gradients", ylabel="compliance", ylim=(0, None))
    figure.savefig(path)


if __name__ == "__main__":
    main(*sys.argv[1:])
