"""Reads a table of studies or of patients rightly, or refuses it at the row that is in doubt.

- `formats` turns a file, a data frame or inline rows into grids of cells.
- `text` says what a single cell or header stands for.
- `rows` finds the header and the columns that a request names, and selects the rows.
- `studies` and `patients` give the rows their meaning, and refuse a total or a column that would change it.

Each reader returns a `reading`, which records what was read.
"""
