# ---- Groups that share their hyperparameters ----
# Given those, the groups are independent. So the hyperparameters' posterior is their prior times each group's marginal
# likelihood, and a group's posterior is the average of its conditional ones over that.

# The average of `values` by these masses. It is NA if the outermost nodes count, for the mean then does not exist.
average_over <- function(masses, values, is_edge) {
  terms <- ifelse(masses > 0, masses * values, 0)
  if (isTRUE(sum(abs(terms[is_edge])) <= 1e-6 * sum(abs(terms)))) sum(terms) / sum(masses) else NA_real_
}

# One distribution from a term's rows, by their posterior masses.
averaged_term <- function(term, masses) {
  rows <- term$posterior
  if (is_atom(rows)) return(rows)
  if (sum(masses) == 0) return(list(atom = value_at(rows$scale, 0)))  # it has no weight
  list(
    scale = rows$scale, anchor = rows$anchor,
    cdf = function(u) sum((masses * rows$cdf(u))[masses > 0], na.rm = TRUE) / sum(masses),
    expectation = function(log_g, breaks) average_over(masses, rows$expectation(log_g, breaks), term$evidence$is_edge),
    exact_mean = group_mean(rows, masses, term$evidence$is_edge)
  )
}

# It exists only if the mean size does, for which a row's width stands in where the parameter can have either sign.
group_mean <- function(rows, masses, is_edge) {
  means <- row_means(rows)
  sizes <- if (has_lower(rows$scale)) abs(means) else abs(means) + rows$widths
  if (is.na(average_over(masses, sizes, is_edge))) NA_real_ else average_over(masses, means, FALSE)
}

# For one case of the hyperpriors: its `lattice`, the `groups`' terms there, and what `posterior_masses` gives.
case_posterior <- function(case, groups_on) {
  lattice <- refined_lattice(pilot_of(case, groups_on))
  groups <- groups_on(lattice)
  c(posterior_masses(lattice, groups, 2e5 * 2^grids$level), list(lattice = lattice, groups = groups))
}

# The posterior of the group `g`, as `mixture_posterior` gives one. It has a part for each component in each case.
group_posterior <- function(g, cases, shares) {
  terms <- do.call(c, lapply(cases, function(case) case$groups[[g]]))
  masses <- do.call(c, Map(function(case, share) lapply(case$of_terms[[g]], `*`, share), cases, shares))
  weights <- vapply(masses, sum, 0)
  list(
    parts = lapply(terms, function(term) list(log_weight = 0, labels = term$labels)),
    distributions = Map(averaged_term, terms, masses), weights = weights, log_each = log(weights)
  )
}

group_results <- function(scenario, posterior, trial) {
  found <- arm_results(posterior)
  kept <- names(found) == "posterior.mean" | endsWith(names(found), ".posterior_weight")
  c(found[kept], question_results(scenario, list(posterior), trial))
}

hyperparameter_mean <- function(name, cases, shares) {
  means <- vapply(cases[shares > 0], function(case) {
    table <- case$lattice$priors[[name]]
    if (is.null(table)) return(case$lattice$case$fixed[[name]])
    average_over(case$of_priors[[name]], table$values[[name]], table$is_outermost[[name]])
  }, 0)
  sum(shares[shares > 0] * means)
}

# The posterior in each case, with these `estimates` for any hyperparameters that have no prior.
case_posteriors <- function(estimates, trials, scenarios) {
  trials <- lapply(trials, function(trial) replace(trial, "constants", list(c(estimates, trial$constants))))
  terms_of <- function(trial, scenario, lattice) group_terms(trial, scenario$data[[1]], scenario$patients[[1]], lattice)
  lapply(shared_cases(trials[[1]]), case_posterior, function(lattice) Map(terms_of, trials, scenarios, list(lattice)))
}

groups_scenario <- function(scenarios, protocol) {
  trials <- protocol$substudies
  height <- function(estimates) {
    max(log_sum(unlist(each(case_posteriors(estimates, trials, scenarios), "log_total"))), -1e300)
  }
  bounds <- trials[[1]]$arms[[1]]$maximised
  cases <- case_posteriors(if (length(bounds)) highest_point(height, bounds), trials, scenarios)
  log_totals <- unlist(each(cases, "log_total"))
  log_predictive <- log_sum(log_totals)
  if (!is.finite(log_predictive)) no_posterior()
  shares <- exp(log_totals - log_predictive)
  posteriors <- lapply(seq_along(trials), group_posterior, cases, shares)
  labels <- trials[[1]]$shared_labels
  means <- vapply(names(labels), hyperparameter_mean, 0, cases, shares)
  names(means) <- sprintf("hyperparameters.%s.mean", unlist(labels))
  own <- labelled("groups", protocol$labels, Map(group_results, scenarios, posteriors, trials))
  list(found = c(own, means, log_predictive = if (protocol$is_proper) log_predictive else NA), posteriors = posteriors)
}

groups_results <- function(protocol) protocol_results(protocol, groups_scenario)
