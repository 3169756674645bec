"""Gives a verdict on each equation that the report prints, by computing it just as it is printed.

A name on either side of an equation is bound to the main computation's value for it, or else to the formula that
another equation gives it. Everything else, integrals included, is computed by the audit's own evaluator and quadrature.
"""
