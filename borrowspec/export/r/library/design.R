# ---- Designs: how often a trial succeeds under each truth ----

# Every combination of some values of each key, with the first key slowest. The keys are `control`, and one of
# `parameter`, `treatment` and `derived`. The values of `derived` are those of the `estimand`.
# Any nuisance parameter is a key too.
truth_grid <- function(..., estimand = NULL) list(values = rev(expand.grid(rev(list(...)))), estimand = estimand)

# The values, with NA for those outside the scale's range.
inside <- function(x, scale) {
  clamped <- pmin(pmax(x, scale$lower), scale$upper)
  ifelse(abs(x - clamped) <= 1e-12, clamped, NA)
}

# The value of the parameter at which an estimand has this value, or NA if there is none.
# A truth may lie outside the prior's range, though only within it is the estimand known to be monotone.
inverse_of <- function(estimand, value, trial) {
  for (range in list(trial$range, parameter_scale(trial))) {
    trial$range <- range
    u <- position_of(estimand, value, trial)
    if (isTRUE(abs(estimand_at(estimand, u, trial) - value) <= 1e-9 * max(abs(value), 1))) return(value_at(range, u))
  }
  NA_real_
}

# With two groups: the scale on which the parameter is their difference.
common_scale <- function(trial) {
  if (is.null(trial$contrast)) trial$arms[[1]]$groups[[1]]$likelihood$scale else trial$contrast
}

# The treatment group's own parameter, whether or not it lies in its range.
treatment_at <- function(trial, parameter, control) {
  effect <- coordinate_of(parameter_scale(trial), inside(parameter, parameter_scale(trial)))
  value_at(common_scale(trial), coordinate_of(common_scale(trial), control) + effect)
}

# Each group's own parameter, with a row for each truth of a grid. The row has an NA if the truth is impossible.
group_truths <- function(grid, trial) {
  groups <- planned_groups(trial)
  scale <- groups[[1]]$likelihood$scale
  truths <- grid$values
  if (!is.null(grid$estimand)) {
    truths$parameter <- vapply(truths$derived, function(value) inverse_of(grid$estimand, value, trial), 0)
  }
  nuisance <- unlist(truths[intersect(names(truths), names(trial$shared))], use.names = FALSE)
  if (length(groups) == 1) return(cbind(inside(truths$parameter, scale), nuisance))
  control <- inside(truths$control, scale)
  treatment <- if (is.null(truths$treatment)) treatment_at(trial, truths$parameter, control) else truths$treatment
  has_meaning <- is.finite(coordinate_of(common_scale(trial), control))  # no ratio has, for a control of 0
  cbind(inside(ifelse(has_meaning, treatment, NA), scale), control)
}

# The same for a list of grids, whose truths follow one another.
listed_truths <- function(truth_grids, trial) do.call(rbind, lapply(truth_grids, group_truths, trial))

is_possible <- function(truths) !is.na(rowSums(truths))

# A "design" is made for the `span` of some truths. It is a function of truths within that span, and gives a matrix
# with a row for each truth and a column for each metric. This is the design of a trial with one analysis.
fixed_design <- function(trial, span) {
  groups <- planned_groups(trial)
  outcomes_under <- function(truths) lapply(seq_along(groups), function(j) outcomes_of(groups[[j]], truths[, j]))
  spanned <- outcomes_under(span)
  verdicts_at <- verdict_finder(trial$success, trial, groups, spanned)
  function(truths) {
    success <- summed_success(verdicts_at, outcomes_under(truths), nrow(truths))
    cbind(success = pmin(pmax(success, 0), 1))
  }
}

# The second group's outcomes are summed or integrated over. A trial of one group has one such outcome, which is unused.
summed_success <- function(verdicts_at, outcomes, count) {
  second <- if (length(outcomes) > 1) outcomes[[2]] else listed_outcomes(0, matrix(1, 1, count))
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

design_of <- function(trial, span) {
  if (length(trial$shared)) return(sample_design(trial))
  if (length(trial$looks)) sequential_design(trial, span) else fixed_design(trial, span)
}

# The design's metrics under each truth. They are NA where a truth is impossible. Only `success` is given, as NA,
# if no truth is possible, or if a likely outcome has no proper posterior or lacks a mean that a criterion needs.
metrics_under <- function(trial, truths) {
  possible <- truths[is_possible(truths), , drop = FALSE]
  found <- cbind(success = NA_real_)
  if (nrow(possible)) found <- tryCatch(design_of(trial, possible)(possible), no_posterior = function(problem) found)
  found[match(seq_len(nrow(truths)), which(is_possible(truths))[seq_len(nrow(found))]), , drop = FALSE]
}

power_in <- function(metrics, trial) metrics[, "success"]

# A type I error counts on no stop for futility, unless futility binds.
type_1_error_in <- function(metrics, trial) {
  ignores_futility <- !trial$binding_futility && "success_ignoring_futility" %in% colnames(metrics)
  metrics[, if (ignores_futility) "success_ignoring_futility" else "success"]
}

# The metrics at the design's `points`, which are numbered from 0 as in the JSON. By default at all.
design_points <- function(trial, points = NULL) {
  truths <- suppressWarnings(listed_truths(trial$truths, trial))
  if (is.null(points)) points <- seq_len(nrow(truths)) - 1
  converged(function() {
    metrics <- metrics_under(trial, truths[points + 1, , drop = FALSE])
    setNames(c(t(metrics)), sprintf("points.%d.%s", rep(points, each = ncol(metrics)), colnames(metrics)))
  })
}

# What the entry `number` of `solve` achieves: over its truths, the least power or the greatest type I error.
achieved_power <- function(trial, number) achieved(trial, number, power_in, min)
achieved_type_1_error <- function(trial, number) achieved(trial, number, type_1_error_in, max)

achieved <- function(trial, number, target_in, worst) {
  truths <- suppressWarnings(listed_truths(trial$solve_truths[[number]], trial))
  truths <- truths[is_possible(truths), , drop = FALSE]
  unname(converged(function() c(achieved = worst(target_in(metrics_under(trial, truths), trial)))))
}
