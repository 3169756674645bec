"""The numbers again, by direct integration of the unreduced graph.

Everything here repeats the main computation on purpose, and so imports none of it.
"""
