# ---- Resizing: the last look gives an arm's final size, from the effective sample sizes there ----

# `amount` gives the arm's final patients or exposure from the values of `uses`, which are results of `effective_size`.
# `sizes` turns that amount into the arm's list of sizes.
resize <- function(arm, amount, uses, sizes) as.list(environment())

# What the posterior of an arm is worth. The `method` is a function of that posterior, the arm's likelihood and the
# formulas in `...`. Those count patients with an sd of 1, and `unit` is the variance of one of the trial's patients.
effective_size <- function(arm, method, unit, ...) {
  formulas <- list(...)
  list(arm = arm, of = function(posterior, likelihood) unit * do.call(method, c(list(posterior, likelihood), formulas)))
}

# The method of a likelihood that has no such size.
no_size <- function(posterior, likelihood) NA_real_

# An arm's final amount. size_of(use) gives the value of each effective sample size that it uses.
# It is NA unless it is whole, and at least that of the look's `analysis`.
final_amount <- function(rule, size_of, analysis) {
  amount <- as_typed(do.call(rule$amount, lapply(rule$uses, size_of)))
  arm <- analysis$arms[[rule$arm]]
  so_far <- as_typed(arm$planned[[arm$groups[[1]]$amount]])
  ifelse(is.finite(amount) & amount == round(amount) & amount >= so_far, amount, NA_real_)
}

# The final size of the trial and of each arm, after data at the last look.
resize_results <- function(analysis, posteriors, trial) {
  size_of <- function(use) {
    arm <- analysis$arms[[use$arm]]
    if (length(trial$shared) && length(nuisance_of(arm, trial))) return(NA_real_)
    use$of(posteriors[[use$arm]], arm$groups[[1]]$likelihood)
  }
  amounts <- vapply(trial$arms, function(arm) arm$planned[[arm$groups[[1]]$amount]], 0)
  for (rule in analysis$resize) amounts[rule$arm] <- final_amount(rule, size_of, analysis)
  if (anyNA(amounts)) return(c(look.final = NA))
  under("look.final", c(size = sum(amounts), if (length(amounts) > 1) under("sizes", amounts)))
}

# ---- In a design ----

# A function that gives an effective sample size after each of some outcomes of its arm, at the stage.
size_by_outcome <- function(use, stage) {
  group <- stage$groups[[use$arm]]
  arm <- stage$analysis$arms[[use$arm]]
  size_after <- tabled(function(outcome) {
    values <- c(stage$analysis$constants, arm$planned, setNames(list(outcome), group$outcome))
    use$of(posterior_of(arm, values), group$likelihood)
  })
  sizes_after <- function(outcomes, row = 1) vapply(outcomes, size_after, 0)
  outcomes <- stage$outcomes[[use$arm]]
  if (is.null(outcomes$se)) return(sizes_after)
  near <- anchor(mean(outcomes$range), diff(outcomes$range) / 2.9)
  interpolated(sizes_after, near, tolerance = max(100 * grids$tolerance, 1e-7) * abs(size_after(near$centre)))
}

# The estimates at which `amounts`, a function that gives a row for each of some estimates, jumps to another value.
jumps_of <- function(amounts, outcomes) {
  y <- seq(outcomes$range[1], outcomes$range[2], length.out = diff(outcomes$range) / (0.01 * grids$step * outcomes$se))
  differ <- function(low, high) rowSums(amounts(low) != amounts(high)) > 0
  low <- head(y, -1)
  high <- y[-1]
  for (halving in 1:25) {
    jumping <- differ(low, high)
    if (!any(jumping)) return(NULL)
    middle <- (low[jumping] + high[jumping]) / 2
    low <- c(low[jumping], middle)
    high <- c(middle, high[jumping])
  }
  low[differ(low, high)]
}

# The last look's stage, with what resizing needs:
#   `amounts`, which has a column for each rule, and a row for each pair of outcomes that the groups are given;
#   `jumps`, for each group, the estimates at which an amount changes;
#   `finals`, the trial at each size that it can end with, and `final_amounts`, which has the row of each.
with_final_sizes <- function(stage, trial) {
  rules <- lapply(stage$analysis$resize, function(rule) {
    rule$uses <- lapply(rule$uses, function(use) list(arm = use$arm, after = size_by_outcome(use, stage)))
    rule
  })
  stage$amounts <- function(outcomes) {
    size_of <- function(use) use$after(outcomes[[use$arm]])
    amounts <- lapply(rules, function(rule) final_amount(rule, size_of, stage$analysis))
    if (anyNA(unlist(amounts))) stop("'resize' gives no possible size after some likely outcome", call. = FALSE)
    do.call(cbind, lapply(amounts, rep_len, max(lengths(outcomes))))
  }
  # A formula varies with the estimate of one arm at most, so the other's may stand anywhere.
  centres <- lapply(stage$outcomes, function(outcomes) mean(outcomes$range))
  stage$jumps <- lapply(seq_along(centres), function(j) {
    along <- function(y) stage$amounts(replace(centres, j, list(y)))
    if (!is.null(stage$outcomes[[j]]$se)) jumps_of(along, stage$outcomes[[j]])
  })
  samples <- Map(function(outcomes, jumps) {
    edges <- sort(c(outcomes$range, jumps))
    if (is.null(outcomes$se)) outcomes$values else head(edges, -1) + diff(edges) / 2
  }, stage$outcomes, stage$jumps)
  stage$final_amounts <- unique(stage$amounts(expand.grid(samples)))
  stage$finals <- lapply(seq_len(nrow(stage$final_amounts)), function(row) {
    sizes <- each(trial$arms, "planned")
    for (i in seq_along(rules)) sizes[[rules[[i]]$arm]] <- rules[[i]]$sizes(stage$final_amounts[row, i])
    with_sizes(trial, sizes)
  })
  stage
}

# For each pair of the last look's nodes, the number of the final analysis that it leads to. No panel spans a jump.
final_numbers <- function(stage) {
  samples <- lapply(stage$axes, function(axis) if (is.null(axis$edges)) axis$nodes else axis$middles)
  keys <- function(amounts) do.call(paste, as.data.frame(amounts))
  distinct <- lapply(samples, unique)
  numbers <- matrix(match(keys(stage$amounts(expand.grid(distinct))), keys(stage$final_amounts)), length(distinct[[1]]))
  numbers[match(samples[[1]], distinct[[1]]), match(samples[[2]], distinct[[2]]), drop = FALSE]
}

# A final analysis that `adds_nothing` judges the look's own data again, so it ends those that the look does not.
after_resizing <- function(final, look) {
  final$adds_nothing <- all(gains_between(look, final) == 0)
  if (final$adds_nothing) {
    final$regions <- lapply(final$regions, except, look$regions$success)
    obeying <- c("success", "futility")
    final$regions[obeying] <- lapply(final$regions[obeying], except, look$regions$futility)
  }
  final
}
