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
NEGLIGIBLE <- 40     # in the logarithm
MOST_PANELS <- 2000  # of one integral
MOST_ROUNDS <- 80    # of halving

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
# The attribute "tails" has what lies beyond the first edge and the last.
first_panels <- function(log_g, near, breaks, thorough) {
  size <- length(near$centre)
  edges <- matrix(EDGES, size, length(EDGES), byrow = TRUE)
  for (point in breaks) {
    t <- asinh((point - near$centre) / near$width)
    edges <- cbind(edges, ifelse(is.finite(t) & abs(t) < 100, t, EDGES[1]))
  }
  edges <- matrix(edges[order(row(edges), edges)], size, byrow = TRUE)
  heights <- matrix(-Inf, size, ncol(edges))
  distance <- round(abs(edges))
  seen <- distance <= 4 | !edges %in% EDGES
  heights[seen] <- log_g(edges[seen], row(edges)[seen])
  for (ring in list(c(4, 7), c(7, 120))) {
    has_mass <- seen & distance >= ring[1] & heights >= row_maxima(heights) - NEGLIGIBLE
    wanted <- !seen & distance <= ring[2] & (thorough | rowSums(has_mass) > 0)
    if (any(wanted)) heights[wanted] <- log_g(edges[wanted], row(edges)[wanted])
    seen <- seen | wanted
  }

  top <- row_maxima(heights)
  has_mass <- heights >= top - NEGLIGIBLE
  last <- ncol(edges)
  panels <- cbind(row = c(row(edges)[, -1]), low = c(edges[, -last]), high = c(edges[, -1]))
  kept <- c(has_mass[, -1] | has_mass[, -last]) & panels[, "high"] > panels[, "low"]
  tails <- list(
    left = power_tail(log_g, edges[1, 1], heights[, 1] > top - NEGLIGIBLE / 2),
    right = power_tail(log_g, edges[1, last], heights[, last] > top - NEGLIGIBLE / 2)
  )
  diverges <- pmax(tails$left$log_area, tails$right$log_area) == Inf
  structure(panels[kept & !diverges[panels[, "row"]], , drop = FALSE], tails = tails)
}

# Beyond an outermost edge, a power of u falls exponentially in t. This gives each row's `rate` and `log_area` there.
# The area is infinite if a row that `has_mass` at the edge does not fall at a steady rate.
power_tail <- function(log_g, edge, has_mass) {
  tail <- list(rate = rep(1, length(has_mass)), log_area = rep(-Inf, length(has_mass)))
  rows <- which(has_mass)
  if (!length(rows)) return(tail)
  heights <- matrix(log_g(rep(edge * c(0.5, 0.75, 1), each = length(rows)), rep(rows, 3)), length(rows))
  rates <- (heights[, 1:2, drop = FALSE] - heights[, 2:3, drop = FALSE]) / abs(edge / 4)
  falls <- is.finite(rowSums(rates)) & rates[, 2] > 1e-5 & abs(rates[, 1] - rates[, 2]) < 1e-4 * rates[, 2]
  tail$rate[rows] <- rates[, 2]
  tail$log_area[rows] <- ifelse(falls, heights[, 3] - log(abs(rates[, 2])), Inf)
  tail
}

with_tails <- function(log_area, tails) {
  if (all(c(tails$left$log_area, tails$right$log_area) == -Inf)) return(log_area)
  log_add(log_area, log_add(tails$left$log_area, tails$right$log_area))
}

# The panels, with more columns: the logs of their areas and of their errors, and whether they are `steep`,
# which is when the logarithm itself falls by a good share from its top at nearly every node.
measured <- function(panels, log_g) {
  t <- panel_nodes(panels[, "low"], panels[, "high"])
  logs <- matrix(log_g(c(t), rep(panels[, "row"], DEGREE + 1)), nrow(t))
  top <- pmax(row_maxima(logs), -1e300)
  values <- exp(logs - top)
  log_unit <- top + log((panels[, "high"] - panels[, "low"]) / 2)
  cbind(
    panels,
    log_area = log_unit + log(c(values %*% WEIGHTS)),
    log_error = log_unit + log(series_error(values)),
    steep = rowSums(logs >= top - 0.01 * abs(top)) %in% 1:3
  )
}

halved <- function(panels) {
  middle <- (panels[, "low"] + panels[, "high"]) / 2
  cbind(row = rep(panels[, "row"], 2), low = c(panels[, "low"], middle), high = c(middle, panels[, "high"]))
}

