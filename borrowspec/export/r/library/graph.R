# ---- The nodes of a prior ----
# A node only records what the spec declares. Its arguments are kept as formulas, because they may use hyperparameters
# and data. `uses` names all that it depends on.

new_node <- function(kind, formulas = list(), children = list(), ...) {
  uses <- unique(c(names_in(formulas), unlist(each(children, "uses"))))
  list(kind = kind, formulas = formulas, children = children, uses = uses, ...)
}

quoted <- function(...) eval(substitute(alist(...)))

# All the probability on one value.
point <- function(value) new_node("point", list(value = substitute(value)))

# A member of a family, with the family's parameters by name.
member <- function(.family, ...) new_node("member", quoted(...), family = .family)

mixture <- function(...) {
  parts <- list(...)
  new_node("mixture", each(parts, "weight"), each(parts, "prior"), labels = each(parts, "name"))
}

part <- function(weight, prior, name = NULL) list(weight = substitute(weight), prior = prior, name = name)

# A prior within bounds, divided by its mass there.
truncated <- function(prior, lower, upper) {
  new_node("truncated", list(lower = substitute(lower), upper = substitute(upper)), list(prior))
}

# Normal around a historical effect on the working scale, with that effect integrated out.
linked <- function(historical, variance, scale) {
  new_node("linked", list(variance = substitute(variance)), list(historical), scale = scale)
}

# The value in a new study, given earlier `studies`. `mean` is NULL if its prior is flat.
meta_analysis <- function(likelihood, studies, heterogeneity, mean = NULL) {
  priors <- c(list(heterogeneity), if (!is.null(mean)) list(mean))
  new_node("meta_analysis", do.call(c, studies), priors, likelihood = likelihood, scale = likelihood$scale)
}

study <- function(outcome, size) list(outcome = substitute(outcome), size = substitute(size))

# The same with covariates or strata. `coefficients` has the priors of the mean and of each covariate's coefficient,
# with NULL for a flat one, and `strata` those of the between-study sds. The new study's setting is `current`.
meta_regression <- function(likelihood, rows, current, coefficients, strata) {
  formulas <- c(each(rows, "outcome"), each(rows, "size"), do.call(c, each(c(rows, list(current)), "covariates")))
  priors <- c(Filter(Negate(is.null), coefficients), strata)
  new_node(
    "meta_regression", formulas, priors,
    likelihood = likelihood, scale = likelihood$scale,
    rows = rows, current = current, coefficients = coefficients, strata = strata
  )
}

# The position of a stratum, and the value of each covariate.
setting <- function(.stratum, ...) list(stratum = .stratum, covariates = quoted(...))

# Rows with one number are one study, and share its effect.
study_row <- function(number, outcome, size, setting) {
  c(list(study = number, outcome = substitute(outcome), size = substitute(size)), setting)
}

# Normal on a scale, with formulas for the mean and the variance there.
normal_on <- function(scale, mean, variance) {
  new_node("member", list(m = mean, v = variance), family = normal_family, scale = scale)
}

# The scale of a member's formulas. It is that of the family's support, unless the node names another.
member_scale <- function(node, parameters) {
  if (!is.null(node$scale)) return(node$scale)
  scale_of(evaluated(node$family$lower, parameters), evaluated(node$family$upper, parameters))
}

# ---- From a prior to its components ----
# A component is a node without mixtures, the `factors` of its weight, and the `path` of names that leads to it.

components_of <- function(node, values) {
  switch(node$kind,
    mixture = mixture_components(node, values),
    truncated = truncated_components(node, values),
    linked = lapply(components_of(node$children[[1]], values), function(component) {
      component$node <- linked_component(component$node, node$formulas$variance, node$scale, values)
      component
    }),
    list(list(node = node, factors = list(), path = NULL))
  )
}

mixture_components <- function(node, values) {
  components <- list()
  for (k in seq_along(node$children)) {
    for (component in components_of(node$children[[k]], values)) {
      component$factors <- c(node$formulas[k], component$factors)
      component$path <- c(node$labels[[k]], component$path)
      components <- c(components, list(component))
    }
  }
  components
}

