"""Prints the graph as a script in base R. The files in `library` hold the general functions that the script calls."""
