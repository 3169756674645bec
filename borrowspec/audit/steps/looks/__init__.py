"""Gives a verdict on each equation about looks, by carrying out the recursion just as it is printed.

It is carried out on a made-up trial, whose whole paths are followed one by one, and where the design's boundaries
allow it on the design itself, whose reported numbers it must give.
"""
