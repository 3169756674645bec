# ---- The design of groups with counts and one analysis ----
# Every outcome of all the groups together is judged. A criterion's value is a ratio of two sums over the lattice, each
# of a product with one factor for each group, so all the outcomes' values come from products of matrices.
# Components whose hyperparameters are independent are summed apart, in blocks, for each set of groups that takes them.

MOST_OUTCOMES <- 1e5

# The value of a criterion under each row of a term.
term_values <- function(criterion, term, trial) {
  posterior <- term$posterior
  if (criterion$kind == "probability") return(probability_under(list(posterior), criterion, trial))
  if (is_atom(posterior) || identical(criterion$value, linear_mean)) return(criterion$estimand(row_means(posterior)))
  criterion$value(criterion, list(list(weights = 1, distributions = list(posterior))), trial)
}

# For each component, and for the case's own weight, the variables of its block.
blocks_of <- function(lattice, terms) {
  blocks <- lapply(terms, function(term) union(term$weight$variables, term$evidence$variables))
  ties <- c(blocks, each(c(lattice$priors, list(lattice$weight)), "variables"))
  tied <- function(names) {
    for (pass in seq_along(lattice$axes)) for (tie in ties) if (any(tie %in% names)) names <- union(names, tie)
    intersect(names(lattice$axes), names)
  }
  # A component without variables joins the first block.
  all_blocks <- unique(lapply(names(lattice$axes), tied))
  if (!length(all_blocks)) all_blocks <- list(character())
  list(variables = all_blocks, of_term = match(lapply(blocks, tied), all_blocks, nomatch = 1))
}

# Row by row, the products of every row of each of the matrices. The first matrix's rows run fastest.
row_products <- function(matrices, columns) {
  paired <- function(a, b) {
    a[rep(seq_len(nrow(a)), nrow(b)), , drop = FALSE] * b[rep(seq_len(nrow(b)), each = nrow(a)), , drop = FALSE]
  }
  Reduce(paired, matrices, matrix(1, 1, columns))
}

# For one block: the sum for every outcome, in a column for the predictive and in one for each of the `questions`.
# Each group has one more outcome, which stands for its taking a component of another block.
block_sums <- function(lattice, variables, members, groups, questions) {
  counts <- lengths(groups) + 1
  is_left <- cumprod(counts) <= sqrt(prod(counts)) * sqrt(counts)
  tables <- c(lattice$priors[variables], if (any(lattice$weight$variables %in% variables)) list(lattice$weight))
  sums <- 0
  over_nodes(lattice$axes[variables], part_size = 2000, function(rows_in, logs) {
    for (table in tables) logs <- logs + table$logs[rows_in(table)]
    factors <- function(g, criterion = 0) {
      rbind(do.call(rbind, lapply(groups[[g]], function(terms) {
        Reduce(`+`, lapply(terms[members], function(term) {
          rows <- rows_in(term$evidence)
          mass <- exp(term$weight$logs[rows_in(term$weight)] + term$evidence$logs[rows])
          if (criterion) ifelse(mass > 0, mass * term$values[[criterion]][rows], 0) else mass
        }), 0 * exp(logs))
      })), 1)
    }
    plain <- lapply(seq_along(groups), factors)
    summed <- function(matrices) {
      left <- row_products(matrices[is_left], length(logs))
      c(tcrossprod(left * rep(exp(logs), each = nrow(left)), row_products(matrices[!is_left], length(logs))))
    }
    asked <- function(g, criterion) summed(replace(plain, g, list(factors(g, criterion))))
    sums <<- sums + do.call(cbind, c(list(summed(plain)), Map(asked, questions$g, questions$criterion)))
  })
  sums
}

# The sum over the ways to share out the groups that are `left` among the blocks.
# `outcomes` has a column for each group, with its outcomes counted from 0.
shared_out <- function(sums, outcomes, counts, left = rep(TRUE, length(counts))) {
  strides <- cumprod(c(1, counts + 1))[seq_along(counts)]
  taken_by_first <- function(taken) {
    sums[[1]][1 + outcomes %*% (strides * taken) + sum((counts * strides)[!taken]), , drop = FALSE]
  }
  if (length(sums) == 1) return(taken_by_first(left))
  ways <- as.matrix(expand.grid(lapply(left, function(is_left) unique(c(FALSE, is_left)))))
  total <- 0
  for (i in seq_len(nrow(ways))) {
    total <- total + taken_by_first(ways[i, ]) * shared_out(sums[-1], outcomes, counts, left & !ways[i, ])
  }
  total
}

