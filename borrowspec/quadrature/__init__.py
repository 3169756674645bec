"""Integration, interpolation, roots and maxima, for a batch of functions at once. Nothing here is statistics."""
