# ---- Nuisance parameters: the hyperparameters that stand in a likelihood ----
# Given them, the arms are independent and are updated as any other. So they are integrated outermost, once for each
# way to take one part of every arm's prior. A node of that integral keeps the arms' `posteriors` there.

# A value beyond this, or within its reciprocal of 0, is remote, and is held at that limit.
REMOTE <- 1e40

# The nuisance parameters that an arm's prior or likelihood names.
nuisance_of <- function(arm, trial) {
  in_likelihood <- names_in(c(arm$implied, arm$rows$log_density))
  in_baseline <- unlist(lapply(each(arm$baseline$intervals, "hazard"), nuisance_of, trial))
  named <- c(arm$prior$uses, in_likelihood, in_baseline)
  intersect(names(trial$shared), with_ancestors(named, c(arm$hyperpriors, arm$moments)))
}

# The cases of the prior of the parameters `wanted`. Each has its `values`, the `factors` of its weight, and for each
# continuous variable a function of the values before it that gives its prior.
nuisance_cases <- function(wanted, trial) {
  if (length(wanted) == 1) {
    # Any hyperparameters behind it are integrated out first.
    return(lapply(parts_of(trial$shared[[wanted]], trial$constants, trial$shared), function(part) {
      case <- list(values = trial$constants, factors = list(exp(part$log_weight)), variables = list())
      if (is_atom(part$distribution)) {
        case$values[[wanted]] <- part$distribution$atom
      } else {
        case$variables[[wanted]] <- function(values) part$distribution
      }
      case
    }))
  }
  lapply(cases_of(list(node = list(uses = wanted), factors = list()), trial$shared, trial$constants), function(case) {
    case$variables <- lapply(case$variables, function(node) {
      prior_given <- remembered(function(values) given(node, values))
      function(values) prior_given(values[node$uses])
    })
    case
  })
}

# A case at the coordinates `u` of its variables. One that is NA is put at the centre of its prior.
case_at <- function(case, u) {
  point <- list(known = case$values, priors = list(), log_prior = 0, is_remote = FALSE)
  for (i in seq_along(case$variables)) {
    prior <- case$variables[[i]](point$known)
    if (is.na(u[i])) u[i] <- completed(prior$anchor)$centre
    value <- value_at(prior$scale, u[[i]])
    held <- min(max(value, if (prior$scale$lower == 0) 1 / REMOTE else -REMOTE), REMOTE)
    point$known[[names(case$variables)[i]]] <- held
    point$priors[[i]] <- prior
    point$log_prior <- point$log_prior + prior$log_density(u[[i]], 1)
    point$is_remote <- point$is_remote || held != value
  }
  point$log_prior <- or_nothing(point$log_prior + log_factors(case$factors, point$known))
  point
}

at_centre <- function(case) case_at(case, rep(NA, length(case$variables)))

# The nodes of an integral over the cases. `given_values` gives a list with the rest of the `log_weight`.
nuisance_nodes <- function(cases, given_values) {
  do.call(c, lapply(cases, function(case) {
    node_at <- function(u) {
      point <- case_at(case, u)
      node <- if (point$log_prior > -Inf) given_values(point$known) else list(log_weight = -Inf)
      node$log_weight <- or_nothing(node$log_weight + point$log_prior)
      c(node, point[c("known", "is_remote")], list(values = unlist(point$known[names(case$variables)])))
    }
    lattice_nodes(node_at, at_centre(case)$priors)
  }))
}

# The density of the rest of the data, given the outcome, as a `log_density` in the `statistic` that sums those up.
ancillary <- function(statistic, log_density) list(statistic = statistic, log_density = substitute(log_density))

# As an unknown sd nears 0, floating point cannot tell the likelihood of an estimate from a single value. It is widened
# until it can, so long as it stays far narrower than the prior, which then changes no digit that is printed.
resolvable <- function(likelihood, prior) {
  if (!isTRUE(likelihood$likelihood$is_estimate) || is_atom(prior)) return(likelihood)
  width <- rescaled_anchor(prior$anchor, prior$scale, identity_scale)$width
  least <- min(1e-8 * abs(likelihood$outcome), 1e-5 * width)
  if (isTRUE(likelihood$size < least)) observed(likelihood$likelihood, likelihood$outcome, least) else likelihood
}

