"""Operating characteristics: a trial's outcomes, its looks, its metrics, and solving for a constant."""
