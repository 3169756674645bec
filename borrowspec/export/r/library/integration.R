# ---- Integration over the whole line ----
# An integrand is given by its logarithm, log_f(u, row). The line is mapped by u = centre + width * sinh(t), from an
# anchor, and t is cut into panels. On each panel a function is the Chebyshev series through 17 nodes.

DEGREE <- 16
NODES <- cos(pi * (DEGREE:0) / DEGREE)

# values %*% TO_SERIES are the coefficients of the series, and values %*% WEIGHTS is its integral from -1 to 1.
TO_SERIES <- t(solve(cos(outer(acos(NODES), 0:DEGREE))))
WEIGHTS <- c(TO_SERIES %*% ifelse(0:DEGREE %% 2 == 0, 2 / (1 - (0:DEGREE)^2), 0))

# The first panels. The offset keeps nodes off the centre, and the last edge is 1e52 widths out.
EDGES <- 0.01 + c(-120, -30, -14, -7, -4, -2.5, -1.2, 0, 1.2, 2.5, 4, 7, 14, 30, 120)
INNER_REACH <- 3.9
NEGLIGIBLE <- 40  # in the logarithm
MOST_PANELS <- 2000

panel_nodes <- function(low, high) (low + high) / 2 + outer((high - low) / 2, NODES)

# The size of the last two coefficients, which is the error of a series.
series_error <- function(values) rowSums(abs(values %*% TO_SERIES[, DEGREE + 0:1]))

# The series in the rows `i` of a matrix of coefficients, at x, by Clenshaw's recurrence.
series_at <- function(series, i, x) {
  later <- 0
  latest <- 0
  for (k in ncol(series):2) {
    term <- series[i, k] + 2 * x * later - latest
    latest <- later
    later <- term
  }
  series[i, 1] + x * later - latest
}

# log_f as a function of t.
mapped <- function(log_f, near) {
  function(t, row) or_nothing(log_f(near$centre[row] + near$width[row] * sinh(t), row) + log(near$width[row] * cosh(t)))
}

# The panels that have mass at either end, as a matrix with the columns row, low and high. `breaks` are further edges.
# Remote edges are looked at only where the nearer ones have mass, or if `thorough`.
# The attribute "diverges" names the rows that still have mass at the last edge.
first_panels <- function(log_g, near, breaks, thorough) {
  size <- length(near$centre)
  edges <- matrix(EDGES, size, length(EDGES), byrow = TRUE)
  for (point in breaks) {
    t <- asinh((point - near$centre) / near$width)
    edges <- cbind(edges, ifelse(is.finite(t) & abs(t) < 100, t, EDGES[1]))
  }
  edges <- matrix(edges[order(row(edges), edges)], size, byrow = TRUE)
  remote <- abs(edges) > 5 & edges %in% EDGES
  heights <- matrix(-Inf, size, ncol(edges))
  heights[!remote] <- log_g(edges[!remote], row(edges)[!remote])
  reaches_far <- thorough | rowSums(abs(edges) > INNER_REACH & !remote & heights >= row_maxima(heights) - NEGLIGIBLE) > 0
  remote <- remote & reaches_far
  if (any(remote)) heights[remote] <- log_g(edges[remote], row(edges)[remote])

  top <- row_maxima(heights)
  has_mass <- heights >= top - NEGLIGIBLE
  last <- ncol(edges)
  panels <- cbind(row = c(row(edges)[, -1]), low = c(edges[, -last]), high = c(edges[, -1]))
  kept <- c(has_mass[, -1] | has_mass[, -last]) & panels[, "high"] > panels[, "low"]
  diverges <- pmax(heights[, 1], heights[, last]) > top - NEGLIGIBLE / 2
  structure(panels[kept & !diverges[panels[, "row"]], , drop = FALSE], diverges = diverges)
}

# The panels, with the logs of their areas and of their errors as two more columns.
measured <- function(panels, log_g) {
  t <- panel_nodes(panels[, "low"], panels[, "high"])
  logs <- matrix(log_g(c(t), rep(panels[, "row"], DEGREE + 1)), nrow(t))
  top <- pmax(row_maxima(logs), -1e300)
  values <- exp(logs - top)
  log_unit <- top + log((panels[, "high"] - panels[, "low"]) / 2)
  cbind(panels, log_area = log_unit + log(c(values %*% WEIGHTS)), log_error = log_unit + log(series_error(values)))
}

halved <- function(panels) {
  middle <- (panels[, "low"] + panels[, "high"]) / 2
  cbind(row = rep(panels[, "row"], 2), low = c(panels[, "low"], middle), high = c(middle, panels[, "high"]))
}

# For each of `size` rows, the log of the total area of its panels.
log_areas <- function(panels, size) {
  row <- panels[, "row"]
  rising <- order(panels[, "log_area"])
  top <- rep(-1e300, size)
  top[row[rising]] <- pmax(panels[rising, "log_area"], -1e300)
  top + log(c(rowsum(c(exp(panels[, "log_area"] - top[row]), numeric(size)), c(row, seq_len(size)))))
}

