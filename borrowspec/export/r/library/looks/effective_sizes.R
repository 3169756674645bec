# ---- Effective sample sizes of a posterior ----

# The parts of a posterior that have weight. Each has its `log_density` in the working coordinate, times its weight.
weighted_parts <- function(posterior, scale) {
  lapply(which(posterior$weights > 0), function(k) {
    part <- posterior$distributions[[k]]
    if (is_atom(part)) stop("this effective sample size needs a prior without a point mass", call. = FALSE)
    working <- on_scale(part, scale)
    log_density <- function(u, row = 1) log(posterior$weights[k]) + working$log_density(u, 1)
    list(log_density = log_density, anchor = completed(working$anchor), weight = posterior$weights[k], original = part)
  })
}

log_mixture <- function(parts, u) log_row_sums(do.call(cbind, lapply(parts, function(part) part$log_density(u))))

# The first and the second derivative of f, by central differences with this step.
slope_of <- function(f, u, step) (8 * (f(u + step) - f(u - step)) - f(u + 2 * step) + f(u - 2 * step)) / (12 * step)

bend_of <- function(f, u, step) {
  (16 * (f(u + step) + f(u - step)) - f(u + 2 * step) - f(u - 2 * step) - 30 * f(u)) / (12 * step^2)
}

part_slope <- function(part, u) slope_of(part$log_density, u, 0.01 * part$anchor$width)

posterior_moments <- function(posterior) {
  mean <- mean_among(posterior, vapply(posterior$distributions, mean_of, 0))
  list(mean = mean, variance = mean_among(posterior, vapply(posterior$distributions, mean_square_about, 0, mean)))
}

# The size of the conjugate distribution with the same mean and variance.
moment_size <- function(posterior, likelihood, matched) do.call(matched, unname(posterior_moments(posterior)))

# Morita, Thall and Mueller's, from the curvature of the log density at its highest peak, on the parameter's own scale.
morita_size <- function(posterior, likelihood, formula) {
  scale <- likelihood$scale
  parts <- weighted_parts(posterior, scale)
  height <- function(u) log_mixture(parts, u) - log_slope(scale, u)
  u <- sort(unlist(lapply(parts, function(part) part$anchor$centre + part$anchor$width * sinh(seq(-3.5, 3.5, 0.05)))))
  u <- u[c(TRUE, diff(u) > 1e-6 * diff(range(u)))]
  heights <- height(u)
  peaks <- which(diff(sign(diff(heights))) == -2 & diff(heights, differences = 2) < -1e-9) + 1
  if (!length(peaks)) return(NA_real_)
  bracket <- u[peaks[which.max(heights[peaks])] + c(-1, 1)]
  step <- 0.02 * min(vapply(parts, function(part) part$anchor$width, 0))
  mode <- uniroot(function(u) slope_of(height, u, step), bracket, extendInt = "downX", tol = 1e-9 * step)$root
  curvature <- -bend_of(height, mode, step) / exp(2 * log_slope(scale, mode))
  widest <- max(vapply(each(parts, "original"), function(part) mean_square_about(part, mean_of(part)), 0))
  moments <- posterior_moments(posterior)
  formula(value_at(scale, mode), curvature, moments$mean, moments$variance, widest)
}

# One part's share of the mean of curvature / information. It is integrated by parts, which needs only slopes.
part_ratio <- function(part, log_information, conjugate_size) {
  if (!is.null(part$original$exact_mean)) return(part$weight * do.call(conjugate_size, part$original$parameters))
  table <- tabulated(part$log_density, part$anchor)
  u <- table$nodes
  slopes <- part_slope(part, u)
  ratios <- slopes * (slopes - slope_of(log_information, u, 0.01))
  terms <- exp(table$log_weights + table$log_total - log_information(u)) * ratios
  at_ends <- (exp(part$log_density(u) - log_information(u)) * slopes)[c(1, length(u))]
  sum(terms[is.finite(terms)]) - diff(replace(at_ends, !is.finite(at_ends), 0))
}

# The expected local information ratio on the working scale: the mean of the log density's curvature over the
# information in one unit. A mixture's curvature is the mean of its parts', less the variance of their slopes.
elir_size <- function(posterior, likelihood, log_information, conjugate_size = NULL) {
  parts <- weighted_parts(posterior, likelihood$scale)
  size <- sum(vapply(parts, part_ratio, 0, log_information, conjugate_size))
  if (length(parts) == 1) return(size)
  log_f <- function(u, row) {
    total <- log_mixture(parts, u)
    shares <- do.call(cbind, lapply(parts, function(part) exp(part$log_density(u) - total)))
    slopes <- replace(do.call(cbind, lapply(parts, part_slope, u)), shares == 0, 0)
    slopes <- slopes - slopes[cbind(seq_along(u), max.col(shares, "first"))]  # so that steep ones do not cancel
    total + log(rowSums(shares * (slopes - rowSums(shares * slopes))^2)) - log_information(u)
  }
  near <- parts[[which.max(unlist(each(parts, "weight")))]]$anchor
  log_unit <- log(abs(size))
  size - exp(log_integrals(log_f, near, lapply(each(parts, "anchor"), landmark), log_unit = log_unit))
}

# The same ratio on the parameter's own scale, which is less by the density at each finite end of its range.
elir_rbest_size <- function(posterior, likelihood, ...) {
  scale <- likelihood$scale
  ends <- c(-200, 200)[c(has_lower(scale), has_upper(scale))]
  size <- elir_size(posterior, likelihood, ...)
  if (!length(ends)) return(size)
  size - sum(exp(log_mixture(weighted_parts(posterior, scale), ends) - log_slope(scale, ends)))
}
