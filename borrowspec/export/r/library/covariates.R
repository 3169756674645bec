# ---- A regression with covariates ----
# The likelihood of the effect is computed at knots, and a spline joins them. At each knot the other coefficients are
# integrated out by importance sampling on fixed Halton points, around their posterior mode. Nothing is random, and
# since every knot has the same points, most of the error cancels in the posterior.

# Patients' data as a regression reads them. `columns` has one for each coefficient. The log density is a function of
# theta, and of the part of each patient's predictor that the coefficients make, with a column for each point.
# At one point, `slopes` is its gradient in the coefficients of some columns, and `bends` is minus its Hessian.
binary_outcomes <- function(groups, patients) {
  # Patients of one group with one outcome are evaluated together.
  cells <- split(seq_along(patients$group), list(patients$group, patients$outcome), drop = TRUE)
  log_patients <- function(theta, linear) {
    for (cell in cells) {
      group <- groups[[patients$group[cell[1]]]]
      outcome <- patients$outcome[cell[1]]
      linear[cell, ] <- group$likelihood$log_density(group$predictor(theta, linear[cell, ]), outcome, 1)
    }
    linear
  }
  around <- function(theta, linear) log_patients(theta, outer(c(linear), STENCIL, `+`))
  list(
    columns = cbind(1, patients$covariates),
    log_density = function(theta, linear) colSums(log_patients(theta, linear)),
    slopes = function(theta, linear, design) c(crossprod(design, around(theta, linear) %*% c(-1, 0, 1))) / (2 * STEP),
    bends = function(theta, linear, design) {
      crossprod(design, pmax(c(around(theta, linear) %*% c(-1, 2, -1)), 0) / STEP^2 * design)
    }
  )
}

# `priors` has the parts of each coefficient's prior. Each way to take one part of each is an integral of its own.
adjusted_likelihood <- function(data, priors, near) {
  near <- completed(near)
  inner <- seq(0, 2.4, length.out = 5 + grids$level)[-1]
  distances <- sinh(c(inner, seq(2.4, 5, length.out = 4 + grids$level)[-1]))
  knots <- near$centre + near$width * c(-rev(distances), 0, distances)
  choices <- expand.grid(lapply(priors, seq_along))
  logs <- apply(choices, 1, function(choice) {
    parts <- Map(`[[`, priors, choice)
    regression <- regression_of(data, each(parts, "distribution"))
    sum(unlist(each(parts, "log_weight"))) + log_likelihoods(regression, knots)
  })
  spline <- splinefun(knots, log_row_sums(logs))
  log_density <- function(theta, row = 1) {
    # Beyond the knots it goes on as a straight line, which may fall but not rise.
    inside <- pmin(pmax(theta, knots[1]), knots[length(knots)])
    spline(inside) + pmin(spline(inside, deriv = 1) * (theta - inside), 0)
  }
  list(log_density = log_density, anchor = near)
}

# The functions of one regression. The unknowns v are the coordinates of the coefficients that are not atoms,
# with a column for each point.
regression_of <- function(data, priors) {
  columns <- data$columns
  fixed <- vapply(priors, is_atom, TRUE)
  offset <- c(columns[, fixed, drop = FALSE] %*% as.numeric(each(priors[fixed], "atom")))
  priors <- priors[!fixed]
  by_coefficient <- function(v, f) {
    v <- as.matrix(v)
    for (j in seq_along(priors)) v[j, ] <- f(priors[[j]], v[j, ])
    v
  }
  design <- columns[, !fixed, drop = FALSE]
  list(
    data = data, priors = priors, design = design,
    linear = function(v) offset + design %*% by_coefficient(v, function(prior, u) value_at(prior$scale, u)),
    slopes = function(v) exp(c(by_coefficient(v, function(prior, u) log_slope(prior$scale, u)))),
    log_priors = function(v) or_nothing(by_coefficient(v, function(prior, u) prior$log_density(u, 1)))
  )
}

log_joint_of <- function(regression, theta, v) {
  v <- as.matrix(v)
  or_nothing(in_parts(ncol(v), 1e5 / nrow(regression$design), function(i) {
    points <- v[, i, drop = FALSE]
    regression$data$log_density(theta, regression$linear(points)) + colSums(regression$log_priors(points))
  }))
}

# The log likelihood at each knot. The knots are taken from the middle outward, each from its neighbour's mode.
log_likelihoods <- function(regression, knots) {
  if (!length(regression$priors)) {
    return(vapply(knots, function(theta) log_joint_of(regression, theta, matrix(0, 0, 1)), 0))
  }
  middle <- (length(knots) + 1) / 2
  start <- vapply(regression$priors, function(prior) {
    if (identical(prior$scale, identity_scale)) 0 else completed(prior$anchor)$centre
  }, 0)
  first <- laplace_fit(regression, knots[middle], start)
  order <- longest_tails_first(regression, knots[middle], first)
  scores <- normal_points(512 * 4^(grids$level - 1), length(start))
  few_scores <- normal_points(ncol(scores) / 8, length(start))
  logs <- rep(-Inf, length(knots))
  for (side in list(middle:1, (middle + 1):length(knots))) {
    fit <- first
    points <- scores
    for (k in side) {
      fit <- laplace_fit(regression, knots[k], fit$mode)
      logs[k] <- log_importance_sum(function(v) log_joint_of(regression, knots[k], v), fit, order, points)
      if (logs[k] < max(logs) - 12) points <- few_scores  # the data all but rule out the knots beyond
    }
  }
  logs
}

