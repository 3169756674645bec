# A placebo response that has risen over the years, and is lower after a biologic has failed. The control arm's prior is
# the prediction for the new trial's own year and patients. Every number is hypothetical.
borrowspec: 1
title: A placebo response that drifts with the years

parameter:
  name: delta
  description: Difference in the probability of a response at week 12
  contrast: difference

constants:
  start: 2022

arms:
  treatment:
    likelihood:
      binomial: {n: 60}
    prior:
      beta: {a: 1, b: 1}
  control:
    likelihood:
      binomial: {n: 30}
    prior:
      components:
        history:
          weight: 0.8
          rationale: Seven placebo arms with the same endpoint. Cedar and Fir report their two kinds of patient apart.
          meta_analysis:
            studies: meta_regression-placebo.csv
            # The prior of the mean applies where every covariate is 0, so years count from mid-history.
            columns: {years_since_2015: {formula: year - 2015}}
            mean: {normal: {mean: 0, sd: 2}}
            covariates:
              years_since_2015: {normal: {mean: 0, sd: 0.25}}
              prior_biologic: {levels: ["no", "yes"], normal: {mean: 0, sd: 1}}
            heterogeneity: {half_normal: {scale: 0.5}}
            current: {years_since_2015: start - 2015, prior_biologic: "no"}
        vague:
          role: protective
          rationale: Takes over if the new control arm conflicts with the prediction.
          beta: {a: 1, b: 1}

success:
  - P(delta > 0) > 0.975

scenarios:
  as_predicted: {treatment: {events: 39}, control: {events: 13}}
  as_in_2009: {treatment: {events: 24}, control: {events: 4}}

alternatives:
  later_start:
    description: The trial starts four years after the last of the history.
    constants: {start: 2026}
