"""Simulates whole trials with looks, stage by stage, under conjugate mixtures. It uses nothing of the product."""

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
from scipy import stats
from scipy.special import betaln, gammaln, ndtr, softmax

LEVEL = 0.95
_UNIT, _UNIT_WEIGHTS = np.polynomial.legendre.leggauss(160)
_SCORES, _SCORE_WEIGHTS = np.polynomial.hermite_e.hermegauss(40)


@dataclass
class Arm:
    """A prior of rows (weight, a, b), or a function of the total and the size that gives them.

    For normal data, a and b are the mean and the sd, and `sd` is that of one patient.
    """

    kind: str
    prior: object
    sd: float = 0.0

    def draw(self, random, truth, sizes):
        """The total of so many new patients in each trial."""
        if self.kind == "binomial":
            return random.binomial(sizes.astype(int), truth)
        if self.kind == "poisson":
            return random.poisson(sizes * truth)
        return random.normal(sizes * truth, self.sd * np.sqrt(sizes))

    def posterior(self, totals, size):
        """The weights and the two parameters, each (trials, components)."""
        rows = self.prior(totals, size) if callable(self.prior) else self.prior
        w, a, b = (np.stack([np.broadcast_to(row[i], totals.shape) for row in rows], 1) for i in range(3))
        y = totals[:, None]
        if self.kind == "binomial":
            logs, first, second = betaln(a + y, b + size - y) - betaln(a, b), a + y, b + size - y
        elif self.kind == "poisson":
            logs = gammaln(a + y) - gammaln(a) + a * np.log(b) - (a + y) * np.log(b + size)
            first, second = a + y, b + size + 0 * y
        else:
            logs = stats.norm.logpdf(y / size, a, np.sqrt(b**2 + self.sd**2 / size)) if size else 0 * y
            precision = b**-2.0 + size / self.sd**2
            first, second = (a / b**2 + y / self.sd**2) / precision, precision**-0.5
        return softmax(np.log(w) + logs, axis=1), first, second

    def family(self, first, second):
        if self.kind == "poisson":
            return stats.gamma(first, scale=1 / second)
        return {"binomial": stats.beta, "normal": stats.norm}[self.kind](first, second)

    def moments(self, totals, size):
        weights, *parameters = self.posterior(totals, size)
        means, variances = self.family(*parameters).stats()
        mean = (weights * means).sum(1)
        return mean, (weights * (variances + (means - mean[:, None]) ** 2)).sum(1)

    def moment_size(self, totals, size):
        mean, variance = self.moments(totals, size)
        if self.kind == "binomial":
            return mean * (1 - mean) / variance - 1
        return (mean if self.kind == "poisson" else self.sd**2) / variance

    def next_counts(self, totals, size, added, counts):
        """The predictive probability of each final count, as (trials, counts)."""
        weights, a, b = (part[..., None] for part in self.posterior(totals, size))
        rest = stats.betabinom(added, a, b) if self.kind == "binomial" else stats.nbinom(a, b / (b + added))
        return (weights * rest.pmf(counts - totals[:, None, None])).sum(1)

    def next_totals(self, totals, size, added):
        """The predictive of a normal final total: weights, means and sds."""
        weights, mean, sd = self.posterior(totals, size)
        return weights, totals[:, None] + added * mean, np.sqrt(added**2 * sd**2 + added * self.sd**2)


@dataclass
class Look:
    """Rules are functions of `Seen`. `resize` gives each arm's final size."""

    sizes: tuple
    success: object = None
    futility: object = None
    resize: object = None


@dataclass
class Plan:
    """The last of the `looks` is the final analysis. The parameter is one arm's, or the difference of two."""

    arms: list
    looks: list
    final_totals: list = field(default_factory=list)
    """For a prediction: each arm's final counts, or a fine grid of its final totals."""

    @cached_property
    def final_verdicts(self):
        grids = np.meshgrid(*self.final_totals, indexing="ij")
        seen = Seen(self, self.looks[-1].sizes, [grid.ravel() for grid in grids])
        return self.looks[-1].success(seen).reshape(grids[0].shape)

    @cached_property
    def final_ends(self):
        """For normal data: the first arm's totals between which the trial succeeds, for each of the control's."""
        first, *control = self.final_totals
        met = self.final_verdicts.reshape(len(first), -1)
        ends = []
        for inside, step in ((met.argmax(0), -1), (len(first) - 1 - met[::-1].argmax(0), 1)):
            is_open = inside == (len(first) - 1 if step > 0 else 0)
            good, bad = first[inside], first[np.clip(inside + step, 0, len(first) - 1)]
            for _ in range(30):
                middle = (good + bad) / 2
                holds = self.looks[-1].success(Seen(self, self.looks[-1].sizes, [middle, *control]))
                good, bad = np.where(holds, middle, good), np.where(holds, bad, middle)
            ends.append(np.where(is_open, step * 1e12, good))
        return ends


