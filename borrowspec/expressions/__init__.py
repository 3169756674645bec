"""The expression language, special functions, working scales, and the one gate from SymPy to NumPy."""
