# ---- Distributions ----
# A distribution is an `atom` at one value, or has a `log_density(u, row)` in the coordinate u of its own `scale`.
# Its `anchor` and its `breaks`, which are corners and other peaks, guide the integrals over it.

new_distribution <- function(scale, log_density, anchor, breaks = list(), smooth = TRUE, log_concave = FALSE) {
  list(
    scale = scale, log_density = log_density, anchor = anchor, breaks = breaks,
    smooth = smooth, log_concave = log_concave, proper = TRUE
  )
}

is_atom <- function(distribution) !is.null(distribution$atom)

landmarks <- function(distribution) c(distribution$breaks, list(landmark(distribution$anchor)))

# The distribution of a component, when all that it uses has a value.
# The values of a member, whether truncated or not, may differ from row to row.
given <- function(node, values) {
  switch(node$kind,
    point = list(atom = evaluated(node$formulas$value, values), proper = TRUE),
    member = member_given(node, values),
    truncated = normalised(function(values) {
      ends <- lapply(node$formulas, evaluated, values)
      restricted(within_reach(given(node$children[[1]], values), ends), ends)
    }, values[node$uses]),
    marginal(node, list(), values)
  )
}

member_given <- function(node, values) {
  unscaled <- function(values) {
    parameters <- lapply(node$formulas, evaluated, values)
    family_member(node$family, parameters, member_scale(node, parameters))
  }
  if (isTRUE(node$family$up_to_constant)) normalised(unscaled, values[node$uses]) else unscaled(values)
}

# At an improper limit of its parameters, a family keeps its kernel and has no constant.
family_member <- function(family, parameters, scale) {
  formula <- function(name) evaluated(family[[name]], parameters)
  proper <- is.null(family$proper) || all(formula("proper") > 0, na.rm = TRUE)
  log_constant <- formula("log_constant")
  if (!proper && length(log_constant) == 1) log_constant <- 0
  log_density <- function(u, row = 1) {
    log_kernel <- evaluated(family$log_kernel, c(list(u = u), at_rows(parameters, row)))
    rep_len(at_row(log_constant, row) + log_kernel, length(u))
  }
  near <- if (is.null(family$centre)) anchor(NA, NA) else anchor(formula("centre"), formula("width"))
  breaks <- if (family$smooth) list() else list(near$centre)
  for (term in as.list(family$terms)[-1]) breaks <- c(breaks, nearest_to_zero(term, at_rows(parameters, 1)))
  distribution <- new_distribution(scale, log_density, near, breaks, !length(breaks), family$log_concave)
  distribution$proper <- proper
  c(distribution, list(family = family, parameters = parameters))
}

# The coordinates at which a term of a formula comes closest to 0. A narrow peak of the formula lies at one of them.
nearest_to_zero <- function(term, parameters) {
  size <- function(u) abs(evaluated(term, c(list(u = u), parameters)))
  sizes <- size(SCAN)
  changes <- which(c(FALSE, diff(sizes) != 0) & is.finite(sizes))
  dips <- which(diff(sign(diff(sizes[changes]))) == 2)
  lapply(dips, function(i) {
    ends <- SCAN[changes[i + c(0, 2)]]
    ends[1] + optimize(function(step) size(ends[1] + step), c(0, diff(ends)), tol = 1e-12 * diff(ends))$minimum
  })
}

# The same density in the coordinate of another scale. What lies outside that scale's range is cut off.
on_scale <- function(distribution, scale) {
  from <- distribution$scale
  if (identical(from, scale)) return(distribution)
  log_density <- function(u, row = 1) {
    to <- at_rows(scale, row)
    from <- at_rows(from, row)
    v <- rescaled(u, to, from)
    or_nothing(distribution$log_density(v, row) - log_slope(from, v) + log_slope(to, u))
  }
  near <- rescaled_anchor(distribution$anchor, from, scale)
  new_distribution(scale, log_density, near, lapply(distribution$breaks, rescaled, from, scale), distribution$smooth)
}

restricted <- function(distribution, ends) {
  whole <- distribution$scale
  on_scale(distribution, scale_of(pmax(whole$lower, ends$lower), pmin(whole$upper, ends$upper)))
}

