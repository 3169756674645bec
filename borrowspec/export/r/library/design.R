# ---- Designs: the probability of success, as a sum or an integral over each group's outcomes ----
# For each outcome of the second group, if there is one, a criterion is met on some stretches of the first group's
# outcomes. A "verdict" lists the `cuts` between those stretches, and whether the `first` stretch meets it.

UNLIKELY <- 1e-11  # a count that no truth gives more probability is left out
REACH <- 6.5       # in standard errors: an estimate further from every truth is left out

# Every group of a trial, each with the index of its `arm` and its planned size.
planned_groups <- function(trial) {
  groups <- list()
  for (i in seq_along(trial$arms)) {
    for (group in trial$arms[[i]]$groups) {
      groups <- c(groups, list(c(group, list(arm = i, planned = trial$arms[[i]]$planned[[group$size]]))))
    }
  }
  groups
}

# Every combination of some values of the `parameter` and of the `control`, with the first argument slowest.
truth_grid <- function(...) rev(expand.grid(rev(list(...))))

# Each group's own parameter, with a column for each group. It is NA where a truth is impossible.
group_truths <- function(trial, groups, truths) {
  scale <- groups[[1]]$likelihood$scale
  inside <- function(x) {
    clamped <- pmin(pmax(x, scale$lower), scale$upper)
    ifelse(abs(x - clamped) <= 1e-12, clamped, NA)
  }
  if (length(groups) == 1) return(cbind(inside(truths$parameter)))
  common <- if (is.null(trial$contrast)) scale else trial$contrast
  control <- inside(truths$control)
  start <- coordinate_of(common, control)
  treatment <- value_at(common, start + coordinate_of(parameter_scale(trial), truths$parameter))
  defined <- is.finite(start) & truths$parameter >= parameter_scale(trial)$lower
  cbind(inside(ifelse(defined, treatment, NA)), control)
}

# ---- The outcomes of one group, under its `truths` ----
# They lie within `range`, and `below(cuts, i)` gives the probability below each cut under the truths i, as a matrix.
# Counts also list their likely `values`, with a row of `chances` for each. Estimates have their `se`.

outcomes_of <- function(group, truths) {
  likelihood <- group$likelihood
  size <- group$planned
  if (size == likelihood$empty_size) return(listed_outcomes(0, matrix(1, 1, length(truths))))
  if (likelihood$is_estimate) {
    below <- function(cuts, i) pnorm(outer(cuts, truths[i], `-`) / size)
    return(list(range = range(truths) + c(-REACH, REACH) * size, below = below, se = size, truths = truths))
  }
  most <- likelihood$most(size)
  distinct <- unique(truths)
  coordinates <- coordinate_of(likelihood$scale, distinct)
  top <- ceiling(max(likelihood$mean(distinct, size) + 8 * sqrt(likelihood$variance(distinct, size)))) + 10
  repeat {
    counts <- as.numeric(0:min(top, most))
    chances <- outer(counts, coordinates, function(y, u) exp(likelihood$log_density(u, y, size)))
    if (top >= most || all(chances[length(counts), ] < UNLIKELY / 100)) break
    top <- 2 * top
  }
  likely <- row_maxima(chances) > UNLIKELY
  listed_outcomes(counts[likely], chances[likely, match(truths, distinct), drop = FALSE])
}

listed_outcomes <- function(values, chances) {
  cumulative <- apply(rbind(0, chances), 2, cumsum)
  below <- function(cuts, i) cumulative[findInterval(cuts, values) + 1, i, drop = FALSE]
  list(range = range(values), below = below, values = values, chances = chances)
}

# ---- Verdicts ----

# The function `f` of some outcomes, which keeps its results until it has thousands of them.
tabled <- function(f) {
  known <- new.env()
  function(outcomes) {
    key <- paste(sprintf("%a", outcomes), collapse = " ")
    if (length(known) > 3000) known <<- new.env()
    if (is.null(known[[key]])) known[[key]] <- list(f(outcomes))
    known[[key]][[1]]
  }
}

