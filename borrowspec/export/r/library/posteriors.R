# ---- Arms and their data ----
# An arm is one parameter with its prior and its groups of data. Groups are independent, given the parameter and the
# `nuisance` variables. Arms share nothing but the trial's `shared` parameters.

# `maximised` has the bounds of each hyperparameter that empirical Bayes sets, and `moments` the means and sds of other
# priors that the formulas use. `groups` are the data as they are observed. If the analysis first reduces them to
# `statistics`, then `reduced_groups` hold those. `implied` has formulas for what follows from the `shared` parameters,
# and the `ancillary` factor of the likelihood bears on those alone. `rows` is the density of one patient's row.
arm <- function(scale, prior, groups = list(), planned = list(), hyperpriors = list(), maximised = list(),
                moments = list(), nuisance = list(), statistics = list(), reduced_groups = groups, implied = list(),
                ancillary = NULL, rows = NULL, baseline = NULL) {
  as.list(environment())
}

# The names of a group's outcome, its size, and its `amount` of patients or exposure in the data; and its parameter on
# the likelihood's working scale. The size of an estimate is its standard error.
group <- function(likelihood, outcome, size, amount, predictor = function(theta) theta) {
  list(likelihood = likelihood, outcome = outcome, size = size, amount = amount, predictor = predictor)
}

# `which` is "mean" or "sd".
moment <- function(prior, which) new_node("moment", children = list(prior), which = which)

# An arm's data with the values `known`, and with all that its likelihood makes of those.
arm_values <- function(arm, data, known) {
  values <- c(known, data)
  values[setdiff(arm$ancillary$statistic, names(data))] <- 0  # data too few to have it do not depend on it
  c(values, lapply(arm$implied, evaluated, values))
}

# The likelihood of one outcome, as a function of the working coordinate. Data of no size are `empty`, and say nothing.
observed <- function(likelihood, outcome, size) {
  empty <- size == likelihood$empty_size
  log_density <- function(u, row = 1) if (empty) numeric(length(u)) else likelihood$log_density(u, outcome, size)
  near <- if (empty) anchor(NA, NA) else likelihood$anchor(outcome, size)
  c(
    new_distribution(identity_scale, log_density, near, log_concave = likelihood$log_concave),
    list(likelihood = likelihood, outcome = outcome, size = size, empty = empty)
  )
}

# The likelihood of an arm's parameter, as a function of its working coordinate.
likelihood_of <- function(arm, values, patients = NULL) {
  if (!is.null(arm$rows) && !is.null(patients)) return(rows_likelihood(arm, values, patients))
  groups <- arm$reduced_groups
  seen <- lapply(groups, function(group) observed(group$likelihood, values[[group$outcome]], values[[group$size]]))
  if (length(groups) == 1) return(seen[[1]])
  near <- effect_anchor(groups, seen)
  if (!is.null(arm$baseline)) return(hazards_likelihood(arm, values, patients, near))
  priors <- lapply(arm$nuisance, prior_parts, arm = arm, values = values)
  if (is.null(patients)) return(regression_likelihood(groups, seen, priors[[1]], near))
  adjusted_likelihood(binary_outcomes(groups, patients), priors, near)
}

# ---- Priors in numbers ----

# The values that a prior of this arm depends on, however indirectly, with the moments among them worked out.
values_for <- function(node, arm, values) {
  for (name in intersect(with_ancestors(node$uses, arm$hyperpriors), names(arm$moments))) {
    wanted <- arm$moments[[name]]
    values[[name]] <- moment_of(wanted, values_for(wanted, arm, values), arm$hyperpriors)
  }
  values[intersect(names(values), with_ancestors(node$uses, arm$hyperpriors))]
}

moment_of <- remembered(function(wanted, values, hyperpriors) {
  parts <- Filter(function(part) part$log_weight > -Inf, parts_of(wanted$children[[1]], values, hyperpriors))
  weights <- exp(unlist(each(parts, "log_weight")))
  average <- function(f, ...) sum(weights * vapply(each(parts, "distribution"), f, 0, ...))
  mean <- average(mean_of)
  if (wanted$which == "mean") mean else sqrt(average(mean_square_about, mean))
})

prior_parts <- function(node, arm, values) parts_of(node, values_for(node, arm, values), arm$hyperpriors)

# ---- Posteriors: each part of the prior is updated alone, and then weighed by its predictive ----

no_posterior <- function() stop(errorCondition("these data have no proper posterior", class = "no_posterior"))

