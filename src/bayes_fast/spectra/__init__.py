"""Spectra, their responses, and the problem of fitting a model to them."""
