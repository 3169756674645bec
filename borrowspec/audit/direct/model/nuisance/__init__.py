"""Arms whose likelihood holds a hyperparameter. Given those nuisance parameters, the arms are independent."""
