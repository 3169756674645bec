"""The likelihood of a table of patients, as a sum over its rows."""
