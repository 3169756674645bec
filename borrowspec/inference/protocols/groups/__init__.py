"""The joint posterior of groups, which are independent given the hyperparameters that they share."""
