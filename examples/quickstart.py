"""Find how fast a rod conducts and loses heat, from noisy readings of its temperature."""

import numpy as np

import tangentish


def simulate(diffusion, cooling):
    u = np.zeros(20)
    u[0] = 100.0  # one end is held in boiling water
    for _ in range(200):
        u[1:-1] += diffusion * (u[:-2] - 2.0 * u[1:-1] + u[2:]) - cooling * u[1:-1]
        u[-1] = u[-2]  # the other is insulated
    return u


@tangentish.value_and_grad
def misfit(log_rates, readings):
    diffusion, cooling = np.exp(log_rates)
    error = simulate(diffusion, cooling) - readings
    return np.mean(error**2)


def main():
    truth = np.array([0.3, 0.004])
    readings = simulate(*truth) + np.random.default_rng(0).normal(scale=0.1, size=20)
    log_rates, velocity = np.log([0.1, 0.01]), np.zeros(2)

    print(tangentish.source(misfit, log_rates, readings))

    print(" step     misfit  diffusion  cooling")
    for step in range(401):
        value, gradient = misfit(log_rates, readings)
        if step % 50 == 0:
            print("{:5d} {:10.4f} {:10.4f} {:8.4f}".format(step, value, *np.exp(log_rates)))
        velocity = 0.8 * velocity - 0.0002 * gradient
        log_rates += velocity
    print("truth {:21.4f} {:8.4f}".format(*truth))


if __name__ == "__main__":
    main()
