"""Programs from hydrology, geostatistics, pharmacokinetics, epidemiology and econometrics."""

import numpy as np
import scipy.sparse
from scipy import linalg, special, stats
from scipy.spatial.distance import cdist

from . import case

rng = np.random.default_rng(7)

RAIN = rng.gamma(0.6, 9.0, 40)
TEMPERATURE = 6.0 * np.sin(np.arange(40) / 5.0 - 1.5) + rng.normal(size=40)
GAUGED = rng.gamma(4.0, 0.6, 40)
GAUGED[[11, 25]] = np.nan


@case({"melt": 2.7, "threshold": 0.4, "capacity": 90.0, "beta": 1.8, "recession": (0.3, 0.05), "lag": 1.4})
def catchment_runoff(params, warmup=5):
    """Kling-Gupta distance between a gauge and a bucket model with snow, soil and two reservoirs."""
    snow, soil, upper, lower = 0, 0.5 * params["capacity"], 0.0, 10.0
    fast, slow = params["recession"]
    runoff = np.zeros_like(RAIN)
    for day, (rain, temperature) in enumerate(zip(RAIN, TEMPERATURE, strict=True)):
        if temperature < params["threshold"]:
            snow += rain
            water = 0.0
        else:
            melt = min(snow, params["melt"] * (temperature - params["threshold"]))
            snow -= melt
            water = rain + melt
        recharge = water * (soil / params["capacity"]) ** params["beta"]
        soil += water - recharge
        soil -= max(0.0, 0.2 * temperature) * min(soil / (0.7 * params["capacity"]), 1)
        percolation = min(upper + recharge, 1.2)
        upper += recharge - percolation
        lower += percolation
        runoff[day] = fast * upper + slow * lower
        upper *= 1 - fast
        lower *= 1 - slow

    hydrograph = stats.gamma.pdf(np.arange(1, 7), a=2.5, scale=params["lag"])
    hydrograph /= hydrograph.sum()
    routed = np.convolve(runoff, hydrograph)[: len(runoff)]
    valid = ~np.isnan(GAUGED)
    valid[:warmup] = False
    sim, obs = routed[valid], GAUGED[valid]
    r = np.corrcoef(sim, obs)[0, 1]
    return np.sqrt((r - 1) ** 2 + (sim.std() / obs.std() - 1) ** 2 + (sim.mean() / obs.mean() - 1) ** 2)


BOREHOLES = rng.uniform(0, 10, (9, 2))
GRADES = np.sin(BOREHOLES[:, 0] / 3) + 0.1 * BOREHOLES[:, 1]


def spherical(h, nugget, sill):
    gamma = np.where(h < 1, nugget + sill * (1.5 * h - 0.5 * h**3), nugget + sill)
    gamma[h == 0] = 0
    return gamma


@case(np.array([0.1, 1.3, 7.0, 4.0]), 35.0)
def kriging_cross_validation(variogram, azimuth):
    """Leave-one-out score of ordinary kriging with an anisotropic variogram."""
    nugget, sill, *ranges = variogram
    theta = np.deg2rad(azimuth)
    rotation = np.array([[np.cos(theta), -np.sin(theta)], [np.sin(theta), np.cos(theta)]])
    points = BOREHOLES @ rotation / ranges
    gamma = spherical(cdist(points, points), nugget, sill)
    n = len(points)

    errors, variances = [], []
    for i in range(n):
        others = np.delete(np.arange(n), i)
        nearest = others[np.argsort(gamma[i, others], kind="stable")[:5]]
        system = np.ones((6, 6))
        system[:-1, :-1] = gamma[np.ix_(nearest, nearest)]
        system[-1, -1] = 0
        target = np.append(gamma[nearest, i], 1)
        weights = linalg.lu_solve(linalg.lu_factor(system), target)
        errors.append(weights[:-1] @ GRADES[nearest] - GRADES[i])
        variances.append(weights @ target)
    return -stats.norm.logpdf(errors, scale=np.sqrt(variances)).mean()


SUBJECTS = [
    {"weight": 62.0, "doses": [(0, 100.0), (8, 50.0)], "samples": {2: 2.1, 6: 1.6, 11: 1.9}},
    {"weight": 85.0, "doses": [(0, 150.0)], "samples": {1: 1.5, 4: 2.2, 9: 1.1, 11: 0.0}},
]


def runge_kutta(rhs, y, h, *args):
    k1 = rhs(y, *args)
    k2 = rhs(y + h / 2 * k1, *args)
    k3 = rhs(y + h / 2 * k2, *args)
    k4 = rhs(y + h * k3, *args)
    return y + h / 6 * (k1 + 2 * k2 + 2 * k3 + k4)