# The `posterior` of one part of an arm's prior, and the `log_weight` of that part and the data together.
# It is not `proper` if that is known only up to a factor.
part_given <- function(part, arm, values, patients = NULL) {
  likelihood <- resolvable(likelihood_of(arm, values, patients), part$distribution)
  impossible <- function(problem) list(log_predictive = -Inf)
  update <- tryCatch(updated(part$distribution, likelihood, arm$scale), no_posterior = impossible)
  log_weight <- part$log_share + update$log_predictive
  # The closed form gives an improper prior no predictive, but its integral with the data moves with the values.
  if (!part$distribution$proper && !is.null(update$posterior$exact_mean)) {
    u <- update$posterior$anchor$centre
    log_weight <- part$distribution$log_density(u) + likelihood$log_density(u) - update$posterior$log_density(u)
  }
  if (!is.null(arm$ancillary) && !likelihood$empty) {
    log_weight <- log_weight + evaluated(arm$ancillary$log_density, values)
  }
  proper <- part$distribution$proper && !isFALSE(likelihood$proper)
  list(posterior = update$posterior, log_weight = log_weight, proper = proper)
}

# The mean of a quantity that has these `means` at the nodes, and about these `sizes`. It is NA if remote nodes count.
mean_over <- function(nodes, means, sizes = abs(means)) {
  weights <- exp(unlist(each(nodes, "log_weight")) - log_total_of(nodes))
  is_remote <- unlist(each(nodes, "is_remote"))
  if (!isTRUE(sum((weights * sizes)[is_remote]) <= 1e-7 * sum(weights * sizes))) return(NA_real_)
  sum(weights * means)
}

# One distribution from the posteriors of the arm `i` at these nodes.
averaged_posterior <- function(nodes, i) {
  each_node <- lapply(each(nodes, "posteriors"), `[[`, i)
  if (is_atom(each_node[[1]])) return(each_node[[1]])
  log_weights <- unlist(each(nodes, "log_weight")) - log_total_of(nodes)
  whole <- mixed(each_node, log_weights)
  whole$cdf <- function(u) {
    below <- function(part, log_weight) exp(log_weight) * part$cdf(rescaled(u, whole$scale, part$scale))
    pmin(Reduce(`+`, Map(below, each_node, log_weights)), 1)
  }
  means <- vapply(each_node, mean_of, 0)
  width_of <- function(part) completed(rescaled_anchor(part$anchor, part$scale, identity_scale))$width
  whole$exact_mean <- mean_over(nodes, means, abs(means) + vapply(each_node, width_of, 0))
  whole
}

# The parts of an arm's prior, with the nuisance parameters integrated out of their weights.
parts_before_data <- function(arm, data, cases, constants) {
  parts_at <- function(known) prior_parts(arm$prior, arm, arm_values(arm, data, known))
  centre <- at_centre(cases[[1]])
  parts <- parts_at(centre$known)
  factors <- do.call(c, each(components_of(arm$prior, arm_values(arm, data, centre$known)), "factors"))
  named <- c(names_in(factors), unlist(each(arm$hyperpriors, "uses")))
  in_weights <- with_ancestors(named, c(arm$hyperpriors, arm$moments))
  moving <- setdiff(c(names(centre$known), names(arm$implied)), names(constants))
  if (length(parts) == 1 || !any(moving %in% in_weights) || !all(unlist(each(centre$priors, "proper")))) return(parts)
  for (k in seq_along(parts)) {
    log_share <- log_total_of(nuisance_nodes(cases, function(known) list(log_weight = parts_at(known)[[k]]$log_share)))
    parts[[k]]$log_share <- log_share
    parts[[k]]$log_weight <- log(exp(log_share))
  }
  parts
}

