"""The outermost integral, over the hyperparameters that stand in a likelihood."""
