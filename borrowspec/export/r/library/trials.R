# ---- Trials and their results ----

# The parameter that is decided on is that of the one arm, or the arms' difference on the scale `contrast`.
# `range` holds its values. Events are given by `probabilities`, and criteria by `success` and `futility`.
# `shared` has the priors of the hyperparameters in a likelihood, and `shared_labels` their names in the spec.
# A survival trial may end at a number of `events`.
trial <- function(constants, arms, range, contrast = NULL, probabilities = list(), success = list(), futility = list(),
                  looks = list(), scenarios = list(), truths = list(), solve_truths = list(), null_value = NULL,
                  binding_futility = FALSE, shared = list(), shared_labels = list(), events = NULL) {
  trial <- as.list(environment())
  for (key in c("probabilities", "success", "futility")) trial[[key]] <- lapply(trial[[key]], located, trial)
  trial
}

# lower < estimand < upper. The estimand is a monotone function of the trial's parameter, written in each arm's.
event <- function(estimand, lower = NULL, upper = NULL, closed = c(FALSE, FALSE), name = NULL) as.list(environment())

# P(event) compared with a threshold by ">", ">=", "<" or "<=".
# A criterion of any `kind` has a function `value`, which gives the number that is compared.
criterion <- function(event, comparison, threshold) {
  c(event, list(kind = "probability", value = probability_of, comparison = comparison, threshold = threshold))
}

# `data` has a list for each arm, and `patients` any table that the arm needs. Data at a `look` give its number.
# An arm's `n_is_implied` if its data state only a standard error, so that any n counts information and not patients.
# One of several arms or groups `has_stopped` if it ended at an earlier look.
scenario <- function(name, data, patients = NULL, look = NULL, n_is_implied = c(FALSE, FALSE), has_stopped = FALSE) {
  as.list(environment())
}

# The scale of the parameter that is decided on. For a contrast, its coordinate is the arms' difference.
parameter_scale <- function(trial) {
  if (is.null(trial$contrast)) return(trial$arms[[1]]$scale)
  if (identical(trial$contrast, identity_scale)) identity_scale else log_scale
}

# An estimand, at coordinates of the trial's `range`.
estimand_at <- function(estimand, u, trial) {
  if (is.null(trial$contrast)) return(estimand(value_at(trial$range, u)))
  difference <- rescaled(u, trial$range, parameter_scale(trial))
  estimand(value_at(trial$contrast, difference), value_at(trial$contrast, 0))
}

# An estimand's `values` wherever it has one among the coordinates `u` of a scan. Its `direction` is 1 if it rises.
scanned_estimand <- function(estimand, trial) {
  values <- suppressWarnings(estimand_at(estimand, SCAN, trial))
  known <- values[!is.na(values)]
  list(u = SCAN[!is.na(values)], values = known, direction = if (known[length(known)] > known[1]) 1 else -1)
}

# The coordinate of the trial's `range` at which an estimand has this value. It is found by a scan, then by a root.
position_of <- function(estimand, value, trial) {
  scan <- scanned_estimand(estimand, trial)
  excess <- scan$direction * (scan$values - value)
  if (excess[1] >= 0) return(-Inf)
  if (excess[length(excess)] <= 0) return(Inf)
  exact <- scan$u[excess == 0]
  if (length(exact)) return(exact[which.min(abs(exact))])
  bracket <- scan$u[which(excess > 0)[1] - 1:0]
  uniroot(function(u) estimand_at(estimand, u, trial) - value, bracket, tol = 1e-15 * diff(bracket))$root
}

# The event with its `ends`, as coordinates of the parameter.
located <- function(event, trial) {
  direction <- scanned_estimand(event$estimand, trial)$direction
  ends <- c(
    if (is.null(event$lower)) -direction * Inf else position_of(event$estimand, event$lower, trial),
    if (is.null(event$upper)) direction * Inf else position_of(event$estimand, event$upper, trial)
  )
  inner <- is.finite(ends)
  ends[inner] <- rescaled(ends[inner], trial$range, parameter_scale(trial))
  event$ends <- sort(ends)
  event
}