# Variances add wherever the historical effect is itself a point, normal or linked.
linked_component <- function(historical, variance, scale, values) {
  formulas <- historical$formulas
  if (historical$kind == "point") return(normal_on(scale, call("coordinate_of", scale, formulas$value), variance))
  if (isTRUE(historical$family$is_normal) && identical(member_scale(historical, values), scale)) {
    return(normal_on(scale, formulas$m, call("+", formulas$v, variance)))
  }
  if (historical$kind == "linked") {
    variance <- call("+", formulas$variance, variance)
    historical <- historical$children[[1]]
  }
  new_node("linked", list(variance = variance), list(historical), scale = scale)
}

# Each component is cut, and its weight is multiplied by the mass that it keeps.
truncated_components <- function(node, values) {
  components <- components_of(node$children[[1]], values)
  cut <- function(whole) if (whole$kind == "point") whole else new_node("truncated", node$formulas, list(whole))
  if (length(components) == 1) {
    components[[1]]$node <- cut(components[[1]]$node)
    return(components)
  }
  ends <- lapply(node$formulas, evaluated, values)
  logs <- vapply(each(components, "node"), function(whole) log_mass_between(given(whole, values), ends), 0)
  weights <- Map(function(component, log_mass) {
    Reduce(function(a, b) call("*", a, b), component$factors, exp(log_mass - max(logs)))
  }, components, logs)
  total <- call("Reduce", `+`, as.call(c(quote(list), weights)))
  for (k in seq_along(components)) {
    components[[k]]$factors <- list(call("/", weights[[k]], total))
    if (logs[k] > -Inf) components[[k]]$node <- cut(components[[k]]$node)
  }
  components
}

# ---- From a component to its cases ----
# A case takes one component of each hyperprior. A hyperparameter then has a value, or is one of the continuous
# `variables`, each of which comes after those that its prior uses.

# `wanted`, and all that the `nodes` of those names use in turn.
with_ancestors <- function(wanted, nodes) {
  repeat {
    more <- union(wanted, unlist(each(nodes[intersect(wanted, names(nodes))], "uses")))
    if (length(more) == length(wanted)) return(wanted)
    wanted <- more
  }
}

cases_of <- function(component, hyperpriors, values) {
  used <- with_ancestors(union(component$node$uses, names_in(component$factors)), hyperpriors)
  cases <- list(list(values = values, variables = list(), factors = component$factors))
  for (name in intersect(names(hyperpriors), used)) {
    cases <- do.call(c, lapply(cases, function(case) {
      lapply(components_of(hyperpriors[[name]], case$values), function(chosen) {
        case$factors <- c(case$factors, chosen$factors)
        if (chosen$node$kind == "point") {
          case$values[[name]] <- evaluated(chosen$node$formulas$value, case$values)
        } else {
          case$variables[[name]] <- chosen$node
        }
        case
      })
    }))
  }
  cases
}

# A prior as a list of parts, one for each case of each component. A part has a `log_weight`, a `distribution` with
# every hyperparameter integrated out, and the names of its component and of the mixtures that hold it.
# `log_share` takes each weight of 0 as a tiny number, and so weighs the parts of a component that has no weight.
parts_of <- remembered(function(node, values, hyperpriors = list()) {
  parts <- list()
  for (component in components_of(node, values)) {
    labels <- Reduce(function(outer, inner) paste0(outer, "/", inner), component$path, accumulate = TRUE)
    for (case in cases_of(component, hyperpriors, values)) {
      log_weight <- log_mean_weight(case, case$values)
      log_share <- log_weight
      if (log_weight == -Inf) {
        is_zero <- vapply(case$factors, function(factor) {
          log_mean_weight(list(variables = case$variables, factors = list(factor)), case$values) == -Inf
        }, TRUE)
        case$factors <- case$factors[!is_zero]
        log_share <- log_mean_weight(case, case$values) - 1e4 * sum(is_zero)
      }
      distribution <- marginal(component$node, case, case$values)
      parts <- c(parts, list(list(
        log_weight = log_weight, log_share = log_share, distribution = distribution, labels = unlist(labels)
      )))
    }
  }
  parts
})