# Halves panels until each one's error is small beside its row's total, or beside exp(log_unit) if that is larger.
# A panel that cannot be halved in floating point is left out, and its area is counted in `log_lost`.
resolved <- function(panels, log_g, near, log_unit) {
  size <- length(near$centre)
  lost <- NULL
  panels <- measured(panels, log_g)
  repeat {
    row <- panels[, "row"]
    total <- pmax(log_areas(panels, size), log_unit, -1e300)
    tolerance <- grids$tolerance + 1e-13 * abs(total)  # a huge logarithm has fewer digits to give
    coarse <- panels[, "log_error"] > (total + log(tolerance))[row] & tabulate(row, size)[row] < MOST_PANELS
    if (!any(coarse)) break
    low <- panels[, "low"]
    resolution <- 1e-13 * (abs(low) + abs(near$centre / near$width)[row] / cosh(low)) + 1e-30
    too_fine <- coarse & panels[, "high"] - low < resolution
    lost <- c(lost, panels[too_fine, "log_area"])
    halves <- halved(panels[coarse & !too_fine, , drop = FALSE])
    panels <- rbind(panels[!coarse, , drop = FALSE], if (nrow(halves)) measured(halves, log_g))
  }
  structure(panels, log_lost = log_sum(c(lost, -Inf)))
}

# The logs of `size` integrals. An integral that diverges gives Inf.
log_integrals <- function(log_f, near, breaks = list(), size = 1, log_unit = -Inf, thorough = FALSE) {
  near <- completed(near, size)
  in_parts(size, 2000, function(rows) {
    near <- at_rows(near, rows)
    log_g <- mapped(function(u, row) log_f(u, rows[row]), near)
    panels <- first_panels(log_g, near, at_rows(breaks, rows), thorough)
    logs <- if (nrow(panels)) log_areas(resolved(panels, log_g, near, log_unit), length(rows)) else -Inf
    ifelse(attr(panels, "diverges"), Inf, logs)
  })
}

# The same for smooth log-concave integrands, which have one peak. Newton's method finds it, and a trapezoid rule
# is laid over it. The rows in which that rule disagrees with its every second node go to `log_integrals`.
log_concave_integrals <- function(log_f, near, size) {
  near <- completed(near, size)
  step <- 0.5 / (1 + grids$level / 4)
  t <- step * seq(-round(8.5 / step), round(8.5 / step))
  offsets <- 3 * sinh(t / 3)
  log_weights <- log(step * cosh(t / 3))
  in_parts(size, 5000, function(rows) {
    n <- length(rows)
    peak <- at_rows(near, rows)
    around <- function(x) matrix(or_nothing(log_f(c(peak$centre + outer(peak$width, x)), rep(rows, length(x)))), n)
    for (iteration in 1:3) {
      logs <- around(-1:1)
      bend <- 2 * logs[, 2] - logs[, 1] - logs[, 3]
      better <- anchor(peak$centre + peak$width * (logs[, 3] - logs[, 1]) / (2 * bend), peak$width / sqrt(pmax(bend, 0)))
      peak <- Map(function(new, old) ifelse(is.na(new), old, new), better, peak)
    }
    logs <- around(offsets) + log(peak$width) + rep(log_weights, each = n)
    fine <- log_row_sums(logs)
    coarse <- log(2) + log_row_sums(logs[, c(TRUE, FALSE), drop = FALSE])
    agrees <- abs(fine - coarse) < 100 * grids$tolerance + 1e-13 * abs(fine)
    ends_fall <- pmax(logs[, 1], logs[, length(t)]) < fine + log(grids$tolerance / 100)
    hard <- which(!is.finite(fine) | !agrees | !ends_fall)
    if (length(hard)) {
      fine[hard] <- log_integrals(function(u, row) log_f(u, rows[hard[row]]), at_rows(near, rows[hard]), size = length(hard))
    }
    fine
  })
}

# One integral in full: `log_total`, and for the integrand divided by that total its distribution function `cdf`,
# its `anchor`, and the `nodes` and `log_weights` of a rule that integrates it.
tabulated <- function(log_f, near, breaks = list()) {
  near <- completed(near)
  log_g <- mapped(log_f, near)
  panels <- first_panels(log_g, near, breaks, FALSE)
  if (attr(panels, "diverges")) return(list(log_total = Inf))
  panels <- resolved(panels, log_g, near, -Inf)
  log_total <- log_areas(panels, 1)
  if (log_total == -Inf) return(list(log_total = -Inf))
  if (attr(panels, "log_lost") > log_total + log(1e-6)) stop("an integral could not be resolved", call. = FALSE)

  low <- sort(panels[, "low"])
  high <- sort(panels[, "high"])
  t <- panel_nodes(low, high)
  logs <- matrix(log_g(c(t), rep(1, length(t))), nrow(t)) + log((high - low) / 2) - log_total
  integrals <- antiderivatives(exp(logs) %*% TO_SERIES)
  before <- c(0, cumsum(rowSums(integrals)))
  cdf <- function(u) {
    t <- asinh((u - near$centre) / near$width)
    i <- pmax(findInterval(t, low), 1)
    x <- pmin(pmax((2 * t - low[i] - high[i]) / (high[i] - low[i]), -1), 1)
    pmin(pmax(before[i] + series_at(integrals, i, x), 0), 1)
  }
  nodes <- near$centre + near$width * sinh(c(t(t)))
  log_weights <- c(t(logs)) + log(WEIGHTS)
  list(
    log_total = log_total, cdf = cdf, nodes = nodes, log_weights = log_weights,
    anchor = bulk(nodes, cumsum(exp(log_weights)) - exp(log_weights) / 2)
  )
}

