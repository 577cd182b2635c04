"""Objectives in plain NumPy, each differentiated in its first argument, and their arguments."""

import numpy as np


def rosenbrock(x):
    return np.sum(100.0 * (x[1:] - x[:-1] ** 2) ** 2 + (1.0 - x[:-1]) ** 2)


def logistic(w, features, labels):
    z = features @ w
    return np.mean(np.logaddexp(0.0, z) - labels * z) + 0.01 * np.sum(w * w)


def logsumexp(z):
    top = np.max(z, axis=-1, keepdims=True)
    return np.log(np.sum(np.exp(z - top), axis=-1, keepdims=True)) + top


def mlp(layers, h, onehot):
    for weight, bias in layers[:-1]:
        h = np.tanh(h @ weight + bias)
    weight, bias = layers[-1]
    z = h @ weight + bias
    return -np.sum(onehot * (z - logsumexp(z))) / len(z)


def attention(weights, x):
    centred = x - np.mean(x, axis=-1, keepdims=True)
    h = centred / np.sqrt(np.mean(centred**2, axis=-1, keepdims=True) + 1e-5)
    scores = (h @ weights["q"]) @ np.swapaxes(h @ weights["k"], 1, 2) / 8.0
    mixed = np.exp(scores - logsumexp(scores)) @ (h @ weights["v"])
    return np.mean((x + mixed) ** 2)


def mixture(params, points):
    logits, means, log_scales = params
    z = (points[:, None, :] - means) * np.exp(-log_scales)
    log_density = logits - np.sum(log_scales, axis=1) - 0.5 * np.sum(z**2, axis=2)
    return -np.sum(logsumexp(log_density)) + len(points) * np.sum(logsumexp(logits))


def gaussian_process(theta, squared_distance, y, identity):
    kernel = np.exp(theta[0] - 0.5 * squared_distance * np.exp(theta[1])) + np.exp(theta[2]) * identity
    root = np.linalg.cholesky(kernel)
    return 0.5 * y @ np.linalg.solve(kernel, y) + np.sum(np.log(np.diag(root)))


def elementwise(x):
    a = x * x + 1.0
    return np.sum(np.sqrt(a) * (x - 0.5) / (2.0 + a) + np.exp(-a) * x)


def springs(position, left, right, rest):
    length = np.sqrt(np.sum((position[left] - position[right]) ** 2, axis=1))
    return 0.5 * np.sum((length - rest) ** 2)


def sigmoid(z):
    return 1.0 / (1.0 + np.exp(-z))


def lstm(params, inputs, h, c):
    w, u, b = params
    n = len(h)
    loss = 0.0
    for x in inputs:
        z = w @ x + u @ h + b
        c = sigmoid(z[:n]) * c + sigmoid(z[n : 2 * n]) * np.tanh(z[2 * n : 3 * n])
        h = sigmoid(z[3 * n :]) * np.tanh(c)
        loss += np.sum(h * h)
    return loss


def kalman(params, observed, observe, mean, cov):
    move, process_noise, sensor_noise = params
    loss = 0.0
    for y in observed:
        mean = move @ mean
        cov = move @ cov @ move.T + process_noise
        error = y - observe @ mean
        spread = observe @ cov @ observe.T + sensor_noise
        precision = np.linalg.inv(spread)
        gain = cov @ observe.T @ precision
        mean = mean + gain @ error
        cov = cov - gain @ observe @ cov
        loss += error @ precision @ error + np.log(np.linalg.det(spread))
    return loss


def swing(state, torque):
    return np.array([state[1], torque - 9.81 * np.sin(state[0]) - 0.1 * state[1]])


def pendulum(torques, state):
    cost, dt = 0.0, 0.01
    for torque in torques:
        k1 = swing(state, torque)
        k2 = swing(state + 0.5 * dt * k1, torque)
        k3 = swing(state + 0.5 * dt * k2, torque)
        k4 = swing(state + dt * k3, torque)
        state = state + dt / 6.0 * (k1 + 2.0 * k2 + 2.0 * k3 + k4)
        cost += (state[0] - np.pi) ** 2 + 0.01 * torque**2
    return cost


def heat(conductivity, start, steps):
    u = start.copy()
    for _ in range(steps):
        laplacian = u[2:, 1:-1] + u[:-2, 1:-1] + u[1:-1, 2:] + u[1:-1, :-2] - 4.0 * u[1:-1, 1:-1]
        u[1:-1, 1:-1] += conductivity * laplacian
    return np.sum(u * u)


def seidel(start, sweeps):
    u = start.copy()
    for _ in range(sweeps):
        for i in range(1, u.shape[0] - 1):
            for j in range(1, u.shape[1] - 1):
                u[i, j] = 0.2 * (u[i, j] + u[i - 1, j] + u[i + 1, j] + u[i, j - 1] + u[i, j + 1])
    return np.sum(u * u)


def garch(theta, returns):
    variance, loss = 1.0, 0.0
    for t in range(1, len(returns)):
        variance = theta[0] + theta[1] * returns[t - 1] ** 2 + theta[2] * variance
        loss += np.log(variance) + returns[t] ** 2 / variance
    return 0.5 * loss


VECTORISED = ["rosenbrock", "logistic", "mlp", "attention", "mixture", "gaussian_process", "elementwise", "springs"]
LOOPS = ["lstm", "kalman", "pendulum", "heat", "seidel", "garch"]


def arguments(name):
    rng = np.random.default_rng(0)

    def normal(*shape, scale=1.0, dtype=np.float64):
        return (scale * rng.normal(size=shape)).astype(dtype)

    def single(*shape, scale=1.0):
        return normal(*shape, scale=scale, dtype=np.float32)

    match name:
        case "rosenbrock":
            return (normal(10),)
        case "logistic":
            return normal(100, scale=0.1), normal(20_000, 100), rng.integers(2, size=20_000).astype(float)
        case "mlp":
            layers = [(single(m, n, scale=m**-0.5), single(n)) for m, n in [(784, 256), (256, 256), (256, 10)]]
            return layers, single(128, 784), np.eye(10, dtype=np.float32)[rng.integers(10, size=128)]
        case "attention":
            return {key: single(64, 64, scale=0.125) for key in "kqv"}, single(8, 128, 64)
        case "mixture":
            return (normal(25), normal(25, 10), normal(25, 10, scale=0.1)), normal(2000, 10)
        case "gaussian_process":
            x = normal(300)
            return np.array([0.1, 0.2, -1.0]), (x[:, None] - x) ** 2, normal(300), np.eye(300)
        case "elementwise":
            return (normal(1_000_000),)
        case "springs":
            left = rng.integers(20_000, size=100_000)
            right = (left + rng.integers(1, 50, size=100_000)) % 20_000
            return normal(20_000, 3), left, right, rng.uniform(1, 2, 100_000)
        case "lstm":
            params = normal(128, 16, scale=0.2), normal(128, 32, scale=0.2), normal(128)
            return params, normal(100, 16), np.zeros(32), np.zeros(32)
        case "kalman":
            params = 0.9 * np.eye(4) + normal(4, 4, scale=0.02), 0.1 * np.eye(4), 0.5 * np.eye(2)
            return params, normal(200, 2), normal(2, 4), np.zeros(4), np.eye(4)
        case "pendulum":
            return normal(500), np.array([0.1, 0.0])
        case "heat":
            return rng.uniform(0.1, 0.2, (126, 126)), normal(128, 128), 200
        case "seidel":
            return normal(40, 40), 10
        case "garch":
            return np.array([0.1, 0.1, 0.8]), normal(5000)
    raise KeyError(name)