# Whether the event holds when each arm's parameter has one value.
holds_at <- function(event, atoms) {
  value <- do.call(event$estimand, unname(atoms))
  size <- max(abs(c(value, unlist(atoms))))
  is_ordered <- function(a, b, closed) if (closed) !is_below(b, a, size) else is_below(a, b, size)
  above <- is.null(event$lower) || isTRUE(is_ordered(event$lower, value, event$closed[1]))
  above && (is.null(event$upper) || isTRUE(is_ordered(value, event$upper, event$closed[2])))
}

# P(treatment - control <= gap) on the scale `contrast`: one's distribution function, averaged over the other.
difference_cdf <- function(treatment, control, contrast, gap) {
  moved <- function(u, from, to, by) {
    if (by == 0) rescaled(u, from, to) else rescaled(rescaled(u, from, contrast) + by, contrast, to)
  }
  if (is_atom(control)) return(treatment$cdf(moved(control$atom, identity_scale, treatment$scale, gap)))
  if (is_atom(treatment)) return(1 - control$cdf(moved(treatment$atom, identity_scale, control$scale, -gap)))
  is_normal <- function(distribution) isTRUE(distribution$family$is_normal) && identical(distribution$scale, contrast)
  if (is_normal(treatment) && is_normal(control)) {
    variance <- treatment$parameters$v + control$parameters$v
    return(pnorm(gap, treatment$parameters$m - control$parameters$m, sqrt(variance)))
  }
  log_f <- function(u, row) {
    control$log_density(u, 1) + log(treatment$cdf(moved(u, control$scale, treatment$scale, gap)))
  }
  rise <- treatment$anchor$centre + treatment$anchor$width * c(-Inf, -3, 0, 3, Inf)
  breaks <- c(control$breaks, as.list(moved(rise, treatment$scale, control$scale, -gap)))
  exp(log_integrals(log_f, control$anchor, breaks, log_unit = log(0.1)))
}

# The probability of an event, when each arm has one of these distributions.
probability_under <- function(distributions, event, trial) {
  if (all(vapply(distributions, is_atom, TRUE))) return(as.numeric(holds_at(event, each(distributions, "atom"))))
  first <- distributions[[1]]
  cdf <- function(end) {
    if (is.infinite(end)) return(as.numeric(end > 0))
    if (is.null(trial$contrast)) return(first$cdf(rescaled(end, parameter_scale(trial), first$scale)))
    difference_cdf(first, distributions[[2]], trial$contrast, end)
  }
  cdf(event$ends[2]) - cdf(event$ends[1])
}

# The posterior mean of f(distributions): a sum over the ways to take one part of each arm's posterior.
# Those whose weight is not above `least` are left out. Arms that share a parameter have their "joint" ways listed.
over_parts <- function(posteriors, f, least, chosen = list(), weight = 1) {
  joint <- attr(posteriors, "joint")
  if (!is.null(joint)) {
    kept <- joint$weights > least
    return(sum(joint$weights[kept] * vapply(joint$posteriors[kept], f, 0)))
  }
  if (length(chosen) == length(posteriors)) return(weight * f(chosen))
  posterior <- posteriors[[length(chosen) + 1]]
  weights <- weight * posterior$weights
  with_part <- function(k) over_parts(posteriors, f, least, c(chosen, posterior$distributions[k]), weights[k])
  Reduce(`+`, lapply(which(weights > least), with_part), 0)
}

# The posterior probability of an event.
probability_of <- function(event, posteriors, trial) {
  min(max(over_parts(posteriors, function(chosen) probability_under(chosen, event, trial), 1e-14), 0), 1)
}

# The posterior mean of `values`, which has one for each part, given that one of the parts `among` holds.
mean_among <- function(posterior, values, among = TRUE) {
  parts <- posterior$parts[among]
  log_prior <- unlist(each(parts, "log_weight"))
  if (all(log_prior == -Inf)) log_prior <- unlist(each(parts, "log_share"))
  logs <- log_prior + posterior$log_each[among]
  if (all(logs == -Inf)) logs <- log_prior  # parts that rule out the data keep their prior weights
  possible <- logs > -Inf
  sum(exp(logs - log_sum(logs))[possible] * values[among][possible])
}

arm_results <- function(posterior) {
  means <- vapply(posterior$distributions, mean_of, 0)
  found <- c(posterior.mean = mean_among(posterior, means), log_predictive = posterior$log_predictive)
  labels <- each(posterior$parts, "labels")
  for (name in unique(unlist(labels))) {
    among <- vapply(labels, function(labels) name %in% labels, TRUE)
    found <- c(found, under(paste0("components.", name), c(
      prior_weight = sum(exp(unlist(each(posterior$parts[among], "log_weight")))),
      posterior_weight = sum(posterior$weights[among]),
      mean = mean_among(posterior, means, among)
    )))
  }
  found
}

