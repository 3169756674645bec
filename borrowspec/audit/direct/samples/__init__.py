"""The probability of success of a design with an unknown sd, from evenly spread trials that the audit judges itself."""
