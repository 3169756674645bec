# ---- Axes: the outcomes of one group at one analysis, as the `nodes` and `weights` of a sum ----
# The nodes of a count are its likely values. Those of an estimate lie on panels between some `edges`.

# Of a count, or of a group that the trial lacks.
listed_axis <- function(values) list(nodes = values, weights = rep(1, length(values)))

# `middles` has the middle of each node's panel.
panel_axis <- function(edges) {
  low <- head(edges, -1)
  high <- edges[-1]
  list(
    nodes = c(t(panel_nodes(low, high))), weights = c(outer(WEIGHTS, (high - low) / 2)), edges = edges,
    middles = rep((low + high) / 2, each = DEGREE + 1)
  )
}

# The edges of panels across a range, for functions that change over this `width`. They include the edges `kept`.
even_edges <- function(range, width, kept = NULL) {
  fixed <- sort(unique(c(range, kept)))
  between <- function(low, high) seq(low, high, length.out = ceiling((high - low) / (12 * grids$step * width)) + 1)[-1]
  c(fixed[1], unlist(Map(between, head(fixed, -1), fixed[-1])))
}

# For each x, its `panel`, and its place in that panel as an angle whose cosine runs from -1 to 1.
# An x on an edge belongs to the panel that holds the value `beside` it.
places_on <- function(axis, x, beside = x) {
  panel <- findInterval(beside, axis$edges, all.inside = TRUE)
  low <- axis$edges[panel]
  high <- axis$edges[panel + 1]
  list(panel = panel, angle = acos(pmin(pmax((2 * x - low - high) / (high - low), -1), 1)))
}

# A matrix with a row for each node and a column for each place. The columns of `within` go to the places' panels.
in_panels <- function(axis, places, within) {
  whole <- matrix(0, length(axis$nodes), length(places$panel))
  whole[cbind(c(row(within)) + (places$panel[col(within)] - 1) * (DEGREE + 1), c(col(within)))] <- within
  whole
}

# For each node and each cut: the share of the node's weight that counts in an integral up to the cut.
# In the cut's own panel, this integrates the polynomial through the nodes as far as the cut, and no further.
shares_below <- function(axis, cuts) {
  if (is.null(axis$edges)) return(1 * outer(axis$nodes, cuts, `<`))
  places <- places_on(axis, cuts)
  partly <- antiderivatives(TO_SERIES) %*% cos(outer(0:(DEGREE + 1), places$angle)) / WEIGHTS
  in_panels(axis, places, partly) + outer(axis$middles, axis$edges[places$panel], `<`)
}

# A function of `below`, which gives a matrix with a column for each of some cuts: how much of a whole lies below it.
# The function gives a column for each verdict: how much of that whole meets it.
meeting <- function(verdicts) {
  stretches <- lapply(verdicts, stretches_of)
  cuts <- unlist(each(verdicts, "cuts"))
  owners <- rep(seq_along(verdicts), lengths(stretches) - 1)
  signs <- -unlist(lapply(stretches, diff))  # 1 where a stretch that meets the verdict ends, and -1 where one starts
  last <- vapply(stretches, function(met) met[length(met)], TRUE)
  function(below, rows) {
    met <- matrix(1 * last, length(verdicts), rows)
    if (length(cuts)) met[unique(owners), ] <- met[unique(owners), ] + rowsum(signs * t(below(cuts)), owners)
    t(met)
  }
}

# Halves the second group's panels until the chance of each region is a smooth function on each panel. This finds the
# corners where one criterion takes over from another, and the places where a boundary is steep.
# The `regions` are verdict finders. The first group's estimate has the `range`, and is integrated over that `width`.
followed_edges <- function(edges, regions, range, width, se) {
  centres <- seq(range[1], range[2], by = width)
  below <- function(cuts) pnorm(outer(-centres, cuts, `+`) / width)
  panels <- cbind(row = 1, low = head(edges, -1), high = edges[-1])
  repeat {
    seconds <- c(panel_nodes(panels[, "low"], panels[, "high"]))
    errors <- 0
    for (region in regions) {
      chances <- meeting(region(seconds))(below, length(centres))
      by_centre <- series_error(matrix(chances, ncol = DEGREE + 1))
      errors <- pmax(errors, apply(matrix(by_centre, length(centres)), 2, max))
    }
    rough <- errors * (panels[, "high"] - panels[, "low"]) / se > 100 * grids$tolerance
    if (!any(rough)) return(sort(unique(edges)))
    panels <- halved(panels[rough, , drop = FALSE])
    edges <- c(edges, panels[, "low"])
  }
}

# The matrix that carries probabilities to the nodes of a finer axis, by the polynomial through each panel's densities.
regridding <- function(from, to) {
  places <- places_on(from, to$nodes, to$middles)
  t(in_panels(from, places, TO_SERIES %*% cos(outer(0:DEGREE, places$angle)))) * outer(to$weights, from$weights, `/`)
}