# A function of one outcome for each group. It gives the arms' posteriors, or NULL if the data cannot be analysed.
posteriors_by_outcome <- function(trial, groups) {
  owners <- unlist(each(groups, "arm"))
  updates <- lapply(seq_along(trial$arms), function(i) {
    arm <- trial$arms[[i]]
    data_names <- unlist(each(arm$groups, "outcome"))
    tabled(function(outcomes) posterior_of(arm, c(trial$constants, arm$planned, setNames(outcomes, data_names))))
  })
  function(outcomes) {
    posteriors <- lapply(seq_along(updates), function(i) updates[[i]](outcomes[owners == i]))
    if (all(lengths(posteriors) > 0)) posteriors
  }
}

# Positive where a criterion is met. A probability within the integrals' tolerance of its threshold counts as equal.
margin_of <- function(criterion, posteriors, trial) {
  if (is.null(posteriors)) return(-1)
  side <- if (startsWith(criterion$comparison, ">")) 1 else -1
  tie <- if (endsWith(criterion$comparison, "=")) 1 else -1
  probability <- probability_of(criterion, posteriors, trial) + side * tie * max(grids$tolerance / 10, 1e-9)
  side * (qnorm(min(max(probability, 1e-300), 1 - 1e-16)) - qnorm(criterion$threshold))
}

# Whether a higher outcome of this group always moves the posterior up. It does if the prior is the same for every
# outcome and the likelihood ratio of two outcomes rises with the parameter. An intercept must be log-concave too.
is_ordered <- function(trial, group, outcomes) {
  arm <- trial$arms[[group$arm]]
  used <- with_ancestors(arm$prior$uses, c(arm$hyperpriors, arm$moments))
  if (length(arm$statistics) || any(c(group$outcome, names(arm$maximised)) %in% used)) return(FALSE)
  for (node in arm$nuisance) {
    parts <- prior_parts(node, arm, trial$constants)
    prior <- parts[[1]]$distribution
    is_concave <- is_atom(prior) || (prior$log_concave && identical(prior$scale, identity_scale))
    if (length(parts) > 1 || !is_concave || !group$likelihood$log_concave) return(FALSE)
  }
  if (length(outcomes$values) < 2) return(TRUE)
  counts <- outcomes$values[round(seq(1, length(outcomes$values), length.out = 200))]
  logs <- outer(unique(counts), seq(-15, 15, 0.5), function(y, u) group$likelihood$log_density(u, y, group$planned))
  all(diff(t(diff(logs))) > -1e-13 * max(abs(logs)))
}

# 1 if a criterion asks for higher values of the parameter, -1 for lower ones, and 0 if its event has two ends.
direction_of <- function(criterion) {
  side <- if (startsWith(criterion$comparison, ">")) 1 else -1
  side * (is.infinite(criterion$ends[2]) - is.infinite(criterion$ends[1]))
}

# The one cut of a `margin` that rises with the outcome, searched for in ever longer steps from a `guess`.
# A cut beyond the `limits` is put on them.
rising_cut <- function(margin, outcomes, guess) {
  is_count <- is.null(outcomes$se)
  limits <- if (is_count) outcomes$range else outcomes$range + c(-50, 50) * outcomes$se
  clamped <- function(y) min(max(y, limits[1]), limits[2])
  near <- clamped(if (is_count) floor(guess) else guess)
  at_near <- margin(near)
  step <- (if (is_count) 1 else outcomes$se / 2) * (if (at_near > 0) -1 else 1)
  repeat {
    far <- clamped(near + step)
    if (far == near) return(if (is_count) near + sign(step) / 2 else near)
    at_far <- margin(far)
    if ((at_far > 0) != (at_near > 0)) break
    near <- far
    at_near <- at_far
    step <- 2 * step
  }
  cut_between(margin, outcomes, c(near, far), c(at_near, at_far))
}

