# ---- Elicited priors ----

# A member's two arguments, from a centre and a width on the working scale.
elicited_arguments <- function(family, centre, width) {
  switch(family,
    beta = c(1 + exp(centre), 1 + exp(-centre)) / width^2,
    gamma = c(1, exp(-centre)) / width^2,
    c(centre, width)
  )
}

# The member that minimises the sum of squared gaps between its distribution function and the shares below x.
# A descent starts from the member through each of many pairs of judgements, since there can be several minima.
least_squares_fit <- function(family, x, shares) {
  z <- switch(family, normal = x, beta = , logit_normal = qlogis(x), log(x))
  probits <- qnorm(shares)
  moved <- function(member, step) c(member[1] + member[2] * step[1], member[2] * exp(step[2]))
  cdf <- function(member) {
    p <- elicited_arguments(family, member[1], member[2])
    suppressWarnings(switch(family, beta = pbeta(x, p[1], p[2]), gamma = pgamma(x * p[2], p[1]), pnorm(z, p[1], p[2])))
  }
  squares <- function(gaps) if (all(is.finite(gaps))) sum(gaps^2) else 1e10
  descend <- function(member, gaps, tolerance) {
    found <- optim(c(0, 0), function(step) squares(gaps(moved(member, step))), control = list(reltol = tolerance))
    moved(member, found$par)
  }
  # Two judgements are met exactly, on any scale, and the probit keeps a remote tail in view.
  gaps <- if (length(x) == 2) function(member) qnorm(cdf(member)) - probits else function(member) cdf(member) - shares
  spaced <- unique(round(seq(1, length(x), length.out = min(length(x), 10))))
  pairs <- unique(rbind(t(combn(spaced, 2)), cbind(seq_along(x)[-1] - 1, seq_along(x)[-1])))
  pairs <- pairs[shares[pairs[, 1]] < shares[pairs[, 2]], , drop = FALSE]
  minima <- lapply(seq_len(nrow(pairs)), function(row) {
    pair <- pairs[row, ]
    width <- diff(z[pair]) / diff(probits[pair])
    start <- c(z[pair[1]] - width * probits[pair[1]], width)
    through <- descend(start, function(member) pmin(pmax(qnorm(cdf(member)[pair]), -40), 40) - probits[pair], 1e-4)
    descend(through, gaps, 1e-8)
  })
  best <- descend(minima[[which.min(sapply(minima, function(member) squares(gaps(member))))]], gaps, 1e-14)
  # Newton's method on the gradient gives the last digits.
  slopes <- function(f, h) cbind(f(c(h, 0)) - f(c(-h, 0)), f(c(0, h)) - f(c(0, -h))) / (2 * h)
  for (round in 1:4) {
    gaps_at <- function(step) gaps(moved(best, step))
    gradient <- function(step) drop(gaps_at(step) %*% slopes(function(more) gaps_at(step + more), 1e-5))
    step <- -solve(slopes(gradient, 1e-4), gradient(c(0, 0)), tol = 0)
    best <- moved(best, step)
  }
  if (!(max(abs(step)) < 1e-5)) stop("the fit of an elicited ", family, " did not converge")
  elicited_arguments(family, best[1], best[2])
}

elicited_fits <- new.env()

# Both arguments of an elicited prior. `weights` are the probabilities below the values; or, if there is one more,
# the chips around those inner edges. Shares of 0 and 1 are left out.
elicited <- function(family, values, weights) {
  key <- paste(family, paste(sprintf("%a", c(values, weights)), collapse = " "))
  if (is.null(elicited_fits[[key]])) {
    shares <- weights
    if (length(weights) > length(values)) {
      totals <- cumsum(ifelse(abs(weights) < 1e-13 * sum(weights), 0, weights))
      shares <- head(totals, -1) / tail(totals, 1)
    }
    used <- Filter(function(i) shares[i] > 0 && shares[i] < 1, order(values))
    elicited_fits[[key]] <- least_squares_fit(family, values[used], shares[used])
  }
  elicited_fits[[key]]
}
