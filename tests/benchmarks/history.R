# Fits the table of history.py in RBesT or bayesmeta, through their documented functions. Prints the package's version,
# the seconds of processor time, and the median of the new trial's value where every covariate is 0.
arguments <- commandArgs(trailingOnly = TRUE)
suppressMessages(library(arguments[2], character.only = TRUE))
set.seed(1)
rows <- read.csv(arguments[1])
covariates <- grep("^x", names(rows), value = TRUE)
is_normal <- "estimate" %in% names(rows)
rows$stratum <- if (is.null(rows$kind)) 1 else as.integer(factor(rows$kind))
unknowns <- 1 + length(covariates)

in_rbest <- function() {
  outcome <- if (is_normal) "cbind(estimate, se)" else "cbind(events, n - events)"
  model <- as.formula(paste(outcome, "~", paste(c("1", covariates), collapse = " + "), "| study"))
  fit <- gMAP(model, data = rows, family = if (is_normal) gaussian else binomial, tau.strata = stratum,
              tau.strata.pred = 1, tau.dist = "HalfNormal", tau.prior = rep(0.5, max(rows$stratum)),
              beta.prior = cbind(rep(0, unknowns), 2))
  draws <- as.matrix(fit$fit, pars = c("beta[1]", "tau[1]"))
  values <- rnorm(nrow(draws), draws[, 1], draws[, 2])
  if (is_normal) automixfit(values, type = "norm")
  if (is_normal) median(values) else plogis(median(values))
}

in_bayesmeta <- function() {
  fit <- bmr(y = rows$estimate, sigma = rows$se, X = as.matrix(cbind(mean = 1, rows[covariates])),
             tau.prior = function(tau) dhalfnormal(tau, 0.5),
             beta.prior.mean = rep(0, unknowns), beta.prior.sd = rep(2, unknowns))
  fit$qpredict(0.5, x = c(1, rep(0, length(covariates))), mean = FALSE)
}

job <- if (arguments[2] == "RBesT") in_rbest else in_bayesmeta
seconds <- system.time(capture.output(value <- suppressMessages(suppressWarnings(job()))))[["user.self"]]
cat(as.character(packageVersion(arguments[2])), seconds, format(value, digits = 8), "\n")
