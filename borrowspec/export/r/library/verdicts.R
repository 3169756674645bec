# ---- Outcomes, and which of them meet a list of criteria ----
# For each outcome of the second group, if there is one, criteria are met on some stretches of the first group's
# outcomes. A "verdict" lists the `cuts` between those stretches, and whether the `first` stretch meets them.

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

NEVER <- list(cuts = numeric(0), first = FALSE)

# Whether each stretch of a verdict meets it.
stretches_of <- function(verdict) rep_len(c(verdict$first, !verdict$first), length(verdict$cuts) + 1)

# The verdict that all of these are met.
all_of <- function(verdicts) {
  if (length(verdicts) == 1) return(verdicts[[1]])
  cuts <- sort(unique(unlist(each(verdicts, "cuts"))))
  met <- TRUE
  for (verdict in verdicts) met <- met & stretches_of(verdict)[findInterval(c(-Inf, cuts), verdict$cuts) + 1]
  list(cuts = cuts[diff(met) != 0], first = met[1])
}

# The probability, under the truths i, that the first group's outcome meets a verdict.
chance_of <- function(verdict, outcomes, i) {
  colSums(diff(outcomes$below(c(-Inf, verdict$cuts, Inf), i))[stretches_of(verdict), , drop = FALSE])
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

# Positive where a criterion's `value` meets it. A value within the integrals' tolerance of the threshold equals it.
margin_at <- function(criterion, value, posteriors) {
  side <- if (startsWith(criterion$comparison, ">")) 1 else -1
  tie <- (if (endsWith(criterion$comparison, "=")) 1 else -1) * max(grids$tolerance / 10, 1e-9)
  if (criterion$kind == "mean") return(side * (value - criterion$threshold) + tie * unit_of(criterion, posteriors))
  tie <- tie * min(1, 1000 * criterion$threshold, 1000 * (1 - criterion$threshold))  # less, far out in a tail
  side * (qnorm(min(max(value + side * tie, 1e-300), 1 - 1e-16)) - qnorm(criterion$threshold))
}

# Data that cannot be analysed meet no criterion.
margin_of <- function(criterion, posteriors, trial) {
  if (is.null(posteriors)) return(-1)
  value <- criterion$value(criterion, posteriors, trial)
  if (is.na(value)) no_posterior()
  margin_at(criterion, value, posteriors)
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

# 1 if a criterion asks for higher values of the parameter, -1 for lower ones, and 0 if it pulls both ways.
direction_of <- function(criterion) {
  side <- if (startsWith(criterion$comparison, ">")) 1 else -1
  upwards <- is.infinite(criterion$ends[2]) - is.infinite(criterion$ends[1])
  switch(criterion$kind, probability = side * upwards, mean = upwards, forecast = side * criterion$final_direction)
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

# A function that gives the one cut of a rising `margin(y, second)`, for each of some outcomes of the second group.
cut_finder <- function(margin, outcomes) {
  latest <- mean(outcomes[[1]]$range)
  cuts_at <- function(seconds, row = 1) {
    cuts <- numeric(length(seconds))
    move <- 0
    for (i in order(seconds)) {
      cuts[i] <- rising_cut(function(y) margin(y, seconds[i]), outcomes[[1]], latest + move)
      move <- if (i == which.min(seconds)) 0 else cuts[i] - latest
      latest <<- cuts[i]
    }
    cuts
  }
  if (length(outcomes) > 1 && !is.null(outcomes[[1]]$se) && !is.null(outcomes[[2]]$se)) {
    ends <- outcomes[[2]]$range
    near <- anchor(mean(ends), diff(ends) / 2.9)  # so that the two middle panels cover the range
    return(interpolated(cuts_at, near, tolerance = 1000 * grids$tolerance * outcomes[[1]]$se))
  }
  asked <- numeric(0)
  found <- numeric(0)
  function(seconds) {
    new <- setdiff(seconds, asked)
    found <<- c(found, cuts_at(new))
    asked <<- c(asked, new)
    found[match(seconds, asked)]
  }
}

# A function that gives the verdict of a list of criteria, for each of some outcomes of the second group.
# `outcomes` are those of each of the `groups`. An empty list is never met.
verdict_finder <- function(criteria, trial, groups, outcomes) {
  if (!length(criteria)) return(function(seconds) rep(list(NEVER), length(seconds)))
  posteriors <- posteriors_by_outcome(trial, groups)
  ordered <- is_ordered(trial, groups[[1]], outcomes[[1]])
  finders <- lapply(criteria, function(criterion) {
    margin <- function(y, second) margin_of(criterion, posteriors(c(y, second)[seq_along(groups)]), trial)
    direction <- if (ordered) direction_of(criterion) else 0
    if (groups[[1]]$arm == 2) direction <- -direction  # a higher outcome of the control lowers the parameter
    if (direction == 0) {
      verdict <- tabled(function(second) scanned_verdict(function(y) margin(y, second), outcomes[[1]]))
      return(function(seconds) lapply(seconds, verdict))
    }
    cuts_at <- cut_finder(function(y, second) direction * margin(y, second), outcomes)
    function(seconds) lapply(cuts_at(seconds), function(cut) list(cuts = cut, first = direction < 0))
  })
  function(seconds) {
    by_criterion <- lapply(finders, function(finder) finder(seconds))
    lapply(seq_along(seconds), function(j) all_of(each(by_criterion, j)))
  }
}
