# Fits EXNEX to ten sarcoma baskets in bhmbasket, through its documented functions, with so many iterations. Prints its
# version, the median seconds of processor time, and then each basket's mean, sd, and 2.5%, 50% and 97.5% quantiles.
arguments <- commandArgs(trailingOnly = TRUE)
suppressMessages(library(bhmbasket))

trial <- createTrial(n_subjects = c(15, 13, 12, 28, 29, 29, 26, 5, 2, 20), n_responders = c(2, 0, 1, 6, 7, 3, 5, 1, 0, 3))
priors <- setPriorParametersExNex(mu_mean = -1.735, mu_sd = 0.146^-0.5, tau_scale = 1, mu_j = rep(-1.734, 10),
                                  tau_j = rep(0.128^-0.5, 10), w_j = c(0.5, 0.5))
job <- function() {
  fit <- suppressMessages(performAnalyses(trial, method_names = "exnex", prior_parameters_list = priors,
                                          n_mcmc_iterations = as.numeric(arguments[1]), verbose = FALSE))
  t(getEstimates(fit)$exnex[[1]])
}
numbers <- job()
seconds <- replicate(as.integer(arguments[2]), system.time(job())[["user.self"]])
cat(as.character(packageVersion("bhmbasket")), median(seconds), format(numbers, digits = 8), "\n")
