"""How often simulated tables of estimates are taken to have a pooled row, without one and with one.

    python tests/benchmarks/pooled_rows.py [TABLES]

The standard errors are log-normal around 0.2, so one decimal leaves them one digit. Each figure is a percentage of
TABLES tables (1,000 unless given) of 2 to 15 studies, half of them with a between-study sd of 0.2.
"""

import sys
from fractions import Fraction

import numpy as np

from borrowspec.likelihoods.normal import NORMAL_LIKELIHOOD
from borrowspec.spec.tables.studies.columns import columns_of
from borrowspec.spec.tables.studies.figures import figures_of
from borrowspec.spec.tables.studies.pooled import pooled_lines


def studies(draw):
    errors = 0.2 * np.exp(draw.normal(0, draw.uniform(0.3, 0.7), draw.choice([2, 3, 4, 5, 8, 15])))
    return draw.normal(0.3, np.hypot(errors, draw.choice([0, 0.2]))), errors


def meta_analysis(estimates, errors, is_random):
    """With DerSimonian and Laird's heterogeneity, if it has random effects."""
    weights = errors**-2.0
    if is_random:
        q = weights @ (estimates - np.average(estimates, weights=weights)) ** 2
        between = max(0, (q - len(errors) + 1) / (weights.sum() - weights @ weights / weights.sum()))
        weights = 1 / (errors**2 + between)
    return np.average(estimates, weights=weights), weights.sum() ** -0.5


def found(pairs, labels, decimals):
    def rounded(number):
        return Fraction(f"{number:.{decimals}f}")

    least = Fraction(1, 10**decimals)
    rows = {line: {"estimate": rounded(y), "se": max(rounded(se), least)} for line, (y, se) in enumerate(pairs)}
    return pooled_lines(figures_of(rows, dict(enumerate(labels)), columns_of(NORMAL_LIKELIHOOD)))


def outcomes(draw, decimals, has_years):
    """Whether a table of studies is refused, and whether its common-effect and its random-effects mean are missed."""
    estimates, errors = studies(draw)
    pairs = list(zip(estimates, errors, strict=True))
    labels = [f"Alder {1990 + i}" if has_years else "Alder" + "s" * i for i in range(len(pairs))]
    missed = [
        len(pairs) not in found([*pairs, meta_analysis(estimates, errors, is_random)], [*labels, "Mortality"], decimals)
        for is_random in (False, True)
    ]
    return bool(found(pairs, labels, decimals)), *missed


def main(count):
    print("Decimals  Names        Wrongly refused  Missed: common effect  Missed: random effects")
    for decimals in (1, 2, 3):
        for has_years in (True, False):
            draw = np.random.default_rng(1)
            refused, common, random = 100 * np.mean([outcomes(draw, decimals, has_years) for _ in range(count)], axis=0)
            names = "with years" if has_years else "plain"
            print(f"{decimals:>8}  {names:<11}{refused:>17.1f}{common:>23.1f}{random:>24.1f}", flush=True)


if __name__ == "__main__":
    main(int(sys.argv[1]) if len(sys.argv) > 1 else 1000)
