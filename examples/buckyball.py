"""Relax a crumpled C60 molecule, with an energy that scatters bonds onto atoms, and find how it vibrates."""

import itertools
import sys

import matplotlib.pyplot as plt
import numpy as np
from scipy.optimize import minimize
from scipy.spatial.distance import pdist
from scipy.spatial.transform import Rotation

import tangentish

BOND, STRETCH, BEND, REPEL = 1.42, 35.0, 4.0, 1.0  # a toy force field, in ångströms and electronvolts
WAVENUMBER = 521.5 / np.sqrt(12.0)  # in 1/cm, of a carbon atom on a spring of 1 eV/Å²


def energy(coordinates, bonds):
    atoms = coordinates.reshape(-1, 3)
    i, j = bonds.T
    vectors = atoms[j] - atoms[i]
    lengths = np.linalg.norm(vectors, axis=1)
    directions = vectors / lengths[:, None]

    # An atom's three bonds cancel when they lie in a plane at 120 degrees.
    imbalance = np.zeros_like(atoms)
    np.add.at(imbalance, i, directions)
    np.subtract.at(imbalance, j, directions)

    stretching = 0.5 * STRETCH * np.sum((lengths - BOND) ** 2)
    return stretching + 0.5 * BEND * np.sum(imbalance**2) + REPEL * np.sum(np.exp(-pdist(atoms)))


def crumpled(rng):
    """Two atoms on each edge of an icosahedron, bonded to their neighbours, then squashed and shaken."""
    golden = (1 + np.sqrt(5)) / 2
    corners = np.array([np.roll([0, a, b], k) for a in (-1, 1) for b in (-golden, golden) for k in range(3)])
    atoms = np.array([2 * a + b for a, b in itertools.permutations(corners, 2) if np.linalg.norm(a - b) < 2.1])
    bonds = np.transpose(np.triu_indices(60, 1))[pdist(atoms) < 2.1]
    return atoms * [0.9, 0.7, 0.4] + rng.normal(scale=0.5, size=atoms.shape), bonds


def main(path="buckyball.png"):
    start, bonds = crumpled(np.random.default_rng(0))
    fit = minimize(
        tangentish.value_and_grad(energy),
        start.ravel(),
        args=(bonds,),
        jac=True,
        hessp=tangentish.hvp(energy).hessp,
        method="trust-ncg",
        options={"gtol": 1e-6},
    )
    atoms = fit.x.reshape(-1, 3)
    radii = np.linalg.norm(atoms - atoms.mean(axis=0), axis=1)

    stiffness = np.linalg.eigvalsh(tangentish.hessian(energy)(fit.x, bonds))
    stiffness = stiffness[stiffness > 1e-4]  # moving or turning the whole molecule costs nothing
    wavenumbers, counts = np.unique(np.round(WAVENUMBER * np.sqrt(stiffness), 2), return_counts=True)

    print(f"energy in eV: {energy(start, bonds):.1f} -> {fit.fun:.1f}")
    print(f"nearest and farthest atom from the centre: {radii.min():.5f} {radii.max():.5f}")
    print(f"vibrations: {counts.sum()}")
    print(f"distinct frequencies: {len(wavenumbers)}")  # the symmetry of an icosahedron allows 46
    draw(start, atoms, bonds, wavenumbers, counts, path)


def draw(start, relaxed, bonds, wavenumbers, counts, path):
    figure, (left, middle, right) = plt.subplots(1, 3, figsize=(9, 3.2), layout="constrained")
    for axes, atoms, title in ((left, start, "Crumpled"), (middle, relaxed, "Relaxed")):
        x, depth, y = Rotation.from_euler("zx", [15, 10], degrees=True).apply(atoms - atoms.mean(axis=0)).T
        shade = plt.cm.Blues(np.interp(depth, [depth.min(), depth.max()], [0.2, 1.0]))
        for bond in bonds:
            style = {"color": shade[bond].mean(axis=0), "zorder": depth[bond].mean()}
            axes.plot(x[bond], y[bond], "o-", linewidth=2, markersize=5, **style)
        axes.set(title=f"{title}: {energy(atoms, bonds):.0f} eV", xlim=(-5, 5), ylim=(-5, 5), aspect=1)
        axes.axis("off")
    right.vlines(wavenumbers, 0, counts)
    right.set(
        title="Vibrations, from the Hessian", xlabel="wavenumber (1/cm)", ylabel="modes that share it", ylim=(0, None)
    )
    figure.savefig(path)


if __name__ == "__main__":
    main(*sys.argv[1:])