# For independent arms, the mean of a ratio is E[exp(treatment)] E[exp(-control)] on the scale `contrast`.
ratio_mean <- function(posteriors, contrast) {
  factor <- function(distribution, side) {
    if (is_atom(distribution)) return(exp(side * coordinate_of(contrast, distribution$atom)))
    expectation(distribution, function(u) side * rescaled(u, distribution$scale, contrast))
  }
  of_arm <- function(posterior, side) mean_among(posterior, vapply(posterior$distributions, factor, 0, side))
  if (is.null(attr(posteriors, "joint"))) {
    product <- of_arm(posteriors[[1]], 1) * of_arm(posteriors[[2]], -1)
  } else {
    product <- over_parts(posteriors, function(chosen) factor(chosen[[1]], 1) * factor(chosen[[2]], -1), 0)
  }
  if (is.finite(product)) product else NA
}

contrast_results <- function(posteriors, contrast) {
  found <- do.call(c, unname(Map(under, paste0("arms.", names(posteriors)), lapply(posteriors, arm_results))))
  means <- found[paste0("arms.", names(posteriors), ".posterior.mean")]
  mean <- if (identical(contrast, identity_scale)) means[[1]] - means[[2]] else ratio_mean(posteriors, contrast)
  c(found, posterior.mean = mean)
}

# The number that each criterion of the list at `path` compares with its threshold.
criteria_results <- function(criteria, path, posteriors, trial) {
  values <- vapply(criteria, function(criterion) criterion$value(criterion, posteriors, trial), 0)
  keys <- ifelse(unlist(each(criteria, "kind")) == "mean", "mean", "probability")
  setNames(values, sprintf("%s.%d.%s", path, seq_along(criteria) - 1, keys))
}

final_results <- function(posteriors, trial) {
  c(
    criteria_results(trial$success, "criteria", posteriors, trial),
    criteria_results(trial$futility, "futility", posteriors, trial)
  )
}

arm_posterior <- function(i, scenario, trial) {
  arm <- trial$arms[[i]]
  posterior_of(arm, arm_values(arm, scenario$data[[i]], trial$constants), scenario$patients[[i]])
}

scenario_posteriors <- function(scenario, trial) {
  if (length(trial$shared)) return(posteriors_with_nuisance(scenario, trial))
  setNames(lapply(seq_along(trial$arms), arm_posterior, scenario, trial), names(trial$arms))
}

# The probabilities that the trial asks for, and its criteria.
question_results <- function(scenario, posteriors, trial) {
  paths <- sprintf("probabilities.%s", unlist(each(trial$probabilities, "name")))
  found <- setNames(vapply(trial$probabilities, probability_of, 0, posteriors, trial), paths)
  if (scenario$has_stopped) return(found)
  c(found, if (is.null(scenario$look)) final_results(posteriors, trial) else look_results(scenario, posteriors, trial))
}

scenario_results <- function(scenario, trial) {
  posteriors <- scenario_posteriors(scenario, trial)
  found <- if (is.null(trial$contrast)) arm_results(posteriors[[1]]) else contrast_results(posteriors, trial$contrast)
  found <- c(found, attr(posteriors, "results"))
  if (!is.null(trial$arms[[1]]$baseline)) found <- c(found, baseline_results(posteriors[[1]]))
  spread <- max(vapply(posteriors, rough_sd, 0))
  found <- c(found, question_results(scenario, posteriors, trial))
  list(found = under(paste0("results.", scenario$name), found), spread = spread)
}

# Of the heaviest part of a posterior. It gives a unit to the error of a mean that is near 0.
rough_sd <- function(posterior) {
  heaviest <- posterior$distributions[[which.max(posterior$weights)]]
  if (is_atom(heaviest)) 0 else rescaled_anchor(heaviest$anchor, heaviest$scale, identity_scale)$width
}

analysis_results <- function(trial) {
  scenarios <- lapply(trial$scenarios, scenario_results, trial)
  structure(do.call(c, each(scenarios, "found")), spread = unlist(each(scenarios, "spread")))
}
