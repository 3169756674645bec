# A likelihood of your own, as the log density of one patient's row. It has no design. Every number below is hypothetical.
borrowspec: 1
title: A declared likelihood

parameter: {name: shift, description: Typical change from baseline, benefit: higher}

constants:
  w: 0.8
  spread: 4

likelihood:
  declared:
    support: real               # or positive, or unit
    data: [change]              # the table's columns
    # Student's t with 4 degrees of freedom, under which an outlier counts for little.
    log_density: log(3 / 8) - log(spread) - 2.5 * log(1 + ((change - shift) / spread)^2 / 4)

prior:
  components:
    historical: {role: historical, weight: w, normal: {mean: 3, sd: 1}}
    protective: {role: protective, normal: {mean: 0, sd: 10}}

success:
  - P(shift > 0) > 0.975

scenarios:
  pilot:                        # or `patients: FILE`
    patients: [{change: 4.1}, {change: 0.6}, {change: 5.3}, {change: -14}, {change: 2.8}, {change: 7.5}]