# A very narrow member far outside the `ends` puts all that they keep next to one of them. It is widened until its
# log density has digits left there, which moves that mass by no printed digit.
within_reach <- function(distribution, ends) {
  family <- distribution$family
  if (is.null(family$spread)) return(distribution)
  parameters <- distribution$parameters
  location <- parameters[[family$location]]
  scale <- distribution$scale
  distance <- pmax(coordinate_of(scale, ends$lower) - location, location - coordinate_of(scale, ends$upper), 0)
  least <- pmax(1e-10 * distance^family$spread_power, (1e-10 * abs(location))^family$spread_power)
  parameters[[family$spread]] <- pmax(parameters[[family$spread]], least)
  family_member(family, parameters, scale)
}

# Values that differ only by rounding, in numbers of this size, are equal.
is_below <- function(a, b, size = pmax(abs(a), abs(b))) a < b & (is.infinite(a - b) | b - a > 1e-12 * size)

log_mass_between <- function(distribution, ends) {
  if (is_atom(distribution)) {
    is_outside <- is_below(distribution$atom, ends$lower) || is_below(ends$upper, distribution$atom)
    return(if (is_outside) -Inf else 0)
  }
  kept <- restricted(distribution, ends)
  if (kept$scale$lower >= kept$scale$upper) -Inf else log_integrals(kept$log_density, kept$anchor, kept$breaks)
}

# The distribution build(values), divided by its mass. Rows with equal values share one integral.
normalised <- function(build, values) {
  distribution <- build(values)
  if (count_rows(values) == 1) {
    table <- tabulated(distribution$log_density, distribution$anchor, distribution$breaks)
    log_mass <- table$log_total
    if (is.finite(log_mass)) distribution$anchor <- table$anchor
  } else {
    same <- first_equal(values)
    rows <- unique(same)
    distinct <- build(at_rows(values, rows))
    log_mass <- log_integrals(distinct$log_density, distinct$anchor, distinct$breaks, length(rows))
    log_mass[log_mass < -1e13] <- NA  # the density would have no digits
    log_mass <- log_mass[match(same, rows)]
  }
  log_density <- function(u, row = 1) distribution$log_density(u, row) - at_row(log_mass, row)
  new_distribution(distribution$scale, log_density, distribution$anchor, distribution$breaks, distribution$smooth)
}

# The same distribution, read from an interpolant.
cached <- function(distribution, near = distribution$anchor) {
  distribution$log_density <- interpolated(distribution$log_density, near, breaks = distribution$breaks)
  distribution
}

# One distribution from a list of them, with these log weights. It has their scale if they share one.
mixed <- function(distributions, log_weights) {
  scales <- unique(each(distributions, "scale"))
  scale <- if (length(scales) == 1) scales[[1]] else identity_scale
  distributions <- lapply(distributions, on_scale, scale)
  log_weights <- log_weights - log_sum(log_weights)
  log_density <- function(u, row = 1) {
    terms <- Map(function(term, log_weight) log_weight + or_nothing(term$log_density(u, 1)), distributions, log_weights)
    log_row_sums(do.call(cbind, terms))
  }
  heaviest <- distributions[head(order(-log_weights), 4)]
  new_distribution(scale, log_density, heaviest[[1]]$anchor, do.call(c, lapply(heaviest, landmarks)))
}

