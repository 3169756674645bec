"""From a file, a data frame or inline rows to grids of cells, with one module for each format."""