# For each of `size` rows, the log of the total area of its panels.
log_areas <- function(panels, size) {
  if (size == 1) return(log_sum(c(panels[, "log_area"], -Inf)))
  row <- panels[, "row"]
  rising <- order(panels[, "log_area"])
  top <- rep(-1e300, size)
  top[row[rising]] <- pmax(panels[rising, "log_area"], -1e300)
  top + log(c(rowsum(c(exp(panels[, "log_area"] - top[row]), numeric(size)), c(row, seq_len(size)))))
}

# Halves panels until each one's error is small beside its row's total, or beside exp(log_unit) if that is larger.
# A panel that cannot be halved in floating point is left out. `log_lost` adds those areas to the worst error.
resolved <- function(panels, log_g, near, log_unit) {
  size <- length(near$centre)
  lost <- NULL
  panels <- measured(panels, log_g)
  for (round in seq_len(MOST_ROUNDS)) {
    row <- panels[, "row"]
    total <- pmax(log_areas(panels, size), log_unit, -1e300)
    tolerance <- grids$tolerance + 1e-13 * abs(total)  # a huge logarithm has fewer digits to give
    coarse <- panels[, "log_error"] > (total + log(tolerance))[row]
    # Where it has no digits at all, only the highest panel is halved, in case its slope leads to a peak.
    may_hide_peak <- panels[, "steep"] & panels[, "log_area"] >= (total - 0.01 * abs(total))[row]
    coarse <- ifelse(tolerance[row] < 1, coarse, may_hide_peak) & tabulate(row, size)[row] < MOST_PANELS
    if (!any(coarse)) break
    low <- panels[, "low"]
    resolution <- 1e-13 * (abs(low) + abs(near$centre / near$width)[row] / cosh(low)) + 1e-30
    too_fine <- coarse & panels[, "high"] - low < resolution
    lost <- c(lost, panels[too_fine, "log_area"])
    halves <- halved(panels[coarse & !too_fine, , drop = FALSE])
    panels <- rbind(panels[!coarse, , drop = FALSE], if (nrow(halves)) measured(halves, log_g))
  }
  structure(panels, log_lost = log_sum(c(lost, max(panels[, "log_error"], -Inf))))
}

