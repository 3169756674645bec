# ---- The design of one normal arm whose sd is unknown ----
# Given the true sd, the sample mean and the sample sd are independent. The posterior given a value of the nuisance
# parameter depends on the mean alone, and the sample sd only weighs those values. So for each mean, one set of
# posteriors on an even grid of that parameter serves every sample sd.

FARTHEST_NODE <- 40  # from the centre of the prior of the nuisance parameter, in its coordinate
MOST_STEPS <- 20000

# The grid: the `values` of the one nuisance parameter, the `log_weights` of its prior, and which `is_end`.
even_grid <- function(name, trial, n) {
  by_case <- lapply(nuisance_cases(name, trial), function(case) {
    log_weight <- log_factors(case$factors, case$values)
    if (!length(case$variables)) return(list(values = case$values[[name]], log_weights = log_weight, is_end = FALSE))
    prior <- case$variables[[1]](case$values)
    near <- completed(prior$anchor)
    step <- 2 * grids$step * min(1 / sqrt(2 * n), near$width)
    count <- min(ceiling(FARTHEST_NODE / step), MOST_STEPS)
    u <- near$centre + step * -count:count
    log_weights <- log_weight + log(step) + or_nothing(prior$log_density(u, 1))
    list(values = value_at(prior$scale, u), log_weights = log_weights, is_end = u %in% range(u))
  })
  do.call(Map, c(list(c), by_case))
}

# At one node and one mean: the `log_evidence` of that mean, and the number that each criterion compares.
judged_at <- function(parts, values, trial) {
  arm <- trial$arms[[1]]
  arm$ancillary <- NULL
  updates <- lapply(parts, part_given, arm, values)
  logs <- or_nothing(unlist(each(updates, "log_weight")))
  log_evidence <- log_sum(logs)
  if (log_evidence == -Inf) return(c(-Inf, numeric(length(trial$success))))
  possible <- logs > -Inf
  posterior <- list(
    distributions = each(updates[possible], "posterior"), weights = exp(logs[possible] - log_evidence),
    parts = rep(list(list(log_weight = 0)), sum(possible)), log_each = logs[possible]
  )
  c(log_evidence, vapply(trial$success, function(criterion) criterion$value(criterion, list(posterior), trial), 0))
}

# A function that gives the probability of success after a sample mean, when the true sd is this.
# The sample sd is taken by its normal score.
success_after_mean <- function(trial, name, true_sd) {
  arm <- trial$arms[[1]]
  group <- arm$groups[[1]]
  n <- arm$planned[[group$amount]]
  if (n < 2) no_posterior()
  grid <- even_grid(name, trial, n)
  values_at <- function(nodes, mean, sd) {
    data <- setNames(list(mean, sd), c(group$outcome, arm$ancillary$statistic))
    arm_values(arm, c(arm$planned, data), replace(trial$constants, name, list(grid$values[nodes])))
  }
  log_weights_at <- function(score, nodes) {
    sd <- true_sd * sqrt(qchisq(pnorm(score), n - 1) / (n - 1))
    or_nothing(grid$log_weights[nodes] + evaluated(arm$ancillary$log_density, values_at(nodes, 0, sd)))
  }
  everywhere <- seq_along(grid$values)
  scores <- list(range = c(-REACH, REACH), se = 1, below = function(cuts, i) cbind(pnorm(cuts)))
  before <- rbind(sapply(seq(-REACH, REACH, 0.5), log_weights_at, everywhere))
  log_most <- -log(values_at(everywhere, 0, 0)[[group$size]])  # no evidence under a proper prior is above this
  depth <- -log(grids$tolerance / 10)
  can_count <- function(logs, totals) which(row_maxima(sweep(logs, 2, totals)) > -depth)
  uses_mean <- group$outcome %in% with_ancestors(arm$prior$uses, c(arm$hyperpriors, arm$moments))
  parts_at <- tabled(function(place) prior_parts(arm$prior, arm, values_at(place[1], place[2], 0)))

  tabled(function(mean) {
    at_node <- function(node) judged_at(parts_at(c(node, if (uses_mean) mean else 0)), values_at(node, mean, 0), trial)
    judged <- function(nodes) vapply(nodes, at_node, numeric(1 + length(trial$success)))
    nodes <- can_count(before, apply(before, 2, max))
    found <- judged(nodes)
    totals <- log_row_sums(t(before[nodes, , drop = FALSE] + found[1, ]))
    further <- setdiff(can_count(before + log_most, totals), nodes)
    nodes <- c(nodes, further)
    if (any(grid$is_end[nodes])) stop("the nuisance parameter reaches past its grid", call. = FALSE)
    found <- cbind(found, judged(further))
    if (anyNA(found)) no_posterior()
    verdicts <- lapply(seq_along(trial$success), function(i) {
      criterion <- trial$success[[i]]
      side <- if (startsWith(criterion$comparison, ">")) 1 else -1
      scanned_verdict(function(score) {
        logs <- log_weights_at(score, nodes) + found[1, ]
        side * (sum(exp(logs - log_sum(logs)) * found[1 + i, ]) - criterion$threshold)
      }, scores)
    })
    chance_of(all_of(verdicts), scores, 1)
  })
}

# The second column of its truths is the nuisance parameter.
sample_design <- function(trial) {
  arm <- trial$arms[[1]]
  group <- arm$groups[[1]]
  name <- nuisance_of(arm, trial)
  success_under <- function(means, value) {
    se <- arm_values(arm, arm$planned, replace(trial$constants, name, value))[[group$size]]
    success_after <- success_after_mean(trial, name, se * sqrt(arm$planned[[group$amount]]))
    log_f <- function(y, row) {
      likely <- abs(y - means[row]) < REACH * se
      chances <- replace(numeric(length(y)), likely, vapply(y[likely], success_after, 0))
      dnorm(y, means[row], se, log = TRUE) + log(pmax(chances, 0))
    }
    # Every truth has the same panels, so that they share the posteriors.
    range <- range(means) + c(-REACH, REACH) * se
    breaks <- as.list(seq(range[1], range[2], by = 3 * se))
    exp(log_integrals(log_f, anchor(mean(range), 2 * diff(range)), breaks, length(means), log_unit = log(100)))
  }
  function(truths) {
    success <- numeric(nrow(truths))
    for (value in unique(truths[, 2])) {
      rows <- truths[, 2] == value
      success[rows] <- success_under(truths[rows, 1], value)
    }
    cbind(success = pmin(success, 1))
  }
}
