# ---- Predictive success in a regression ----
# Its groups share the intercept, so their counts are predicted together. Each final pair of counts has its prior
# predictive probability, times the chance of the counts that were seen given that pair. That chance is the same for
# every value of the parameters, since a group's total is sufficient.

# The `values` and `log_weights` of a rule that integrates over a prior, which may be improper.
# It follows the prior's own shape, and also has edges at the values `lattice`.
prior_rule <- function(prior, lattice) {
  if (is_atom(prior)) return(list(values = prior$atom, log_weights = 0))
  near <- completed(prior$anchor)
  t <- c(-30, -14, seq(-8, 8, length.out = 9 + 4 * grids$level), 14, 30) + 0.01
  t <- c(t, asinh((c(unlist(prior$breaks), coordinate_of(prior$scale, lattice)) - near$centre) / near$width))
  axis <- panel_axis(sort(unique(t[is.finite(t)])))
  u <- near$centre + near$width * sinh(axis$nodes)
  log_weights <- or_nothing(prior$log_density(u, 1) + log(near$width * cosh(axis$nodes) * axis$weights))
  kept <- log_weights > max(log_weights) + LEAST_LOG
  list(values = value_at(prior$scale, u[kept]), log_weights = log_weights[kept])
}

# The same for a prior of several parts. The weights are given as they are, and not as logs.
mixture_rule <- function(parts, lattice) {
  rules <- lapply(each(parts, "distribution"), prior_rule, lattice)
  logs <- unlist(Map(`+`, each(rules, "log_weights"), each(parts, "log_weight")))
  list(values = unlist(each(rules, "values")), weights = exp(logs))
}

# The prior predictive probability of each pair of the `groups`' counts, given the parts of the two priors.
joint_predictive <- remembered(function(effect_parts, intercept_parts, groups) {
  sizes <- unlist(each(groups, "planned"))
  reach <- log(max(sizes) + 1) + 4
  lattice <- sinh(seq(-asinh(reach), asinh(reach), length.out = sqrt(max(sizes)) / (4 * grids$step) + 8))
  effect <- mixture_rule(effect_parts, 2 * lattice)
  intercept <- mixture_rule(intercept_parts, lattice)
  chances <- function(group, u) {
    counts <- as.numeric(0:group$likelihood$most(group$planned))
    if (group$planned == 0) return(matrix(1, 1, length(u)))
    exp(outer(counts, u, function(count, u) group$likelihood$log_density(u, count, group$planned)))
  }
  joint <- 0
  for (i in seq_along(intercept$values)) {
    alpha <- intercept$values[i]
    treatment <- chances(groups[[1]], groups[[1]]$predictor(effect$values, alpha)) %*% effect$weights
    control <- chances(groups[[2]], groups[[2]]$predictor(0, alpha))
    joint <- joint + intercept$weights[i] * tcrossprod(treatment, control)
  }
  joint
})

# For each of a group's `finals`, the chance that it had the count `seen` at the look.
seen_given_final <- function(group, seen, finals) {
  log_chance <- function(count, size) {
    possible <- count >= 0 & count <= group$likelihood$most(size)
    ifelse(possible, if (size == 0) 0 else group$likelihood$log_density(0, count, size), -Inf)
  }
  exp(log_chance(seen, group$planned) + log_chance(finals - seen, group$gain) - log_chance(finals, group$final$planned))
}

regression_forecaster <- function(analysis, final, groups, outcomes) {
  arm <- analysis$arms[[1]]
  finals <- Map(reachable, groups, list(analysis), each(outcomes, "range"))
  counts <- each(finals, "values")
  verdicts <- final_verdicts(final, each(groups, "final"), finals)(counts[[2]])
  first <- listed_axis(counts[[1]])
  succeeds <- meeting(verdicts)(function(cuts) shares_below(first, cuts), length(first$nodes))
  function(posteriors) {
    intercept_parts <- prior_parts(arm$nuisance[[1]], arm, posteriors[[1]]$values)
    joint <- joint_predictive(posteriors[[1]]$parts, intercept_parts, each(groups, "final"))
    given <- Map(seen_given_final, groups, lapply(groups, outcome_in, posteriors), counts)
    weights <- joint[counts[[1]] + 1, counts[[2]] + 1, drop = FALSE] * outer(given[[1]], given[[2]])
    sum(weights * succeeds) / sum(weights)
  }
}
