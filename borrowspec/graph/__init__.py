"""The model as nodes, its conjugate rewrites, and the steps of its derivation."""
