"""What the analysis of survival times adds: a baseline hazard by interval, and curves over time."""