# For each row of Chebyshev coefficients, those of its integral from -1.
antiderivatives <- function(series) {
  k <- seq_len(ncol(series))
  padded <- cbind(2 * series[, 1], series[, -1, drop = FALSE], 0, 0)
  rest <- (padded[, k, drop = FALSE] - padded[, k + 2, drop = FALSE]) / rep(2 * k, each = nrow(series))
  cbind(-c(rest %*% (-1)^k), rest)
}

# A fixed trapezoid rule for a smooth function with the anchor (0, 1): its `offsets` and `log_weights`.
fixed_rule <- function(step) {
  t <- step * seq(-floor(5.2 / step), floor(5.2 / step))
  stretched <- t + (t / 3)^5  # so that a few nodes reach far into the tails
  list(offsets = sinh(stretched), log_weights = log(step * cosh(stretched) * (1 + 5 * t^4 / 3^5)))
}

# ---- Interpolation ----

# A quick stand-in for a costly function f(u, row). A panel gets a series once enough values have been asked for in it,
# and is halved if the series misses the tolerance. Values in the other panels come from `f` itself.
interpolated <- function(f, near, size = 1, breaks = list(), tolerance = 3 * grids$tolerance) {
  force(f)
  force(tolerance)
  near <- completed(near, size)
  corners <- asinh((unlist(breaks) - near$centre[1]) / near$width[1])
  edges <- sort(unique(c(-720, EDGES, corners[is.finite(corners)], 720)))
  panels <- cbind(row = rep(seq_len(size), each = length(edges) - 1), low = head(edges, -1), high = edges[-1], asked = 0)
  series <- matrix(NA_real_, nrow(panels), DEGREE + 1)
  place <- function(t, row) t + 2000 * row  # all rows on one axis

  fit <- function(i) {
    row <- rep(panels[i, "row"], DEGREE + 1)
    t <- c(panel_nodes(panels[i, "low"], panels[i, "high"]))
    values <- matrix(f(near$centre[row] + near$width[row] * sinh(t), row), length(i))
    finite <- rowSums(is.finite(values))
    values[!is.finite(values)] <- 0
    good <- finite > DEGREE & series_error(values) < tolerance - 1e-12 * row_maxima(-abs(values))
    series[i[good], ] <<- values[good, , drop = FALSE] %*% TO_SERIES
    hopeless <- !good & (finite == 0 | panels[i, "high"] - panels[i, "low"] < 1e-7)
    panels[i[hopeless], "asked"] <<- -Inf
    split <- i[!good & !hopeless]
    if (!length(split)) return()
    all_panels <- rbind(panels[-split, , drop = FALSE], cbind(halved(panels[split, , drop = FALSE]), asked = 0))
    all_series <- rbind(series[-split, , drop = FALSE], matrix(NA_real_, 2 * length(split), DEGREE + 1))
    rising <- order(all_panels[, "row"], all_panels[, "low"])
    panels <<- all_panels[rising, ]
    series <<- all_series[rising, ]
  }

  function(u, row = 1) {
    row <- rep_len(if (size == 1) 1 else row, length(u))
    usable <- is.finite(u)
    t <- asinh(replace(u - near$centre[row], !usable, 0) / near$width[row])
    t <- pmin(pmax(t, -719), 719)
    repeat {
      i <- findInterval(place(t, row), place(panels[, "low"], panels[, "row"]))
      direct <- which(is.na(series[i, 1]) & usable)
      distinct <- direct[!duplicated(complex(real = u[direct], imaginary = row[direct]))]
      asked <- panels[, "asked"] + tabulate(i[distinct], nrow(panels))
      due <- which(is.na(series[, 1]) & asked > DEGREE / 2)
      if (!length(due)) break
      fit(due)
    }
    panels[, "asked"] <<- asked
    low <- panels[i, "low"]
    high <- panels[i, "high"]
    values <- series_at(series, i, (2 * t - low - high) / (high - low))
    if (length(direct)) {
      key <- complex(real = u, imaginary = row)
      values[direct] <- f(u[distinct], row[distinct])[match(key[direct], key[distinct])]
    }
    replace(unname(values), !usable, -Inf)
  }
}
