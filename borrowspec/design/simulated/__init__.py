"""Designs whose outcomes can be neither summed nor integrated. Their trials are simulated, and no posterior is."""
