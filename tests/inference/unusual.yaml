# Specs unlike the examples. `data` is one scenario, `limit` is where a tail is compared, and `grid` goes to the brute force.
two_hyperparameters:
  hyperparameters: {m: {beta: {a: 4, b: 6}}, size: {gamma: {shape: 6, rate: 0.3}}}
  likelihood: {binomial: {n: 40}}
  prior: {beta: {mean: m, n: size}}
  data: {events: 25}
  limit: 0.5
hyperprior_on_a_hyperprior:
  hyperparameters: {r: {gamma: {shape: 5, rate: 2}}, v: {gamma: {shape: 3, rate: r}}}
  likelihood: {normal: {se: 1}}
  prior: {normal: {mean: 0, variance: 0.1 + v}}
  data: {estimate: 3}
  limit: 2
hyperparameter_in_weight_and_shape:
  hyperparameters: {w: {beta: {a: 2, b: 3}}}
  likelihood: {poisson: {exposure: 10}}
  prior:
    components:
      near: {weight: w, gamma: {shape: 2 + 30 * w, rate: 1 + 15 * w}}
      far: {log_normal: {mean: 0, sd: 1}}
  data: {events: 9}
  limit: 1
mixture_as_hyperprior:
  hyperparameters:
    tau: {components: {tight: {weight: 0.4, point: 0}, loose: {half_normal: {scale: 2}}}}
  likelihood: {normal: {se: 1}}
  prior: {normal: {mean: 1, variance: 0.25 + tau^2}}
  data: {estimate: -2}
  limit: 0
truncated_hyperprior:
  hyperparameters: {s: {normal: {mean: 0.5, sd: 1}, truncate: [0.3, 3]}}
  likelihood: {normal: {se: 0.5}}
  prior: {student_t: {df: 4, location: 0, scale: s}}
  data: {estimate: 2}
  limit: 1
moving_bound:
  hyperparameters: {top: {discrete: {values: [0.5, 0.9], weights: [0.3, 0.7]}}}
  likelihood: {binomial: {n: 10}}
  prior: {uniform: {lower: 0, upper: top}}
  data: {events: 5}
  limit: 0.4
  grid: {breaks: [0.5, 0.9]}
truncated_mixture:
  likelihood: {normal: {se: 1}}
  prior:
    truncate: [0, 3]
    components:
      a: {weight: 0.3, normal: {mean: -1, sd: 1}}
      b: {weight: 0.3, discrete: {values: [0, 1, 5], weights: [0.2, 0.3, 0.5]}}
      c: {cauchy: {location: 2, scale: 1}}
  data: {estimate: 0.5}
  limit: 0.7
  grid: {breaks: [0, 3]}
link_around_a_mixture:
  likelihood: {binomial: {n: 50}}
  prior:
    link: {spike: 0.3, sd: 0.4}
    components:
      a: {weight: 0.6, beta: {a: 12, b: 30}}
      b: {weight: 0.1, point: 0.5}
      c: {logit_normal: {mean: 0, sd: 1}}
  data: {events: 31}
  limit: 0.55
link_around_a_truncation:
  likelihood: {poisson: {exposure: 4}}
  prior: {gamma: {shape: 4, rate: 2}, truncate: [1, 2.5], link: {sd: 0.3}}
  data: {events: 15}
  limit: 3
  grid: {breaks: [1, 2.5]}
truncation_around_a_link:
  likelihood: {normal: {se: 1}}
  prior:
    truncate: [0, 4]
    components:
      a: {weight: 0.5, laplace: {location: 1, scale: 0.5}, link: {sd: 0.7}}
      b: {normal: {mean: 0, sd: 3}}
  data: {estimate: 3}
  limit: 2
  grid: {breaks: [0, 1, 4]}
link_around_a_link:
  likelihood: {poisson: {exposure: 6}}
  prior:
    link: {sd: 0.3, spike: 0.5}
    components:
      a: {weight: 0.5, gamma: {shape: 8, rate: 4}, link: {sd: 0.4}}
      b: {exponential: {rate: 1}}
  data: {events: 3}
  limit: 1
