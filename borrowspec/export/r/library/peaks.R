# ---- The peaks of a function whose shape is not known ----

MOST_PEAKS <- 8

# The peaks of exp(log_f) that show among the points `u`, highest first: anchors that also have their `height`.
# The gaps beside each are halved until its neighbours are less than 1 below it.
peaks_among <- function(log_f, u) {
  u <- sort(unique(u))
  heights <- or_nothing(log_f(u))
  for (round in seq_len(MOST_ROUNDS)) {
    i <- seq_along(u)[-c(1, length(u))]
    fall <- heights[i] - pmin(heights[i - 1], heights[i + 1])
    is_top <- heights[i] > heights[i - 1] & heights[i] >= heights[i + 1]
    i <- i[is_top & fall > 1e-9 * (1 + abs(heights[i]))]  # a smaller fall is rounding
    i <- head(i[order(-heights[i])], MOST_PEAKS)
    sides <- c(i - 1, i + 1)
    middles <- setdiff(((u[i] + u[sides]) / 2)[heights[i] - heights[sides] > 1], u)
    if (!length(middles) || round == MOST_ROUNDS) break
    heights <- c(heights, or_nothing(log_f(middles)))[order(c(u, middles))]
    u <- sort(c(u, middles))
  }
  lapply(i, function(top) {
    around <- top + -1:1
    span <- diff(range(u[around]))
    bend <- -2 * diff(diff(heights[around]) / diff(u[around])) / span
    list(centre = u[top], width = if (is.finite(bend)) min(bend^-0.5, 4 * span) else span, height = heights[top])
  })
}
