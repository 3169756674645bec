"""Results for a notebook: as HTML, as a data frame and as the report's figures."""
