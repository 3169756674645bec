# ---- Several arms that share a control ----
# Each arm has one posterior, which serves every comparison. Arms are independent, given any nuisance parameters.

# Of the control, and then of every other arm.
of_all_arms <- function(pairs) c(list(pairs[[1]][[2]]), lapply(pairs, `[[`, 1))

# The posteriors of the arm `i` and the control, out of those of all the arms.
pair_of <- function(posteriors, i) {
  pair <- setNames(posteriors[c(i, 1)], c("treatment", "control"))
  joint <- attr(posteriors, "joint")
  if (is.null(joint)) return(pair)
  structure(pair, joint = list(weights = joint$weights, posteriors = lapply(joint$posteriors, `[`, c(i, 1))))
}

# The comparison, with the fraction of each look taken over all the arms. `sizes(k)` has each arm's at the look k.
with_fractions <- function(trial, protocol, sizes) {
  whole <- whole_trial(protocol)
  trial$fraction_at <- function(number) fraction_of(with_sizes(whole, sizes(number)), whole)
  trial
}

# One trial that has all the arms.
whole_trial <- function(protocol) {
  replace(protocol$substudies[[1]], "arms", list(of_all_arms(each(protocol$substudies, "arms"))))
}

planned_at_look <- function(protocol, number) {
  of_all_arms(lapply(protocol$substudies, function(trial) trial$looks[[number]]$sizes))
}

# ---- The probability of being best ----

# The probability that a mixture is worse than the values at the coordinates `u` of a scale, without equalling them.
chance_worse <- function(posterior, u, scale, direction) {
  total <- 0
  for (k in which(posterior$weights > 1e-14)) {
    part <- posterior$distributions[[k]]
    if (is_atom(part)) {
      worse <- is_below(direction * part$atom, direction * value_at(scale, u))
    } else {
      below <- part$cdf(rescaled(u, scale, part$scale))
      worse <- if (direction > 0) below else 1 - below
    }
    total <- total + posterior$weights[k] * worse
  }
  total
}

# For one part of an arm's posterior, against the independent mixtures `others`. At a single value each arm draws a
# uniform number, which decides between those that are equal.
chance_best <- function(part, others, direction) {
  if (is_atom(part)) {
    beats <- function(other) {
      worse <- chance_worse(other, part$atom, identity_scale, direction)
      better <- chance_worse(other, part$atom, identity_scale, -direction)
      worse + (1 - worse - better) * (NODES + 1) / 2
    }
    return(sum(WEIGHTS / 2 * Reduce(`*`, lapply(others, beats))))
  }
  log_f <- function(u, row) {
    part$log_density(u, 1) + log(Reduce(`*`, lapply(others, chance_worse, u, part$scale, direction)))
  }
  rises <- lapply(do.call(c, each(others, "distributions")), function(other) {
    if (is_atom(other)) return(coordinate_of(part$scale, other$atom) + c(-1e-11, 1e-11))
    rescaled(other$anchor$centre + other$anchor$width * c(-Inf, -3, 0, 3, Inf), other$scale, part$scale)
  })
  exp(log_integrals(log_f, part$anchor, c(part$breaks, as.list(unlist(rises))), log_unit = log(0.1)))
}

# For each arm.
chances_best <- function(posteriors, direction) {
  joint <- attr(posteriors, "joint")
  if (!is.null(joint)) {
    given_nuisance <- function(parts) lapply(parts, function(part) list(weights = 1, distributions = list(part)))
    kept <- joint$weights > 1e-12
    chances <- lapply(lapply(joint$posteriors[kept], given_nuisance), chances_best, direction)
    return(c(do.call(cbind, chances) %*% joint$weights[kept]))
  }
  vapply(seq_along(posteriors), function(i) {
    over_parts(posteriors[i], function(chosen) chance_best(chosen[[1]], posteriors[-i], direction), 1e-14)
  }, 0)
}

# ---- Results ----

arms_scenario <- function(scenarios, protocol) {
  whole <- list(data = of_all_arms(each(scenarios, "data")), patients = of_all_arms(each(scenarios, "patients")))
  posteriors <- scenario_posteriors(whole, whole_trial(protocol))
  arms <- lapply(posteriors, arm_results)
  if (protocol$direction != 0) arms <- Map(c, arms, best = chances_best(posteriors, protocol$direction))

  # An arm that has stopped counts with the size that it would have had, unless events are what is counted.
  is_planned <- c(FALSE, unlist(each(scenarios, "has_stopped"))) & is.null(protocol$substudies[[1]]$events)
  sizes <- function(number) replace(whole$data, is_planned, planned_at_look(protocol, number)[is_planned])
  comparisons <- lapply(seq_along(scenarios), function(i) {
    trial <- with_fractions(protocol$substudies[[i]], protocol, sizes)
    pair <- pair_of(posteriors, i + 1)
    c(contrast_results(pair, trial$contrast)["posterior.mean"], question_results(scenarios[[i]], pair, trial))
  })
  shared <- attr(posteriors, "results")
  if (is.null(shared)) shared <- c(log_predictive = sum(unlist(each(posteriors, "log_predictive"))))
  own <- labelled("arms", c("control", protocol$labels), arms)
  list(found = c(labelled("comparisons", protocol$labels, comparisons), own, shared), posteriors = posteriors)
}

arms_results <- function(protocol) protocol_results(protocol, arms_scenario)
