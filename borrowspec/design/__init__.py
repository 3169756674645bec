"""How a trial performs over all the outcomes that it can have, by sums and integrals. `looks.py` is the centre."""
