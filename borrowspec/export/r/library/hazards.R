# ---- Proportional hazards ----
# A patient's risk is exp(theta) if treated, times exp(linear) from any covariates. Under either baseline, the log
# likelihood is the sum of the log risks at the events, and a function of some weighted sums of the risks.
# Data in that form have each row's arm in `is_treated` and its `events`; `sums`, which turns a matrix of risks, with a
# column for each point, into a row for each sum; and `log_rest`, which is that function of the logs of the sums.

# Cox's partial likelihood has no `intervals`.
baseline <- function(intervals = list(), cuts = NULL) list(intervals = intervals, cuts = cuts)

# `hazard` is an arm without data, whose parameter is the control's hazard. `groups` name the interval's totals.
interval <- function(hazard, groups) list(hazard = hazard, groups = groups)

# The k-th of d events at one time has the risk of all who are left, less (k - 1) / d of that of the d: Efron's rule.
partial_likelihood <- function(patients) {
  rank <- match(patients$time, sort(unique(patients$time), decreasing = TRUE))
  ranks <- sort(rank[patients$outcome == 1])
  shares <- (seq_along(ranks) - match(ranks, ranks)) / tabulate(ranks)[ranks]
  sums <- function(risks) {
    at_risk <- rowsum(risks, rank)
    at_risk[] <- apply(at_risk, 2, cumsum)
    at_risk[ranks, , drop = FALSE] - shares * rowsum(patients$outcome * risks, rank)[ranks, , drop = FALSE]
  }
  log_rest <- function(logs) -colSums(logs)
  list(is_treated = patients$group == 1, events = patients$outcome, sums = sums, log_rest = log_rest)
}

# The `events` and the `exposure` of each row in each interval. A row is a patient or, without a table, an arm.
# An event at a cut belongs to the interval that ends there.
by_interval <- function(baseline, values, patients) {
  if (is.null(patients)) {
    totals <- function(key) {
      vapply(baseline$intervals, function(interval) unlist(values[unlist(each(interval$groups, key))]), c(0, 0))
    }
    return(list(is_treated = c(TRUE, FALSE), events = totals("outcome"), exposure = totals("size")))
  }
  starts <- c(0, baseline$cuts)
  last <- findInterval(patients$time, starts[-1], left.open = TRUE) + 1
  list(
    is_treated = patients$group == 1,
    events = patients$outcome * outer(last, seq_along(starts), `==`),
    exposure = pmax(sweep(outer(patients$time, c(starts[-1], Inf), pmin), 2, starts), 0)
  )
}

# The prior mean of hazard^events exp(-hazard * total), in logs, as a function of the log of the total.
# `parts` are those of the hazard's prior, with their weights. The total is expected to lie near the `exposure`.
hazard_factor <- function(likelihood, parts, events, exposure) {
  rule <- likelihood$conjugate
  is_conjugate <- vapply(each(parts, "distribution"), function(prior) {
    identical(prior$family, rule$family) && identical(prior$scale, log_scale) && prior$proper
  }, TRUE)
  terms <- lapply(parts[is_conjugate], function(part) {
    arguments <- c(part$distribution$parameters, list(events))
    function(log_total) part$log_weight + do.call(rule$log_predictive, c(arguments, list(exp(log_total))))
  })
  if (!all(is_conjugate)) {
    # The hazard times the total is the hazard of one unit of exposure.
    scaled <- list(list(predictor = function(theta, alpha) theta + alpha))
    unit <- list(observed(likelihood, events, 1))
    averaged <- regression_likelihood(scaled, unit, parts[!is_conjugate], anchor(log(exposure), 0.5), log_scale)
    terms <- c(terms, function(log_total) averaged$log_density(log_total) - events * log_total)
  }
  function(log_total) log_row_sums(do.call(cbind, lapply(terms, function(term) term(log_total))))
}

# It also has, for each interval, the `parts` of the hazard's prior and the function `factor_with`. That gives the
# interval's factor under some of those parts, times a power of the hazard.
piecewise_likelihood <- function(baseline, values, patients) {
  rows <- by_interval(baseline, values, patients)
  events <- colSums(rows$events)
  parts <- lapply(each(baseline$intervals, "hazard"), function(hazard) prior_parts(hazard$prior, hazard, values))
  factor_with <- function(j, among = TRUE, power = 0) {
    likelihood <- baseline$intervals[[j]]$groups[[1]]$likelihood
    hazard_factor(likelihood, parts[[j]][among], events[j] + power, sum(rows$exposure[, j]))
  }
  reached <- which(colSums(rows$exposure) > 0)
  factors <- lapply(seq_along(parts), factor_with)
  list(
    is_treated = rows$is_treated, events = rowSums(rows$events), sums = function(risks) crossprod(rows$exposure, risks),
    log_rest = function(logs) Reduce(`+`, lapply(reached, function(j) factors[[j]](logs[j, ])), numeric(ncol(logs))),
    parts = parts, reached = reached, factors = factors, factor_with = factor_with
  )
}

