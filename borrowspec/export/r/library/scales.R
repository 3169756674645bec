# ---- Scales ----
# A scale maps the whole line onto a range. A value's coordinate is the value itself if the range has no bound, a log
# if it has one, and a logit if it has two. Every integral is over a coordinate, so no digits are lost at a bound.

scale_of <- function(lower, upper) list(lower = lower, upper = upper)

identity_scale <- scale_of(-Inf, Inf)
log_scale <- scale_of(0, Inf)
logit_scale <- scale_of(0, 1)

has_lower <- function(scale) is.finite(scale$lower[1])
has_upper <- function(scale) is.finite(scale$upper[1])

# log(value - lower) and log(upper - value), at the coordinate u.
log_above <- function(scale, u) if (has_upper(scale)) log(scale$upper - scale$lower) + plogis(u, log.p = TRUE) else u
log_below <- function(scale, u) if (has_lower(scale)) log(scale$upper - scale$lower) + plogis(-u, log.p = TRUE) else -u

value_at <- function(scale, u) {
  if (has_lower(scale) && has_upper(scale)) return(scale$lower + (scale$upper - scale$lower) * plogis(u))
  if (has_lower(scale)) return(scale$lower + exp(u))
  if (has_upper(scale)) return(scale$upper - exp(-u))
  u
}

# The log of the derivative of the value by the coordinate.
log_slope <- function(scale, u) {
  if (has_lower(scale) && has_upper(scale)) return(log_above(scale, u) + plogis(-u, log.p = TRUE))
  if (has_lower(scale)) return(u)
  if (has_upper(scale)) return(-u)
  0
}

# Carries coordinates from one scale to another. A value outside the new range gets -Inf or Inf.
rescaled <- function(u, from, to) {
  if (identical(from, to)) return(u)
  value <- value_at(from, u)
  if (!has_lower(to) && !has_upper(to)) return(value)
  above <- 0
  below <- 0
  if (has_lower(to)) above <- if (all(from$lower == to$lower)) log_above(from, u) else log(pmax(value - to$lower, 0))
  if (has_upper(to)) below <- if (all(from$upper == to$upper)) log_below(from, u) else log(pmax(to$upper - value, 0))
  above - below
}

coordinate_of <- function(scale, value) rescaled(value, identity_scale, scale)

# Coordinates of both signs and every size, a few per cent apart, for scanning a formula.
SCAN <- 1e-12 * sinh(0.06 * -1000:1000)

# ---- Anchors ----
# An anchor says roughly where a function peaks and how wide it is, or is NA. It only places nodes.

anchor <- function(centre, width) {
  known <- is.finite(centre + width) & width > 0
  list(centre = ifelse(known, centre, NA), width = ifelse(known, width, NA))
}

# With an entry for each of `size` rows, and the standard normal's in place of NA.
completed <- function(near, size = 1) {
  unknown <- is.na(near$centre)
  list(centre = rep_len(replace(near$centre, unknown, 0), size), width = rep_len(replace(near$width, unknown, 1), size))
}

# The anchor of a product of functions, as if each were a normal density.
product_anchor <- function(anchors) {
  precision <- 0
  total <- 0
  for (near in anchors) {
    unknown <- is.na(near$centre)
    precision <- precision + replace(1 / near$width^2, unknown, 0)
    total <- total + replace(near$centre / near$width^2, unknown, 0)
  }
  anchor(total / precision, 1 / sqrt(precision))
}

rescaled_anchor <- function(near, from, to) {
  if (identical(from, to)) return(near)
  centre <- rescaled(near$centre, from, to)
  reach <- function(side) abs(rescaled(near$centre + side * near$width, from, to) - centre)
  anchor(centre, pmin(reach(-1), reach(1)))
}

# A point that an integral must not pass over. It lies beside the centre, where a density may be infinite.
landmark <- function(near) near$centre + 0.01 * near$width

# The anchor of the middle two thirds of a distribution, from its distribution function at rising points.
bulk <- function(x, cdf) {
  quantiles <- approx(cummax(cdf), x, c(1, 3, 5) / 6, rule = 2, ties = "ordered")$y
  anchor(quantiles[2], (quantiles[3] - quantiles[1]) / 2)
}
