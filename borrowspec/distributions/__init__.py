"""The families of priors, each declared once in SymPy."""
