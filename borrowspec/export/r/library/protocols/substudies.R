# ---- Several arms, or groups ----
# Each comparison with the control, or each group, is a substudy: a trial of two arms or of one. All have the same
# scenarios and truths, in the same order.

# `labels` are the substudies' names in the spec. `direction` is 1 if higher values are better, -1 if lower, or 0.
# Groups have a prior predictive only if their prior `is_proper`.
master_protocol <- function(labels, substudies, direction, is_proper = TRUE) as.list(environment())

# Runs `compute(scenarios)` on each set of data, which is a scenario for each substudy. It gives the numbers `found`,
# and the `posteriors` whose spread is the unit of a mean's error.
protocol_results <- function(protocol, compute) {
  results <- lapply(seq_along(protocol$substudies[[1]]$scenarios), function(i) {
    scenarios <- lapply(each(protocol$substudies, "scenarios"), `[[`, i)
    result <- compute(scenarios, protocol)
    path <- paste0("results.", scenarios[[1]]$name)
    list(found = under(path, result$found), spread = lapply(result$posteriors, rough_sd))
  })
  structure(do.call(c, each(results, "found")), spread = unlist(each(results, "spread")))
}

# One vector from a list of them, each under its label.
labelled <- function(path, labels, results) do.call(c, unname(Map(under, paste0(path, ".", labels), results)))

# ---- Designs ----

# For each substudy, its truths as `group_truths` gives them. A truth that is impossible in one is so in all.
protocol_truths <- function(protocol) {
  truths <- suppressWarnings(lapply(protocol$substudies, function(trial) listed_truths(trial$truths, trial)))
  possible <- Reduce(`&`, lapply(truths, is_possible))
  lapply(truths, function(own) own + ifelse(possible, 0, NA))
}

# Whether a substudy's truth is its null value, within rounding, or is worse.
is_null_truth <- function(truth, trial, direction) {
  null <- if (is.null(trial$contrast)) trial$null_value else treatment_at(trial, trial$null_value, truth[2])
  direction * (truth[1] - null) <= 1e-9 * max(min(abs(null), 1), 1e-3 * abs(null))
}

# `none_succeeds(among)` gives the probability that none of the chosen substudies succeeds.
whole_trial_metrics <- function(protocol, truth, none_succeeds) {
  found <- c(success = 1 - none_succeeds(rep(TRUE, length(truth))))
  if (protocol$direction == 0 || any(lengths(each(protocol$substudies, "null_value")) == 0)) return(found)
  is_null <- unlist(Map(is_null_truth, truth, protocol$substudies, protocol$direction))
  c(found, familywise_error = if (any(is_null)) 1 - none_succeeds(is_null) else 0)
}

# The metrics at the design's possible `points`, which are numbered from 0 as in the JSON. By default at all.
# `design_of(protocol, spans)` gives a function of one truth, which has an entry for each substudy.
protocol_points <- function(protocol, design_of, points = NULL) {
  truths <- protocol_truths(protocol)
  possible <- which(is_possible(truths[[1]])) - 1
  points <- if (is.null(points)) possible else intersect(points, possible)
  if (!length(points)) return(NULL)
  spans <- lapply(truths, function(own) own[points + 1, , drop = FALSE])
  compute <- function() {
    metrics_at <- design_of(protocol, spans)
    truth <- function(i) lapply(spans, function(own) unname(own[i, ]))
    labelled("points", points, lapply(seq_along(points), function(i) metrics_at(truth(i))))
  }
  tryCatch(converged(compute), no_posterior = function(problem) NULL, too_many = function(problem) NULL)
}

too_many <- function() stop(errorCondition("this design has too many outcomes to list", class = "too_many"))
