# ---- A trapezoid rule over a few coordinates, for an integrand that is costly at each point ----
# `node_at(u)` gives a list with the `log_weight` of the integrand there, the `values` that the coordinates stand for,
# and whether one of those `is_remote`. `priors` are distributions that say roughly where each coordinate lies.

MOST_NODES <- 50000
MOST_HALVINGS <- 7

# The peaks along one axis through the point `u`. A log or a logit is scanned again, evenly, around the best of them.
peaks_along <- function(height, u, axis, prior) {
  log_f <- function(x) vapply(x, function(value) height(replace(u, axis, value)), 0)
  near <- completed(prior$anchor)
  points <- near$centre + near$width * sinh(-6:6)
  peaks <- peaks_among(log_f, points)
  if (!length(peaks)) return(list(c(near, height = log_f(near$centre))))
  if (identical(prior$scale, identity_scale)) return(peaks)
  peaks <- peaks_among(log_f, c(points, peaks[[1]]$centre + 0.4 * -10:10))
  lapply(peaks, function(peak) replace(peak, "width", min(peak$width, 1)))
}

# Where to lay the rule: the integrand's `mode`, the `widths` along each axis, and the `others` among its peaks.
located_mode <- function(height, priors) {
  mode <- vapply(priors, function(prior) completed(prior$anchor)$centre, 0)
  widths <- mode
  for (sweep in seq_len(min(length(priors), 2))) {
    others <- list()
    for (axis in seq_along(priors)) {
      peaks <- peaks_along(height, mode, axis, priors[[axis]])
      mode[axis] <- peaks[[1]]$centre
      widths[axis] <- peaks[[1]]$width
      for (peak in peaks[-1]) {
        if (peak$height < peaks[[1]]$height - NEGLIGIBLE / 2) next
        others <- c(others, list(list(u = replace(mode, axis, peak$centre), width = peak$width / widths[axis])))
      }
    }
  }
  list(mode = mode, widths = widths, others = others)
}

# The same, with the mode of all the coordinates together, and with `axes` along which they are nearly uncorrelated.
with_axes <- function(found, height) {
  found$axes <- diag(found$widths, length(found$widths))
  if (length(found$mode) == 1 || height(found$mode) == -Inf) return(found)
  fall <- function(z) min(-height(found$mode + found$widths * z), 1e100)
  settings <- list(ndeps = rep(0.1, length(found$mode)), reltol = 1e-7, maxit = 30)
  fit <- optim(0 * found$mode, fall, method = "BFGS", control = settings, hessian = TRUE)
  precision <- fit$hessian + diag(1e-4, length(found$mode))
  if (min(eigen(precision, symmetric = TRUE)$values) < 1e-5) return(found)
  found$mode <- found$mode + found$widths * fit$par
  found$axes <- found$widths * backsolve(chol(precision), diag(length(fit$par)))
  found
}

# The nodes at u = mode + axes sinh(t), where t is on a lattice with this step. The lattice grows from each peak until
# the integrand has died away, even when multiplied by the size of the values, so that it serves their means too.
grown_lattice <- function(node_at, found, step) {
  dimensions <- length(found$mode)
  typical <- pmax(abs(node_at(found$mode)$values), abs(node_at(found$mode + found$widths)$values))
  log_cell <- dimensions * log(step) + c(determinant(found$axes)$modulus)
  index_of <- function(peak) round(asinh(solve(found$axes, peak$u - found$mode)) / step)
  waiting <- do.call(cbind, c(list(numeric(dimensions)), lapply(found$others, index_of)))
  moves <- cbind(diag(dimensions), -diag(dimensions))
  visited <- new.env()
  nodes <- list()
  top <- -Inf
  while (length(waiting)) {
    indices <- waiting
    waiting <- NULL
    for (column in seq_len(ncol(indices))) {
      index <- indices[, column]
      if (!is.null(visited[[toString(index)]])) next
      visited[[toString(index)]] <- TRUE
      node <- node_at(found$mode + c(found$axes %*% sinh(step * index)))
      node$log_weight <- node$log_weight + log_cell + sum(log(cosh(step * index)))
      node$is_even <- all(index %% 2 == 0)
      nodes[[length(nodes) + 1]] <- node
      top <- max(top, node$log_weight)
      size <- if (node$is_remote) 1 else max(1, abs(node$values) / typical)
      if (node$log_weight + log(size) > top + log(grids$tolerance / 10)) waiting <- cbind(waiting, index + moves)
    }
    if (length(nodes) > MOST_NODES) stop("the nuisance parameters could not be integrated out", call. = FALSE)
  }
  Filter(function(node) node$log_weight > -Inf, nodes)
}

log_total_of <- function(nodes) log_sum(c(unlist(each(nodes, "log_weight")), -Inf))

# The nodes of the rule, whose `log_weight` then holds the rule's own. With one coordinate, the step is halved until
# every second node gives the same total.
lattice_nodes <- function(integrand, priors) {
  if (!length(priors)) return(Filter(function(node) node$log_weight > -Inf, list(integrand(numeric(0)))))
  node_at <- tabled(integrand)
  # The search goes far beyond the nodes that count, to where an inner integral may fail.
  height <- function(u) tryCatch(node_at(u)$log_weight, error = function(problem) -Inf)
  found <- with_axes(located_mode(height, priors), height)
  step <- 1.2 * grids$step
  for (peak in found$others) step <- min(step, peak$width / max(1, abs(solve(found$axes, peak$u - found$mode))))
  for (halving in 0:MOST_HALVINGS) {
    nodes <- grown_lattice(node_at, found, step / 2^halving)
    if (length(priors) > 1 || !length(nodes)) break
    coarse <- log(2) + log_total_of(Filter(function(node) node$is_even, nodes))
    if (abs(coarse - log_total_of(nodes)) < 100 * grids$tolerance) break
  }
  nodes
}
