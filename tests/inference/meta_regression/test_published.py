"""Published meta-regressions, against bayesmeta 3.4 (`bmr`, with delta 0.002) and a long run of RBesT 1.9-0 (`gMAP`).

A summary is the median, the 95% interval, the mean and the sd.
"""

from pytest import approx

import borrowspec

FIELDS = "median", "lower", "upper", "mean", "sd"
HALF = {"half_normal": {"scale": 0.5}}


def prior_of(**analysis):
    spec = {"borrowspec": 1, "likelihood": {"normal": {"se": 1}}, "prior": {"meta_analysis": analysis}}
    prior = borrowspec.load(spec).analyze().to_dict()["prior"]
    return prior, prior["meta_analyses"][0]


def rows(**columns):
    cells = zip(*columns.values(), strict=True)
    return [{"study": f"s{i}", **dict(zip(columns, row, strict=True))} for i, row in enumerate(cells)]


def values(summary, fields=FIELDS):
    return [summary[field] for field in fields]


def shrunken(pooled, row):
    return values(pooled["studies"][row]["shrunken"], ("estimate", "lower", "upper"))


def test_bcg_vaccine_by_latitude_and_year():
    # Log risk ratios from Colditz et al., JAMA 271 (1994), 698, as in the R package metadat. The peer was given the
    # years since 1960, which changes only the mean.
    studies = rows(
        estimate=[-0.8893, -1.5854, -1.3481, -1.4416, -0.2175, -0.7861, -1.6209, 0.012,
                  -0.4694, -1.3713, -0.3394, 0.4459, -0.0173],
        se=[0.5706, 0.4411, 0.6445, 0.1415, 0.2263, 0.0831, 0.4722, 0.0629, 0.2376, 0.2702, 0.1114, 0.7297, 0.2672],
        latitude=[44, 55, 42, 52, 13, 44, 19, 13, 27, 42, 18, 33, 33],
        year=[1948, 1949, 1960, 1977, 1973, 1953, 1973, 1980, 1968, 1961, 1974, 1969, 1976],
    )  # fmt: skip
    covariates, current = {"latitude": "flat", "year": "flat"}, {"latitude": 40, "year": 1980}
    prior, pooled = prior_of(studies=studies, mean="flat", covariates=covariates, heterogeneity=HALF, current=current)
    slopes = pooled["coefficients"]
    assert values(slopes["latitude"]) == approx([-0.028771, -0.050330, -0.002769, -0.028106, 0.011748], abs=2e-5)
    assert values(slopes["year"]) == approx([0.000392, -0.029900, 0.036863, 0.001343, 0.016592], abs=2e-5)
    assert values(pooled["heterogeneity"]) == approx([0.33806, 0.09399, 0.71934, 0.35599, 0.15954], abs=1e-4)
    assert values(prior)[:3] == approx([-0.90603, -1.87492, 0.14715], abs=1e-3)
    assert shrunken(pooled, 0) == approx([-0.98726, -1.72481, -0.28551], abs=1e-3)


def test_two_antibodies_in_liver_transplantation():
    # Log odds ratios of acute rejection from Crins et al., Pediatric Transplantation 18 (2014), 839, as in bayesmeta.
    studies = rows(
        estimate=[-2.3097, -0.4595, -2.3026, -1.7579, -1.2585, -2.4179],
        se=[0.5995, 0.5564, 0.8803, 0.4559, 0.6420, 1.5288],
        drug=["daclizumab", "basiliximab", "daclizumab", "basiliximab", "basiliximab", "basiliximab"],
    )
    covariates, current = {"drug": {"levels": ["basiliximab", "daclizumab"], "flat": True}}, {"drug": "daclizumab"}
    prior, pooled = prior_of(studies=studies, mean="flat", covariates=covariates, heterogeneity=HALF, current=current)
    (difference,) = pooled["coefficients"].values()
    assert values(pooled["mean"]) == approx([-1.28281, -2.04335, -0.52736, -1.28338, 0.38311], abs=1e-3)
    assert values(difference) == approx([-1.02441, -2.40085, 0.35701, -1.02383, 0.69899], abs=1e-3)
    assert values(pooled["heterogeneity"]) == approx([0.29755, 0.01447, 0.92985, 0.34204, 0.24858], abs=1e-4)
    assert values(prior)[:3] == approx([-2.30726, -3.74915, -0.86491], abs=1e-3)
    assert shrunken(pooled, 0) == approx([-2.30785, -3.32051, -1.29531], abs=1e-3)


def test_co_data_in_two_strata():
    # RBesT's vignette on co-data, after Neuenschwander, Roychoudhury and Schmidli, Statistics in Biopharmaceutical
    # Research 8 (2016), 345: hazard ratios of 0.70, 0.75, 0.83 and 0.78. The peer made 400,000 draws.
    studies = rows(
        estimate=[-0.356675, -0.287682, -0.186330, -0.248461],
        se=[2 / events**0.5 for events in (8, 85, 162, 150)],
        phase=["early", "early", "three", "three"],
    )
    strata = {"by": "phase", "strata": {"three": HALF, "early": {"half_normal": {"scale": 1}}}}
    mean = {"normal": {"mean": 0, "sd": 2}}
    prior, pooled = prior_of(studies=studies, mean=mean, heterogeneity=strata, current={"phase": "three"})
    for found, expected in [
        (pooled["mean"], [-0.2339, -0.5972, 0.1132, -0.2358, 0.1766]),
        (pooled["strata"]["three"], [0.1617, 0.0066, 0.7567, 0.2203, 0.2022]),
        (pooled["strata"]["early"], [0.2901, 0.0123, 1.4210, 0.4027, 0.3802]),
        (prior, [-0.2312, -0.9860, 0.4831, -0.2365, 0.3480]),
    ]:
        assert values(found) == approx(expected, abs=0.03 * expected[-1])
    assert shrunken(pooled, 0) == approx([-0.2560, -1.0763, 0.4939], abs=0.03 * 0.3669)
    assert shrunken(pooled, 2) == approx([-0.2097, -0.4648, 0.0575], abs=0.03 * 0.1323)
