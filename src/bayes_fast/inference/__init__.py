"""Posteriors and evidences of any log-likelihood with independent priors."""

from bayes_fast.inference._problem import Problem

__all__ = ["Problem"]
