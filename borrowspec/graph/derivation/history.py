"""The variances of a historical effect and of its link, as the section on influence names them."""

from borrowspec.graph.derivation.terms import HISTORICAL_VARIANCE, LINK_VARIANCE

SPREAD, DRIFT = HISTORICAL_VARIANCE, LINK_VARIANCE