# The same for one case of the hyperpriors. Its lattice covers the prior, and is densest where typical outcomes lead.
case_sums <- function(case, trials, listed, outcomes, questions) {
  terms_after <- function(trial, outcome, lattice) {
    arm <- trial$arms[[1]]
    group_terms(trial, c(arm$planned, setNames(list(outcome), arm$groups[[1]]$outcome)), NULL, lattice)
  }
  typical <- lapply(listed, function(own) round(mean(own$values %*% own$chances)))
  pilot <- pilot_of(case, function(lattice) Map(terms_after, trials, typical, list(lattice)))
  widened <- function(axis) replace(axis, "width", 1.5 * axis$width)
  pilot$lattice <- new_lattice(case, lapply(pilot$lattice$axes, widened))
  lattice <- refined_lattice(pilot, posterior_masses(pilot$lattice, list(), 1e5)$of_priors, 0.5)
  judged <- function(trial, outcome) {
    lapply(terms_after(trial, outcome, lattice), function(term) {
      values <- lapply(trial$success, term_values, term, trial)
      c(term, list(values = lapply(values, rep_len, term$evidence$size)))
    })
  }
  groups <- Map(function(trial, own) lapply(own$values, judged, trial = trial), trials, listed)
  blocks <- blocks_of(lattice, groups[[1]][[1]])
  sums <- lapply(seq_along(blocks$variables), function(b) {
    block_sums(lattice, blocks$variables[[b]], blocks$of_term == b, groups, questions)
  })
  shared_out(sums, outcomes, lengths(groups)) * if (length(lattice$weight$variables)) 1 else exp(lattice$weight$logs)
}

# Whether each of these values meets a criterion. One within the integrals' tolerance of the threshold equals it.
meets <- function(values, criterion) {
  excess <- (values - criterion$threshold) * if (startsWith(criterion$comparison, ">")) 1 else -1
  tie <- 1e-9 * abs(criterion$threshold)
  if (endsWith(criterion$comparison, "=")) excess >= -tie else excess > tie
}

groups_design <- function(protocol, spans) {
  trials <- protocol$substudies
  listed <- Map(function(trial, span) outcomes_of(planned_groups(trial)[[1]], span[, 1]), trials, spans)
  counts <- lengths(each(listed, "values"))
  if (prod(counts) > MOST_OUTCOMES) too_many()
  outcomes <- as.matrix(expand.grid(lapply(counts - 1, seq, from = 0)))
  questions <- expand.grid(criterion = seq_along(trials[[1]]$success), g = seq_along(trials))
  sums <- Reduce(`+`, lapply(shared_cases(trials[[1]]), case_sums, trials, listed, outcomes, questions))
  succeeds <- matrix(nrow(questions) > 0, nrow(outcomes), length(trials))
  for (i in seq_len(nrow(questions))) {
    g <- questions$g[i]
    succeeds[, g] <- succeeds[, g] & meets(sums[, i + 1] / sums[, 1], trials[[g]]$success[[questions$criterion[i]]])
  }
  if (anyNA(succeeds)) no_posterior()
  function(truth) {
    under_truth <- function(own, span, value) own$chances[, match(value, span[, 1]), drop = FALSE]
    chance <- c(row_products(Map(under_truth, listed, spans, truth), 1))
    own <- lapply(colSums(chance * succeeds), function(success) c(success = success))
    none_succeeds <- function(among) 1 - sum(chance[rowSums(succeeds[, among, drop = FALSE]) > 0])
    whole <- whole_trial_metrics(protocol, truth, none_succeeds)
    whole[["all_succeed"]] <- sum(chance[rowSums(!succeeds) == 0])
    c(labelled("groups", protocol$labels, own), whole)
  }
}
