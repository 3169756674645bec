# ---- The meta-analytic-predictive prior, with covariates or strata ----
# A row's mean is its `terms` times the coefficients, of which mu is the first. Each stratum's tau is taken on a grid.
# At each combination of taus, least squares give a normal posterior of the coefficients. That is exact for estimates.
# For other rows it only places the nodes of an integral.

meta_regression_prior <- function(node, values) {
  model <- regression_given(node, values)
  rules <- lapply(seq_along(model$sd_priors), stratum_rule, model)
  index <- as.matrix(expand.grid(lapply(rules, function(rule) seq_along(rule$tau))))
  on_grid <- function(name) do.call(cbind, lapply(seq_along(rules), function(s) rules[[s]][[name]][index[, s]]))
  taus <- on_grid("tau")
  fits <- lapply(seq_len(nrow(taus)), function(i) least_squares(model, taus[i, ]))
  log_weights <- rowSums(on_grid("log_weights"))
  if (node$likelihood$is_estimate) {
    log_weights <- log_weights + unlist(each(fits, "log_evidence"))
  } else {
    log_joint <- regression_log_joint(model, each(rules, "tau"), index)
    fits <- matched_to_moments(fits, log_joint)
  }

  # Given the taus, the new study's mean has about this centre and width, and its own value has the sd `spread`.
  centre <- vapply(fits, function(fit) sum(model$current$terms * fit$centre), 0)
  width <- vapply(fits, function(fit) sqrt(sum((model$current$terms %*% fit$root)^2)), 0)
  spread <- sqrt(width^2 + taus[, model$current$stratum]^2)
  log_correction <- function(score, i) 0
  if (!node$likelihood$is_estimate) log_correction <- departure_from_normal(fits, log_joint, model, width / spread)

  at_centre <- rep_len(log_correction(numeric(length(fits)), seq_along(fits)), length(fits))
  log_shares <- or_nothing(log_weights + at_centre)
  log_shares <- log_shares - log_sum(log_shares)
  kept <- which(log_shares > -grids$depth - 10)
  log_sum_of_fits <- function(u, row = 1) {
    in_parts(length(u), 1e5 / length(kept), function(some) {
      i <- rep(kept, each = length(some))
      score <- (u[some] - centre[i]) / spread[i]
      logs <- matrix(or_nothing(log_shares[i] + dnorm(score, log = TRUE) - log(spread[i])), length(some))
      needed <- which(logs + score^2 / 4 > row_maxima(logs) - 30)
      logs[needed] <- logs[needed] + log_correction(score[needed], i[needed]) - at_centre[i[needed]]
      log_row_sums(logs)
    })
  }
  near <- at_rows(anchor(centre, spread), which.max(log_shares))
  log_density <- interpolated(log_sum_of_fits, near)
  log_mass <- log_integrals(log_density, near)
  new_distribution(node$scale, function(u, row = 1) log_density(u) - log_mass, near)
}

# The model in numbers. `between` has each study's weighted mean, and `fixed` what no tau affects: the differences
# within studies, and the priors. Each is a matrix of terms with the estimates as a last column.
regression_given <- function(node, values) {
  in_numbers <- function(row) c(list(terms = c(1, vapply(row$covariates, evaluated, 0, values))), row)
  rows <- lapply(node$rows, function(row) {
    data <- observed(node$likelihood, evaluated(row$outcome, values), evaluated(row$size, values))
    c(list(data = data), in_numbers(row))
  })
  rows <- Filter(function(row) !row$data$empty, rows)
  studies <- lapply(split(rows, unlist(each(rows, "study"))), function(rows) {
    data <- each(rows, "data")
    terms <- do.call(rbind, each(rows, "terms"))
    precisions <- vapply(data, function(row) row$anchor$width^-2, 0)
    table <- cbind(terms, vapply(data, function(row) row$anchor$centre, 0))
    between <- colSums(precisions * table) / sum(precisions)
    list(
      data = data, terms = terms, stratum = rows[[1]]$stratum, width = sum(precisions)^-0.5, between = between,
      within = if (length(rows) > 1) sqrt(precisions) * sweep(table, 2, between)
    )
  })
  size <- length(node$coefficients)
  priors <- do.call(rbind, lapply(seq_len(size), function(k) {
    if (is.null(node$coefficients[[k]])) return(NULL)
    prior <- parts_of(node$coefficients[[k]], values)[[1]]$distribution
    if (prior$proper) c(seq_len(size) == k, prior$anchor$centre) / prior$anchor$width
  }))
  list(
    studies = studies, current = in_numbers(node$current), sd_priors = lapply(node$strata, parts_of, values),
    widths = unlist(each(studies, "width")), strata = unlist(each(studies, "stratum")), priors = priors,
    between = do.call(rbind, each(studies, "between")), fixed = rbind(do.call(rbind, each(studies, "within")), priors)
  )
}

