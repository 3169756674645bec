# ---- The meta-analytic-predictive prior ----
# On the working scale, each study's effect and the new one are normal around a mean mu, with the sd tau.
# Tau is taken on a grid, one node to a row. Given tau, the studies' effects and then mu are integrated out.

FLAT <- new_distribution(identity_scale, function(u, row = 1) numeric(length(u)), anchor(NA, NA), log_concave = TRUE)

meta_analytic_prior <- function(node, values) {
  data <- matrix(vapply(node$formulas, evaluated, 0, values), 2)
  studies <- Map(observed, list(node$likelihood), data[1, ], data[2, ])
  studies <- Filter(function(study) !study$empty, studies)
  means <- list(list(log_weight = 0, distribution = FLAT))
  if (length(node$children) > 1) means <- parts_of(node$children[[2]], values)
  predictions <- list()
  log_weights <- numeric()
  for (mean in means) {
    for (heterogeneity in parts_of(node$children[[1]], values)) {
      prediction <- predicted(studies, mean$distribution, heterogeneity$distribution, node$scale)
      predictions <- c(predictions, list(prediction))
      log_weights <- c(log_weights, mean$log_weight + heterogeneity$log_weight + prediction$log_evidence)
    }
  }
  mixed(predictions, log_weights)
}

# The distribution of the new effect, with the `log_evidence` of the studies, for one prior of mu and one of tau.
predicted <- function(studies, mean, heterogeneity, scale) {
  nodes <- heterogeneity_nodes(studies, mean, heterogeneity)
  pooled <- pooled_given(studies, mean, nodes$tau)
  variance <- pmax(nodes$tau, least_drift(pooled$near))^2
  if (is_atom(mean)) {
    given_tau <- family_member(normal_family, list(m = mean$atom, v = variance), scale)
  } else {
    drift <- family_member(normal_family, list(m = 0, v = variance), identity_scale)
    given_tau <- convolved(pooled$posterior, drift, scale, identity_scale)
  }
  logs <- or_nothing(nodes$log_weights + pooled$log_evidence)
  log_shares <- logs - log_sum(logs)
  kept <- which(log_shares > -grids$depth)
  light_tails <- is_atom(mean) || pooled$posterior$log_concave
  log_density <- function(u, row = 1) {
    row <- rep(kept, each = length(u))
    near <- at_rows(given_tau$anchor, row)
    rough <- matrix(log_shares[row] + dnorm(u, near$centre, near$width, log = TRUE), length(u))
    # Far out, only the largest values of tau count.
    needed <- which(!light_tails | rough >= row_maxima(rough) - 1000)
    logs <- matrix(-Inf, length(u), length(kept))
    points <- rep(u, length(kept))
    logs[needed] <- or_nothing(log_shares[row[needed]] + given_tau$log_density(points[needed], row[needed]))
    log_row_sums(logs)
  }
  typical <- at_rows(given_tau$anchor, which.max(log_shares))
  c(new_distribution(scale, log_density, typical), list(log_evidence = log_sum(logs)))
}

# The anchor in mu of the studies' joint likelihood, for each tau.
pooled_anchor <- function(studies, tau) {
  product_anchor(lapply(studies, function(study) anchor(study$anchor$centre, sqrt(study$anchor$width^2 + tau^2))))
}

# Values of `tau`, with `log_weights` that hold its prior. They are placed by a normal approximation to the studies.
heterogeneity_nodes <- function(studies, mean, prior) {
  guess <- list(centre = mean$atom, width = 0)
  if (!is_atom(mean)) guess <- rescaled_anchor(mean$anchor, mean$scale, identity_scale)
  sd_nodes(prior, function(tau) {
    peak <- pooled_anchor(studies, tau)
    logs <- log(peak$width)
    log_agreement <- function(near, spread) dnorm(peak$centre, near$centre, sqrt(near$width^2 + spread^2), log = TRUE)
    if (!is.na(guess$centre)) logs <- logs + log_agreement(guess, peak$width)
    for (study in studies) logs <- logs + log_agreement(study$anchor, tau)
    logs
  })
}

# The same, placed by any rough log likelihood of tau.
sd_nodes <- function(prior, log_rough_likelihood, step = 0.7 * grids$step) {
  if (is_atom(prior)) return(list(tau = prior$atom, log_weights = 0))
  log_rough_evidence <- function(u) log_rough_likelihood(value_at(prior$scale, u))
  rough <- tabulated(function(u, row) prior$log_density(u) + log_rough_evidence(u), prior$anchor, prior$breaks)
  if (prior$smooth) {
    rule <- fixed_rule(step)
    u <- rough$anchor$centre + rough$anchor$width * rule$offsets
    log_weights <- prior$log_density(u) + log(rough$anchor$width) + rule$log_weights
  } else {
    u <- rough$nodes
    log_weights <- rough$log_weights + rough$log_total - log_rough_evidence(u)
  }
  logs <- or_nothing(log_weights + log_rough_evidence(u))
  kept <- logs > max(logs) - grids$depth - 10
  list(tau = value_at(prior$scale, u[kept]), log_weights = log_weights[kept])
}

# A study's log likelihood as a function of mu, with a row for each tau. Its own effect is integrated out.
study_given <- function(study, tau) {
  if (study$likelihood$is_estimate) {
    return(function(mu, row) dnorm(study$outcome, mu, sqrt(study$size^2 + at_row(tau, row)^2), log = TRUE))
  }
  drift <- family_member(normal_family, list(m = 0, v = pmax(tau, least_drift(study$anchor))^2), identity_scale)
  convolved(study, drift, identity_scale)$log_density
}

# For each tau: the `log_evidence` of the studies, the `posterior` of mu, and an anchor `near` it.
pooled_given <- function(studies, mean, tau) {
  count <- length(tau)
  terms <- lapply(studies, study_given, tau)
  log_studies <- function(mu, row) Reduce(function(total, term) total + term(mu, row), terms, 0)
  peak <- completed(pooled_anchor(studies, tau), count)
  if (is_atom(mean)) return(list(log_evidence = log_studies(rep(mean$atom, count), seq_len(count)), near = peak))

  log_studies_quickly <- interpolated(log_studies, anchor(peak$centre, 4 * peak$width), count)
  log_joint <- function(v, row) mean$log_density(v, 1) + log_studies_quickly(value_at(mean$scale, v), row)
  studies_peak <- rescaled_anchor(peak, identity_scale, mean$scale)
  near <- completed(product_anchor(list(mean$anchor, studies_peak)), count)
  breaks <- c(landmarks(mean), list(studies_peak$centre))
  one_peak <- mean$log_concave && identical(mean$scale, identity_scale) && all(unlist(each(studies, "log_concave")))
  if (one_peak) {
    log_evidence <- log_concave_integrals(log_joint, near, count)
  } else {
    log_evidence <- log_integrals(log_joint, near, breaks, count)
  }
  log_density <- function(v, row) log_joint(v, row) - log_evidence[row]
  posterior <- new_distribution(mean$scale, log_density, near, breaks, log_concave = one_peak)
  list(log_evidence = log_evidence, posterior = posterior, near = peak)
}
