"""Random on/off bins that reach every method of the kernels, and the borders between them."""

import numpy as np


def random_bin(rng):
    """Return (n_on, n_off, alpha, mu)."""
    alpha = 10 ** rng.uniform(-5, 3)
    n = int(10 ** rng.uniform(*[(-0.3, 2.1), (2, 3.5), (2, 9)][rng.integers(3)]))
    m = int(10 ** rng.uniform(*[(-1, 1.5), (1, 3), (0, 9)][rng.integers(3)]))
    turning_point = n * alpha / (1 + alpha)
    if rng.random() < 0.2:
        m = min(10**9, rng.poisson(n * rng.random() / alpha))
    mu = [
        0.0,
        10 ** rng.uniform(-300, 30),
        n * 10 ** rng.uniform(-3, 2),
        n - alpha * m + rng.normal() * np.sqrt(n + alpha**2 * m),
        turning_point * 10 ** rng.uniform(-1, 1),
        turning_point * (1 + rng.uniform(-14, 14) / np.sqrt(n + 1)),
        turning_point * (1 + rng.uniform(-12, 2) / np.sqrt(n + 1)),
    ][rng.integers(7)]
    return n, m, alpha, abs(mu)


def random_bins(seed, count):
    """Return the arrays n_on, n_off, alpha and mu."""
    rng = np.random.default_rng(seed)
    return np.array([random_bin(rng) for _ in range(count)]).T.copy()


def error(actual, expected):
    """The relative error, or the absolute one where the expected value is below 1."""
    return np.abs(np.subtract(actual, expected)) / np.maximum(1, np.abs(expected))
