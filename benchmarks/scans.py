"""The six loops for JAX, which needs each as a `lax.scan` with no assignment into an array."""

import jax.numpy as jnp
import peers
from jax import lax

plain = peers.on(jnp)


def lstm(params, inputs, h, c):
    w, u, b = params

    def cell(carry, x):
        h, c, loss = carry
        gates = (w @ x + u @ h + b).reshape(4, -1)
        c = plain.sigmoid(gates[0]) * c + plain.sigmoid(gates[1]) * jnp.tanh(gates[2])
        h = plain.sigmoid(gates[3]) * jnp.tanh(c)
        return (h, c, loss + h @ h), None

    return lax.scan(cell, (h, c, 0.0), inputs)[0][2]


def kalman(params, observed, observe, mean, cov):
    move, process_noise, sensor_noise = params

    def update(carry, y):
        mean, cov, loss = carry
        mean = move @ mean
        cov = move @ cov @ move.T + process_noise
        error = y - observe @ mean
        spread = observe @ cov @ observe.T + sensor_noise
        precision = jnp.linalg.inv(spread)
        gain = cov @ observe.T @ precision
        loss += error @ precision @ error + jnp.log(jnp.linalg.det(spread))
        return (mean + gain @ error, cov - gain @ observe @ cov, loss), None

    return lax.scan(update, (mean, cov, 0.0), observed)[0][2]


def pendulum(torques, state):
    dt = 0.01

    def advance(state, torque):
        k1 = plain.swing(state, torque)
        k2 = plain.swing(state + 0.5 * dt * k1, torque)
        k3 = plain.swing(state + 0.5 * dt * k2, torque)
        k4 = plain.swing(state + dt * k3, torque)
        state = state + dt / 6.0 * (k1 + 2.0 * k2 + 2.0 * k3 + k4)
        return state, state[0]

    angles = lax.scan(advance, state, torques)[1]
    return jnp.sum((angles - jnp.pi) ** 2 + 0.01 * torques**2)


def heat(conductivity, start, steps):
    def diffuse(u, _):
        return u.at[1:-1, 1:-1].add(peers.heat_change(conductivity, u)), None

    return jnp.sum(lax.scan(diffuse, start, length=steps)[0] ** 2)


def seidel(start, sweeps):
    def relax_cell(before, others):
        return (0.2 * (before + others),) * 2

    def relax_row(upper, pair):
        row, lower = pair
        inner = lax.scan(relax_cell, row[0], row[1:-1] + upper[1:-1] + lower[1:-1] + row[2:])[1]
        return (row.at[1:-1].set(inner),) * 2

    def sweep(u, _):
        return u.at[1:-1].set(lax.scan(relax_row, u[0], (u[1:-1], u[2:]))[1]), None

    return jnp.sum(lax.scan(sweep, start, length=sweeps)[0] ** 2)


def garch(theta, returns):
    def forecast(variance, previous):
        return (theta[0] + theta[1] * previous**2 + theta[2] * variance,) * 2

    variances = lax.scan(forecast, 1.0, returns[:-1])[1]
    return 0.5 * jnp.sum(jnp.log(variances) + returns[1:] ** 2 / variances)