# For arms that are tied by the parameters `wanted`: their `posteriors`, as `mixture_posterior` gives them, the
# `log_predictive` of all their data, and the `nodes`.
joint_posterior <- function(tied, wanted, scenario, trial) {
  arms <- trial$arms[tied]
  data <- scenario$data[tied]
  cases <- nuisance_cases(wanted, trial)
  parts <- Map(parts_before_data, arms, data, list(cases), list(trial$constants))
  choices <- expand.grid(lapply(parts, seq_along))
  by_choice <- lapply(seq_len(nrow(choices)), function(row) {
    nuisance_nodes(cases, function(known) {
      updates <- lapply(seq_along(arms), function(i) {
        values <- arm_values(arms[[i]], data[[i]], known)
        part <- prior_parts(arms[[i]]$prior, arms[[i]], values)[[choices[row, i]]]
        part_given(part, arms[[i]], values, scenario$patients[[tied[i]]])
      })
      log_weight <- sum(unlist(each(updates, "log_weight")))
      list(posteriors = each(updates, "posterior"), log_weight = log_weight, proper = each(updates, "proper"))
    })
  })
  nodes <- do.call(c, by_choice)
  log_total <- log_total_of(nodes)
  if (!is.finite(log_total)) no_posterior()
  is_proper <- all(unlist(each(c(at_centre(cases[[1]])$priors, nodes[1]), "proper")))
  log_predictive <- if (is_proper) log_total else NA
  posteriors <- lapply(seq_along(arms), function(i) {
    by_part <- lapply(seq_along(parts[[i]]), function(k) do.call(c, by_choice[choices[, i] == k]))
    logs <- vapply(by_part, log_total_of, 0)
    distributions <- each(parts[[i]], "distribution")  # a part that rules out the data keeps its prior
    distributions[logs > -Inf] <- lapply(by_part[logs > -Inf], averaged_posterior, i)
    list(
      parts = parts[[i]], distributions = distributions, log_each = logs - unlist(each(parts[[i]], "log_share")),
      weights = exp(logs - log_total), log_predictive = if (length(arms) == 1) log_predictive else NA
    )
  })
  list(posteriors = posteriors, log_predictive = log_predictive, nodes = nodes)
}

# Each arm's posterior. The attribute "results" has those of the nuisance parameters. If any arms share one, the
# attribute "joint" has the `weights` of the nodes, and the arms' `posteriors` at each.
posteriors_with_nuisance <- function(scenario, trial) {
  wanted <- lapply(trial$arms, nuisance_of, trial)
  behind <- lapply(wanted, function(names) intersect(with_ancestors(names, trial$shared), names(trial$shared)))
  is_shared <- anyDuplicated(unlist(behind)) > 0
  posteriors <- trial$arms
  means <- NULL
  log_predictive <- 0
  for (tied in if (is_shared) list(seq_along(wanted)) else seq_along(wanted)) {
    names <- unique(unlist(wanted[tied]))
    if (!length(names)) {
      posteriors[[tied]] <- arm_posterior(tied, scenario, trial)
      log_predictive <- log_predictive + posteriors[[tied]]$log_predictive
      next
    }
    joint <- joint_posterior(tied, names, scenario, trial)
    posteriors[tied] <- joint$posteriors
    log_predictive <- log_predictive + joint$log_predictive
    for (name in names) {
      path <- sprintf("hyperparameters.%s.mean", trial$shared_labels[[name]])
      means[path] <- mean_over(joint$nodes, unlist(each(each(joint$nodes, "known"), name)))
    }
  }
  if (is_shared) {
    weights <- exp(unlist(each(joint$nodes, "log_weight")) - log_total_of(joint$nodes))
    attr(posteriors, "joint") <- list(weights = weights, posteriors = each(joint$nodes, "posteriors"))
  }
  structure(posteriors, results = c(means, if (length(wanted) > 1) c(log_predictive = log_predictive)))
}
