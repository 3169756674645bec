"""The steps about hyperparameters that stand in a likelihood. All other steps hold given their values."""