# Given each stratum's tau: the coefficients' `centre`, a `root` of their covariance, and the `log_evidence` up to a
# constant. The decomposition works on the terms themselves, so a covariate far from 0 loses few digits.
least_squares <- function(model, taus) {
  sds <- sqrt(model$widths^2 + pmin(taus[model$strata], 1e100)^2)
  table <- rbind(model$fixed, model$between / sds)
  size <- ncol(table) - 1
  fit <- .lm.fit(table[, seq_len(size), drop = FALSE], table[, size + 1], tol = 0)
  diagonal <- abs(diag(fit$qr))
  if (!all(diagonal > 0)) return(list(centre = rep(NA, size), root = diag(size), log_evidence = -Inf))
  log_evidence <- -sum(fit$residuals^2) / 2 - sum(log(sds)) - sum(log(diagonal))
  list(centre = fit$coefficients, root = backsolve(fit$qr, diag(size), size), log_evidence = log_evidence)
}

# Values of a stratum's `tau`, with `log_weights` that hold its prior. The new study's needs a fine grid, since it sets
# the tails. Any other is only averaged over, for which a Gauss rule needs few nodes.
stratum_rule <- function(stratum, model) {
  count <- length(model$sd_priors)
  is_current <- stratum == model$current$stratum
  others <- median(model$widths) * if (count > 1) c(0.5, 2, 8) else 1
  log_rough_evidence <- function(tau) {
    given_others <- function(tau, other) least_squares(model, replace(rep(other, count), stratum, tau))$log_evidence
    log_row_sums(outer(tau, others, Vectorize(given_others)))
  }
  rules <- lapply(model$sd_priors[[stratum]], function(part) {
    rule <- sd_nodes(part$distribution, log_rough_evidence, grids$step * if (is_current) 0.45 else 0.3)
    list(tau = rule$tau, log_weights = rule$log_weights + part$log_weight)
  })
  tau <- unlist(each(rules, "tau"))
  log_weights <- unlist(each(rules, "log_weights"))
  order <- ceiling(3.2 / grids$step)
  if (is_current || length(tau) <= order) return(list(tau = tau, log_weights = log_weights))

  # In this coordinate the evidence is smooth from tau = 0 to infinity.
  unit <- min(model$widths)
  logs <- log_weights + log_rough_evidence(tau)
  rule <- gauss_rule(1 / (4 + asinh(tau / unit)), exp(logs - max(logs)), order)
  tau <- unit * sinh(1 / rule$nodes - 4)
  list(tau = tau, log_weights = rule$log_weights - log_rough_evidence(tau))
}

# The Gauss rule of the points x with these masses, by Lanczos's recurrence.
gauss_rule <- function(x, masses, order) {
  vectors <- cbind(sqrt(masses / sum(masses)))
  while (ncol(vectors) < order) {
    following <- x * vectors[, ncol(vectors)]
    for (pass in 1:2) following <- following - vectors %*% crossprod(vectors, following)
    if (sum(following^2) < 1e-20) break
    vectors <- cbind(vectors, following / sqrt(sum(following^2)))
  }
  found <- eigen(crossprod(vectors, x * vectors), symmetric = TRUE)
  list(nodes = pmin(pmax(found$values, min(x)), max(x)), log_weights = 2 * log(abs(found$vectors[1, ])))
}

# ---- Rows that are not estimates ----

# A product of Gauss-Hermite rules for the standard normal in `size` dimensions, with a row of `nodes` for each point.
hermite_grid <- function(order, size) {
  x <- seq(-15, 15, by = 0.1)
  rule <- gauss_rule(x, dnorm(x), order)
  index <- if (size) as.matrix(expand.grid(rep(list(seq_len(order)), size))) else matrix(1, 1, 0)
  at_points <- function(values) matrix(values[c(index)], nrow(index))
  list(nodes = at_points(rule$nodes), log_weights = rowSums(at_points(rule$log_weights)))
}

# A study's log likelihood, with its own effect integrated out. It takes a column of means for each of its rows, and
# for each point the position of its tau.
rows_given <- function(study, tau) {
  first <- study$data[[1]]
  if (length(study$data) == 1) {
    near <- anchor(first$anchor$centre, 4 * sqrt(study$width^2 + tau^2))
    quickly <- interpolated(study_given(first, tau), near, length(tau))
    return(function(means, row) quickly(means[, 1], row))
  }
  shares <- vapply(study$data, function(row) (study$width / row$anchor$width)^2, 0)
  function(means, row) {
    sd <- pmax(tau[row], 1e-8 * study$width)
    log_f <- function(effect, i) {
      logs <- dnorm(effect, 0, sd[i], log = TRUE)
      for (k in seq_along(study$data)) logs <- logs + study$data[[k]]$log_density(means[i, k] + effect, 1)
      logs
    }
    observed_effect <- anchor(tail(study$between, 1) - c(means %*% shares), study$width)
    log_concave_integrals(log_f, product_anchor(list(anchor(0, sd), observed_effect)), length(sd))
  }
}

