"""Groups with discrete hyperparameters, whose posteriors are finite mixtures, and their trials followed one by one."""

from functools import cache
from itertools import product
from math import prod

import numpy as np
from scipy import optimize, stats
from scipy.special import betainc, gammainc


class ConjugateModel:
    """`priors` lists each value of the hyperparameters: its probability, and the components (weight, a, b) there."""

    def __init__(self, priors, poisson=False):
        self.priors, self.poisson = priors, poisson
        self.posteriors = cache(self._posteriors)

    def _predictive(self, a, b, count, size):
        return stats.nbinom.pmf(count, a, b / (b + size)) if self.poisson else stats.betabinom.pmf(count, size, a, b)

    def _posteriors(self, data):
        """For each group, from its (count, size): the weights of a mixture, and its members."""
        chances = np.array([chance for chance, _ in self.priors])
        weight, a, b = np.array([components for _, components in self.priors]).transpose(2, 0, 1)
        terms = [weight * self._predictive(a, b, count, size) for count, size in data]
        joint = chances * prod(term.sum(1) for term in terms)
        return [
            Mixture(term * (joint / joint.sum() / term.sum(1))[:, None], a + count, b, count, size, self.poisson)
            for term, (count, size) in zip(terms, data, strict=True)
        ]


class Mixture:
    def __init__(self, weights, a, b, count, size, poisson):
        self.weights, self.a, self.poisson = weights, a, poisson
        self.b = b + size if poisson else b + size - count

    def cdf(self, x):
        return (self.weights * (gammainc(self.a, self.b * x) if self.poisson else betainc(self.a, self.b, x))).sum()

    def mean(self):
        return (self.weights * self.a / (self.b if self.poisson else self.a + self.b)).sum()

    def ppf(self, q):
        return optimize.brentq(lambda x: self.cdf(x) - q, 0, 100 if self.poisson else 1, xtol=1e-13)


def followed(model, sizes, rules, increments, obeys_futility=True):
    """For each group: its analysis, its verdict and its posterior where it ends.

    `sizes` and `increments` are (groups, analyses). `rules(group, analysis, posterior)` gives a verdict or None.
    """
    data, endings = [None] * len(sizes), [None] * len(sizes)
    analyses = len(sizes[0])
    for analysis in range(analyses):
        open_groups = [group for group, ending in enumerate(endings) if ending is None]
        for group in open_groups:
            data[group] = sum(increments[group][: analysis + 1]), sizes[group][analysis]
        for group in open_groups:
            posterior = model.posteriors(tuple(data))[group]
            verdict = rules(group, analysis, posterior)
            if verdict == "success" or (verdict and obeys_futility) or analysis == analyses - 1:
                endings[group] = analysis, verdict, posterior
    return endings


def every_path(sizes, truths, most=None):
    """Each way in which the counts can grow, with its probability. With `most`, they are Poisson up to that."""
    by_group = []
    for own, truth in zip(sizes, truths, strict=True):
        steps = np.diff(own, prepend=0)
        masses = [
            stats.poisson.pmf(np.arange(most + 1), truth * step)
            if most
            else stats.binom.pmf(range(step + 1), step, truth)
            for step in steps
        ]
        paths = product(*(range(len(each)) for each in masses))
        by_group.append([(path, prod(each[count] for each, count in zip(masses, path, strict=True))) for path in paths])
    for choice in product(*by_group):
        yield [path for path, _ in choice], prod(chance for _, chance in choice)


def characteristics(model, sizes, rules, truths, null, paths, intervals=False):
    """The means over the paths of all that a design reports, by paths into one of its points."""
    sums = {}
    width = cache(lambda posterior: posterior.ppf(0.975) - posterior.ppf(0.025))
    for increments, chance in paths:
        endings = followed(model, sizes, rules, increments)
        ignoring = [verdict == "success" for _, verdict, _ in followed(model, sizes, rules, increments, False)]
        succeeds = [verdict == "success" for _, verdict, _ in endings]
        is_null = np.array(truths) <= null
        values = {
            ("success",): any(succeeds),
            ("all_succeed",): all(succeeds),
            ("familywise_error",): any(succeeds & is_null),
            ("familywise_error_ignoring_futility",): any(ignoring & is_null),
            ("expected_size",): sum(own[ending[0]] for own, ending in zip(sizes, endings, strict=True)),
        }
        values |= {("successes", count): sum(succeeds) == count for count in range(len(sizes) + 1)}
        for group, (analysis, verdict, posterior) in enumerate(endings):
            error = posterior.mean() - truths[group]
            own = {
                ("success",): succeeds[group],
                ("success_ignoring_futility",): ignoring[group],
                ("expected_size",): sizes[group][analysis],
                ("bias",): error,
                ("mse",): error**2,
            }
            if intervals:
                own |= {("coverage",): 0.025 < posterior.cdf(truths[group]) < 0.975, ("width",): width(posterior)}
            for look, reason in product(range(len(sizes[0]) * (len(sizes[0]) > 1)), ("success", "futility")):
                own["looks", look, reason] = (analysis, verdict) == (look, reason)
            values |= {("groups", f"g{group}", *path): value for path, value in own.items()}
        for path, value in values.items():
            sums[path] = sums.get(path, 0) + chance * value
    return sums
