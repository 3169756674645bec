"""What a meta-regression says of a new study, of its coefficients and sds, and of each row."""

from collections.abc import Sequence
from functools import cached_property, partial

import numpy as np

from borrowspec.audit.direct.integration.effort import Effort, Unchecked
from borrowspec.audit.direct.integration.existence import RemotePrior
from borrowspec.audit.direct.integration.formulas import log_sum
from borrowspec.audit.direct.integration.spans import LINE, POSITIVE, Array, Peak, Points
from borrowspec.audit.direct.integration.tables import Part, PointMass
from borrowspec.audit.direct.integration.tabulation import tabulate
from borrowspec.audit.direct.model.mixtures import TabulatedMixture
from borrowspec.audit.direct.model.priors.convolution import far_and_wide
from borrowspec.audit.direct.model.priors.densities import GivenDensity, GivenMixture, MemberDensity
from borrowspec.audit.direct.model.priors.meta_analysis import NewStudy, log_spline
from borrowspec.audit.direct.model.priors.regression.coefficients import GivenSds, Quantity
from borrowspec.audit.direct.model.priors.regression.posterior import OverSds
from borrowspec.audit.direct.model.priors.regression.studies import DirectStudy, Place, Row
from borrowspec.distributions.families import NORMAL


class _Posterior:
    """That of a quantity plus a new effect in any `stratum`, on the working scale."""

    def __init__(self, integral: OverSds, quantity: Quantity, stratum: int | None, is_loose: bool = False) -> None:
        self.integral, self.quantity, self.stratum, self.effort = integral, quantity, stratum, integral.effort
        self.slices, self.spreads = integral.slices(quantity, stratum, is_loose)
        self.log_evidence = float(log_sum(self.slices.log_masses))
        sds = np.hypot(self.slices.widths, self.spreads)
        narrow = self.slices.at_shares(sds, 0.1)
        self.peak: Peak = self.slices.centres[narrow], sds[narrow]

    def log_density(self, z: Array) -> Array:
        return self.slices.log_density(z, self.effort, self.spreads) - self.log_evidence

    def remote(self, z: Array) -> Array:
        return self.integral.remote_log_density(self.quantity, self.stratum, z - self.peak[0])

    def tabulated(self) -> TabulatedMixture:
        table = tabulate(lambda points: self.log_density(points.x), LINE, [self.peak], self.effort)
        table.remote = RemotePrior(LINE, self.peak, lambda points: self.remote(points.x)), lambda _: 0.0
        return TabulatedMixture([(0.0, table)])


def has_normal_priors(coefficients: Sequence[GivenMixture]) -> bool:
    """Whether each is a single normal density, which may be flat."""
    parts = [part for prior in coefficients for _, part in prior]
    is_normal = all(isinstance(part, MemberDensity) and part.family is NORMAL for part in parts)
    return is_normal and len(parts) == len(coefficients)


class DirectMetaRegression:
    """It answers the same questions as a `DirectMetaAnalysis`."""

    def __init__(
        self,
        rows: Sequence[Row],
        current: Place,
        coefficients: Sequence[GivenMixture],
        sds: Sequence[GivenMixture],
        effort: Effort,
    ) -> None:
        """`coefficients` are the priors of the mean and then of the covariates'."""
        self.rows, self.current, self.effort = rows, current, effort
        self.studies = [row.observation for row in rows]
        self._coefficients, self._sds = coefficients, sds
        self._sd_in: dict[int, TabulatedMixture] = {}

    @cached_property
    def _with_data(self) -> dict[str, DirectStudy]:
        rows: dict[str, list[Row]] = {}
        for row in self.rows:
            if not row.observation.is_empty:
                rows.setdefault(row.study, []).append(row)
        if not rows:
            raise Unchecked("the audit has no second route for a meta-regression without data")
        return {name: DirectStudy(own, self.effort) for name, own in rows.items()}

    @cached_property
    def _integral(self) -> OverSds:
        if not has_normal_priors(self._coefficients):
            raise Unchecked("the audit has no second route for a coefficient whose prior is neither normal nor flat")
        priors = [part for ((_, part),) in self._coefficients if isinstance(part, GivenDensity)]
        return OverSds(GivenSds(list(self._with_data.values()), priors, self.effort), self._sds, self.effort)

    @cached_property
    def predictive(self) -> GivenDensity:
        """The density of the parameter in a new study."""
        terms, stratum = self.current.terms, self.current.stratum
        new = _Posterior(self._integral, Quantity(terms), stratum)
        z = far_and_wide(new.peak, self.effort)
        logs = new.log_density(z)
        is_kept = logs > logs.max() - self.effort(120, 160)

        def raw_moment(power: int) -> float:
            return float(np.exp(self._integral.log_moment(terms, stratum, power) - new.log_evidence))

        scale, spline = self.studies[0].scale, log_spline(z[is_kept], logs[is_kept], 5)
        return NewStudy(scale, [new.peak], [spline], new.remote, raw_moment if scale == POSITIVE else None)

    def coefficient(self, index: int) -> TabulatedMixture:
        """The posterior of the mean, which is the first, or of a covariate's coefficient."""
        return _Posterior(self._integral, Quantity(tuple(np.eye(len(self._coefficients))[index])), None).tabulated()

    def sd_in(self, stratum: int) -> TabulatedMixture:
        """The posterior of a stratum's between-study sd."""
        if stratum not in self._sd_in:
            log_likelihood = self._integral.log_likelihood_of_sd(stratum)

            def log_joint(prior: GivenDensity, points: Points) -> Array:
                return prior.log_density(points) + log_likelihood(points)

            parts: list[tuple[float, Part]] = []
            for weight, prior in self._sds[stratum]:
                if isinstance(prior, PointMass):
                    parts.append((weight + log_likelihood(prior.points)[0], prior))
                    continue
                table = tabulate(partial(log_joint, prior), prior.span, prior.peaks, self.effort)
                table.remote = RemotePrior(prior.span, prior.peaks[0], prior.remote_log_density), log_likelihood
                parts.append((weight + table.log_mass, table))
            self._sd_in[stratum] = TabulatedMixture(parts)
        return self._sd_in[stratum]

    @property
    def heterogeneity(self) -> TabulatedMixture:
        return self.sd_in(self.current.stratum)

    def effect_in(self, index: int) -> TabulatedMixture:
        """The posterior of one row's true value, on the working scale."""
        row = self.rows[index]
        study = self._with_data.get(row.study)
        # A study without data is a new one.
        stratum = None if study else row.place.stratum
        is_loose = len(self._coefficients) > 1 or len(self._sds) > 1
        return _Posterior(self._integral, Quantity(row.place.terms, study), stratum, is_loose).tabulated()