# The logs of `size` integrals. An integral that diverges gives Inf.
log_integrals <- function(log_f, near, breaks = list(), size = 1, log_unit = -Inf, thorough = FALSE) {
  near <- completed(near, size)
  in_parts(size, 2000, function(rows) {
    near <- at_rows(near, rows)
    log_g <- mapped(function(u, row) log_f(u, rows[row]), near)
    panels <- first_panels(log_g, near, at_rows(breaks, rows), thorough)
    logs <- rep(-Inf, length(rows))
    if (nrow(panels)) logs <- log_areas(resolved(panels, log_g, near, log_unit), length(rows))
    with_tails(logs, attr(panels, "tails"))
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
      slope <- (logs[, 3] - logs[, 1]) / 2
      better <- anchor(peak$centre + peak$width * slope / bend, peak$width / sqrt(pmax(bend, 0)))
      peak <- Map(function(new, old) ifelse(is.na(new), old, new), better, peak)
    }
    logs <- around(offsets) + log(peak$width) + rep(log_weights, each = n)
    fine <- log_row_sums(logs)
    coarse <- log(2) + log_row_sums(logs[, c(TRUE, FALSE), drop = FALSE])
    agrees <- abs(fine - coarse) < 100 * grids$tolerance + 1e-13 * abs(fine)
    ends_fall <- pmax(logs[, 1], logs[, length(t)]) < fine + log(grids$tolerance / 100)
    hard <- which(!is.finite(fine) | !agrees | !ends_fall)
    if (length(hard)) {
      log_hard <- function(u, row) log_f(u, rows[hard[row]])
      fine[hard] <- log_integrals(log_hard, at_rows(near, rows[hard]), size = length(hard))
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
  tails <- attr(panels, "tails")
  if (with_tails(0, tails) == Inf) return(list(log_total = Inf))
  panels <- resolved(panels, log_g, near, -Inf)
  log_total <- with_tails(log_areas(panels, 1), tails)
  if (log_total == -Inf) return(list(log_total = -Inf))
  if (attr(panels, "log_lost") > log_total + log(1e-6 + 1e-12 * abs(log_total))) {
    stop("an integral could not be resolved", call. = FALSE)
  }

  low <- sort(panels[, "low"])
  high <- sort(panels[, "high"])
  t <- panel_nodes(low, high)
  logs <- matrix(log_g(c(t), rep(1, length(t))), nrow(t)) + log((high - low) / 2) - log_total
  integrals <- antiderivatives(exp(logs) %*% TO_SERIES)
  before <- c(0, cumsum(rowSums(integrals)))
  tail_beyond <- function(tail, distance) exp(tail$log_area - log_total - tail$rate * pmax(distance, 0))
  cdf <- function(u) {
    t <- asinh((u - near$centre) / near$width)
    i <- pmax(findInterval(t, low), 1)
    x <- pmin(pmax((2 * t - low[i] - high[i]) / (high[i] - low[i]), -1), 1)
    left <- tail_beyond(tails$left, min(EDGES) - t)
    right <- tail_beyond(tails$right, 0) - tail_beyond(tails$right, t - max(EDGES))
    pmin(pmax(left + before[i] + series_at(integrals, i, x) + right, 0), 1)
  }

  nodes <- near$centre + near$width * sinh(c(t(t)))
  log_weights <- c(t(logs)) + log(WEIGHTS)
  middle <- bulk(nodes, cumsum(exp(log_weights)) - exp(log_weights) / 2)
  # The anchor of a vast tail would blur the detail near the first one.
  if (!isTRUE(middle$width < 1e4 * near$width)) middle <- near
  list(log_total = log_total, cdf = cdf, nodes = nodes, log_weights = log_weights, anchor = middle)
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
# The tolerance leaves room for the errors of the integrals in `f`, which no series can fit.
interpolated <- function(f, near, size = 1, breaks = list(), tolerance = 20 * grids$tolerance) {
  force(f)
  force(tolerance)
  near <- completed(near, size)
  corners <- asinh((unlist(breaks) - near$centre[1]) / near$width[1])
  edges <- sort(unique(c(-720, EDGES, corners[is.finite(corners)], 720)))
  rows <- rep(seq_len(size), each = length(edges) - 1)
  panels <- cbind(row = rows, low = head(edges, -1), high = edges[-1], asked = 0)
  series <- matrix(NA_real_, nrow(panels), DEGREE + 1)
  place <- function(t, row) t + 2000 * row  # all rows on one axis

  fit <- function(i) {
    row <- rep(panels[i, "row"], DEGREE + 1)
    t <- c(panel_nodes(panels[i, "low"], panels[i, "high"]))
    values <- matrix(f(near$centre[row] + near$width[row] * sinh(t), row), length(i))
    finite <- rowSums(is.finite(values))
    values[!is.finite(values)] <- 0
    smallest <- -row_maxima(-abs(values))
    good <- finite == length(NODES) & series_error(values) < tolerance + 1e-12 * smallest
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

  panel_of <- function(t, row) findInterval(place(t, row), place(panels[, "low"], panels[, "row"]))

  # Fits every panel in which these points bring the count of values asked for to more than half of its nodes.
  prepare <- function(t, row) {
    repeat {
      i <- panel_of(t, row)
      asked <- panels[, "asked"] + tabulate(i, nrow(panels))
      due <- which(is.na(series[, 1]) & asked > DEGREE / 2)
      if (!length(due)) break
      fit(due)
    }
    panels[, "asked"] <<- asked
  }

  function(u, row = 1) {
    row <- rep_len(if (size == 1) 1 else row, length(u))
    usable <- is.finite(u)
    t <- pmin(pmax(asinh(replace(u - near$centre[row], !usable, 0) / near$width[row]), -719), 719)
    i <- panel_of(t, row)
    lacking <- which(is.na(series[i, 1]) & usable)
    if (length(lacking)) {
      distinct <- lacking[unique(first_equal(list(u[lacking], row[lacking])))]
      prepare(t[distinct], row[distinct])
      i <- panel_of(t, row)
      lacking <- lacking[is.na(series[i[lacking], 1])]
    }
    low <- panels[i, "low"]
    high <- panels[i, "high"]
    values <- series_at(series, i, (2 * t - low - high) / (high - low))
    if (length(lacking)) {
      same <- lacking[first_equal(list(u[lacking], row[lacking]))]
      distinct <- unique(same)
      values[lacking] <- f(u[distinct], row[distinct])[match(same, distinct)]
    }
    replace(unname(values), !usable, -Inf)
  }
}
