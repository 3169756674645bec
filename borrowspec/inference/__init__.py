"""From the graph and data to densities."""
