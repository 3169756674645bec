"""Operating characteristics, boundaries, solved values, forecasts and tipping points, by the audit's own route."""
