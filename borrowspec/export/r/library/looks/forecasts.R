# ---- Predictive success: the probability of the final success, with the data to come predicted from the posterior ----

# predictive_success, compared with a threshold. `with_forecast` gives the analysis the function that it reads.
forecast_criterion <- function(comparison, threshold) {
  value <- function(criterion, posteriors, analysis) analysis$forecast(posteriors)
  list(kind = "forecast", value = value, comparison = comparison, threshold = threshold)
}

# The look's analysis, with a function `forecast` of its posteriors. `final` is the trial at its final sizes, and
# `outcomes` has the range of each group's outcomes at the look.
with_forecast <- function(analysis, final, outcomes) {
  groups <- Map(function(now, then) {
    c(now, list(final = then, gain = gain_between(now, then)))
  }, planned_groups(analysis), planned_groups(final))
  is_regression <- length(groups) > length(analysis$arms)
  forecast <- if (any(unlist(each(groups, "gain")) < 0)) {
    function(posteriors) NA_real_  # the data are past the plan
  } else if (is_regression) {
    regression_forecaster(analysis, final, groups, outcomes)
  } else {
    arms_forecaster(analysis, final, groups, outcomes)
  }
  known <- tabled(function(outcomes, posteriors) min(max(forecast(posteriors), 0), 1))
  analysis$forecast <- function(posteriors) known(vapply(groups, outcome_in, 0, posteriors), posteriors)

  # If all the final criteria pull one way, so does the forecast. A regression's groups inform each other, so not there.
  directions <- unique(vapply(final$success, direction_of, 0))
  direction <- if (length(directions) == 1 && !is_regression) directions else 0
  for (key in c("success", "futility")) analysis[[key]] <- lapply(analysis[[key]], c, list(final_direction = direction))
  analysis
}

outcome_in <- function(group, posteriors) posteriors[[group$arm]]$values[[group$outcome]]

# ---- One group's data to come ----

# The posterior mean of exp(log_g(u, row)), for each row of `peaks`, which say where that function changes quickly.
# Both are in the likelihood's working coordinate. `closed_form` gives the means under a conjugate part's parameters.
predictive_means <- function(posterior, likelihood, log_g, peaks, closed_form) {
  rows <- seq_along(peaks$centre)
  over_parts(list(posterior), least = 1e-14, function(chosen) {
    part <- chosen[[1]]
    if (is_atom(part)) return(exp(log_g(coordinate_of(likelihood$scale, part$atom), rows)))
    if (!is.null(part$exact_mean)) return(closed_form(part$parameters))
    log_f <- function(u, row) part$log_density(u, 1) + log_g(rescaled(u, part$scale, likelihood$scale), row)
    peaks <- rescaled_anchor(peaks, likelihood$scale, part$scale)
    exp(log_integrals(log_f, part$anchor, c(part$breaks, list(peaks$centre)), length(rows), log_unit = log(1e-3)))
  })
}

# The predictive probability, or density, of each of some outcomes of new data with this size.
predictive_of <- function(posterior, likelihood, outcomes, size) {
  log_g <- function(u, row) likelihood$log_density(u, outcomes[row], size)
  closed_form <- function(parameters) {
    exp(do.call(likelihood$conjugate$log_predictive, c(parameters, list(outcomes, size))))
  }
  predictive_means(posterior, likelihood, log_g, likelihood$anchor(outcomes, size), closed_form)
}

# The predictive probabilities of 0, 1, 2 and so on for the count still to come, until they have died away.
counts_to_come <- function(group, posterior) {
  if (group$gain == 0) return(1)
  most <- group$likelihood$most(group$gain)
  top <- if (is.finite(most)) most else 32
  repeat {
    chances <- predictive_of(posterior, group$likelihood, as.numeric(0:top), group$gain)
    tails <- rev(cumsum(rev(chances)))
    if (top == most) return(chances)
    if (tails[1] > 1 - 1e-5 && tails[top / 2] < grids$tolerance) return(chances[tails > grids$tolerance / 100])
    if (top > 1e5) stop("too many final counts are possible to predict success", call. = FALSE)
    top <- 2 * top
  }
}

# The distribution of a group's final outcome, given its posterior at the look. `below` gives the probability below
# each of some cuts, `density` that of each of some outcomes, and `range` holds all but a negligible part.
final_count <- function(group, posterior) {
  seen <- posterior$values[[group$outcome]]
  chances <- counts_to_come(group, posterior)
  counts <- seen + seq_along(chances) - 1
  list(
    below = function(cuts) c(0, cumsum(chances))[findInterval(cuts, counts) + 1],
    density = function(finals) c(chances, 0)[match(finals, counts, nomatch = length(counts) + 1)],
    range = range(counts)
  )
}

