# ---- A group's posterior under one component, at many values of the hyperparameters ----
# These "rows" have a `log_evidence`, an `anchor` and the prior's `location` for each, and functions that give an entry
# for each: `mean()`, and in the working coordinate of the group's parameter, `cdf(u)` and `expectation(log_g, breaks)`.

conjugate_rows <- function(prior, likelihood, rule, scale, size) {
  arguments <- c(prior$parameters, list(likelihood$outcome, likelihood$size))
  is_improper <- size == 1 && !prior$proper
  update <- if (is_improper) rule$improper_posterior else rule$posterior
  parameters <- lapply(if (likelihood$empty) prior$parameters else do.call(update, arguments), rep_len, size)
  posterior <- family_member(rule$family, parameters, scale)
  if (is_improper && !posterior$proper) no_posterior()
  list(
    log_evidence = if (likelihood$empty || is_improper) 0 else do.call(rule$log_predictive, arguments),
    anchor = posterior$anchor, location = prior$anchor$centre,
    cdf = function(u) do.call(rule$cdf, c(list(rep(u, size)), parameters)),
    mean = function() do.call(rule$mean, parameters),
    expectation = function(log_g, breaks) {
      exp(log_integrals(function(u, row) posterior$log_density(u, row) + log_g(u), posterior$anchor, breaks, size))
    }
  )
}

integrated_rows <- function(prior, likelihood, scale, size) {
  working <- function(v, row) rescaled(v, at_rows(prior$scale, row), scale)
  log_joint <- function(v, row) prior$log_density(v, row) + likelihood$log_density(working(v, row))
  peak <- rescaled_anchor(likelihood$anchor, scale, prior$scale)
  near <- completed(product_anchor(list(prior$anchor, peak)), size)
  has_one_peak <- prior$log_concave && likelihood$log_concave && identical(prior$scale, scale)
  log_integral <- function(log_f, breaks = list()) {
    if (has_one_peak && !length(breaks)) return(log_concave_integrals(log_f, near, size))
    breaks <- lapply(c(breaks, likelihood$breaks), rescaled, scale, prior$scale)
    log_integrals(log_f, near, c(breaks, if (!has_one_peak) c(landmarks(prior), list(landmark(peak)))), size)
  }
  log_evidence <- log_integral(log_joint)
  average <- function(log_g, breaks = list()) {
    exp(log_integral(function(v, row) log_joint(v, row) + log_g(working(v, row), row), breaks) - log_evidence)
  }
  middle <- completed(rescaled_anchor(near, prior$scale, scale), size)
  list(
    log_evidence = log_evidence,
    anchor = middle, location = rescaled(prior$anchor$centre, prior$scale, scale),
    mean = function() {
      if (has_lower(scale)) return(scale$lower + average(function(u, row) log_above(scale, u)))
      # As in `curved_mean`, a value of either sign is the difference of two positive parts.
      part <- function(side) average(function(u, row) side * asinh((u - middle$centre[row]) / middle$width[row]))
      middle$centre + middle$width * (part(1) - part(-1)) / 2
    },
    cdf = function(u) {
      # The tail on the far side of the peak is an integral over the log of the distance from u.
      end <- rep_len(rescaled(u, scale, prior$scale), size)
      side <- ifelse(end < near$centre, -1, 1)
      log_tail <- function(z, row) log_joint(end[row] + side[row] * exp(z), row) + z - log_evidence[row]
      reach <- log(near$width / (1 + abs(end - near$centre) / near$width))
      # With one peak, a density that is negligible at u and falls from there leaves no tail.
      heights <- lapply(0:1, function(k) log_tail(reach + k, seq_len(size)) - k)
      i <- which(!(has_one_peak & heights[[1]] < -NEGLIGIBLE & heights[[2]] < heights[[1]] - 0.1) %in% TRUE)
      tail <- numeric(size)
      breaks <- at_rows(list(log(abs(peak$centre - end))), i)
      if (length(i)) {
        tail[i] <- exp(log_integrals(function(z, row) log_tail(z, i[row]), anchor(reach[i], 1), breaks, length(i), 0))
      }
      ifelse(side < 0, tail, 1 - tail)
    },
    expectation = function(log_g, breaks) average(function(u, row) log_g(u), breaks)
  )
}

# For priors that are single values, or too narrow to be told from those.
single_rows <- function(u, likelihood, scale) {
  list(
    log_evidence = likelihood$log_density(u), location = u,
    anchor = list(centre = u, width = 1e-12 * (1 + abs(u))),
    mean = function() value_at(scale, u), cdf = function(end) 1 * (u <= end),
    expectation = function(log_g, breaks) exp(log_g(u))
  )
}

