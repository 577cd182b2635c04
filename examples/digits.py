"""Train a small convolutional network on scikit-learn's handwritten digits, with its weights in a dict."""

import sys

import matplotlib.pyplot as plt
import numpy as np
from scipy.special import log_softmax
from sklearn.datasets import load_digits

import tangentish

CHANNELS, EPOCHS, BATCH = 16, 20, 50


def convolve(images, kernels):
    padded = np.pad(images, ((0, 0), (1, 1), (1, 1)))
    out = np.zeros((*images.shape, CHANNELS))
    for i in range(3):
        for j in range(3):
            out += padded[:, i : i + 8, j : j + 8, None] * kernels[i, j]
    return out


def predict(weights, images):
    """The logarithm of each digit's probability."""
    features = convolve(images, weights["kernels"]) + weights["offsets"]
    features[features < 0] = 0
    pooled = features.reshape(-1, 4, 2, 4, 2, CHANNELS).max(axis=(2, 4))
    return log_softmax(pooled.reshape(len(images), -1) @ weights["dense"] + weights["bias"], axis=1)


def loss(weights, images, labels):
    surprise = -predict(weights, images)[np.arange(len(labels)), labels]
    return surprise.mean() + 1e-4 * sum(np.sum(w**2) for w in weights.values())


def main(path="digits.png"):
    rng, digits = np.random.default_rng(0), load_digits()
    images, labels = digits.images / 16, digits.target
    train, test = np.split(rng.permutation(len(labels)), [1400])
    weights = {
        "kernels": rng.normal(scale=0.4, size=(3, 3, CHANNELS)),
        "offsets": np.zeros(CHANNELS),
        "dense": rng.normal(scale=0.05, size=(16 * CHANNELS, 10)),
        "bias": np.zeros(10),
    }

    def accuracy(rows):
        return np.mean(predict(weights, images[rows]).argmax(axis=1) == labels[rows])

    dloss = tangentish.grad(loss)
    velocity, history = dict.fromkeys(weights, 0.0), []
    for _ in range(EPOCHS):
        for batch in rng.permutation(train).reshape(-1, BATCH):
            for name, slope in dloss(weights, images[batch], labels[batch]).items():
                velocity[name] = 0.9 * velocity[name] - 0.05 * slope
                weights[name] += velocity[name]
        history.append((accuracy(train), accuracy(test)))

    print(f"training accuracy: {history[-1][0]:.3f}")
    print(f"test accuracy: {history[-1][1]:.3f}")
    draw(np.array(history), images[test], labels[test], np.exp(predict(weights, images[test])), path)


def draw(history, images, labels, probabilities, path):
    figure = plt.figure(figsize=(8, 3.7), layout="constrained")
    left, right = figure.subfigures(1, 2, width_ratios=(1, 1.3))
    axes = left.subplots()
    axes.plot(np.arange(1, EPOCHS + 1), 100 * (1 - history), label=["training images", "unseen images"])
    axes.set(xlabel="epoch", ylabel="% misread", ylim=(0, None), xticks=range(0, EPOCHS + 1, 5))
    axes.legend(frameon=False)
    left.suptitle("Learning to read")
    right.suptitle(f"The hardest of {len(labels)} unseen images, as read")
    hardest = np.argsort(probabilities[np.arange(len(labels)), labels])[:24]
    for axes, k in zip(right.subplots(4, 6).flat, hardest, strict=True):
        answer = probabilities[k].argmax()
        text, color = (f"{answer}", "black") if answer == labels[k] else (f"{answer}, really {labels[k]}", "C3")
        axes.imshow(images[k], cmap="gray_r")
        axes.set_title(text, color=color, fontsize=8, pad=2)
        axes.axis("off")
    figure.savefig(path)


if __name__ == "__main__":
    main(*sys.argv[1:])