# The logs of the sums: for one theta and a column of `linear` for each point, or for many and one column.
log_risk_sums <- function(data, theta, linear) {
  top <- row_maxima(t(linear))
  risks <- exp(sweep(linear, 2, top))
  of_arm <- function(is_in) c(sweep(log(data$sums(is_in * risks)), 2, top, `+`))
  treated <- of_arm(data$is_treated)
  count <- length(treated) / ncol(linear)
  logs <- log_add(treated + rep(theta, each = count), rep(of_arm(!data$is_treated), length(theta)))
  matrix(logs, count, max(length(theta), ncol(linear)))
}

log_survival <- function(data, theta, linear) {
  at_events <- sum(data$events[data$is_treated]) * theta + colSums(data$events * linear)
  at_events + data$log_rest(log_risk_sums(data, theta, linear))
}

# Beyond this log hazard ratio the log likelihood goes on as a straight line, since its terms would cancel.
FARTHEST_EFFECT <- 300

held_effect <- function(theta) pmin(pmax(theta, -FARTHEST_EFFECT), FARTHEST_EFFECT)

no_covariates <- function(data) matrix(0, length(data$events), 1)

unadjusted_likelihood <- function(data, near) {
  within <- function(theta) log_survival(data, theta, no_covariates(data))
  log_density <- function(theta, row = 1) {
    logs <- within(held_effect(theta))
    far <- which(abs(theta) > FARTHEST_EFFECT)
    if (!length(far)) return(logs)
    ends <- c(-1, 1) * FARTHEST_EFFECT
    slopes <- or_nothing(within(ends) - within(ends - sign(ends)))
    slopes[slopes > -1e-5] <- 0
    replace(logs, far, logs[far] + slopes[1 + (theta[far] > 0)] * (abs(theta[far]) - FARTHEST_EFFECT))
  }
  list(log_density = log_density, anchor = near, survival = data)
}

# As `binary_outcomes`, with the derivatives from differences along the columns of the design.
survival_times <- function(data, covariates) {
  log_density <- function(theta, linear) log_survival(data, theta, linear)
  steps_in <- function(design) 1e-2 / pmax(apply(abs(design), 2, max), 1e-8)
  slopes <- function(theta, linear, design) {
    moves <- sweep(design, 2, steps_in(design), `*`)
    c(matrix(log_density(theta, c(linear) + cbind(moves, -moves)), ncol = 2) %*% c(1, -1)) / (2 * steps_in(design))
  }
  bends <- function(theta, linear, design) {
    steps <- steps_in(design)
    along <- function(j, side) slopes(theta, linear + side * steps[j] * design[, j], design)
    # In units of the steps. Rounding must leave no direction with a negative bend.
    in_steps <- vapply(seq_along(steps), function(j) steps * (along(j, -1) - along(j, 1)) / 2, steps)
    found <- eigen(matrix(in_steps, length(steps)), symmetric = TRUE)
    found$vectors %*% (pmax(found$values, 0) * t(found$vectors)) / tcrossprod(steps)
  }
  list(columns = covariates, log_density = log_density, slopes = slopes, bends = bends)
}

# The likelihood of the log hazard ratio. It is not `proper` if it is no density of the data.
hazards_likelihood <- function(arm, values, patients, near) {
  is_partial <- !length(arm$baseline$intervals)
  data <- if (is_partial) partial_likelihood(patients) else piecewise_likelihood(arm$baseline, values, patients)
  if (length(arm$nuisance)) {
    priors <- lapply(arm$nuisance, prior_parts, arm = arm, values = values)
    likelihood <- adjusted_likelihood(survival_times(data, patients$covariates), priors, near)
  } else {
    likelihood <- unadjusted_likelihood(data, near)
  }
  is_proper <- function(parts) parts[[1]]$distribution$proper
  c(likelihood, proper = !is_partial && all(vapply(data$parts[data$reached], is_proper, TRUE)))
}

# ---- The posterior of each interval's hazard, without covariates or shared hyperparameters ----

interval_results <- function(j, data, posterior) {
  parts <- data$parts[[j]]
  # The posterior mean of the ratio of another factor to the interval's own.
  ratio <- function(factor) {
    log_g <- function(theta) {
      logs <- log_risk_sums(data, held_effect(theta), no_covariates(data))[j, ]
      factor(logs) - data$factors[[j]](logs)
    }
    over_parts(list(posterior), function(chosen) joint_expectation(chosen, log_g), 1e-14)
  }
  weights <- exp(unlist(each(parts, "log_weight")))
  if (j %in% data$reached) {
    found <- c(posterior.mean = ratio(data$factor_with(j, power = 1)))
  } else {
    found <- c(posterior.mean = sum((weights * vapply(each(parts, "distribution"), mean_of, 0))[weights > 0]))
  }
  labels <- each(parts, "labels")
  for (name in unique(unlist(labels))) {
    among <- vapply(labels, function(labels) name %in% labels, TRUE)
    before <- sum(weights[among])
    after <- if (j %in% data$reached && before > 0) ratio(data$factor_with(j, among)) else before
    found <- c(found, under(paste0("components.", name), c(prior_weight = before, posterior_weight = after)))
  }
  under(paste0("baseline.", j - 1), found)
}

baseline_results <- function(posterior) {
  data <- posterior$likelihood$survival
  do.call(c, lapply(seq_along(data$parts), interval_results, data, posterior))
}
