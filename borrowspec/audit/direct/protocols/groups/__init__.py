"""The posteriors of groups that share their hyperparameters."""
