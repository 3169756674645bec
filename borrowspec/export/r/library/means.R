# ---- Criteria on a posterior mean ----

# The posterior mean of the event's estimand, compared with the event's one end.
# `is_linear` says that the estimand is a straight line in the trial's parameter.
mean_criterion <- function(event, comparison, is_linear) {
  value <- if (is_linear) linear_mean else curved_mean
  c(event, list(kind = "mean", value = value, comparison = comparison, threshold = c(event$lower, event$upper)))
}

# Values across the bulk of an arm's posterior, in rising order.
typical_values <- function(posterior) {
  heaviest <- posterior$distributions[[which.max(posterior$weights)]]
  if (is_atom(heaviest)) return(rep(heaviest$atom, 2))
  near <- completed(heaviest$anchor)
  value_at(heaviest$scale, near$centre + c(-0.5, 0.5) * near$width)
}

# The order of size of the estimand's posterior sd. Ties and errors are measured in it.
unit_of <- function(criterion, posteriors) {
  values <- lapply(unname(posteriors), typical_values)
  values[[1]] <- rev(values[[1]])  # the arms move against each other
  change <- abs(diff(do.call(criterion$estimand, values)))
  max(change[is.finite(change)], 1e-3 * abs(criterion$threshold), 1e-12)
}

# The line, at the posterior mean of the parameter. Like the next function, it gives NA if there is no mean.
linear_mean <- function(criterion, posteriors, trial) {
  arm_mean <- function(posterior) mean_among(posterior, vapply(posterior$distributions, mean_of, 0))
  if (is.null(trial$contrast) || identical(trial$contrast, identity_scale)) {
    return(do.call(criterion$estimand, lapply(unname(posteriors), arm_mean)))
  }
  estimand_at(criterion$estimand, log(ratio_mean(posteriors, trial$contrast)), trial)
}

# Integrals are taken in logs, so the estimand is split into two smooth parts that are both positive:
# x = unit * (exp(a) - exp(-a)) / 2, where a = asinh(x / unit).
curved_mean <- function(criterion, posteriors, trial) {
  unit <- unit_of(criterion, posteriors)
  a <- function(...) asinh((criterion$estimand(...) - criterion$threshold) / unit)
  excess <- function(chosen) joint_expectation(chosen, a) - joint_expectation(chosen, function(...) -a(...))
  criterion$threshold + unit * over_parts(posteriors, excess, 0) / 2
}
