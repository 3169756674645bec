"""From grids of cells to the rows and columns that a spec asks for, whatever the rows stand for."""
