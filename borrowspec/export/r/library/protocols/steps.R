# ---- A probability that changes faster than the lattice can follow ----
# Where the groups are nearly equal, the probability of lying below a value is almost a step in their mean. The
# posterior of the mean is smooth, and is a sum of sinc functions, one at each node. So each node takes the integral of
# the probability against its own sinc function, in place of the value there.

sinc <- function(x) ifelse(x == 0, 1, sinpi(x) / (pi * x))

# The integral of sinc from minus infinity.
sinc_integral <- local({
  x <- seq(0, 1000, 1 / 64)
  areas <- (sinc(head(x, -1)) + 4 * sinc(x[-1] - 1 / 128) + sinc(x[-1])) / (6 * 64)
  from_zero <- splinefunH(x, c(0, cumsum(areas)), sinc(x))
  function(x) 0.5 + sign(x) * from_zero(abs(c(x)))
})

# The variable of a table that moves the prior's `location` furthest. NULL if none moves it.
moving_variable <- function(table, location) {
  moves <- vapply(table$variables, function(name) {
    is_central <- Reduce(`&`, lapply(table$t[setdiff(table$variables, name)], `==`, 0), abs(table$t[[name]]) < 0.5)
    diff(range(location[is_central]))
  }, 0)
  if (any(moves > 0, na.rm = TRUE)) names(which.max(moves))
}

# The lines of a table along the variable `name` on which the posteriors pass `u` by more than their width between two
# nodes. Each is a column of `rows`, and has the node `before` that step, and the `rise` there in widths.
lines_with_steps <- function(u, table, near, name, count) {
  across <- first_equal(c(list(numeric(table$size)), table$t[setdiff(table$variables, name)]))
  rows <- matrix(order(across), count)
  gaps <- matrix(((near$centre - u) / near$width)[rows], count)
  crosses <- array((diff(gaps > 0) != 0) %in% TRUE, dim(gaps) - 1:0)
  is_only <- rep(colSums(crosses) == 1, each = count - 1)
  steps <- which(crosses & is_only & abs(diff(gaps)) > 1, arr.ind = TRUE)
  list(rows = rows[, steps[, "col"], drop = FALSE], before = steps[, "row"], rise = diff(gaps)[steps])
}

# Where each of some functions is 0, by the secant rule from two positions of each.
secant_roots <- function(f, earlier, later) {
  at_earlier <- f(earlier)
  for (iteration in 1:6) {
    at_later <- f(later)
    move <- at_later * (later - earlier) / (at_later - at_earlier)
    earlier <- later
    at_earlier <- at_later
    later <- later - ifelse(is.finite(move), move, 0)
  }
  later
}

# The distribution function at `u` for each row of a table, as it should count in a sum over the lattice.
# `rows_at(t)` gives the rows at other positions, and `name` is that of the variable along which any step lies.
projected_cdf <- function(u, table, rows, rows_at, axis, name) {
  cdf <- rows$cdf(u)
  if (is.null(name) || is.infinite(u)) return(cdf)
  count <- length(axis$t)
  lines <- lines_with_steps(u, table, rows$anchor, name, count)
  if (!length(lines$rise)) return(cdf)
  # Positions are now counted in nodes, from 1.
  on_lines <- function(position) {
    t <- at_rows(table$t, rep_len(lines$rows[1, ], length(position)))
    rows_at(replace(t, name, list(axis$t[1] + axis$step * (c(position) - 1))))
  }
  place <- secant_roots(function(position) on_lines(position)$anchor$centre - u, lines$before, lines$before + 1)
  place <- pmin(pmax(place, lines$before), lines$before + 1)

  # The probability is a plain step and a remainder. Far from the step the remainder is smooth, and the nodes serve.
  nearness <- function(distance) pnorm(5 - abs(distance) / 1.2)
  ahead <- outer(seq_len(count), place, `-`) * rep(sign(lines$rise), each = count)
  projected <- sinc_integral(-ahead) + (cdf[c(lines$rows)] - (ahead < 0)) * (1 - nearness(ahead))
  width <- 1 / abs(lines$rise)
  edges <- cbind(0, 2.5, asinh(12 / width))
  v <- cbind(panel_nodes(edges[, 1], edges[, 2]), panel_nodes(edges[, 2], edges[, 3]))
  distance <- width * sinh(v)
  weights <- cbind(outer(edges[, 2] / 2, WEIGHTS), outer((edges[, 3] - edges[, 2]) / 2, WEIGHTS)) * width * cosh(v)
  for (side in c(-1, 1)) {
    position <- pmin(pmax(place + side * distance, 1), count)
    remainder <- (on_lines(position)$cdf(u) - (side * lines$rise < 0)) * nearness(distance) * weights
    for (j in seq_len(ncol(v))) {
      projected <- projected + sinc(outer(seq_len(count), position[, j], `-`)) * rep(remainder[, j], each = count)
    }
  }
  replace(cdf, c(lines$rows), ifelse(is.na(projected), cdf[c(lines$rows)], projected))
}
