# ---- Integrating out continuous hyperparameters ----
# A block is a list of `variables`, which are nodes by name, and of `factors`, which are formulas that weigh them.

# The part of a block that is tied to the names `wanted`, through a prior or a factor. The rest is independent of it.
block_around <- function(block, wanted) {
  variables <- names(block$variables)
  factor_ties <- lapply(block$factors, function(factor) intersect(all.vars(factor), variables))
  ties <- c(factor_ties, lapply(variables, function(name) c(name, block$variables[[name]]$uses)))
  tied <- intersect(wanted, variables)
  for (pass in seq_along(variables)) {
    for (tie in ties) if (any(tie %in% tied)) tied <- union(tied, intersect(tie, variables))
  }
  weighs <- vapply(factor_ties, function(tie) any(tie %in% tied), TRUE)
  list(variables = block$variables[intersect(variables, tied)], factors = block$factors[weighs])
}

without_variables <- function(block, dropped) {
  block$variables <- block$variables[setdiff(names(block$variables), dropped)]
  block
}

log_factors <- function(factors, values) {
  total <- 0
  for (factor in factors) {
    weight <- evaluated(factor, values)
    # What is left of 1 after other weights may be rounding alone.
    is_remainder <- is.call(factor) && as.character(factor[[1]]) %in% c("+", "-")
    total <- total + log(replace(weight, weight < if (is_remainder) 1e-15 else 0, 0))
  }
  total
}

# The log of the prior mean of the product of a block's factors.
log_mean_weight <- function(block, values) {
  weighed <- intersect(names(block$variables), names_in(block$factors))
  is_constant <- vapply(block$factors, function(factor) !any(all.vars(factor) %in% weighed), TRUE)
  total <- log_factors(block$factors[is_constant], values)
  while (length(weighed)) {
    tied <- block_around(block, weighed[1])
    adaptive <- adaptive_variables(tied, tail(names(tied$variables), 1))
    total <- total + log_averager(tied, values, adaptive)(function(values) 0, 0)
    weighed <- setdiff(weighed, names(tied$variables))
  }
  total
}

# ---- The rules: a fixed grid for the variables that act smoothly, and adaptive integrals for the rest ----

# The product of a fixed rule for each variable: `values`, with a row for each node, and `log_weights`.
grid_of <- function(variables, values) {
  rule <- fixed_rule(grids$step)
  log_weights <- 0
  for (name in names(variables)) {
    prior <- given(variables[[name]], values)
    near <- completed(prior$anchor, length(log_weights))
    row <- rep(seq_along(log_weights), each = length(rule$offsets))
    u <- near$centre[row] + near$width[row] * rule$offsets
    log_weights <- or_nothing(log_weights[row] + prior$log_density(u, row) + log(near$width[row]) + rule$log_weights)
    value <- value_at(at_rows(prior$scale, row), u)
    can_be_squared <- abs(value) < 1e150 & (abs(value) > 1e-150 | value == u)
    kept <- which(log_weights > max(log_weights) - grids$depth & can_be_squared)
    values <- at_rows(values, row[kept])
    values[[name]] <- value[kept]
    log_weights <- log_weights[kept]
  }
  list(values = values, log_weights = log_weights)
}

# For each row of `values`, the log of the average of exp(log_f(values)) over the variables, by nested integrals.
# `values$.jump`, if present, is a value of a variable at which log_f may jump.
log_average <- function(log_f, variables, values) {
  if (!length(variables)) return(log_f(values))
  prior <- given(variables[[1]], values)
  integrand <- function(u, row) {
    inner <- at_rows(values, row)
    inner[[names(variables)[1]]] <- value_at(at_rows(prior$scale, row), u)
    prior$log_density(u, row) + log_average(log_f, variables[-1], inner)
  }
  breaks <- prior$breaks
  if (!is.null(values$.jump)) {
    jump <- coordinate_of(prior$scale, values$.jump)
    breaks <- c(breaks, list(jump - 1e-10, jump + 1e-10))
  }
  log_integrals(integrand, prior$anchor, breaks, count_rows(values))
}