# The cut between two outcomes whose `margins` differ in sign: a root for estimates, and by bisection for counts.
cut_between <- function(margin, outcomes, ends, margins) {
  if (!is.null(outcomes$se)) {
    i <- order(ends)
    return(uniroot(margin, ends[i], f.lower = margins[i[1]], f.upper = margins[i[2]], tol = 1e-7 * outcomes$se)$root)
  }
  while (abs(diff(ends)) > 1) {
    middle <- floor(mean(ends))
    ends[if ((margin(middle) > 0) == (margins[1] > 0)) 1 else 2] <- middle
  }
  mean(ends)
}

# The verdict when nothing is known of the margin's shape. Every likely count is tried. Estimates are tried on a grid,
# and also wherever the margin turns towards 0 between its points.
scanned_verdict <- function(margin, outcomes) {
  if (is.null(outcomes$se)) {
    met <- vapply(outcomes$values, margin, 0) > 0
    return(list(cuts = outcomes$values[which(diff(met) != 0)] + 0.5, first = met[1]))
  }
  y <- seq(outcomes$range[1], outcomes$range[2], by = 1.5 * grids$step * outcomes$se)
  margins <- vapply(y, margin, 0)
  sizes <- abs(margins)
  is_dip <- diff(sign(diff(sizes))) == 2
  keeps_sign <- diff(sign(margins), lag = 2) == 0
  for (i in which(is_dip & keeps_sign) + 1) {
    if (sizes[i] > 3 * (max(sizes[i + c(-1, 1)]) - sizes[i])) next  # too far from 0 to reach it
    turn <- optimize(margin, y[i + c(-1, 1)], maximum = margins[i - 1] < 0, tol = 1e-4 * outcomes$se)
    y <- c(y, turn[[1]])
    margins <- c(margins, turn$objective)
  }
  margins <- margins[order(y)]
  y <- sort(y)
  changes <- which(diff(margins > 0) != 0)
  cuts <- vapply(changes, function(i) cut_between(margin, outcomes, y[i + 0:1], margins[i + 0:1]), 0)
  list(cuts = cuts, first = margins[1] > 0)
}

# A function that gives a criterion's verdict for each of some outcomes of the second group.
verdict_finder <- function(criterion, trial, posteriors, outcomes, ordered) {
  margin <- function(y, second) margin_of(criterion, posteriors(c(y, second)[seq_along(outcomes)]), trial)
  direction <- if (ordered) direction_of(criterion) else 0
  if (direction == 0) {
    verdict <- tabled(function(second) scanned_verdict(function(y) margin(y, second), outcomes[[1]]))
    return(function(seconds) lapply(seconds, verdict))
  }
  latest <- mean(outcomes[[1]]$range)
  cuts_at <- function(seconds, row = 1) {
    cuts <- numeric(length(seconds))
    move <- 0
    for (i in order(seconds)) {
      cuts[i] <- rising_cut(function(y) direction * margin(y, seconds[i]), outcomes[[1]], latest + move)
      move <- if (i == which.min(seconds)) 0 else cuts[i] - latest
      latest <<- cuts[i]
    }
    cuts
  }
  if (length(outcomes) > 1 && !is.null(outcomes[[1]]$se) && !is.null(outcomes[[2]]$se)) {
    ends <- outcomes[[2]]$range
    near <- anchor(mean(ends), diff(ends) / 2.9)  # so that the two middle panels cover the range
    cuts_at <- interpolated(cuts_at, near, tolerance = 1000 * grids$tolerance * outcomes[[1]]$se)
  }
  function(seconds) lapply(cuts_at(seconds), function(cut) list(cuts = cut, first = direction < 0))
}

