"""Small specs with groups and with several arms, as text, so that a test can change one line."""

GROUPS = """\
borrowspec: 1
parameter: {name: p, benefit: higher, null_value: 0.1}
constants: {size: 8, cut: 0.9}
groups: {lung: {}, colon: {cut: 0.8}, bile duct: {size: 4}}
hyperparameters:
  mu: {normal: {mean: -1.7, sd: 2.6}}
  tau: {half_normal: {scale: 1}}
likelihood: {binomial: {n: size}}
prior: {logit_normal: {mean: mu, sd: tau}}
success: [P(p > 0.1) > cut]
"""
ARMS = """\
borrowspec: 1
parameter: {name: delta, benefit: higher}
arms:
  control: {likelihood: {binomial: {n: 8}}, prior: {beta: {a: 12, b: 36}}}
  low: {likelihood: {binomial: {n: 10}}, prior: {beta: {a: 1, b: 1}}}
  high: {likelihood: {binomial: {n: 12}}, prior: {beta: {a: 1, b: 1}}}
success: [P(delta > 0) > 0.975]
"""
OF_GROUPS = "lung: {events: 5}, colon: {events: 0}, bile duct: {events: 3}"
OF_ARMS = "control: {events: 2}, low: {events: 3}, high: {events: 10}"
LOOK = "looks: [{fraction: 0.5, futility: [P(p > 0.1) < 0.2]}]\n"


def scenario(data):
    return f"scenarios: {{first: {{{data}}}}}\n"


def with_groups(groups):
    return GROUPS.replace("{lung: {}, colon: {cut: 0.8}, bile duct: {size: 4}}", groups)