# The log joint density of the studies and the coefficients, over that of the normal distribution of a fit.
# It takes fits, their rows in the grid of taus, and steps in units of each root. It gives a column for each fit.
regression_log_joint <- function(model, taus, index) {
  likelihoods <- lapply(model$studies, function(study) rows_given(study, taus[[study$stratum]]))
  function(fits, rows, steps) {
    logs <- in_parts(length(fits), 1e5 / nrow(steps), function(some) {
      points <- do.call(rbind, lapply(fits[some], function(fit) t(fit$centre + fit$root %*% t(steps))))
      logs <- if (is.null(model$priors)) 0 else -rowSums(tcrossprod(cbind(points, -1), model$priors)^2) / 2
      for (k in seq_along(likelihoods)) {
        study <- model$studies[[k]]
        row <- rep(index[rows[some], study$stratum], each = nrow(steps))
        logs <- logs + likelihoods[[k]](tcrossprod(points, study$terms), row)
      }
      logs + rep(vapply(fits[some], function(fit) c(determinant(fit$root)$modulus), 0), each = nrow(steps))
    })
    matrix(pmax(or_nothing(logs), -1e30), nrow(steps)) + rowSums(steps^2) / 2
  }
}

# The fits, moved until they have about the mean and the covariance of the true posterior.
matched_to_moments <- function(fits, log_joint) {
  size <- length(fits[[1]]$centre)
  grid <- hermite_grid(4, size)
  moving <- seq_along(fits)
  for (round in 1:12) {
    logs <- log_joint(fits[moving], moving, grid$nodes) + grid$log_weights
    changes <- numeric(length(moving))
    for (k in seq_along(moving)) {
      moments <- cov.wt(grid$nodes, exp(logs[, k] - max(logs[, k])), method = "ML")
      changes[k] <- max(abs(c(moments$center, moments$cov - diag(size))))
      # A grid that misses the peak has all its weight on one node, and must not shrink to it.
      kept <- min(0.01 + sum(moments$center^2) / 4, 1)
      root <- t(chol((1 - kept) * moments$cov + kept * diag(size)))
      fit <- fits[[moving[k]]]
      fits[[moving[k]]] <- list(centre = c(fit$centre + fit$root %*% moments$center), root = fit$root %*% root)
    }
    moving <- moving[changes > 0.3]
    if (!length(moving)) break
  }
  fits
}

# The log of the factor by which the evidence times the new study's density differs from the normal density of a fit,
# as a function of the standard score and the fit. `share` is the width of the study's mean over that of its value.
departure_from_normal <- function(fits, log_joint, model, share) {
  # Each root is turned, so that its first column alone moves the new study's mean.
  fits <- lapply(fits, function(fit) {
    slopes <- crossprod(fit$root, model$current$terms)
    turn <- qr.Q(qr(slopes), complete = TRUE)
    list(centre = fit$centre, root = fit$root %*% turn * sign(sum(turn[, 1] * slopes)))
  })
  # The knots are those of a Chebyshev series in asinh(x / 3), which follows a skewed tail far out.
  reach <- asinh(2.5 + grids$level / 3)
  degree <- 8 + 8 * grids$level
  angles <- pi * (degree:0) / degree
  knots <- 3 * sinh(reach * cos(angles))

  # First the other directions are integrated out, at each knot of the mean.
  others <- length(fits[[1]]$centre) - 1
  across <- hermite_grid(ceiling(3 / grids$step / max(others, 1)), others)
  of_mean <- vapply(knots, function(knot) {
    log_row_sums(t(log_joint(fits, seq_along(fits), cbind(knot, across$nodes)) + across$log_weights))
  }, share)
  # A log density may plunge, so the series is that of the log of its depth below a `top`.
  logs <- matrix(of_mean, length(fits)) - rep(knots^2 / 2, each = length(fits))
  top <- row_maxima(logs) + 20
  series <- log(top - logs) %*% t(solve(cos(outer(angles, 0:degree))))

  # Then the mean itself, given the new study's value.
  step <- 3.5 * grids$step
  t <- step * seq(-ceiling(6 / step), ceiling(6 / step))
  rule <- list(nodes = 3 * sinh(t / 3), log_weights = log(step * cosh(t / 3)) + dnorm(3 * sinh(t / 3), log = TRUE))
  function(score, i) {
    x <- share[i] * score + outer(sqrt(pmax(1 - share[i]^2, 0)), rule$nodes)
    x <- pmin(pmax(c(x), knots[1]), -knots[1])
    logs <- top[i] - exp(series_at(series, rep(i, length(t)), asinh(x / 3) / reach)) + x^2 / 2
    log_row_sums(matrix(logs + rep(rule$log_weights, each = length(i)), length(i)))
  }
}