@case(np.log([1.1, 12.0, 30.0, 2.0]), np.array([[0.1, -0.2], [-0.15, 0.05]]), 0.25)
def population_dosing(log_theta, eta, sigma, quantifiable=0.8):
    """A two-compartment model with saturable clearance, repeated doses and censored samples."""
    ka, vmax, volume, km = np.exp(log_theta)

    def rates(amounts, vmax, volume):
        gut, central, peripheral = amounts
        concentration = central / volume
        exchange = 0.3 * central - 0.2 * peripheral
        return np.array([-ka * gut, ka * gut - vmax * concentration / (km + concentration) - exchange, exchange])

    objective = np.sum(eta**2) / (2 * 0.3**2)
    for subject, (eta_clearance, eta_volume) in zip(SUBJECTS, eta, strict=True):
        size = subject["weight"] / 70
        own = vmax * size**0.75 * np.exp(eta_clearance), volume * size * np.exp(eta_volume)
        amounts = np.zeros(3)
        for hour in range(12):
            amounts[0] += sum(dose for time, dose in subject["doses"] if time == hour)
            amounts = runge_kutta(rates, amounts, 1.0, *own)
            observed = subject["samples"].get(hour)
            if observed is None:
                continue
            predicted = np.log(amounts[1] / own[1])
            if observed < quantifiable:
                objective -= special.log_ndtr((np.log(quantifiable) - predicted) / sigma)
            else:
                objective += 0.5 * ((np.log(observed) - predicted) / sigma) ** 2 + np.log(sigma)
    return objective


EDGES = np.array([(0, 1), (0, 2), (1, 2), (2, 3), (3, 4), (4, 5), (3, 5), (5, 6)])
COMMUTING = scipy.sparse.csr_array(0.8 * np.eye(7) + 0.2 * np.roll(np.eye(7), 1, axis=1))
REPORTED = rng.poisson(6.0, (3, 7))


class Outbreak:
    def __init__(self, size, seed):
        self.infected = np.zeros(size)
        self.infected[0] = seed
        self.susceptible = 1 - self.infected
        self.incidence = []

    def step(self, transmission, recovery):
        source, target = EDGES.T
        present = COMMUTING @ self.infected
        escape = np.zeros(len(present))
        np.add.at(escape, target, np.log1p(-transmission * present[source]))
        escape += np.bincount(source, np.log1p(-transmission * present[target]), minlength=len(present))
        new = self.susceptible * -np.expm1(escape)
        self.susceptible -= new
        self.infected += new - recovery * self.infected
        self.incidence.append(new)


@case(np.linspace(-0.8, 0.3, len(EDGES)), 0.2, 0.6, 4.0)
def epidemic_on_network(logits, recovery, lockdown, dispersion):
    """Negative binomial likelihood of reports from towns that lock down once prevalence is high."""
    outbreak = Outbreak(7, seed=0.1)
    transmission = special.expit(logits)
    locked = False
    for _ in range(12):
        if not locked and outbreak.infected.mean() > 0.12:
            transmission *= lockdown
            locked = True
        outbreak.step(transmission, recovery)
    expected = 40 * np.reshape(outbreak.incidence, (3, 4, -1)).sum(axis=1) + 0.5
    return -np.sum(stats.nbinom.logpmf(REPORTED, dispersion, dispersion / (dispersion + expected)))


RETURNS = rng.standard_t(6, (25, 2)) @ np.array([[1.0, 0.4], [0.0, 0.8]])


@case(np.array([0.05, -0.02, 0.1, 0.2, 0.08, 0.12, 0.8, 0.7, 0.05, 0.85, 7.0]))
def dynamic_correlation(theta):
    """Student likelihood of a GARCH model with leverage and dynamic conditional correlations."""
    periods, k = RETURNS.shape
    mu, omega, alpha, beta = np.split(theta[: 4 * k], 4)
    a, b, nu = theta[-3:]
    assert a + b < 1, "the correlations must be stationary"
    shocks = RETURNS - mu
    h = np.empty_like(shocks)
    h[0] = shocks.var(axis=0, ddof=1)
    for t in range(1, periods):
        h[t] = omega + (alpha + 0.05 * (shocks[t - 1] < 0)) * shocks[t - 1] ** 2 + beta * h[t - 1]
    z = shocks / np.sqrt(h)

    target = np.cov(z, rowvar=False)
    q, loglik = target.copy(), 0.0
    constant = special.gammaln((nu + k) / 2) - special.gammaln(nu / 2) - k / 2 * np.log(np.pi * (nu - 2))
    for t, innovation in enumerate(z):
        scale = 1 / np.sqrt(np.diag(q))
        correlation = q * np.outer(scale, scale)
        _, logdet = np.linalg.slogdet(correlation)
        distance = innovation @ np.linalg.inv(correlation) @ innovation
        loglik += constant - 0.5 * (logdet + np.log(h[t]).sum()) - (nu + k) / 2 * np.log1p(distance / (nu - 2))
        q *= b
        q += (1 - a - b) * target + a * np.outer(innovation, innovation)
    return -loglik / periods
