"""What the text of one cell or header stands for: a label, a number, a formula or a kind of column."""
