import numpy as np
import pytest
import scipy.special

import bayes_fast as bf

pytestmark = pytest.mark.benchmark(max_time=0.05)

each_band = pytest.mark.parametrize(
    "shapes", [(1, 100), (1, 5), (5, 16), (16, 100), (0.1, 1), (1e4, 1e5)], ids=str
)
each_peer = pytest.mark.parametrize("peer", ["scipy", "numpy"])


def numpy_logsumexp(x, axis=None, weights=None):
    peak = x.max(axis, keepdims=True)
    terms = np.exp(x - peak)
    return np.log((terms if weights is None else weights * terms).sum(axis)) + peak.squeeze(axis)


PEERS = {"scipy": scipy.special.logsumexp, "numpy": numpy_logsumexp}


def shapes_and_probabilities(shapes):
    rng = np.random.default_rng(0)
    return rng.uniform(*shapes, 10_000), rng.random(10_000)


@each_band
@pytest.mark.parametrize("name", ["gammaincinv", "gammainccinv"])
def test_quantile(race, name, shapes):
    a, p = shapes_and_probabilities(shapes)
    target = 2 if shapes == (1, 100) else None
    race((getattr(bf.special, name), a, p), (getattr(scipy.special, name), a, p), target)


@each_band
def test_log_gammainc(race, shapes):
    a, p = shapes_and_probabilities(shapes)
    x = bf.special.gammaincinv(a, p)
    race((bf.special.log_gammainc, a, x), (lambda: np.log(scipy.special.gammainc(a, x)),))


@each_peer
@pytest.mark.parametrize("size", [10, 1000, 10_000, 1_000_000])
def test_logsumexp(race, size, peer):
    x = np.random.default_rng(0).normal(0, 10, size)
    target = {"scipy": 10, "numpy": 2}[peer] if size == 10_000 else None
    race((bf.special.logsumexp, x), (PEERS[peer], x), target)


@each_peer
def test_logsumexp_with_weights(race, peer):
    rng = np.random.default_rng(0)
    arguments = rng.normal(0, 10, 10_000), None, rng.random(10_000)
    race((bf.special.logsumexp, *arguments), (PEERS[peer], *arguments))


@pytest.mark.parametrize("axis", [0, 1])
@pytest.mark.parametrize(
    "shape", [(4, 4), (100, 100), (3, 30_000), (30_000, 3), (999, 999)], ids=str
)
def test_logsumexp_against_numpy_by_axis(race, shape, axis):
    x = np.random.default_rng(0).normal(0, 10, shape)
    race((bf.special.logsumexp, x, axis), (numpy_logsumexp, x, axis))
