"""Write the coefficients behind the incomplete gamma functions and their inverses.

Usage: python tools/gamma_coefficients.py > src/csrc/gamma_coefficients.h
"""

import mpmath as mp

mp.mp.dps = 60
TINY = mp.mpf("1e-20")


def temme(terms):
    """Return d_1, d_2, ... of eta / t = sum d_n eta^n, where eta^2 / 2 = t - ln(1 + t)."""
    # Differentiating gives t t' = eta (1 + t), which fixes the powers of t(eta) one by one.
    t = [0, mp.mpf(1)]
    for n in range(2, terms + 2):
        t.append(t[n - 1] / (n + 1) - mp.fsum(t[k] * t[n + 1 - k] for k in range(2, n)) / 2)
    d = [mp.mpf(1)]
    for n in range(1, terms + 1):
        d.append(-mp.fsum(t[k + 1] * d[n - k] for k in range(1, n + 1)))
    return d[1:]


def atanh_excess(square):
    s = mp.sqrt(square)
    return (mp.atanh(s) - s) / s**3


def scaled_erfc(t):
    r = 4 * (1 + t) / (1 - t)
    return (1 + 2 * r) * mp.erfc(r) * mp.exp(r * r)


def normal_shortfall(w):
    t = w**-2
    return t - mp.findroot(lambda z: mp.log(mp.ncdf(-z)) + t * t / 2, t)


def emit(name, meaning, coefficients):
    print(f"\n/* {meaning}. */\nstatic const double {name}[] = {{")
    for coefficient in coefficients:
        print(f"    {float(coefficient).hex()},")
    print("};")


def fit(name, meaning, function, interval, terms):
    coefficients, error = mp.chebyfit(function, interval, terms, error=True)
    emit(name, f"{meaning}; error {float(error):.1e}", reversed(coefficients))


print("/* Made by tools/gamma_coefficients.py. Lowest power first. */\n#pragma once")
emit("TEMME", "The Taylor series of 1 / (lambda - 1) - 1 / eta in eta", temme(32))
fit(
    "ATANH_EXCESS",
    "(atanh s - s) / s^3 in powers of s^2, for |s| <= 1 / 2",
    atanh_excess,
    [TINY, 0.25],
    14,
)
fit(
    "SCALED_ERFC",
    "(1 + 2 r) e^(r^2) erfc r in powers of (r - 4) / (r + 4), for r >= 0",
    scaled_erfc,
    [-1, 1 - mp.mpf("1e-12")],
    24,
)
fit(
    "LOG_FACTORIAL",
    "ln Gamma(1 + a) / a in powers of a - 1 / 2, for 0 < a <= 1",
    lambda t: mp.loggamma(1.5 + t) / (0.5 + t),
    [TINY - 0.5, 0.5],
    22,
)
fit(
    "NORMAL_SHORTFALL",
    "t - z in powers of t^(-1/2), where the normal tail past z >= 0 is e^(-t^2 / 2)",
    normal_shortfall,
    [0.001, mp.log(4) ** -0.25],
    8,
)
