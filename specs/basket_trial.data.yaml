# Invented data for basket_trial.yaml, at the final analysis.
lung: {events: 6, n: 16}
colon: {events: 0, n: 8, stopped: futility}
thyroid: {events: 4, n: 10}
