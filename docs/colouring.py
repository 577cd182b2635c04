"""Draw images/colouring.png: the Jacobian of a small grid, coloured by column, and its compressed form."""

from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np

import tangentish
from tangentish.sparsity.colouring import colour_columns


def laplacian(values):
    u = np.pad(values.reshape(6, 6), 1)
    return (u[2:, 1:-1] + u[:-2, 1:-1] + u[1:-1, 2:] + u[1:-1, :-2] - 4.0 * u[1:-1, 1:-1]).ravel()


pattern = tangentish.jacobian(laplacian, sparse=True)(np.zeros(36))
colours, (rows, columns) = colour_columns(pattern), pattern.nonzero()
count = colours.max() + 1
figure, panels = plt.subplots(1, 2, figsize=(6.4, 4.8), width_ratios=(36, count), sharey=True, layout="constrained")
for panel, places, width, label in zip(
    panels, (columns, colours[columns]), (36, count), ("input", "colour"), strict=True
):
    picture = np.full((36, width), np.nan)
    picture[rows, places] = colours[columns]
    panel.imshow(picture, cmap="tab10", vmin=0, vmax=9)
    panel.set_xlabel(label)
panels[0].set(title="The Jacobian", ylabel="output")
panels[1].set(title=f"{count} products")
figure.savefig(Path(__file__).parent / "images" / "colouring.png", dpi=100)