# The probability, under the truths i, that the first group's outcome meets all of these verdicts.
chance_of <- function(verdicts, outcomes, i) {
  cuts <- sort(unlist(each(verdicts, "cuts")))
  met <- TRUE
  for (verdict in verdicts) met <- met & xor(verdict$first, findInterval(c(-Inf, cuts), verdict$cuts) %% 2 == 1)
  colSums(diff(outcomes$below(c(-Inf, cuts, Inf), i))[met, , drop = FALSE])
}

# ---- The probability of success ----

# `truths` is a data frame with the column `parameter`, and with two groups also `control`.
# The result is NA where a truth is impossible, and everywhere if a likely outcome has no proper posterior.
success_probability <- function(trial, truths) {
  groups <- planned_groups(trial)
  parameters <- group_truths(trial, groups, truths)
  possible <- !is.na(rowSums(parameters))
  found <- rep(NA_real_, nrow(truths))
  if (!any(possible)) return(found)
  outcomes <- lapply(seq_along(groups), function(j) outcomes_of(groups[[j]], parameters[possible, j]))
  found[possible] <- tryCatch(
    summed_success(trial, groups, outcomes, sum(possible)),
    no_posterior = function(problem) NA
  )
  pmin(pmax(found, 0), 1)
}

# The second group's outcomes are summed or integrated over. A trial of one group has one such outcome, which is unused.
summed_success <- function(trial, groups, outcomes, count) {
  ordered <- is_ordered(trial, groups[[1]], outcomes[[1]])
  finders <- lapply(trial$success, verdict_finder, trial, posteriors_by_outcome(trial, groups), outcomes, ordered)
  verdicts_at <- function(seconds) do.call(Map, c(list(list), lapply(finders, function(finder) finder(seconds))))
  second <- if (length(groups) > 1) outcomes[[2]] else listed_outcomes(0, matrix(1, 1, count))
  if (is.null(second$se)) {
    chances <- vapply(verdicts_at(second$values), chance_of, numeric(count), outcomes[[1]], seq_len(count))
    return(colSums(second$chances * t(matrix(chances, count))))
  }
  log_f <- function(y, row) {
    logs <- dnorm(y, second$truths[row], second$se, log = TRUE)
    likely <- abs(y - second$truths[row]) < REACH * second$se
    if (!any(likely)) return(rep(-Inf, length(y)))
    chances <- mapply(chance_of, verdicts_at(y[likely]), i = row[likely], MoreArgs = list(outcomes = outcomes[[1]]))
    logs[likely] <- logs[likely] + log(pmax(chances, 0))
    replace(logs, !likely, -Inf)
  }
  # Every truth has the same panels, so that they share the verdicts.
  breaks <- as.list(seq(second$range[1], second$range[2], by = 4 * second$se))
  exp(log_integrals(log_f, anchor(mean(second$range), diff(second$range)), breaks, count, log_unit = log(100)))
}

# The probability of success at the design's `points`, which are numbered from 0 as in the JSON. By default at all.
design_points <- function(trial, points = seq_len(nrow(trial$truths)) - 1) {
  converged(function() {
    setNames(success_probability(trial, trial$truths[points + 1, , drop = FALSE]), sprintf("points.%d.success", points))
  })
}

# A target of `solve`, at the `value` that borrowspec found and at the `neighbour` that should just miss it.
# `trial_at` gives the trial at a value. Over its truths, `worst` is min for a power and max for a type I error.
checked_solution <- function(trial_at, number, worst, value, neighbour = NULL) {
  achieved <- function(value) {
    trial <- trial_at(value)
    truths <- trial$solve_truths[[number]]
    possible <- !is.na(rowSums(group_truths(trial, planned_groups(trial), truths)))
    converged(function() c(achieved = worst(success_probability(trial, truths)[possible])))
  }
  found <- c(value = value, achieved(value))
  if (is.null(neighbour)) found else c(found, under("neighbour", c(value = neighbour, achieved(neighbour))))
}
