# ---- A design with looks: the forward recursion ----
# Under one truth, a matrix holds the probability that the trial is still running and has each outcome, with a row for
# each node of the first group and a column for each of the second. At each analysis:
#   1. each group's new data, which are independent of those before, move that probability to the new outcomes;
#   2. what lies where the criteria are met ends there, and the rest runs on.

# An analysis of the trial with its `size`, its `groups`, and the `outcomes` that each can have under the truths `span`.
new_stage <- function(analysis, trial, span) {
  groups <- planned_groups(analysis)
  outcomes <- lapply(seq_along(groups), function(j) outcomes_of(groups[[j]], span[, j]))
  list(analysis = analysis, size = total_size(analysis, trial), groups = groups, outcomes = outcomes)
}

# The verdict finder of the outcomes that meet `finder`, but not `other`.
except <- function(finder, other) {
  force(finder)
  force(other)
  opposite <- function(verdict) list(cuts = verdict$cuts, first = !verdict$first)
  function(seconds) Map(function(a, b) all_of(list(a, opposite(b))), finder(seconds), other(seconds))
}

# The outcomes that end the trial at a stage, as verdict finders. If both lists are met, success wins.
# `success_ignoring_futility` is for the trials that never stop for futility.
regions_of <- function(stage, trial) {
  analysis <- stage$analysis
  if (has_forecast(analysis)) analysis <- with_forecast(analysis, trial, stage$outcomes)
  finder <- function(criteria) verdict_finder(criteria, analysis, stage$groups, stage$outcomes)
  success <- finder(analysis$success)
  list(success = success, futility = except(finder(analysis$futility), success), success_ignoring_futility = success)
}

gains_between <- function(earlier, later) unlist(Map(gain_between, earlier$groups, later$groups))

# The axis of each group at a stage, which follows the stage `before` (NULL for none) and leads to those `after`.
axes_of <- function(stage, before, after) {
  gains <- if (is.null(before)) vapply(stage$groups, information_of, 0) else gains_between(before, stage)
  if (!is.null(stage$outcomes[[1]]$se) && gains[1] == 0 && any(gains > 0)) {
    stop("the estimate of the treatment must gain patients whenever that of the control does", call. = FALSE)
  }
  all_gains <- do.call(rbind, c(list(gains), lapply(after, gains_between, earlier = stage)))
  axes <- list(listed_axis(0), listed_axis(0))
  for (j in seq_along(stage$groups)) {
    outcomes <- stage$outcomes[[j]]
    if (is.null(outcomes$se)) {
      axes[[j]] <- listed_axis(outcomes$values)
      next
    }
    # The less that a group gains before or after this stage, the narrower are the details of what is integrated.
    width <- outcomes$se * sqrt(min(1, all_gains[all_gains[, j] > 0, j] * outcomes$se^2))
    edges <- even_edges(outcomes$range, width, c(stage$jumps[[j]], if (gains[j] == 0) before$axes[[j]]$edges))
    if (j == 2 && !is.null(axes[[1]]$edges)) {
      edges <- followed_edges(edges, stage$regions, stage$outcomes[[1]]$range, axes[[1]]$width, outcomes$se)
    }
    axes[[j]] <- c(panel_axis(edges), list(width = width))
  }
  axes
}

# For each region, the shares of the nodes' weights that lie in it.
shares_of <- function(stage) {
  first <- stage$axes[[1]]
  lapply(stage$regions, function(region) {
    meeting(region(stage$axes[[2]]$nodes))(function(cuts) shares_below(first, cuts), length(first$nodes))
  })
}

# The stage with its `axes` and those `shares`.
with_shares <- function(stage, before, after) {
  stage$axes <- axes_of(stage, before, after)
  stage$shares <- shares_of(stage)
  stage
}

# The stages of the `looks` in order, and of the `finals`: one for each size that the final analysis can have.
stages_of <- function(trial, span) {
  looks <- lapply(seq_along(trial$looks), function(k) new_stage(look_analysis(trial, k), trial, span))
  last <- length(looks)
  is_resized <- length(looks[[last]]$analysis$resize) > 0
  if (is_resized) looks[[last]] <- with_final_sizes(looks[[last]], trial)
  finals <- lapply(if (is_resized) looks[[last]]$finals else list(trial), new_stage, trial, span)
  for (k in seq_along(looks)) {
    looks[[k]]$regions <- regions_of(looks[[k]], trial)
    looks[[k]] <- with_shares(looks[[k]], if (k > 1) looks[[k - 1]], if (k < last) looks[k + 1] else finals)
  }
  finals <- lapply(finals, function(final) {
    final$regions <- regions_of(final, trial)
    with_shares(if (is_resized) after_resizing(final, looks[[last]]) else final, looks[[last]], list())
  })
  if (is_resized) looks[[last]]$leads_to <- final_numbers(looks[[last]])
  list(looks = looks, finals = finals)
}

