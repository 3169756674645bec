"""Checks that the LaTeX of a derivation says what its expressions say, by reading it back."""
