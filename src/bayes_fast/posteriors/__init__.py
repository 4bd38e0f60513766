"""Posteriors of one measurement. Arguments broadcast, so a catalogue is one call."""

from bayes_fast.posteriors.base import Posterior
from bayes_fast.posteriors.binomial import binomial_fraction
from bayes_fast.posteriors.cauchy import cauchy_location
from bayes_fast.posteriors.conventional import li_ma_significance, subtract_background
from bayes_fast.posteriors.discrete import hypotheses
from bayes_fast.posteriors.hardness import hardness_ratio
from bayes_fast.posteriors.normal import normal_mean, normal_mean_from_stats, normal_onoff
from bayes_fast.posteriors.numerical import NumericalPosterior
from bayes_fast.posteriors.onoff import onoff_rate
from bayes_fast.posteriors.poisson import poisson_rate
from bayes_fast.posteriors.sensitivity import prior_sensitivity

__all__ = [
    "NumericalPosterior",
    "Posterior",
    "binomial_fraction",
    "cauchy_location",
    "hardness_ratio",
    "hypotheses",
    "li_ma_significance",
    "normal_mean",
    "normal_mean_from_stats",
    "normal_onoff",
    "onoff_rate",
    "poisson_rate",
    "prior_sensitivity",
    "subtract_background",
]
