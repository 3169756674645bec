# ---- A lattice over the hyperparameters that groups share ----
# A case takes one part of each hyperprior. Each of its continuous variables has an axis of evenly spaced `t`, which is
# stretched onto that variable's coordinate. A "table" has a row for each node of the axes of a few variables.

MOST_DIMENSIONS <- 4  # with more, the nodes of the whole lattice are sampled
HELD_AT <- 60         # a log beyond this is held there, and a logit at half of it

stretched <- function(t) t + (t / 3)^5

axis_coordinate <- function(axis, t = axis$t) axis$centre + axis$width * sinh(stretched(t))

axis_cell <- function(axis, t = axis$t) axis$step * axis$width * cosh(stretched(t)) * (1 + 5 * t^4 / 3^5)

new_axis <- function(near, step, range = c(-5, 5)) {
  t <- step * ceiling(range[1] / step):floor(range[2] / step)
  list(centre = near$centre, width = near$width, step = step, t = t)
}

# The cases of all the hyperparameters, from any one group.
shared_cases <- function(trial) {
  arm <- trial$arms[[1]]
  priors <- arm$hyperpriors
  known <- c(trial$constants, values_for(list(uses = unlist(each(priors, "uses"))), arm, trial$constants))
  lapply(cases_of(list(node = list(uses = names(priors)), factors = list()), priors, known), function(case) {
    c(case, list(fixed = case$values[intersect(names(priors), names(case$values))]))
  })
}

# The variables among these names, with those that their priors use.
variables_among <- function(names, case) intersect(names(case$variables), with_ancestors(names, case$variables))

# At rows of `t`, by variable: their `values`, and for each the `log_weights` of its prior, and whether it `is_remote`.
at_positions <- function(lattice, t) {
  known <- lattice$case$values
  log_weights <- list()
  is_remote <- list()
  for (name in names(t)) {
    axis <- lattice$axes[[name]]
    prior <- given(lattice$case$variables[[name]], known)
    u <- axis_coordinate(axis, t[[name]])
    log_weights[[name]] <- or_nothing(prior$log_density(u, seq_along(u)) + log(axis_cell(axis, t[[name]])))
    limit <- c(Inf, HELD_AT, HELD_AT / 2)[1 + has_lower(prior$scale) + has_upper(prior$scale)]
    known[[name]] <- value_at(prior$scale, pmin(pmax(u, -limit), limit))
    is_remote[[name]] <- abs(u) > limit / 2 & limit == HELD_AT
  }
  list(values = known[names(t)], log_weights = log_weights, is_remote = is_remote)
}

# The table of the variables that these names depend on. The first of its `variables` runs fastest.
table_of <- function(lattice, names) {
  variables <- variables_among(names, lattice$case)
  t <- as.list(expand.grid(each(lattice$axes[variables], "t")))
  table <- c(at_positions(lattice, t), list(variables = variables, t = t, size = count_rows(t)))
  table$is_outermost <- Map(function(along, is_remote) is_remote | along %in% range(along), t, table$is_remote)
  c(table, list(is_edge = Reduce(`|`, table$is_outermost, FALSE)))
}

# The lattice of a case on these axes, with a table for each hyperprior and one for the case's own weight.
new_lattice <- function(case, axes) {
  lattice <- list(case = case, axes = axes)
  lattice$priors <- lapply(setNames(nm = names(axes)), function(name) {
    table <- table_of(lattice, name)
    c(table, list(logs = table$log_weights[[name]]))
  })
  lattice$weight <- weight_table(lattice, case$factors, case$values)
  lattice
}

weight_table <- function(lattice, factors, known) {
  table <- table_of(lattice, names_in(factors))
  c(table, list(logs = rep_len(or_nothing(log_factors(factors, c(table$values, known))), table$size)))
}

# ---- Sums over the nodes ----

# The nodes numbered `i`, from 0, of some axes: the `positions` along each, and their `log_weight`.
listed_nodes <- function(axes, i) {
  counts <- lengths(each(axes, "t"))
  strides <- cumprod(c(1, counts))[seq_along(counts)]
  list(positions = Map(function(count, stride) i %/% stride %% count, counts, strides), log_weight = 0 * i)
}

# The same for `size` nodes that are drawn by a quasi-random sequence, each axis by its own `chances`.
sampled_nodes <- function(axes, i, size) {
  nodes <- list(positions = list(), log_weight = -log(size))
  primes <- Filter(function(n) n < 4 || all(n %% 2:sqrt(n) > 0), 2:500)
  for (j in seq_along(axes)) {
    chances <- if (is.null(axes[[j]]$chances)) cosh(axes[[j]]$t)^-2 else axes[[j]]$chances
    chances <- chances / sum(chances)
    position <- findInterval(((i + 0.5) * sqrt(primes[j])) %% 1, head(cumsum(chances), -1))
    nodes$positions[[names(axes)[j]]] <- position
    nodes$log_weight <- nodes$log_weight - log(chances)[position + 1]
  }
  nodes
}

# Calls `f(rows_in, log_weight)` on the nodes of these axes, a part at a time. `rows_in(table)` gives their rows in a
# table. With many axes it takes a sample of `sample_size` nodes.
over_nodes <- function(axes, f, part_size, sample_size = 0) {
  is_sampled <- length(axes) > MOST_DIMENSIONS
  size <- if (is_sampled) sample_size else prod(lengths(each(axes, "t")))
  for (first in seq(0, size - 1, part_size)) {
    i <- first:(min(first + part_size, size) - 1)
    nodes <- if (is_sampled) sampled_nodes(axes, i, size) else listed_nodes(axes, i)
    rows_of <- remembered(function(variables) {
      rows <- 0 * i
      for (name in rev(variables)) rows <- rows * length(axes[[name]]$t) + nodes$positions[[name]]
      as.integer(rows + 1)
    })
    f(function(table) rows_of(table$variables), nodes$log_weight)
  }
}

