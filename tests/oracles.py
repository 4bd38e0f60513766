"""Slow, high-precision values of the likelihoods, by methods that the kernels do not use."""

import mpmath as mp

mp.mp.dps = 60


def log_poisson(n, mean):
    if mean == 0:
        return mp.mpf(0) if n == 0 else -mp.inf
    return n * mp.log(mean) - mean - mp.loggamma(n + 1)


def _log_negative_binomial(k, r, p):
    return (
        mp.loggamma(r + k) - mp.loggamma(r) - mp.loggamma(k + 1) + k * mp.log(p) + r * mp.log1p(-p)
    )


def _log_marginal_by_sum(n, r, p, mu):
    term = total = mp.mpf(1)
    for j in range(n):
        term *= mu * (n - j) / ((j + 1) * p * (r + (n - j - 1)))
        total += term
    return _log_negative_binomial(n, r, p) + mp.log(total)


def _log_marginal_by_integral(n, r, p, mu):
    """Integrate over the background with the trapezoid rule, in a double-exponential variable."""
    alpha = p / (1 - p)

    def log_integrand(log_b):
        b = mp.exp(log_b)
        return n * mp.log(mu + alpha * b) - (1 + alpha) * b + r * log_b

    half = (n + r - mu / p) / 2
    root = mp.sqrt(half**2 + r * mu / p)
    t = half + root if half > 0 else r * mu / p / (root - half)
    curvature = r + n * (t / (mu / p + t)) ** 2
    centre = mp.log(t * (1 - p))
    peak, width = log_integrand(centre), min(1, 1 / mp.sqrt(curvature))

    def integrand(x):
        stretch = mp.exp(-x / 8)
        return mp.exp(log_integrand(centre + width * (x + 1 - stretch)) - peak) * (1 + stretch / 8)

    step, total = mp.mpf(1) / 6, integrand(mp.mpf(0))
    for direction in (step, -step):
        x, term = direction, 1
        while term > 1e-30:
            total += (term := integrand(x))
            x += direction
    return peak + mp.log(total * step * width) - mp.loggamma(n + 1) - mp.loggamma(r)


def marginal(n, m, alpha, mu, shape=1, rate=0, *, integrate=None):
    """ln p(n | m, mu) under a Gamma(shape, rate) prior on the off mean, and its slope."""
    n, r, mu = int(n), int(m) + mp.mpf(shape), mp.mpf(mu)
    p = mp.mpf(alpha) / (1 + mp.mpf(rate) + alpha)
    integrate = n > 300 if integrate is None else integrate
    method = _log_marginal_by_integral if integrate else _log_marginal_by_sum
    # Both methods leave out the term -mu, which could swamp the difference that gives the slope.
    value = method(n, r, p, mu)
    return float(value - mu), float(mp.expm1(method(n - 1, r, p, mu) - value)) if n else -1.0


def profile(n, m, alpha, mu):
    """The largest ln p(n, m | mu, b) over b, and its slope. The best b is found by bisection."""
    n, m, alpha, mu = int(n), int(m), mp.mpf(alpha), mp.mpf(mu)
    low, high = mp.mpf(0), mp.mpf(n + m + 1)
    for _ in range(170):
        b = (low + high) / 2
        low, high = (b, high) if n * alpha / (mu + alpha * b) + m / b > 1 + alpha else (low, b)
    mean = mu + alpha * b
    return float(log_poisson(n, mean) + log_poisson(m, b)), float(n / mean - 1)


def poisson(n, background, mu):
    mean = mp.mpf(mu) + background
    slope = -1 if n == 0 else int(n) / mean - 1 if mean else mp.inf
    return float(log_poisson(int(n), mean)), float(slope)