# A function that averages exp(log_f(values)), times the block's factors, over its variables, and takes the log.
# It does so for each of some points, which log_f finds in `values$.u`.
log_averager <- function(block, values, adaptive, jump_at = function(points) NULL) {
  grid <- grid_of(without_variables(block, adaptive)$variables, values)
  nodes <- length(grid$log_weights)
  function(log_f, points) {
    weighed <- function(values) log_f(values) + log_factors(block$factors, values)
    in_parts(length(points), 2e5 / nodes, function(i) {
      rows <- at_rows(grid$values, rep(seq_len(nodes), each = length(i)))
      rows$.u <- rep(points[i], nodes)
      rows$.jump <- jump_at(rows$.u)
      logs <- or_nothing(log_average(weighed, block$variables[adaptive], rows))
      log_row_sums(matrix(logs + rep(grid$log_weights, each = length(i)), length(i)))
    })
  }
}

CORNERS <- c("abs", "pmin", "pmax", "floor", "ceiling")

has_corner <- function(formula) any(CORNERS %in% all.names(formula))

# The names that stand in a formula with a corner or a step, anywhere in these nodes.
names_at_corners <- function(nodes) {
  unlist(lapply(nodes, function(node) {
    rough_family <- isTRUE(node$family$up_to_constant) && !node$family$smooth
    c(names_in(if (rough_family) node$formulas else Filter(has_corner, node$formulas)), names_at_corners(node$children))
  }))
}

# A formula does not count as smooth, since it may have a narrow peak.
is_smooth <- function(node) {
  !isFALSE(node$family$smooth) && !isTRUE(node$family$up_to_constant) && all(vapply(node$children, is_smooth, TRUE))
}

# The variables that a fixed grid would not serve: the `sharp` ones, those at a corner, and any that depend on them.
adaptive_variables <- function(block, sharp) {
  cornered <- c(names_in(Filter(has_corner, block$factors)), names_at_corners(block$variables))
  adaptive <- character()
  for (name in names(block$variables)) {
    prior <- block$variables[[name]]
    is_rough <- name %in% c(sharp, cornered) || !is_smooth(prior)
    if (is_rough || any(prior$uses %in% adaptive)) adaptive <- c(adaptive, name)
  }
  adaptive
}

# ---- The distribution of a component, with a block integrated out ----

marginal <- function(node, block, values) {
  block <- block_around(block, node$uses)
  if (!length(block$variables) && node$kind %in% c("point", "member")) return(given(node, values))
  used <- c(node$uses, unlist(each(block$variables, "uses")), names_in(block$factors))
  integrated_marginal(node, block, values[intersect(names(values), used)])
}

integrated_marginal <- remembered(function(node, block, values) {
  terms <- as_sum(node, block, values)
  if (!is.null(terms)) return(cached(sum_of(terms, block, values)))
  if (!length(block$variables)) {
    return(switch(node$kind,
      meta_analysis = cached(meta_analytic_prior(node, values)),
      meta_regression = meta_regression_prior(node, values),
      given(node, values)
    ))
  }
  whole <- node
  while (whole$kind == "truncated") whole <- whole$children[[1]]
  cached(if (whole$kind == "member") averaged(node, block, values) else conditioned(node, block, values))
})

# A link is the historical effect plus a normal drift, and a member whose location is a hyperparameter is that
# hyperparameter plus a drift. If the two terms are independent, this gives their nodes and scales; otherwise NULL.
as_sum <- function(node, block, values) {
  location <- if (!is.null(node$family$location)) node$formulas[[node$family$location]]
  if (node$kind == "linked") {
    drift <- normal_on(identity_scale, 0, node$formulas$variance)
    terms <- list(centre = node$children[[1]], centre_scale = node$scale, drift = drift, scale = node$scale)
    centre_names <- terms$centre$uses
  } else if (is.name(location) && as.character(location) %in% names(block$variables)) {
    centre_names <- as.character(location)
    rest <- without_variables(block, centre_names)
    if (centre_names %in% c(names_in(rest$factors), unlist(each(rest$variables, "uses")))) return(NULL)
    formulas <- replace(node$formulas, node$family$location, list(0))
    drift <- new_node("member", formulas, family = node$family, scale = identity_scale)
    centre <- block$variables[[centre_names]]
    terms <- list(centre = centre, centre_scale = identity_scale, drift = drift, scale = member_scale(node, values))
  } else {
    return(NULL)
  }
  if (any(drift$uses %in% names(block_around(block, centre_names)$variables))) return(NULL)
  c(terms, list(absorbed = if (node$kind != "linked") centre_names))
}

at_least <- function(x, least) pmax(x, least)  # under a name that is not taken for a corner