# ---- Under one truth ----

# The stage with `likely`: for each axis, the indices of the nodes that are likely under a truth.
under_truth <- function(stage, truth) {
  stage$likely <- list(1, 1)
  for (j in seq_along(stage$groups)) {
    ends <- outcomes_of(stage$groups[[j]], truth[j])$range
    stage$likely[[j]] <- which(stage$axes[[j]]$nodes >= ends[1] & stage$axes[[j]]$nodes <= ends[2])
  }
  stage
}

# The likely part of a matrix that has an entry for each pair of nodes.
likely_part <- function(whole, stage) whole[stage$likely[[1]], stage$likely[[2]], drop = FALSE]

# For group j: the probability of each likely node of the stage `to`, in a row, given each of the stage `from`.
transition <- function(from, to, j, truth) {
  if (j > length(to$groups)) return(matrix(1))
  likelihood <- to$groups[[j]]$likelihood
  information <- information_of(to$groups[[j]])
  gain <- if (is.null(from)) information else gain_between(from$groups[[j]], to$groups[[j]])
  old <- if (is.null(from)) 0 else from$axes[[j]]$nodes[from$likely[[j]]]
  new <- to$axes[[j]]$nodes[to$likely[[j]]]
  if (gain == 0) {
    if (is.null(to$axes[[j]]$edges)) return(1 * outer(new, old, `==`))
    return(regridding(from$axes[[j]], to$axes[[j]])[to$likely[[j]], from$likely[[j]], drop = FALSE])
  }
  if (likelihood$is_estimate) {
    # The new estimate is a weighted mean of the old one and that of the new data.
    expected <- old + (truth[j] - old) * gain / information
    return(dnorm(outer(new, expected, `-`), sd = sqrt(gain) / information) * to$axes[[j]]$weights[to$likely[[j]]])
  }
  added <- outer(new, old, `-`)
  counts <- as.numeric(0:min(max(added, 0), likelihood$most(gain)))
  chances <- exp(likelihood$log_density(coordinate_of(likelihood$scale, truth[j]), counts, gain))
  matrix(c(chances, 0)[match(added, counts, nomatch = length(counts) + 1)], length(new))
}

# Step 1, for each of a list of matrices.
moved <- function(running, from, to, truth) {
  first <- transition(from, to, 1, truth)
  second <- transition(from, to, 2, truth)
  lapply(running, function(probabilities) first %*% tcrossprod(probabilities, second))
}

# The probability of ending at a stage in each region. Two tallies of the trials have `reached` it: those that have
# `obeyed` each stop for futility, and those that have `ignored` them.
ended <- function(reached, stage) {
  tallies <- c(success = "obeyed", futility = "obeyed", success_ignoring_futility = "ignored")
  vapply(names(tallies), function(name) sum(reached[[tallies[name]]] * likely_part(stage$shares[[name]], stage)), 0)
}

# Step 2.
still_running <- function(reached, stage) {
  shares <- lapply(stage$shares, likely_part, stage)
  no_success <- 1 - shares$success
  list(obeyed = reached$obeyed * (no_success - shares$futility), ignored = reached$ignored * no_success)
}

# The design's metrics under one truth, which has each group's own parameter.
sequential_metrics <- function(stages, truth) {
  running <- list(obeyed = matrix(1), ignored = matrix(1))
  before <- NULL
  endings <- NULL
  expected_size <- 0
  for (stage in lapply(stages$looks, under_truth, truth)) {
    reached <- moved(running, before, stage, truth)
    here <- ended(reached, stage)
    endings <- rbind(endings, here)
    expected_size <- expected_size + (here[["success"]] + here[["futility"]]) * stage$size
    running <- still_running(reached, stage)
    before <- stage
  }
  at_the_end <- 0
  for (number in seq_along(stages$finals)) {
    final <- under_truth(stages$finals[[number]], truth)
    leads_here <- if (is.null(before$leads_to)) 1 else likely_part(before$leads_to, before) == number
    starting <- lapply(if (isTRUE(final$adds_nothing)) reached else running, `*`, leads_here)
    at_the_end <- at_the_end + ended(moved(starting, before, final, truth), final)
    expected_size <- expected_size + sum(running$obeyed * leads_here) * final$size
  }
  endings <- pmin(pmax(rbind(endings, at_the_end), 0), 1)
  reasons <- c("success", "futility")
  paths <- sprintf("looks.%d.%s", rep(seq_len(nrow(endings)) - 1, each = 2), reasons)
  totals <- pmin(colSums(endings), 1)[c("success", "success_ignoring_futility")]
  c(totals, expected_size = expected_size, setNames(c(t(endings[, reasons])), paths))
}

sequential_design <- function(trial, span) {
  stages <- stages_of(trial, span)
  function(truths) t(apply(unname(truths), 1, function(truth) sequential_metrics(stages, truth)))
}
