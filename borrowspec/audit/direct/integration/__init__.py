"""The audit's own evaluator and integrator."""