# The final estimate is a weighted mean of the one that was seen, and that of the data to come.
final_estimate <- function(group, posterior) {
  seen <- posterior$values[[group$outcome]]
  if (group$gain == 0) return(list(below = function(cuts) 1 * (seen < cuts), range = c(seen, seen)))
  share <- group$gain / information_of(group$final)
  se <- group$gain^-0.5
  to_come <- function(finals) seen + (finals - seen) / share
  below <- function(cuts) {
    ends <- to_come(cuts)
    log_g <- function(u, row) pnorm(ends[row], u, se, log.p = TRUE)
    closed_form <- function(normal) pnorm(ends, normal$m, sqrt(normal$v + se^2))
    predictive_means(posterior, group$likelihood, log_g, anchor(ends, se), closed_form)
  }
  reach <- vapply(posterior$distributions[posterior$weights > UNLIKELY], function(part) {
    if (is_atom(part)) return(part$atom + c(-REACH, REACH) * se)
    near <- rescaled_anchor(part$anchor, part$scale, identity_scale)
    width <- max(near$width, group$planned[is.finite(group$planned)])
    near$centre + c(-REACH, REACH) * sqrt(width^2 + se^2)
  }, c(0, 0))
  list(
    below = below, range = seen + (range(reach) - seen) * share,
    density = function(finals) predictive_of(posterior, group$likelihood, to_come(finals), se) / share
  )
}

final_outcome <- function(group, posterior) {
  if (group$likelihood$is_estimate) final_estimate(group, posterior) else final_count(group, posterior)
}

# The final outcomes that a group can reach from this range of outcomes at the look, in the form of `outcomes_of`.
reachable <- function(group, analysis, range) {
  likelihood <- group$likelihood
  size <- group$final$planned
  if (size == likelihood$empty_size) return(list(range = c(0, 0), values = 0))
  if (likelihood$is_estimate || is.infinite(likelihood$most(size))) {
    starts <- seq(range[1], range[2], length.out = 9)
    arm <- analysis$arms[[group$arm]]
    range <- range(vapply(unique(if (likelihood$is_estimate) starts else round(starts)), function(start) {
      values <- c(analysis$constants, setNames(list(start), group$outcome), arm$planned)
      final_outcome(group, posterior_of(arm, values))$range
    }, c(0, 0)))
  } else if (range[1] == range[2]) {
    range <- range + c(0, likelihood$most(group$gain))
  } else {
    range <- c(0, likelihood$most(size))  # the same at every look
  }
  if (likelihood$is_estimate) list(range = range, se = size) else list(range = range, values = range[1]:range[2] + 0)
}

# ---- Independent arms ----

# Looks whose groups can reach the same outcomes share the verdicts of the final analysis.
final_verdicts <- remembered(function(final, groups, outcomes) verdict_finder(final$success, final, groups, outcomes))

# The probability that the first group's final outcome succeeds, averaged over the second group's.
arms_forecaster <- function(analysis, final, groups, outcomes) {
  if (groups[[1]]$gain == 0) {
    # An outcome that can no longer change comes second, where it needs no integral.
    groups <- rev(groups)
    outcomes <- rev(outcomes)
  }
  finals <- Map(reachable, groups, list(analysis), each(outcomes, "range"))
  verdicts_at <- final_verdicts(final, each(groups, "final"), finals)
  first_below <- function(posteriors) {
    below <- final_outcome(groups[[1]], posteriors[[groups[[1]]$arm]])$below
    function(cuts) rbind(below(cuts))
  }
  if (length(groups) == 1 || groups[[2]]$gain == 0) {
    return(function(posteriors) {
      second <- if (length(groups) == 1) 0 else outcome_in(groups[[2]], posteriors)
      c(meeting(verdicts_at(second))(first_below(posteriors), 1))
    })
  }
  axis <- final_axis(groups, finals, verdicts_at)
  succeeding <- meeting(verdicts_at(axis$nodes))
  successes <- tabled(function(first, posteriors) c(succeeding(first_below(posteriors), 1)))
  chances <- tabled(function(second, posterior) {
    chances <- final_outcome(groups[[2]], posterior)$density(axis$nodes) * axis$weights
    if (abs(sum(chances) - 1) > 1e-5) stop("the data to come could not be predicted", call. = FALSE)
    chances
  })
  function(posteriors) {
    seen <- vapply(groups, outcome_in, 0, posteriors)
    sum(successes(seen[1], posteriors) * chances(seen[2], posteriors[[groups[[2]]$arm]]))
  }
}

# The axis of the second group's final outcomes.
final_axis <- function(groups, finals, verdicts_at) {
  if (is.null(finals[[2]]$se)) return(listed_axis(finals[[2]]$values))
  widths <- vapply(groups, function(group) sqrt(group$gain) / information_of(group$final), 0)
  edges <- even_edges(finals[[2]]$range + c(-1, 1) * widths[2], widths[2])
  panel_axis(followed_edges(edges, list(verdicts_at), finals[[1]]$range, widths[1], widths[2]))
}
