"""Effective sample sizes: how many patients, or how much exposure, a prior or a posterior is worth."""
