# ---- A regression: the likelihood of the effect, with the intercept integrated out ----
# `seen` holds each group's own likelihood. A group's predictor is linear in the effect theta and the intercept alpha.

# `group` is each patient's group by number, and `covariates` has a column for each coefficient but an intercept.
# With a `time`, an outcome of 1 is an event then, and 0 a censoring.
patient_table <- function(group, outcome, covariates = NULL, time = NULL) as.list(environment())

# The effect's anchor, by weighted least squares on the groups' own.
effect_anchor <- function(groups, seen) {
  if (any(unlist(each(seen, "empty")))) return(anchor(NA, NA))
  anchors <- each(seen, "anchor")
  slopes <- t(vapply(groups, function(group) group$predictor(c(1, 0), c(0, 1)), c(0, 0)))
  weights <- 1 / unlist(each(anchors, "width"))^2
  covariance <- solve(crossprod(slopes, weights * slopes))
  anchor(c(covariance %*% crossprod(slopes, weights * unlist(each(anchors, "centre"))))[1], sqrt(covariance[1, 1]))
}

# `intercept` holds the parts of the prior of the value whose coordinate on `scale` is alpha. `near` anchors the effect.
regression_likelihood <- function(groups, seen, intercept, near, scale = identity_scale) {
  log_groups <- function(theta, alpha) {
    Reduce(`+`, Map(function(group, data) data$log_density(group$predictor(theta, alpha)), groups, seen))
  }
  averaged_over <- function(prior, theta) {
    if (is_atom(prior)) return(log_groups(theta, coordinate_of(scale, prior$atom)))
    peaks <- Map(function(group, data) {
      peak <- anchor(data$anchor$centre - group$predictor(theta, 0), data$anchor$width)
      rescaled_anchor(peak, scale, prior$scale)
    }, groups, seen)
    near <- product_anchor(c(peaks, list(prior$anchor)))
    log_f <- function(v, row) prior$log_density(v, 1) + log_groups(theta[row], rescaled(v, prior$scale, scale))
    if (prior$log_concave && identical(prior$scale, scale) && all(unlist(each(seen, "log_concave")))) {
      return(log_concave_integrals(log_f, near, length(theta)))
    }
    log_integrals(log_f, near, c(landmarks(prior), each(peaks, "centre")), length(theta))
  }
  log_density <- function(theta, row = 1) {
    terms <- lapply(intercept, function(part) part$log_weight + averaged_over(part$distribution, theta))
    log_row_sums(do.call(cbind, terms))
  }
  list(log_density = interpolated(log_density, anchor(near$centre, 3 * near$width)), anchor = near)
}
