"""The steps of a derivation, by subject. Each function writes one step, or gives the equations that one prints."""
