import tracemalloc

import numpy as np
import pytest
from astropy.stats import poisson_conf_interval
from gammapy.stats import WStatCountsStatistic

import bayes_fast as bf

pytestmark = pytest.mark.benchmark(max_time=0.1)

ALPHA = 0.2
# The peers take each source in turn, so a sample of the catalogue times them.
SOURCES, SAMPLE = 10_000, 50


def faint_sources(count):
    """Return n_on, n_off and the true background of sources with 0 to 10 counts."""
    rng = np.random.default_rng(0)
    background = rng.uniform(0.1, 5, count)
    n_on = rng.poisson(background + rng.uniform(0, 10, count))
    return n_on, rng.poisson(background / ALPHA), background


def our_intervals(n, background):
    return bf.poisson_rate(n, background=background).hpd(0.9)


def astropy_intervals(n, background):
    return poisson_conf_interval(
        n, "kraft-burrows-nousek", background=background, confidence_level=0.9
    )


def our_limits(n_on, n_off, workers=1):
    return bf.onoff_rate(n_on, n_off, ALPHA, workers=workers).upper_limit(0.9)


def gammapy_limits(n_on, n_off):
    statistic = WStatCountsStatistic(n_on, n_off, np.full(np.shape(n_on), ALPHA))
    return statistic.compute_upper_limit(n_sigma=1.28)


def test_shortest_intervals_against_astropy(race):
    n, _, background = faint_sources(SOURCES)
    peer = astropy_intervals, n[:SAMPLE], background[:SAMPLE]
    race((our_intervals, n, background), peer, 200, SOURCES, SAMPLE)


def test_upper_limits_against_gammapy(race):
    n_on, n_off, _ = faint_sources(SOURCES)
    peer = gammapy_limits, n_on[:SAMPLE], n_off[:SAMPLE]
    race((our_limits, n_on, n_off), peer, 100, SOURCES, SAMPLE)


def test_one_interval_against_astropy(race):
    race((our_intervals, 7, 2.5), (astropy_intervals, 7, 2.5), 10)


def test_one_limit_against_gammapy(race):
    race((our_limits, 7, 12), (gammapy_limits, 7, 12), 10)


@pytest.mark.parametrize(("n_off", "alpha"), [(5 * 10**9, 0.2), (3, 0.2), (3, 1e9)])
def test_every_summary_at_a_billion_counts(benchmark, n_off, alpha):
    def summarise():
        post = bf.onoff_rate(10**9, n_off, alpha)
        return post.mode(), post.mean(), post.std(), post.upper_limit(), post.hpd()

    benchmark(summarise)


def test_two_threads_against_one(race):
    n_on, n_off, _ = faint_sources(200_000)
    race((our_limits, n_on, n_off, 2), (our_limits, n_on, n_off, 1), 1.8)


def test_a_million_sources(benchmark):
    n_on, n_off, _ = faint_sources(1_000_000)
    tracemalloc.start()
    benchmark.pedantic(our_limits, (n_on, n_off))
    benchmark.extra_info["peak_megabytes"] = tracemalloc.get_traced_memory()[1] / 1e6
    tracemalloc.stop()
    print(benchmark.extra_info)


def test_hardness_intervals_of_100_sources(benchmark):
    n_on, n_off, _ = faint_sources(200)
    soft, hard = ((n_on[k::2], n_off[k::2], ALPHA) for k in (0, 1))
    benchmark(lambda: bf.hardness_ratio(soft=soft, hard=hard).interval())
