"""The third layer of the audit: someone's numbers and formulas, against the spec."""
