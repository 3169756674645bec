"""The priors of the graph, as densities given their hyperparameters."""