uncertain_spike:
  hyperparameters: {w: {beta: {a: 1, b: 2}}, k: {gamma: {shape: 2, rate: 1}}}
  likelihood: {binomial: {n: 30}}
  prior: {logit_normal: {mean: -1, sd: 0.3}, link: {spike: w, precision: k}}
  data: {events: 17}
  limit: 0.4
uncertain_link_around_a_beta:
  hyperparameters: {s: {uniform: {lower: 0.3, upper: 1}}}
  likelihood: {binomial: {n: 30}}
  prior: {beta: {a: 8, b: 20}, link: {sd: s}}
  data: {events: 17}
  limit: 0.4
  grid: {panels: 40}
data_far_beyond_a_bound:
  likelihood: {normal: {se: 0.5}}
  prior: {uniform: {lower: -1, upper: 1}}
  data: {estimate: 9}
  limit: 0.97
  grid: {breaks: [-1, 1], centre: 1, width: 0.05, reach: 100}
truncated_far_in_the_tail:
  likelihood: {normal: {se: 1}}
  prior: {normal: {mean: 0, sd: 1}, truncate: [12, inf]}
  data: {estimate: 11}
  limit: 12.1
  grid: {breaks: [12], centre: 12, width: 0.1, reach: 100}
two_modes_under_conflict:
  likelihood: {normal: {se: 1}}
  prior: {cauchy: {location: 0, scale: 0.001}}
  data: {estimate: 4.5}
  limit: 1
  grid: {width: 0.001, reach: 20000, panels: 150}
huge_counts:
  likelihood: {binomial: {n: 10000000}}
  prior: {components: {a: {weight: 0.5, logit_normal: {mean: -0.8, sd: 0.05}}, b: {beta: {a: 3000, b: 7000}}}}
  data: {events: 3000000}
  limit: 0.30003
  grid: {centre: -0.8473, width: 0.0007}
rare_events:
  likelihood: {poisson: {exposure: 100000000}}
  prior: {components: {a: {weight: 0.5, half_cauchy: {scale: 1e-7}}, b: {gamma: {shape: 2, rate: 1e7}}}}
  data: {events: 0}
  limit: 1e-8
  grid: {centre: -18}
empty_arm:
  likelihood: {binomial: {n: 10}}
  prior: {beta: {a: 3, b: 4}, link: {sd: 0.5}}
  data: {events: 0, n: 0}
  limit: 0.5
prior_from_the_data:
  likelihood: {normal: {se: 1}}
  prior:
    components:
      a: {weight: "exp(-abs(data.estimate - 1))", student_t: {df: 3, location: 1, scale: 0.3}}
      b: {normal: {mean: data.estimate, sd: 4 * data.se}}
  data: {estimate: 2}
  limit: 1.5
formula_with_a_hyperparameter:
  hyperparameters: {p: {uniform: {lower: 1, upper: 3}}}
  likelihood: {binomial: {n: 12}}
  prior: {density: {variable: x, formula: "(1 + x)^p * (1 - x)"}}
  data: {events: 9}
  limit: 0.6
logistic_separation:
  hyperparameters: {k: {gamma: {shape: 3, rate: 1}}}
  likelihood:
    logistic:
      treatment: {n: 12}
      control: {n: 12}
      intercept: {components: {a: {weight: 0.5, point: -1}, b: {normal: {mean: 0, sd: 2}}}}
  prior: {normal: {mean: 0.5, sd: 0.4}, link: {spike: 0.5, precision: k}}
  data: {treatment: {events: 12}, control: {events: 0}}
  limit: 2
  grid: {reach: 200, panels: 90}
truncation_of_an_uncertain_normal:
  hyperparameters: {s: {gamma: {shape: 4, rate: 4}}}
  likelihood: {binomial: {n: 10}}
  prior: {normal: {mean: 0.3, sd: s}, truncate: [0, 1]}
  data: {events: 2}
  limit: 0.3