# A distribution's `posterior`, which has a `cdf` unless it is an atom, and the `log_predictive` of the data under it.
updated <- function(prior, likelihood, scale) {
  if (is_atom(prior)) {
    return(list(posterior = prior, log_predictive = likelihood$log_density(coordinate_of(scale, prior$atom))))
  }
  rule <- likelihood$likelihood$conjugate
  if (!is.null(rule) && identical(prior$family, rule$family) && identical(prior$scale, scale)) {
    return(conjugate_update(prior, likelihood, rule))
  }
  peak <- rescaled_anchor(likelihood$anchor, scale, prior$scale)
  log_joint <- function(u, row = 1) prior$log_density(u, 1) + likelihood$log_density(rescaled(u, prior$scale, scale))
  breaks <- c(landmarks(prior), list(landmark(peak)), lapply(likelihood$breaks, rescaled, scale, prior$scale))
  table <- tabulated(log_joint, product_anchor(list(prior$anchor, peak)), breaks)
  if (!is.finite(table$log_total)) no_posterior()
  posterior <- new_distribution(prior$scale, function(u, row = 1) log_joint(u) - table$log_total, table$anchor, breaks)
  list(posterior = c(posterior, list(cdf = table$cdf)), log_predictive = table$log_total)
}

conjugate_update <- function(prior, likelihood, rule) {
  arguments <- c(prior$parameters, list(likelihood$outcome, likelihood$size))
  parameters <- prior$parameters
  log_predictive <- 0
  if (!likelihood$empty) {
    parameters <- do.call(if (prior$proper) rule$posterior else rule$improper_posterior, arguments)
    if (prior$proper) log_predictive <- do.call(rule$log_predictive, arguments)
  }
  posterior <- family_member(rule$family, parameters, prior$scale)
  if (!posterior$proper) no_posterior()
  posterior$cdf <- function(u) do.call(rule$cdf, c(list(u), parameters))
  posterior$exact_mean <- do.call(rule$mean, parameters)
  list(posterior = posterior, log_predictive = log_predictive)
}

# The posterior of an arm as a mixture: for each part its posterior among the `distributions`, its posterior weight
# among the `weights`, and its log predictive in `log_each`.
mixture_posterior <- function(parts, likelihood, scale) {
  updates <- lapply(each(parts, "distribution"), updated, likelihood, scale)
  log_prior <- unlist(each(parts, "log_weight"))
  log_each <- or_nothing(unlist(each(updates, "log_predictive")))
  log_predictive <- log_sum(log_prior + log_each)
  list(
    parts = parts, distributions = each(updates, "posterior"), log_each = log_each,
    weights = exp(log_prior + log_each - log_predictive),
    log_predictive = if (parts[[1]]$distribution$proper) log_predictive else NA
  )
}

# `values` are the constants and the arm's data. Data whose statistics are not finite have no posterior, and give NULL.
# The posterior keeps those `values`, and its `likelihood`.
posterior_of <- function(arm, values, patients = NULL) {
  values <- c(values, lapply(arm$statistics, evaluated, values))
  if (!all(is.finite(unlist(values[names(arm$statistics)])))) return(NULL)
  likelihood <- likelihood_of(arm, values, patients)
  fit <- function(chosen) mixture_posterior(prior_parts(arm$prior, arm, c(values, chosen)), likelihood, arm$scale)
  height <- function(chosen) max(or_nothing(fit(chosen)$log_predictive), -1e300)
  chosen <- if (length(arm$maximised)) highest_point(height, arm$maximised) else list()
  posterior <- c(fit(chosen), list(values = values, likelihood = likelihood))
  if (isFALSE(likelihood$proper)) posterior$log_predictive <- NA
  posterior
}

# ---- Empirical Bayes ----

# The values within `bounds` at which `height` is greatest. From the best point of a coarse grid, it climbs along one
# axis at a time.
highest_point <- function(height, bounds) {
  best_along <- function(name, point) highest_along(bounds[[name]], function(x) height(replace(point, name, x)))
  if (length(bounds) == 1) return(setNames(list(best_along(names(bounds), list())), names(bounds)))
  shares <- seq(0.02, 0.98, length.out = max(2, floor(200^(1 / length(bounds)))))
  starts <- expand.grid(lapply(bounds, function(ends) ends[1] + diff(ends) * shares))
  best <- as.list(starts[which.max(apply(starts, 1, function(start) height(as.list(start)))), ])
  for (sweep in 1:200) {
    previous <- unlist(best)
    for (name in names(bounds)) best[[name]] <- best_along(name, best)
    if (all(abs(unlist(best) - previous) < 1e-7 * vapply(bounds, diff, 0))) break
  }
  best
}

# Every peak that a grid shows is refined, and the highest is taken. Finer levels have more points in the grid.
highest_along <- function(ends, height) {
  steps <- 10 * grids$level
  x <- ends[1] + diff(ends) * c(1e-12, 10^-(6:2), seq_len(steps - 1) / steps, 1 - 1e-12)
  heights <- vapply(x, height, 0)
  last <- length(x)
  for (i in which(heights > c(-Inf, heights[-last]) & heights >= c(heights[-1], -Inf))) {
    bracket <- x[c(max(i - 1, 1), min(i + 1, last))]
    peak <- optimize(height, bracket, maximum = TRUE, tol = 1e-8 * diff(bracket))
    x <- c(x, peak$maximum)
    heights <- c(heights, peak$objective)
  }
  x[which.max(heights)]
}
