"""Programs from acoustics, astronomy, optics, circuit design and control."""

import math
from collections import namedtuple
from dataclasses import dataclass

import numpy as np
from scipy import linalg

from . import case


@case(340.0 + 8.0 * np.sin(np.arange(80.0)).reshape(8, 10), 0.3, 900.0)
def room_echo(speed, absorption, frequency, steps=24):
    """Energy at three microphones, from a staggered-grid simulation of a pulse in a room."""
    nx, ny = speed.shape
    dx, rho = 0.05, 1.2
    dt = 0.5 * dx / 360.0
    p = np.zeros((nx, ny))
    vx, vy = np.zeros((nx + 1, ny)), np.zeros((nx, ny + 1))
    bulk = rho * speed**2
    reflection = math.sqrt(1 - absorption)
    impedance = rho * speed.mean() * (1 + reflection) / (1 - reflection)
    microphones = [(1, 1), (4, 7), (6, 2)]
    traces = np.empty((steps, len(microphones)))

    for n in range(steps):
        vx[1:-1] -= dt / (rho * dx) * np.diff(p, axis=0)
        vy[:, 1:-1] -= dt / (rho * dx) * np.diff(p, axis=1)
        vx[0], vx[-1] = -p[0] / impedance, p[-1] / impedance
        vy[:, 0], vy[:, -1] = -p[:, 0] / impedance, p[:, -1] / impedance
        p -= bulk * dt / dx * (vx[1:] - vx[:-1] + vy[:, 1:] - vy[:, :-1])
        phase = (np.pi * frequency * (n - 6) * dt) ** 2
        p[nx // 2, ny // 2] += (1 - 2 * phase) * np.exp(-phase)
        for k, (i, j) in enumerate(microphones):
            traces[n, k] = p[i, j]

    spectrum = np.fft.rfft(traces * np.hanning(steps)[:, None], axis=0)
    return 10 * np.log10(np.sum(np.abs(spectrum[1:5]) ** 2))


Planet = namedtuple("Planet", "period amplitude eccentricity periastron epoch")
NIGHTS = np.array([0.4, 1.9, 3.1, 7.7, 8.2, 12.5, 15.0, 21.3, 22.8, 30.1])
VELOCITIES = 9.0 * np.cos(0.6 * NIGHTS) + np.sin(5.0 * NIGHTS)
SPECTROGRAPH = np.array([0, 0, 0, 1, 1, 0, 1, 1, 0, 1])


def eccentric_anomaly(mean_anomaly, e, tol=1e-13, maxiter=50):
    anomaly = mean_anomaly + 0.85 * e * np.sign(np.sin(mean_anomaly))
    for _ in range(maxiter):
        step = (anomaly - e * np.sin(anomaly) - mean_anomaly) / (1 - e * np.cos(anomaly))
        anomaly -= step
        if np.max(np.abs(step)) < tol:
            break
    else:
        raise RuntimeError(f"Kepler's equation did not converge for e = {e:.3f}")
    return anomaly


@case([Planet(10.3, 8.0, 0.2, 0.7, 1.1), Planet(3.7, 2.0, 0.45, -1.2, 0.3)], np.array([0.4, -0.6]), 1.5)
def radial_velocity(planets, offsets, jitter):
    """Negative log-likelihood of a star's velocities, given its planets."""
    model = offsets[SPECTROGRAPH]
    for planet in planets:
        e = planet.eccentricity
        if not 0 <= e < 1:
            return np.inf
        mean_anomaly = np.mod(2 * np.pi * (NIGHTS - planet.epoch) / planet.period, 2 * np.pi)
        half = eccentric_anomaly(mean_anomaly, e) / 2
        true_anomaly = 2 * np.arctan2(np.sqrt(1 + e) * np.sin(half), np.sqrt(1 - e) * np.cos(half))
        model += planet.amplitude * (np.cos(true_anomaly + planet.periastron) + e * np.cos(planet.periastron))
    variance = 0.8**2 + jitter**2
    return 0.5 * np.sum((VELOCITIES - model) ** 2 / variance + np.log(2 * np.pi * variance))


def characteristic_matrix(index, thickness, wavelength, sine, polarisation):
    cosine = np.sqrt(1 - (sine / index) ** 2 + 0j)
    admittance = index * cosine if polarisation == "s" else index / cosine
    delta = 2 * np.pi * index * thickness * cosine / wavelength
    return np.array(
        [[np.cos(delta), 1j * np.sin(delta) / admittance], [1j * admittance * np.sin(delta), np.cos(delta)]]
    )


@case(np.array([0.10, 0.13, 0.07]), np.array([1.38, 2.1, 1.62]), 0.3)
def antireflection_coating(thicknesses, indices, angle, substrate=1.52):
    """Mean reflectance of a stack of thin, slightly absorbing films over the visible band."""
    wavelengths = np.linspace(0.4, 0.7, 5)
    sine = np.sin(angle)
    reflectance = {"s": [], "p": []}
    for polarisation in ("s", "p"):
        outer, inner = np.cos(angle), np.sqrt(1 - (sine / substrate) ** 2)
        if polarisation == "p":
            outer, inner = 1 / outer, 1 / inner
        for wavelength in wavelengths:
            total = np.eye(2, dtype=complex)
            for index, thickness in zip(indices, thicknesses, strict=True):
                dispersed = index + 0.004 / wavelength**2 - 0.001j
                total = total @ characteristic_matrix(dispersed, thickness, wavelength, sine, polarisation)
            b, c = total @ np.array([1, substrate * inner])
            r = (outer * b - c) / (outer * b + c)
            reflectance[polarisation].append(abs(r) ** 2)
    unpolarised = 0.5 * (np.array(reflectance["s"]) + np.array(reflectance["p"]))
    return np.trapezoid(unpolarised, wavelengths) / np.ptp(wavelengths)


NETLIST = [("R", "source", 1, 2), ("D", "diode", 2, 3), ("C", "filter", 3, 0), ("R", "load", 3, 0)]


def stamp(matrix, rhs, a, b, conductance, current=0.0):
    matrix[a, a] += conductance
    matrix[b, b] += conductance
    matrix[a, b] -= conductance
    matrix[b, a] -= conductance
    rhs[a] -= current
    rhs[b] += current


@case({"source": 0.5, "diode": 0.01, "filter": 0.8, "load": 4.0}, 1.5)
def rectifier_ripple(values, amplitude):
    """Modified nodal analysis of a half-wave rectifier, with backward Euler steps and Newton's method."""
    nodes, dt, thermal = 4, 0.1, 0.2
    v = np.zeros(nodes + 1)
    output = []
    for t in np.arange(1, 13) * dt:
        previous = v.copy()
        change, iterations = np.inf, 0
        while change > 1e-12 and iterations < 40:
            matrix, rhs = np.zeros((nodes + 1, nodes + 1)), np.zeros(nodes + 1)
            for kind, name, a, b in NETLIST:
                if kind == "R":
                    stamp(matrix, rhs, a, b, 1 / values[name])
                elif kind == "C":
                    g = values[name] / dt
                    stamp(matrix, rhs, a, b, g, -g * (previous[a] - previous[b]))
                else:
                    drop = v[a] - v[b]
                    g = values[name] / thermal * math.exp(drop / thermal)
                    stamp(matrix, rhs, a, b, g, values[name] * math.expm1(drop / thermal) - g * drop)
            matrix[1, nodes] = matrix[nodes, 1] = 1.0
            rhs[nodes] = amplitude * math.sin(2 * math.pi * t)
            solution = np.linalg.solve(matrix[1:, 1:], rhs[1:])
            change = np.linalg.norm(solution - v[1:], np.inf)
            v[1:] = solution
            iterations += 1
        output.append(v[3])
    return np.std(output[4:]) / np.mean(output[4:])


@dataclass
class CartPole:
    cart: float
    pole: float
    length: float

    def linearised(self, g=9.81):
        a = np.zeros((4, 4))
        a[0, 1] = a[2, 3] = 1
        a[1, 2] = -self.pole * g / self.cart
        a[3, 2] = (self.cart + self.pole) * g / (self.cart * self.length)
        b = np.array([[0], [1 / self.cart], [0], [-1 / (self.cart * self.length)]])
        return a, b


@case(CartPole(1.0, 0.2, 0.6), np.array([0.1, -0.5, 1.2, -0.3]), 0.4)
def saturated_regulator(plant, log_weights, effort, horizon=15, dt=0.05):
    """Cost of a finite-horizon LQR controller whose actuator saturates."""
    a, b = plant.linearised()
    n, m = b.shape
    transition = linalg.expm(np.block([[a, b], [np.zeros((m, n + m))]]) * dt)
    a, b = transition[:n, :n], transition[:n, n:]
    q, r = np.diag(np.exp(log_weights)), effort * np.eye(m)

    p, gains = q, []
    for _ in range(horizon):
        gain = linalg.solve(r + b.T @ p @ b, b.T @ p @ a, assume_a="pos")
        p = q + a.T.dot(p).dot(a - b @ gain)
        p = (p + p.T) / 2
        gains.insert(0, gain)

    x, cost = np.array([0.1, 0.0, 0.15, 0.0]), 0
    for gain in gains:
        u = np.clip(-gain @ x, -2.5, 2.5)
        x = a @ x + b @ u
        cost += x @ x + 0.01 * u.item() ** 2
    return cost