sum_of <- function(terms, block, values) {
  block <- without_variables(block, terms$absorbed)
  centre <- marginal(terms$centre, block, values)
  least <- least_drift(completed(rescaled_anchor(centre$anchor, centre$scale, terms$centre_scale)))
  node <- terms$drift
  spread <- node$family$spread
  node$formulas[[spread]] <- call("at_least", node$formulas[[spread]], least^node$family$spread_power)
  block <- block_around(block, node$uses)
  if (length(block$variables)) {
    # A drift of uncertain spread has detail at every distance from 0, so it is interpolated in the log of that.
    drift <- cached(averaged(node, block, values), anchor(0, least))
  } else {
    drift <- given(node, values)
  }
  convolved(centre, drift, terms$scale, terms$centre_scale)
}

# What each variable does to a member when it alone moves by its own width: whether it moves a bound, and by how
# many widths it shifts the member. Also the variables' `scales`, and the `typical` member, with each at its centre.
probed <- function(node, block, values) {
  around <- list()
  scales <- list()
  for (name in names(block$variables)) {
    prior <- given(block$variables[[name]], values)
    near <- completed(prior$anchor)
    around[[name]] <- value_at(prior$scale, near$centre + near$width * -1:1)
    values[[name]] <- around[[name]][2]
    scales[[name]] <- prior$scale
  }
  moved <- lapply(setNames(nm = names(around)), function(name) given(node, replace(values, name, around[name])))
  typical <- given(node, values)
  shift <- function(member) diff(range(completed(member$anchor, 3)$centre)) / completed(typical$anchor)$width
  list(
    typical = typical, scales = scales,
    moves_lower = vapply(moved, function(member) length(member$scale$lower) > 1 && has_lower(member$scale), TRUE),
    moves_upper = vapply(moved, function(member) length(member$scale$upper) > 1 && has_upper(member$scale), TRUE),
    shifts = vapply(moved, shift, 0)
  )
}

# A member, truncated or not, averaged over a block.
averaged <- function(node, block, values) {
  probe <- probed(node, block, values)
  scale <- probe$typical$scale
  if (any(probe$moves_lower)) scale$lower <- -Inf
  if (any(probe$moves_upper)) scale$upper <- Inf

  variables <- names(block$variables)
  bounding <- variables[probe$moves_lower | probe$moves_upper]
  sharp <- c(bounding, names_at_corners(list(node)))
  shifts <- probe$shifts[variables %in% node$uses]
  # With three variables an adaptive integral is slow, so it is kept for a variable that moves the member far.
  if (length(variables) < 3 || max(shifts) > 6) sharp <- c(sharp, names(which.max(rev(shifts))))
  # A density jumps where a bound passes the point, and its average has a corner where that bound's own range ends.
  jump_at <- function(u) if (length(bounding)) value_at(scale, u)
  corners <- lapply(unlist(probe$scales[bounding]), coordinate_of, scale = scale)
  log_mean <- log_averager(block, values, adaptive_variables(block, sharp), jump_at)
  log_weight <- log_mean_weight(block, values)

  log_conditional <- function(values) {
    rows <- seq_len(count_rows(values))
    on_scale(given(node, values), scale)$log_density(rep_len(values$.u, length(rows)), rows)
  }
  typical <- on_scale(probe$typical, scale)
  near <- anchor(typical$anchor$centre, typical$anchor$width * max(1, sum(shifts) / 2))
  breaks <- c(typical$breaks, unname(corners))
  new_distribution(scale, function(u, row = 1) log_mean(log_conditional, u) - log_weight, near, breaks)
}

# Any other component: one variable is taken node by node on a fixed grid, and the rest are integrated given it.
# For a link, that is a variable which the historical effect and the variance share.
conditioned <- function(node, block, values) {
  shared <- names(block$variables)
  if (node$kind == "linked") {
    ancestors <- lapply(list(node$children[[1]]$uses, names_in(node$formulas)), with_ancestors, block$variables)
    shared <- c(Reduce(intersect, ancestors, shared), shared)
  }
  rest <- without_variables(block, shared[1])
  grid <- grid_of(block$variables[shared[1]], values)
  rows <- lapply(seq_along(grid$log_weights), function(i) at_rows(grid$values, i))
  log_weights <- grid$log_weights + vapply(rows, function(values) log_mean_weight(rest, values), 0)
  kept <- log_weights > -Inf
  mixed(lapply(rows[kept], function(values) marginal(node, rest, values)), log_weights[kept])
}
