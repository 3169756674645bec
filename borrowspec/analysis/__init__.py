"""Questions put to the densities of a trial, answered as the typed results of `analyze`."""