# Adds masses to those in these rows.
added_at <- function(masses, rows, more) {
  if (length(masses) == 1) return(masses + sum(more))
  sums <- rowsum(more, rows)
  i <- as.integer(rownames(sums))
  replace(masses, i, masses[i] + sums)
}

# Each of the `groups` is a list of terms, whose `weight` and `evidence` are tables of logs. A group's likelihood is the
# sum of its terms. This gives the `log_total` of the prior times all the likelihoods, and its shares by row: in each
# hyperprior's table, as `of_priors`, and in each term's evidence, as `of_terms`.
posterior_masses <- function(lattice, groups, sample_size) {
  of_priors <- lapply(each(lattice$priors, "size"), numeric)
  of_terms <- lapply(groups, lapply, function(term) numeric(term$evidence$size))
  top <- -1e300
  total <- 0
  add <- function(rows_in, logs) {
    for (table in c(lattice$priors, list(lattice$weight))) logs <- logs + table$logs[rows_in(table)]
    shares <- list()
    for (terms in groups) {
      each_term <- lapply(terms, function(term) {
        term$weight$logs[rows_in(term$weight)] + term$evidence$logs[rows_in(term$evidence)]
      })
      highest <- do.call(pmax, c(each_term, -1e300))
      each_term <- lapply(each_term, function(term) exp(term - highest))
      likelihood <- Reduce(`+`, each_term)
      logs <- logs + highest + log(likelihood)
      shares <- c(shares, list(lapply(each_term, `/`, pmax(likelihood, 1))))
    }
    if (max(logs) > top) {
      rescale <- function(masses) rapply(masses, `*`, how = "list", e2 = exp(top - max(logs)))
      of_priors <<- rescale(of_priors)
      of_terms <<- rescale(of_terms)
      total <<- total * exp(top - max(logs))
      top <<- max(logs)
    }
    kept <- which(logs > top - NEGLIGIBLE - log(1e10))
    masses <- exp(logs[kept] - top)
    total <<- total + sum(masses)
    of_priors <<- Map(function(old, table) added_at(old, rows_in(table)[kept], masses), of_priors, lattice$priors)
    added_to_term <- function(old, term, share) added_at(old, rows_in(term$evidence)[kept], masses * share[kept])
    of_terms <<- Map(Map, list(added_to_term), of_terms, groups, shares)
  }
  over_nodes(lattice$axes, add, 4e6 %/% (4 + sum(lengths(groups))), sample_size)
  normalised <- function(masses) rapply(masses, `/`, how = "list", e2 = max(total, 1e-300))
  list(log_total = top + log(total), of_priors = normalised(of_priors), of_terms = normalised(of_terms))
}

# ---- Where to lay the axes ----

# The masses of a variable's table, along its own axis.
along_axis <- function(masses, lattice, name) c(rowsum(masses, lattice$priors[[name]]$t[[name]]))

# The middle of a posterior on a coarse axis; or its peak, if that is much narrower.
anchor_on <- function(axis, masses) {
  u <- axis_coordinate(axis)
  near <- bulk(u, cumsum(masses) - masses / 2)
  density <- masses / axis_cell(axis)
  if (0.4 / max(density) < 0.7 * near$width) anchor(u[which.max(density)], 0.4 / max(density)) else near
}

# A coarse lattice is moved from the priors onto the posterior. The result has that `lattice`, with its `masses`.
# `groups_on(lattice)` gives the groups' terms.
pilot_of <- function(case, groups_on) {
  axes <- list()
  for (name in names(case$variables)) {
    centres <- at_positions(list(case = case, axes = axes), lapply(axes, function(axis) 0))$values
    axes[[name]] <- new_axis(completed(given(case$variables[[name]], c(centres, case$values))$anchor), 0.5)
  }
  for (round in 1:30) {
    lattice <- new_lattice(case, axes)
    masses <- posterior_masses(lattice, groups_on(lattice), 1e5)
    if (masses$log_total == -Inf) break
    moves <- vapply(names(axes), function(name) {
      old <- axes[[name]]
      near <- anchor_on(old, along_axis(masses$of_priors[[name]], lattice, name))
      axes[[name]] <<- new_axis(near, old$step)
      max(abs(near$centre - old$centre) / near$width, 2 * abs(log(near$width / old$width)))
    }, 0)
    if (all(moves < 0.6)) break
  }
  list(lattice = lattice, masses = masses$of_priors)
}

# The pilot's axes at the present fineness, as far as they have mass, even when that is multiplied by their values.
# Any further `masses` on the pilot's tables count too.
refined_lattice <- function(pilot, masses = pilot$masses, fineness = if (length(masses) > 2) 0.7 else 0.5) {
  coarse <- pilot$lattice
  step <- grids$step * fineness
  axes <- lapply(setNames(nm = names(coarse$axes)), function(name) {
    axis <- coarse$axes[[name]]
    sizes <- abs(coarse$priors[[name]]$values[[name]])
    typical <- max(sizes[abs(coarse$priors[[name]]$t[[name]]) <= 1])
    counts <- along_axis((pilot$masses[[name]] + masses[[name]]) * pmax(sizes / typical, 1), coarse, name) > 1e-10
    fine <- new_axis(axis, step, pmin(pmax(range(axis$t[counts], 0) + c(-0.6, 0.6), -5.5), 5.5))
    log_masses <- log(along_axis(pilot$masses[[name]], coarse, name) + 1e-6)
    c(fine, list(chances = exp(0.8 * approx(axis$t, log_masses, fine$t, rule = 2)$y)))
  })
  new_lattice(coarse$case, axes)
}
