"""The `Density` interface, and its kinds."""
