"""A table of historical studies, and the search for rows that pool others."""
