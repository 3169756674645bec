# ---- The design of several arms ----
# Given the control's outcome at every analysis, which is its "path", the comparisons are independent. So the
# probability that none of some succeeds is a product, averaged over the paths.

MOST_PATHS <- 4e6

# The analyses of one comparison in order, with their axes and regions.
comparison_stages <- function(trial, span) {
  if (length(trial$looks)) return(do.call(c, unname(stages_of(trial, span))))
  stage <- new_stage(trial, trial, span)
  stage$regions <- regions_of(stage, trial)
  list(with_shares(stage, NULL, list()))
}

# Each comparison's stages, with one axis for the control's estimate that has the edges of them all.
on_common_axes <- function(comparisons) {
  for (k in seq_along(comparisons[[1]])) {
    edges <- sort(unique(unlist(lapply(comparisons, function(stages) stages[[k]]$axes[[2]]$edges))))
    if (is.null(edges)) next
    for (i in seq_along(comparisons)) {
      comparisons[[i]][[k]]$axes[[2]] <- panel_axis(edges)
      comparisons[[i]][[k]]$shares <- shares_of(comparisons[[i]][[k]])
    }
  }
  comparisons
}

# For each analysis, the likely paths up to it: each one's `chance`, its `node` there, and the path `before` it.
# NULL if they are too many.
control_paths <- function(stages, truth) {
  paths <- list()
  last <- list(chance = 1, node = 1)
  for (k in seq_along(stages)) {
    steps <- transition(if (k > 1) stages[[k - 1]], stages[[k]], 2, truth)
    is_final <- k == length(stages)
    if (nrow(steps) * length(last$node) > MOST_PATHS * if (is_final) 5 else 1) return(NULL)
    chances <- steps[, last$node, drop = FALSE] * rep(last$chance, each = nrow(steps))
    kept <- which(abs(chances) > grids$tolerance / 1e5)
    last <- list(chance = chances[kept], node = row(chances)[kept], before = col(chances)[kept])
    if (!is_final && length(kept) * length(stages[[k]]$likely[[1]]) > 5 * MOST_PATHS) return(NULL)
    paths[[k]] <- last
  }
  paths
}

# For each whole path, the probability that the comparison succeeds, with every stop for futility obeyed.
success_by_path <- function(stages, paths, truth) {
  running <- matrix(1)  # a row for each outcome of the arm, and a column for each path so far
  success <- 0
  for (k in seq_along(stages)) {
    path <- paths[[k]]
    reached <- transition(if (k > 1) stages[[k - 1]], stages[[k]], 1, truth) %*% running
    shares <- lapply(stages[[k]]$shares, likely_part, stages[[k]])
    success <- success[path$before] + crossprod(shares$success, reached)[cbind(path$node, path$before)]
    if (k == length(stages)) return(success)
    running <- reached[, path$before, drop = FALSE] * (1 - shares$success - shares$futility)[, path$node, drop = FALSE]
  }
}

arms_design <- function(protocol, spans) {
  trials <- lapply(protocol$substudies, with_fractions, protocol, function(number) planned_at_look(protocol, number))
  comparisons <- on_common_axes(Map(comparison_stages, trials, spans))
  function(truth) {
    own <- Map(function(stages, truth) {
      last <- length(stages)
      metrics <- sequential_metrics(list(looks = stages[-last], finals = stages[last]), truth)
      if (last > 1) metrics else metrics["success"]
    }, comparisons, truth)
    found <- labelled("comparisons", protocol$labels, own)
    likely <- Map(function(stages, truth) lapply(stages, under_truth, truth), comparisons, truth)
    paths <- control_paths(likely[[1]], truth[[1]])
    if (is.null(paths)) return(found)
    chance <- paths[[length(paths)]]$chance
    successes <- Map(success_by_path, likely, list(paths), truth)
    none_succeeds <- function(among) 1 - sum(chance * (1 - Reduce(`*`, lapply(successes[among], function(q) 1 - q))))
    c(found, whole_trial_metrics(protocol, truth, none_succeeds), all_succeed = sum(chance * Reduce(`*`, successes)))
  }
}
