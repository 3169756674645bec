# Simulates and analyses so many trials of ten baskets under EXNEX in bhmbasket, through its documented functions and
# at its default iterations. Prints its version, the median seconds of processor time, and the number of trials.
arguments <- commandArgs(trailingOnly = TRUE)
suppressMessages(library(bhmbasket))

trials <- as.integer(arguments[1])
priors <- setPriorParametersExNex(mu_mean = -1.735, mu_sd = 0.146^-0.5, tau_scale = 1, mu_j = rep(-1.734, 10),
                                  tau_j = rep(0.128^-0.5, 10), w_j = c(0.5, 0.5))
job <- function() {
  scenarios <- simulateScenarios(list(c(15, 13, 12, 28, 29, 29, 26, 5, 2, 20)), list(rep(c(0.1, 0.3), 5)),
                                 n_trials = trials)
  analyses <- suppressMessages(performAnalyses(scenarios, method_names = "exnex", prior_parameters_list = priors,
                                               verbose = FALSE))
  getEstimates(analyses)
}
set.seed(1)
seconds <- replicate(as.integer(arguments[2]), system.time(job())[["user.self"]])
cat(as.character(packageVersion("bhmbasket")), median(seconds), trials, "\n")
