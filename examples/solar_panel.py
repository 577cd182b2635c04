"""Find which way a solar panel faces from its output, through pvlib's own models and pandas' time series.

The readings are synthetic. Nothing in pvlib is changed, and it has no rules of its own.
"""

import sys

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pvlib
from scipy.optimize import least_squares

import tangentish

TIMES = pd.date_range("2024-04-10 06:00", "2024-04-10 17:30", freq="15min", tz="UTC")
SITE = pvlib.location.Location(45.0, 5.0)
SUN = SITE.get_solarposition(TIMES)
SKY = SITE.get_clearsky(TIMES, linke_turbidity=3.0)
NAMES, TRUTH, GUESS = ("tilt", "azimuth", "rated watts"), (34.0, 215.0, 310.0), (20.0, 180.0, 250.0)


def power(parameters):
    tilt, azimuth, rating = parameters
    light = pvlib.irradiance.get_total_irradiance(
        tilt, azimuth, SUN["apparent_zenith"], SUN["azimuth"], SKY["dni"], SKY["ghi"], SKY["dhi"]
    )["poa_global"]
    return pvlib.pvsystem.pvwatts_dc(light, pvlib.temperature.faiman(light, temp_air=15.0), rating, -0.004)


def residuals(parameters, readings):
    return (power(parameters) - readings).to_numpy()


def main(path="solar_panel.png"):
    readings = power(TRUTH) + np.random.default_rng(0).normal(scale=4.0, size=len(TIMES))
    fit = least_squares(residuals, GUESS, tangentish.jacobian(residuals), args=(readings,))
    errors = np.sqrt(np.diag(np.linalg.inv(fit.jac.T @ fit.jac)) * np.var(fit.fun, ddof=len(GUESS)))
    for name, value, error, truth in zip(NAMES, fit.x, errors, TRUTH, strict=True):
        print(f"{name}: {value:.1f} +- {error:.1f}   truth {truth}")

    figure, axes = plt.subplots(figsize=(8, 3.5), layout="constrained")
    hours = TIMES.hour + TIMES.minute / 60
    axes.plot(hours, readings, "o", markersize=4, label="readings")
    axes.plot(hours, power(GUESS), "k:", label="first guess")
    axes.plot(hours, power(fit.x), "k", label="fit")
    axes.set(title="A panel's output, fitted through pvlib", xlabel="hour, UTC", ylabel="watts")
    axes.legend(frameon=False)
    figure.savefig(path)


if __name__ == "__main__":
    main(*sys.argv[1:])
