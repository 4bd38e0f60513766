import pickle
from itertools import pairwise

import mpmath as mp
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import integrate

import bayes_fast as bf
from bayes_fast.models import PowerLaw, Wabs, parse
from bayes_fast.priors import LogUniform, Normal, Uniform


def photons(model, edges, theta=()):
    """The model's integral over each bin, seen through a perfect instrument."""
    low, high = np.array(edges[:-1]), np.array(edges[1:])
    spectrum = bf.Spectrum(
        n_on=np.zeros(low.size),
        exposure=1,
        response=bf.Response(energy_low=low, energy_high=high, matrix=np.eye(low.size)),
        channel_low=low,
        channel_high=high,
    )
    return bf.SpectralProblem(spectrum, model).expected_counts(theta)


@pytest.mark.parametrize("index", [-3, 0, 1, 1 + 1e-12, 1.0001, 1.8, 9])
def test_power_law_is_integrated_exactly(instruction_set, index):
    edges = [1e-3, 0.1, 0.1000001, 0.101, 0.105, 0.11, 0.2, 1, 1.07, 50, 1e9, 1e11]
    with mp.workdps(50):
        slope = 1 - mp.mpf(index) or mp.mpf(1e-30)
        primitive = [3 * 2 * (mp.mpf(edge) / 2) ** slope / slope for edge in edges]
        expected = [float(b - a) for a, b in pairwise(primitive)]
    np.testing.assert_allclose(photons(PowerLaw(index, 3, pivot=2), edges), expected, rtol=1e-12)


def test_wabs_matches_xspec_at_1_kev():
    edges = [0.9999, 1.0001]
    ratio = photons(Wabs(0.1) * PowerLaw(0, 1), edges) / photons(PowerLaw(0, 1), edges)
    assert ratio[0] == pytest.approx(0.784899, abs=1e-6)


@pytest.mark.parametrize("nh", [0, 0.02, 1, 30])
@pytest.mark.parametrize("edges", [np.arange(0.2, 10, 0.13), [0.01, 0.3, 2, 9, 40, 1000]])
def test_an_absorbed_power_law_matches_direct_integration(instruction_set, nh, edges):
    def density(energy):
        cross_section = Wabs().table(np.array([energy]), np.array([energy]))[0, 0]
        return np.exp(-nh * cross_section) * energy**-2

    found = photons(Wabs(nh) * PowerLaw(2, 1), edges)
    for k, (low, high) in list(enumerate(pairwise(edges)))[:: 1 + len(edges) // 20]:
        breaks = [energy for energy in Wabs.breaks if low < energy < high]
        expected = integrate.quad(density, low, high, points=breaks or None, epsrel=1e-7)[0]
        # The error is relative to the unabsorbed flux: it grows with depth as the flux vanishes.
        assert found[k] == pytest.approx(expected, abs=2.5e-5 * (1 / low - 1 / high))


def test_wabs_cross_section_rises_at_each_edge_and_falls_between():
    energy = np.geomspace(0.03, 10, 5000)
    cross_section = Wabs().table(energy, energy)[0]
    rises = energy[1:][np.diff(cross_section) > 0]
    assert rises == pytest.approx(Wabs.breaks[2:-1], rel=2e-3)


def test_sums_and_products_follow_their_algebra(instruction_set):
    edges = np.geomspace(0.3, 10, 40)
    soft, hard, cloud = PowerLaw(3, 1), PowerLaw(1, 0.2), Wabs(0.3)
    apart = photons(cloud * soft, edges) + photons(hard * cloud, edges)
    np.testing.assert_allclose(photons(cloud * (soft + hard), edges), apart, rtol=1e-13)
    twice = photons(Wabs(0.1) * Wabs(0.2) * soft, edges)
    np.testing.assert_allclose(twice, photons(cloud * soft, edges), rtol=2e-3)


def test_parameters_are_named_in_the_order_written():
    cloud = Wabs()
    model = cloud * PowerLaw(index=2) + PowerLaw() * cloud
    free = [p.name for p in model.parameters if not isinstance(p.setting, int | float)]
    assert free == ["wabs.nh", "powerlaw.norm", "powerlaw_2.index", "powerlaw_2.norm"]
    fixed = Wabs(0.2) * (PowerLaw(2, 3) + PowerLaw(1, 4))
    for copy in (model, pickle.loads(pickle.dumps(model))):
        found = photons(copy, [1, 2, 3], [0.2, 3, 1, 4])
        np.testing.assert_allclose(found, photons(fixed, [1, 2, 3]), rtol=1e-13)


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: PowerLaw() * PowerLaw(), "cannot be multiplied"),
        (lambda: Wabs() + PowerLaw(), "only photon spectra can be added"),
        (lambda: 2 * PowerLaw(), "unsupported operand"),
        (lambda: PowerLaw(norm=-1), "powerlaw.norm is -1"),
        (lambda: PowerLaw(index=np.nan), "powerlaw.index is nan"),
        (lambda: PowerLaw(index="2"), "a number or a prior"),
        (lambda: PowerLaw(pivot=0), "above 0"),
        (lambda: PowerLaw(pivot=Uniform(1, 2)), "pivot must be a number"),
        (lambda: Wabs(Uniform(-1, 1)), "wabs.nh must be .* reaches -1"),
        (lambda: Wabs(Normal(-1, 0.01)), "keeps too little"),
    ],
)
def test_impossible_models_are_refused(make, message):
    with pytest.raises((ValueError, TypeError), match=message):
        make()


def test_a_normal_prior_is_cut_to_the_domain():
    model = Wabs(Normal(0.02, 0.005)) * PowerLaw(Normal(2, 1), Normal(1, 1, high=3))
    cut = [Normal(0.02, 0.005, low=0), Normal(2, 1), Normal(1, 1, low=0, high=3), 1]
    assert [parameter.setting for parameter in model.parameters] == cut
    assert "Wabs(nh=Normal(mean=0.02, sigma=0.005, low=0.0))" in repr(model)
    assert parse(repr(model)).parameters == model.parameters


def test_text_gives_the_same_model_as_python():
    text = " WAbs(nH=0.02)*(powerlaw + powerlaw(-1.0, norm=LogUniform(1e-6, 1), pivot=3))"
    model = Wabs(0.02) * (PowerLaw() + PowerLaw(-1.0, LogUniform(1e-6, 1), pivot=3.0))
    assert parse(text).parameters == model.parameters
    assert repr(parse(repr(model))) == repr(model)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("bbody", "'bbody' is not one of powerlaw, wabs"),
        ("wabs*", "invalid syntax"),
        ("wabs/powerlaw", "not a component"),
        ("wabs(powerlaw)", "not a number or a prior"),
        ("powerlaw(gamma=2)", "no 'gamma', only index, norm, pivot"),
        ("powerlaw(index=1, index=2)", "twice"),
        ("powerlaw(index=print(1))", "'print' is not one of"),
        ("powerlaw(index=Uniform(3, 1))", "high"),
        ("powerlaw+" * 200, "limit is 1000"),
    ],
)
def test_bad_text_is_explained(text, message):
    with pytest.raises(ValueError, match=message):
        parse(text)


@given(
    st.lists(st.sampled_from([*"()*+,=-.1 \0", "wabs", "powerlaw", "nh", "uniform"]), max_size=12)
)
def test_any_text_gives_a_model_or_a_value_error(tokens):
    try:
        assert parse("".join(tokens)).components
    except ValueError as error:
        assert "cannot read the model" in str(error)  # noqa: PT017
