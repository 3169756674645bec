# ---- A likelihood of patients' rows ----

# `log_density` is one row's, as a formula in the working coordinate u, the columns and the arm's settings.
# `planned` has, for some columns, the value that totals take every row to have.
row_density <- function(log_density, planned = list()) list(log_density = substitute(log_density), planned = planned)

# In place of the likelihood of a total, where no total holds all that the rows say. It serves for no patients.
without_totals <- function(scale) list(scale = scale, empty_size = 0, is_estimate = FALSE, log_concave = FALSE)

# Each distinct row of a table once, by column, with the `count` of the patients who have it.
distinct_rows <- function(count, ...) list(count = count, columns = list(...))

ROW_SCAN <- sinh(seq(-24, 24, 0.25))

rows_likelihood <- function(arm, values, table) {
  count <- length(table$count)
  log_density <- function(u, row = 1) {
    in_parts(length(u), 1e5 / count, function(i) {
      logs <- evaluated(arm$rows$log_density, c(list(u = rep(u[i], each = count)), table$columns, values))
      or_nothing(colSums(matrix(table$count * logs, count, length(i))))
    })
  }
  # A density with heavy tails can have a peak near any value in the table.
  typical <- unlist(lapply(table$columns, quantile, 0:20 / 20, names = FALSE, type = 1), use.names = FALSE)
  typical <- coordinate_of(arm$scale, typical)
  peaks <- peaks_among(log_density, c(ROW_SCAN, typical[is.finite(typical)]))
  near <- if (length(peaks)) anchor(peaks[[1]]$centre, peaks[[1]]$width) else anchor(NA, NA)
  list(log_density = log_density, anchor = near, breaks = lapply(peaks[-1], landmark))
}

is_as_planned <- function(arm, table) {
  is_equal <- function(column, value) all(abs(column - value) <= 1e-12 * value)
  all(unlist(Map(is_equal, table$columns[names(arm$rows$planned)], arm$rows$planned)))
}
