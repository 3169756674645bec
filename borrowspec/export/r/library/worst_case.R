# ---- The worst case: the greatest type I error over the control's true value ----

# The truths with these values of the control, and the parameter at its null value. The ends of a ratio are limits.
null_truths <- function(trial, controls) {
  scale <- trial$arms[[1]]$groups[[1]]$likelihood$scale
  cbind(inside(treatment_at(trial, trial$null_value, controls), scale), controls)
}

# The part of a range of the control that leaves the treatment a possible truth. Its ends are found by bisection.
possible_range <- function(trial, range) {
  controls <- seq(range[1], range[2], length.out = 1001)
  possible <- controls[is_possible(null_truths(trial, controls))]
  towards <- function(good, end) {
    if (good == end) return(end)
    for (halving in 1:45) {
      middle <- (good + end) / 2
      if (is_possible(null_truths(trial, middle))) good <- middle else end <- middle
    }
    good
  }
  c(towards(min(possible), range[1]), towards(max(possible), range[2]))
}

# How far each step from one truth to the next moves a group's outcome, in its standard errors.
steps_of <- function(group, truths) {
  if (group$likelihood$is_estimate) return(abs(diff(truths)) / group$planned)
  sds <- sqrt(group$likelihood$variance(truths, group$planned) + 1 / 4)
  abs(diff(group$likelihood$mean(truths, group$planned))) / pmin(head(sds, -1), sds[-1])
}

# Values across a range of the control, so close that no group's outcome moves by much from one to the next.
control_grid <- function(trial, range) {
  groups <- planned_groups(trial)
  controls <- unique(seq(range[1], range[2], length.out = 8 + grids$level))
  repeat {
    truths <- null_truths(trial, controls)
    longest <- pmax(steps_of(groups[[1]], truths[, 1]), steps_of(groups[[2]], truths[, 2]))
    wide <- which(longest > 2 * grids$step)
    if (!length(wide)) return(controls)
    controls <- sort(c(controls, (controls[wide] + controls[wide + 1]) / 2))
  }
}

# The greatest `type_1_error` in a range, and its `control`. Each peak of the grid that could be the highest is climbed.
highest_error <- function(trial, range) {
  controls <- control_grid(trial, possible_range(trial, range))
  design <- design_of(trial, null_truths(trial, controls))
  error_at <- function(controls) unname(type_1_error_in(design(null_truths(trial, controls)), trial))
  errors <- error_at(controls)
  last <- length(controls)
  before <- errors[c(min(2, last), seq_len(last - 1))]
  after <- errors[c(seq_len(last)[-1], max(last - 1, 1))]
  fall <- errors - pmin(before, after)
  is_peak <- errors >= pmax(before, after) & fall > grids$tolerance
  for (i in which(is_peak & errors + 2 * fall > max(errors))) {
    bracket <- controls[c(max(i - 1, 1), min(i + 1, last))]
    peak <- optimize(error_at, bracket, maximum = TRUE, tol = 1e-4 * diff(bracket))
    controls <- c(controls, peak$maximum)
    errors <- c(errors, peak$objective)
  }
  list(type_1_error = max(errors), control = controls[which.max(errors)])
}

# Only the error has to settle. Where it is nearly flat, other values of the control do as well as the one given.
worst_case <- function(trial, range) {
  worst <- NULL
  error <- converged(function() {
    none <- list(type_1_error = NA_real_, control = NA_real_)
    worst <<- tryCatch(highest_error(trial, range), no_posterior = function(problem) none)
    c(type_1_error = worst$type_1_error)
  })
  c(error, truth.control = worst$control)
}

achieved_worst_case <- function(trial, range) worst_case(trial, range)[["type_1_error"]]