STEP <- 1e-4  # of a finite difference
STENCIL <- STEP * -1:1

# The `mode` of the coefficients given theta, and the `precision` there. It only places the points.
laplace_fit <- function(regression, theta, start) {
  gradient <- function(v) {
    priors <- regression$log_priors(outer(v, STENCIL / 100, `+`))
    from_data <- regression$slopes(v) * regression$data$slopes(theta, regression$linear(v), regression$design)
    from_data + 100 * (priors[, 3] - priors[, 1]) / (2 * STEP)
  }
  precision_at <- function(v) {
    bends <- regression$data$bends(theta, regression$linear(v), regression$design)
    from_data <- bends * tcrossprod(regression$slopes(v))
    # A prior's bend is taken over about a posterior sd, so that a corner does no harm.
    widths <- vapply(regression$priors, function(prior) completed(prior$anchor)$width, 0)
    steps <- 1 / sqrt(diag(from_data) + 1 / widths^2)
    from_priors <- c(regression$log_priors(v + outer(steps, -1:1)) %*% c(-1, 2, -1)) / steps^2
    from_data + diag(pmax(or_nothing(from_priors), 0.01 / (widths^2 + v^2)), length(v))
  }
  units <- 1 / sqrt(diag(precision_at(start)))
  settings <- list(fnscale = -1, parscale = units, maxit = 500, reltol = 1e-11)
  height <- function(v) log_joint_of(regression, theta, v)
  mode <- optim(start, height, gradient, method = "BFGS", control = settings)$par
  list(mode = mode, precision = precision_at(mode))
}

# Where the data leave a coefficient to its prior on one side, it must have an axis to itself. The first one has.
longest_tails_first <- function(regression, theta, fit) {
  steps <- diag(10 / sqrt(diag(fit$precision)), length(fit$mode))
  order(-pmax(log_joint_of(regression, theta, fit$mode + steps), log_joint_of(regression, theta, fit$mode - steps)))
}

# Normal scores of `count` Halton points, half of which mirror the others, with a row for each dimension.
# The digits are multiplied by a constant, which breaks up the stripes of the larger primes.
normal_points <- function(count, dimensions) {
  primes <- c(2, 3, 5, 7, 11, 13, 17, 19, 23, 29, 31, 37, 41, 43, 47, 53)
  half <- t(vapply(primes[seq_len(dimensions)], function(base) {
    index <- seq_len(count / 2) - 1
    digits <- ceiling(log(count / 2, base))
    fraction <- 0.5 / base^digits
    for (place in seq_len(digits)) {
      fraction <- fraction + ((index %% base) * round(0.38 * base) + base %/% 3) %% base / base^place
      index <- index %/% base
    }
    qnorm(fraction)
  }, numeric(count / 2)))
  cbind(half, -half)
}

FLATTENING <- 0.9

# The log of the integral of exp(log_f). Along each axis of the fit, the normal scores are carried to the quantiles of
# the integrand's own profile, slightly flattened, so that a skewed or heavy tail gets its points.
log_importance_sum <- function(log_f, fit, order, scores) {
  dimensions <- length(order)
  axes <- matrix(0, dimensions, dimensions)
  axes[order, ] <- backsolve(chol(fit$precision[order, order]), diag(dimensions))
  log_weights <- c(determinant(axes)$modulus) - colSums(dnorm(scores, log = TRUE))
  for (j in seq_len(dimensions)) {
    stretch <- profile_quantiles(function(r) FLATTENING * log_f(fit$mode + outer(axes[, j], r)))
    t <- stretch(scores[j, ])
    log_weights <- log_weights + log(stretch(scores[j, ], deriv = 1) * cosh(t))
    scores[j, ] <- sinh(t)
  }
  log_sum(or_nothing(log_weights + log_f(fit$mode + axes %*% scores))) - log(ncol(scores))
}

# For a log density of r that peaks near 0, a smooth rising map from a normal score to asinh of that quantile.
profile_quantiles <- function(log_density) {
  coarse <- c(-14, -10, -7, -5, -4, seq(-3, 3, 0.5), 4, 5, 7, 10, 14)
  logs <- log_density(sinh(coarse))
  # The root of the fall from the top is nearly straight, which suits a spline.
  fall <- sign(coarse - coarse[which.max(logs)]) * sqrt(pmin(max(logs) - logs, 1e4))
  edges <- seq(-14, 14, 0.02)
  middles <- edges[-1] - 0.01
  masses <- exp(-splinefun(coarse, fall, "monoH.FC")(middles)^2) * cosh(middles)
  below <- head(cumsum(masses), -1) / sum(masses)
  kept <- which(below > 1e-9 & below < 1 - 1e-9 & c(TRUE, diff(below) > 0))
  scores <- seq(-5, 5, 0.5)
  splinefun(scores, approx(qnorm(below[kept]), edges[-1][kept], scores, rule = 2, ties = "ordered")$y, "monoH.FC")
}
