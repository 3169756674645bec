"""The likelihood of an arm's parameter, from the declared density of its outcomes."""
