"""Prior distributions of one parameter."""

from bayes_fast.priors._base import Prior
from bayes_fast.priors._families import Beta, Gamma, LogUniform, Normal, Uniform
from bayes_fast.priors._scipy import PriorLike, as_prior

__all__ = ["Beta", "Gamma", "LogUniform", "Normal", "Prior", "PriorLike", "Uniform", "as_prior"]
