"""Hyperparameters: integrated out, or maximised over."""