# The distribution of a `centre` plus an independent `drift`, as a coordinate of `scale`.
# The centre is taken as a coordinate of `centre_scale`. Either may differ from row to row.
convolved <- function(centre, drift, scale, centre_scale = scale) {
  middle <- rescaled_anchor(centre$anchor, centre$scale, centre_scale)
  near <- anchor(middle$centre, sqrt(middle$width^2 + drift$anchor$width^2))
  one_peak <- centre$log_concave && drift$log_concave && identical(centre$scale, centre_scale)

  integrals <- function(u, row) {
    log_f <- function(v, i) {
      centre$log_density(v, row[i]) + drift$log_density(u[i] - rescaled(v, centre$scale, centre_scale), row[i])
    }
    prior_peak <- at_rows(centre$anchor, row)
    drift_peak <- rescaled_anchor(anchor(u, at_row(drift$anchor$width, row)), centre_scale, centre$scale)
    both <- product_anchor(list(prior_peak, drift_peak))
    if (one_peak) return(log_concave_integrals(log_f, both, length(u)))
    log_integrals(log_f, both, c(at_rows(landmarks(centre), row), list(drift_peak$centre)), length(u))
  }

  # A million widths out, the sum is there because one of its two terms is.
  remote_tail <- function(u, row) {
    by_centre <- or_nothing(on_scale(centre, centre_scale)$log_density(u, row))
    log_add(by_centre, or_nothing(drift$log_density(u - at_row(middle$centre, row), row)))
  }

  log_density <- function(u, row = 1) {
    row <- rep_len(row, length(u))
    remote <- abs(u - at_row(near$centre, row)) > 1e6 * at_row(near$width, row)
    remote[is.na(remote)] <- FALSE
    logs <- numeric(length(u))
    if (any(remote)) logs[remote] <- remote_tail(u[remote], row[remote])
    if (!all(remote)) logs[!remote] <- or_nothing(integrals(u[!remote], row[!remote]))
    logs
  }
  new_distribution(scale, log_density, near, lapply(centre$breaks, rescaled, centre$scale, centre_scale))
}

# The least width of a drift that floating point can still add to a centre with this anchor.
# A narrower drift is widened to it, which changes no digit that is printed.
least_drift <- function(near) 1e-8 * (abs(near$centre) + near$width)

# ---- Expectations ----

# E[exp(log_g(u))], or NA if it does not exist. A distribution may have its own way to find it.
expectation <- function(distribution, log_g, breaks = list()) {
  if (!is.null(distribution$expectation)) return(distribution$expectation(log_g, breaks))
  # A function that grows exponentially can bring a negligible tail back.
  grows <- any(log_g(c(-300, 300)) > 100)
  log_f <- function(u, row = 1) or_nothing(distribution$log_density(u, row) + log_g(u))
  log_total <- log_integrals(log_f, distribution$anchor, c(distribution$breaks, breaks), thorough = grows)
  if (log_total == Inf) return(NA_real_)
  if (grows) {
    # A formula in exp(u) overflows soon after u = 300. A tail that has not fallen off by then only seems to end.
    unfinished <- log_f(c(-300, 300)) > log_total - NEGLIGIBLE / 2
    if (any(unfinished) && any(log_f(c(-1e4, 1e4)[unfinished]) == -Inf)) return(NA_real_)
  }
  exp(log_total)
}

# E[exp(log_g(each arm's value))], when each arm has one of these distributions.
joint_expectation <- function(distributions, log_g) {
  first <- distributions[[1]]
  if (length(distributions) == 1) {
    if (is_atom(first)) return(exp(log_g(first$atom)))
    return(expectation(first, function(u) or_nothing(log_g(value_at(first$scale, u)))))
  }
  log_given_second <- function(second) {
    if (is_atom(first)) return(log_g(first$atom, second))
    log_f <- function(u, row) first$log_density(u, 1) + log_g(value_at(first$scale, u), second[row])
    log_integrals(log_f, first$anchor, first$breaks, length(second))
  }
  joint_expectation(distributions[2], log_given_second)
}

mean_of <- function(distribution) {
  if (is_atom(distribution)) return(distribution$atom)
  if (!is.null(distribution$exact_mean)) return(distribution$exact_mean)
  scale <- distribution$scale
  if (!has_lower(scale) && has_upper(scale)) return(scale$upper - expectation(distribution, function(u) -u))
  if (has_lower(scale)) return(scale$lower + expectation(distribution, function(u) log_above(scale, u)))
  centre <- landmark(completed(distribution$anchor))
  excess <- function(side) expectation(distribution, function(u) log(pmax(side * (u - centre), 0)), list(centre))
  centre + excess(1) - excess(-1)
}

mean_square_about <- function(distribution, centre) {
  if (is_atom(distribution)) return((distribution$atom - centre)^2)
  expectation(distribution, function(u) 2 * log(abs(value_at(distribution$scale, u) - centre)))
}
