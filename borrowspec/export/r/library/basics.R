# ---- Basics: sums of logarithms, formulas, and the loop that refines every grid ----

SCRIPT <- environment()

# Compiling these functions would take longer than running them. The script's last line puts the setting back.
jit_level <- compiler::enableJIT(0)

# How finely everything is integrated. `converged` raises the level until the results stand still.
grids <- new.env()

refine <- function(level) {
  grids$level <- level
  grids$tolerance <- max(10^(-6 - level), 1e-10)  # of an adaptive integral
  grids$step <- 0.3 / 1.45^(level - 1)            # of a fixed grid
  grids$depth <- 30 * level                       # a fixed grid drops nodes whose log weight is this far down
}
refine(1)

# Runs `compute`, which gives a named vector, on finer and finer grids until two runs agree within these accuracies.
# That of means is relative to the largest of them, or to the vector's attribute "spread" if that is larger.
# A size has the accuracy of a probability, relative to itself.
# Results whose paths match the pattern `optional` are left out if they are still moving when the others have settled.
converged <- function(compute, probability = 1e-6, mean = 1e-6, log_predictive = 1e-6, optional = "^$") {
  for (level in 1:5) {
    refine(level)
    found <- suppressWarnings(compute())
    spread <- attr(found, "spread")
    found <- c(found)
    if (level > 1) {
      is_mean <- endsWith(names(found), ".mean")
      allowed <- rep(probability, length(found))
      allowed[endsWith(names(found), ".log_predictive")] <- log_predictive
      is_size <- grepl("(size|sizes[.](treatment|control))$", names(found))
      allowed[is_size] <- probability * pmax(found[is_size], 1, na.rm = TRUE)
      allowed[is_mean] <- mean * max(pmin(abs(found), abs(coarser))[is_mean], spread, 0, na.rm = TRUE)
      moving <- is.na(found) != is.na(coarser) | (!is.na(found - coarser) & abs(found - coarser) > allowed)
      if (all(grepl(optional, names(found)[moving]))) return(found[!moving])
    }
    coarser <- found
  }
  stop("these results did not settle on the finest grid: ", toString(names(found)[moving]), call. = FALSE)
}

under <- function(path, values) if (length(values)) setNames(values, paste(path, names(values), sep = "."))

print_results <- function(values) {
  texts <- if (is.character(values)) values else sprintf("%.9g", values)
  if (length(values)) writeLines(paste(format(encodeString(names(values))), texts))
}

# A logarithm that overflowed on the way counts as no mass.
or_nothing <- function(x) replace(x, is.na(x) | x == Inf, -Inf)

row_maxima <- function(x) if (nrow(x) == 1) max(x) else x[cbind(seq_len(nrow(x)), max.col(x, "first"))]

# log(rowSums(exp(x))), without overflow.
log_row_sums <- function(x) {
  top <- row_maxima(x)
  top[!is.finite(top)] <- 0
  top + log(rowSums(exp(x - top)))
}

log_sum <- function(x) {
  top <- max(x)
  if (is.finite(top)) top + log(sum(exp(x - top))) else top
}

# A formula is a quoted expression. `values` is a list with the numbers of its names.
evaluated <- function(formula, values) eval(formula, values, SCRIPT)

names_in <- function(formulas) setdiff(as.character(unlist(lapply(formulas, all.vars))), "pi")

# Many integrals are done at once, one to a "row". A number then has one entry for each row, or one for them all.
at_row <- function(x, row) if (length(x) > 1) x[row] else x

at_rows <- function(values, row) lapply(values, at_row, row)

count_rows <- function(values) max(lengths(values), 1)

# For each row of `values`, the first row that equals it.
first_equal <- function(values) {
  size <- count_rows(values)
  first <- rep(1, size)
  for (value in values[lengths(values) > 1]) {
    pairs <- first + as.numeric(size) * match(value, value)
    first <- match(pairs, pairs)
  }
  first
}

# The entry `name` of each of several lists.
each <- function(items, name) lapply(items, `[[`, name)

# Applies `f` to the indices 1 to n, in parts of at most `size`, which bounds the memory.
in_parts <- function(n, size, f) {
  size <- ceiling(size)
  if (n <= size) return(f(seq_len(n)))
  unlist(lapply(seq(1, n, size), function(first) f(first:min(first + size - 1, n))))
}

# The function `f`, which keeps its latest results so that it need not compute them again.
remembered <- function(f) {
  force(f)
  kept <- list()
  function(...) {
    key <- list(grids$level, ...)
    i <- Position(function(entry) identical(entry$key, key), kept)
    if (is.na(i)) {
      entry <- list(key = key, result = f(...))
      kept <<- c(list(entry), head(kept, 100))
    } else if (i > 1) {
      kept <<- c(kept[i], kept[-i])
    }
    kept[[1]]$result
  }
}

# The function `f` of some outcomes, which keeps its results until it has thousands of them.
# Any further arguments must follow from the outcomes.
tabled <- function(f) {
  known <- new.env()
  function(outcomes, ...) {
    key <- paste(sprintf("%a", outcomes), collapse = " ")
    if (length(known) > 3000) known <<- new.env()
    if (is.null(known[[key]])) known[[key]] <- list(f(outcomes, ...))
    known[[key]][[1]]
  }
}

# ---- Special functions that the formulas use ----

# A power times a logarithm, where 0^0 is 1.
times <- function(power, log) {
  if (identical(power, 0)) return(0)
  product <- power * log
  if (anyNA(product)) product[power == 0 & is.infinite(log)] <- 0
  product
}

log_add <- function(a, b) pmax(a, b) + log1p(exp(-abs(replace(a - b, a == b, 0))))

# log(gamma(a + k) / gamma(a))
log_gamma_ratio <- function(a, k) replace(lgamma(k) - lbeta(a, k), k == 0, 0)

# Below this, exp() underflows, and a tail is the first term of its series.
LEAST_LOG <- -700

beta_cdf <- function(a, b, logit) {
  lower_tail <- function(a, b, x) ifelse(x < LEAST_LOG, exp(a * x - log(a) - lbeta(a, b)), pbeta(plogis(x), a, b))
  below <- logit < 0
  logit[below] <- lower_tail(at_row(a, below), at_row(b, below), logit[below])
  logit[!below] <- 1 - lower_tail(at_row(b, !below), at_row(a, !below), -logit[!below])
  logit
}

gamma_cdf <- function(shape, log_x) {
  ifelse(log_x < LEAST_LOG, exp(shape * log_x - lgamma(shape + 1)), pgamma(exp(log_x), shape))
}

# P(X < Y) for X ~ Beta(a, b) and Y ~ Beta(c, d), as a mean over the logit of the narrower of the two.
beta_less <- Vectorize(function(a, b, c, d) {
  width <- function(a, b) sqrt(1 / (a + 1) + 1 / (b + 1))
  if (width(a, b) < width(c, d)) return(beta_less(d, c, b, a))
  steps <- seq(-14, 14, by = 1 / 32)
  logit <- log((c + 1) / (d + 1)) + width(c, d) * sinh(steps)
  logs <- c * plogis(logit, log.p = TRUE) + d * plogis(-logit, log.p = TRUE)
  weighted.mean(beta_cdf(a, b, logit), exp(logs - max(logs)) * cosh(steps))
})
