# ---- Looks ----
# A look is analysed as a trial of its own, which has the sizes so far and the look's criteria.

# `sizes` has a list for each arm. `rules` is a function of look.fraction, and gives the result of `look_rules`.
look <- function(sizes, rules) list(sizes = sizes, rules = rules)

look_rules <- function(success = list(), futility = list(), resize = list()) as.list(environment())

# The trial with other sizes for its arms.
with_sizes <- function(trial, sizes) {
  for (i in seq_along(trial$arms)) trial$arms[[i]]$planned <- sizes[[i]]
  trial
}

# What grows as a group recruits: the size of a count, or the precision of an estimate.
information_of <- function(group) if (group$likelihood$is_estimate) group$planned^-2 else group$planned

# The information that a group gains between two analyses. What is only rounding counts as none.
gain_between <- function(earlier, later) {
  gain <- information_of(later) - information_of(earlier)
  if (abs(gain) > 1e-12 * information_of(later)) gain else 0
}

# The size of an analysis, all groups together: its patients or exposure. If the plan of the `trial` gives only a
# standard error, it is the share of that plan's information.
total_size <- function(analysis, trial) {
  amounts <- function(analysis) {
    unlist(lapply(planned_groups(analysis), function(group) analysis$arms[[group$arm]]$planned[[group$amount]]))
  }
  if (length(amounts(trial)) == length(planned_groups(trial))) return(sum(amounts(analysis)))
  information <- function(analysis) sum(vapply(planned_groups(analysis), information_of, 0))
  information(analysis) / information(trial)
}

# In a trial that ends at a number of events, an analysis has its data as its sizes, and their events count.
fraction_of <- function(analysis, trial) {
  if (is.null(trial$events)) {
    planned <- total_size(trial, trial)
    return(if (planned > 0) total_size(analysis, trial) / planned else 1)
  }
  events_in <- function(group) analysis$arms[[group$arm]]$planned[[group$outcome]]
  sum(vapply(planned_groups(analysis), events_in, 0)) / trial$events
}

# The look with this number, at these sizes, as a trial. One comparison of several has its `fraction_at` each look.
look_analysis <- function(trial, number, sizes = trial$looks[[number]]$sizes) {
  analysis <- with_sizes(trial, sizes)
  analysis$fraction <- if (is.null(trial$fraction_at)) fraction_of(analysis, trial) else trial$fraction_at(number)
  rules <- trial$looks[[number]]$rules(analysis$fraction)
  for (key in c("success", "futility")) {
    analysis[[key]] <- lapply(rules[[key]], function(rule) if (rule$kind == "forecast") rule else located(rule, trial))
  }
  analysis$resize <- rules$resize
  analysis
}

has_forecast <- function(analysis) "forecast" %in% unlist(each(c(analysis$success, analysis$futility), "kind"))

# ---- Data at a look ----

# For each criterion of the list at `path`: its value, and 1 if it is met, 0 if not, or NA if it has no value.
judged_criteria <- function(criteria, path, posteriors, trial) {
  values <- criteria_results(criteria, path, posteriors, trial)
  met <- vapply(seq_along(criteria), function(i) margin_at(criteria[[i]], values[[i]], posteriors) > 0, TRUE)
  c(values, setNames(met, sprintf("%s.%d.met", path, seq_along(criteria) - 1)))
}

# The trial at the sizes whose success is predicted from data at a look. Patients behind an estimate keep the sd of
# those seen. A group that has overrun its plan stays as it is, so long as another still has data to come.
predicted_trial <- function(trial, scenario) {
  for (group in planned_groups(trial)) {
    data <- scenario$data[[group$arm]]
    share <- data[[group$amount]] / trial$arms[[group$arm]]$planned[[group$amount]]
    if (group$likelihood$is_estimate && !scenario$n_is_implied[group$arm] && isTRUE(is.finite(log(share)))) {
      trial$arms[[group$arm]]$planned[[group$size]] <- data[[group$size]] * sqrt(share)
    }
  }
  seen <- planned_groups(with_sizes(trial, scenario$data))
  gains <- unlist(Map(gain_between, seen, planned_groups(trial)))
  for (group in seen[gains < 0 & any(gains > 0)]) {
    sizes <- intersect(c(group$size, group$amount), names(trial$arms[[group$arm]]$planned))
    trial$arms[[group$arm]]$planned[sizes] <- scenario$data[[group$arm]][sizes]
  }
  trial
}

# The data to come are predicted as totals, under a likelihood whose settings are known.
can_be_predicted <- function(scenario, trial) {
  has_totals <- function(arm, table) is.null(arm$rows) || is.null(table) || is_as_planned(arm, table)
  !length(trial$shared) && all(unlist(Map(has_totals, trial$arms[seq_along(scenario$patients)], scenario$patients)))
}

look_results <- function(scenario, posteriors, trial) {
  analysis <- look_analysis(trial, scenario$look, scenario$data)
  found <- c(look.fraction = analysis$fraction)
  if (has_forecast(analysis) && !can_be_predicted(scenario, trial)) {
    analysis$forecast <- function(posteriors) NA_real_
    found[["predictive_success"]] <- NA
  } else if (has_forecast(analysis)) {
    seen <- lapply(planned_groups(analysis), function(group) {
      outcome <- scenario$data[[group$arm]][[group$outcome]]
      list(range = c(outcome, outcome))
    })
    analysis <- with_forecast(analysis, predicted_trial(trial, scenario), seen)
    found[["predictive_success"]] <- analysis$forecast(posteriors)
  }
  c(
    found,
    judged_criteria(analysis$success, "criteria", posteriors, analysis),
    judged_criteria(analysis$futility, "futility", posteriors, analysis),
    if (length(analysis$resize)) resize_results(analysis, posteriors, trial)
  )
}

# The decision for the data whose `results` stand at `path`. If both lists are met, success wins.
# It is NA if it turns on a criterion that has no value.
decision_at <- function(results, path) {
  is_met <- function(list) {
    met <- results[intersect(sprintf("%s.%s.%d.met", path, list, seq_along(results) - 1), names(results))]
    length(met) > 0 && all(met == 1)
  }
  without_success <- c("continue", "stop")[1 + is_met("futility")]
  under(path, c(decision = c(without_success, "go")[1 + is_met("criteria")]))
}
