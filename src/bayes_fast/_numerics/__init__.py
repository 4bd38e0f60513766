"""Numerical methods that priors and posteriors share."""