@dataclass
class Seen:
    """What an analysis knows in each of some trials."""

    plan: Plan
    sizes: tuple
    totals: list

    @property
    def fraction(self):
        return sum(self.sizes) / sum(self.plan.looks[-1].sizes)

    def _by_arm(self, method):
        return [getattr(arm, method)(*data) for arm, *data in zip(self.plan.arms, self.totals, self.sizes, strict=True)]

    @cached_property
    def _posteriors(self):
        return self._by_arm("posterior")

    @property
    def mean(self):
        treatment, *control = (mean for mean, _ in self._by_arm("moments"))
        return treatment - sum(control)

    @property
    def ess(self):
        return self._by_arm("moment_size")

    def above(self, value):
        value = np.broadcast_to(value, len(self.totals[0]))[:, None]
        arm = self.plan.arms[0]
        (weights, a, b), *control = self._posteriors
        if not control:
            return (weights * arm.family(a, b).sf(value)).sum(1)
        total = 0
        for weight, c, d in zip(*(part.T[..., None] for part in control[0]), strict=True):
            if arm.kind == "normal":
                total += (weight * weights * ndtr((a - c - value) / np.hypot(b, d))).sum(1)
                continue
            family = arm.family(c, d)
            low, high = family.ppf(1e-12), family.isf(1e-12)
            x = low + (high - low) * (1 + _UNIT) / 2
            tails = (weights[..., None] * arm.family(a[..., None], b[..., None]).sf((x + value)[:, None])).sum(1)
            total += (weight * family.pdf(x) * tails * (high - low) / 2) @ _UNIT_WEIGHTS
        return total

    def width(self, reach):
        ends = []
        for tail in ((1 - LEVEL) / 2, (1 + LEVEL) / 2):
            low, high = self.mean - reach, self.mean + reach
            for _ in range(22):
                middle = (low + high) / 2
                is_low = self.above(middle) > tail
                low, high = np.where(is_low, middle, low), np.where(is_low, high, middle)
            ends.append(middle)
        return ends[0] - ends[1]

    @property
    def predictive_success(self):
        plan = self.plan
        added = np.subtract(plan.looks[-1].sizes, self.sizes)
        data = list(zip(plan.arms, self.totals, self.sizes, added, strict=True))
        if plan.arms[0].kind != "normal":
            first, *control = (
                arm.next_counts(*rest, counts) for (arm, *rest), counts in zip(data, plan.final_totals, strict=True)
            )
            return (first @ plan.final_verdicts * control[0]).sum(1) if control else first @ plan.final_verdicts
        (weights, means, sds), *control = (arm.next_totals(*rest) for arm, *rest in data)

        def within(lower, upper):
            return (weights * (ndtr((upper[:, None] - means) / sds) - ndtr((lower[:, None] - means) / sds))).sum(1)

        if not control:
            return within(*plan.final_ends)
        total = 0
        for weight, mean, sd in zip(*(part.T for part in control[0]), strict=True):
            for score, share in zip(_SCORES, _SCORE_WEIGHTS / _SCORE_WEIGHTS.sum(), strict=True):
                ends = (np.interp(mean + sd * score, plan.final_totals[1], end) for end in plan.final_ends)
                total += weight * share * within(*ends)
        return total


def _answers(plan, question, sizes, totals):
    """`question(Seen)` in each trial, asked once for each distinct set of data."""
    distinct, inverse = np.unique(np.stack([*sizes, *totals], 1), axis=0, return_inverse=True)
    arms = len(sizes)
    answers = None
    for size in np.unique(distinct[:, :arms], axis=0):
        chosen = (distinct[:, :arms] == size).all(1)
        part = np.asarray(question(Seen(plan, tuple(size), list(distinct[chosen, arms:].T))))
        if answers is None:
            answers = np.zeros((*part.shape[:-1], len(distinct)), part.dtype)
        answers[..., chosen] = part
    return answers[..., inverse]


def simulate(plan, truths, trials, seed, width_reach=None):
    """Each metric's value in every trial, by its path in a design's point. Every trial runs on for both tallies."""
    random = np.random.default_rng(seed)
    arms = len(plan.arms)
    sizes, totals = np.zeros((2, arms, trials))
    last_sizes, last_totals = np.zeros((2, arms, trials))
    running, ever_succeeded = np.ones(trials, bool), np.zeros(trials, bool)
    values = {}
    resized = None
    for index, look in enumerate(plan.looks):
        new_sizes = np.repeat(np.array(look.sizes, float)[:, None], trials, 1) if resized is None else resized
        totals = totals + [
            arm.draw(random, *rest) for arm, *rest in zip(plan.arms, truths, new_sizes - sizes, strict=True)
        ]
        sizes = new_sizes
        succeeds, futile = (
            _answers(plan, rule, sizes, totals) if rule else np.zeros(trials, bool)
            for rule in (look.success, look.futility)
        )
        values[f"looks.{index}.success"] = running & succeeds
        values[f"looks.{index}.futility"] = running & futile & ~succeeds
        last_sizes[:, running], last_totals[:, running] = sizes[:, running], totals[:, running]
        ever_succeeded |= succeeds
        running = running & ~succeeds & ~futile
        if look.resize:
            resized = _answers(plan, lambda seen, look=look: np.broadcast_arrays(*look.resize(seen)), sizes, totals)

    truth = truths[0] - sum(truths[1:])
    errors = _answers(plan, lambda seen: seen.mean, last_sizes, last_totals) - truth
    tails = _answers(plan, lambda seen: seen.above(truth), last_sizes, last_totals)
    values |= {
        "success": sum(values[f"looks.{index}.success"] for index in range(len(plan.looks))),
        "success_ignoring_futility": ever_succeeded,
        "expected_size": last_sizes.sum(0),
        "bias": errors,
        "mse": errors**2,
        "coverage": np.abs(tails - 0.5) < LEVEL / 2,
    }
    if width_reach:
        few = slice(trials // 10)
        values["width"] = _answers(plan, lambda seen: seen.width(width_reach), last_sizes[:, few], last_totals[:, few])
    return values
