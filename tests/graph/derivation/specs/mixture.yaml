borrowspec: 1
title: A robust mixture for a normal estimate
likelihood:
  normal: {se: 2}
prior:
  components:
    strong: {role: historical, weight: 0.8, normal: {mean: 10, variance: 1}}
    weak: {role: protective, normal: {mean: 10, variance: 25}}
alternatives:
  loose_link:
    prior: {normal: {mean: 10, variance: 1}, link: {precision: 0.05}}
success: [P(theta > 10) > 0.975]
scenarios:
  severe: {estimate: 18}
  negative: {estimate: -3}
