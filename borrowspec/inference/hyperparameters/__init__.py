"""Integrals over continuous hyperparameters."""