# One set of rows from `pieces`, which stand at the `places`.
joined_rows <- function(pieces, places) {
  force(pieces)
  joined <- function(values) unlist(Map(rep_len, values, lengths(places)))[order(unlist(places))]
  anchors <- each(pieces, "anchor")
  list(
    log_evidence = joined(each(pieces, "log_evidence")),
    location = joined(each(pieces, "location")),
    anchor = list(centre = joined(each(anchors, "centre")), width = joined(each(anchors, "width"))),
    cdf = function(u) joined(lapply(pieces, function(piece) piece$cdf(u))),
    expectation = function(log_g, breaks) joined(lapply(pieces, function(piece) piece$expectation(log_g, breaks))),
    mean = function() joined(lapply(pieces, function(piece) piece$mean()))
  )
}

# For rows of `values` that `given` can take all at once.
like_rows <- function(node, values, likelihood, scale) {
  size <- count_rows(values)
  prior <- given(node, values)
  if (is_atom(prior)) return(single_rows(coordinate_of(scale, prior$atom), likelihood, scale))
  rule <- likelihood$likelihood$conjugate
  is_conjugate <- !is.null(rule) && identical(prior$family, rule$family) && identical(prior$scale, scale)
  centre <- rep_len(if (is.null(prior$family$centre)) NA else evaluated(prior$family$centre, prior$parameters), size)
  width <- if (is.null(prior$family$width)) NA else evaluated(prior$family$width, prior$parameters)
  is_single <- (width < pmax(1e-6 * min(likelihood$anchor$width, 1, na.rm = TRUE), 1e-10 * abs(centre))) %in% TRUE
  if (all(is_single)) return(single_rows(rescaled(centre, prior$scale, scale), likelihood, scale))
  if (any(is_single)) {
    places <- unname(split(seq_len(size), is_single))
    return(joined_rows(lapply(places, function(i) like_rows(node, at_rows(values, i), likelihood, scale)), places))
  }
  if (is_conjugate) return(conjugate_rows(prior, likelihood, rule, scale, size))
  integrated_rows(prior, likelihood, scale, size)
}

# Whether `given` takes the node's values by row.
is_by_row <- function(node) node$kind == "member" || (node$kind == "truncated" && is_by_row(node$children[[1]]))

# `varying` has the continuous hyperparameters by row, and `known` every other value.
conditional_rows <- function(node, varying, known, likelihood, scale) {
  rows_at <- function(i) like_rows(node, c(at_rows(varying, i), known)[as.character(node$uses)], likelihood, scale)
  size <- count_rows(varying)
  places <- if (is_by_row(node)) list(seq_len(size)) else as.list(seq_len(size))
  joined_rows(lapply(places, rows_at), places)
}

# ---- A group's terms ----

# For each component: its `weight` and its `evidence` as tables, its `labels`, and its `posterior`. That is an atom, or
# a distribution whose `cdf` and `expectation` have an entry for each row of the evidence.
group_terms <- function(trial, data, patients, lattice) {
  arm <- trial$arms[[1]]
  known <- c(lattice$case$fixed, arm_values(arm, data, trial$constants))
  known <- c(known, values_for(arm$prior, arm, known))
  likelihood <- likelihood_of(arm, known, patients)
  lapply(components_of(arm$prior, known), function(component) {
    node <- component$node
    table <- table_of(lattice, node$uses)
    rows_at <- function(t) conditional_rows(node, at_positions(lattice, t)$values, known, likelihood, arm$scale)
    rows <- rows_at(table$t)
    cdf <- function(u) {
      name <- moving_variable(table, rows$location)
      projected_cdf(u, table, rows, rows_at, if (!is.null(name)) lattice$axes[[name]], name)
    }
    highest <- which.max(or_nothing(rows$log_evidence + Reduce(`+`, table$log_weights, 0)))
    posterior <- list(scale = arm$scale, anchor = at_rows(rows$anchor, highest), cdf = remembered(cdf))
    posterior$expectation <- rows$expectation
    posterior$means <- rows$mean
    posterior$widths <- rows$anchor$width
    list(
      weight = weight_table(lattice, component$factors, known),
      evidence = c(table, list(logs = or_nothing(rows$log_evidence))),
      labels = unlist(Reduce(function(outer, inner) paste0(outer, "/", inner), component$path, accumulate = TRUE)),
      posterior = if (node$kind == "point") given(node, known) else posterior
    )
  })
}

# The posterior mean in each row.
row_means <- function(posterior) if (is_atom(posterior)) posterior$atom else posterior$means()
